#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "target/elf_file.h"
#include "unit.h"

static bool copy(uint64_t address, void *buffer, size_t length)
{
    struct iovec local = {buffer, length}, remote = {(void *)address, length};
    ssize_t count = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    if (count >= 0 || errno != ENOSYS)
        return count == (ssize_t)length;
    /* qemu-user lacks that call. A write also fails cleanly on memory that cannot be read. */
    AUTO_CLOSE int file = memfd_create("copy", 0);
    return write(file, remote.iov_base, length) == (ssize_t)length &&
           pread(file, buffer, length, 0) == (ssize_t)length;
}

static void read_self(void *context, int space, uint64_t address, void *buffer, size_t length,
                      enum tpk_origin *origin, enum tpk_answer *answer)
{
    struct self *self = context;
    self->bytes += length;
    if (++self->reads == self->faulty_read) {
        *answer = self->fault;
        return;
    }
    bool whole = copy(address, buffer, length);
    *origin = self->origin;
    *answer = whole && space == TPK_SPACE_HOST ? TPK_YES : TPK_NO;
}

static void list_module(void *context, size_t index, struct tpk_module *module,
                        enum tpk_answer *answer)
{
    (void)context;
    const struct link_map *loaded = _r_debug.r_map;
    for (; loaded && index; index--)
        loaded = loaded->l_next;
    *answer = loaded ? TPK_YES : TPK_NO;
    if (!loaded)
        return;
    module->path = loaded->l_name[0] ? loaded->l_name : "/proc/self/exe";
    AUTO_ELF file = ELF_FILE_CLOSED;
    tpk_error_free(elf_file_open(&file, module->path, ELF_C_READ));
    GElf_Shdr text;
    if (file.elf && elf_file_section(&file, ".text", &text))
        module->text_address = loaded->l_addr + text.sh_addr;
}

const struct tpk_callbacks self_callbacks = {
    .size = sizeof(self_callbacks),
    .read = read_self,
    .module = list_module,
};
