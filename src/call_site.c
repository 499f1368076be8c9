/* Where the debugger has called from; printers/tensorpeek_gdb/old_varobjs.py says why that matters.
 */
#include <execinfo.h>
#include <link.h>

#include "private.h"

enum {
    MOST_FRAMES = 24,
};

struct code {
    uintptr_t start, end;
};

/* The executable is the first object that is listed. */
static int find_code(struct dl_phdr_info *executable, size_t size, void *result)
{
    (void)size;
    for (size_t i = 0; i < executable->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &executable->dlpi_phdr[i];
        uintptr_t start = executable->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            *(struct code *)result = (struct code){start, start + segment->p_memsz};
    }
    return 1;
}

static bool holds(struct code code, const void *address)
{
    return code.start <= (uintptr_t)address && (uintptr_t)address < code.end;
}

uintptr_t tpk_private_call_site(const void *python_function)
{
    struct code code = {0};
    void *returns[MOST_FRAMES];
    dl_iterate_phdr(find_code, &code);
    int count = holds(code, python_function) ? 0 : backtrace(returns, MOST_FRAMES);
    for (int i = 0; i < count; i++)
        if (holds(code, returns[i]))
            return (uintptr_t)returns[i];
    return 0;
}
