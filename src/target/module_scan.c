#include "target/module_scan.h"

#include <string.h>

#include "base/file.h"
#include "target/core.h"
#include "target/process.h"

/* The index after the last mapping that belongs with mappings[first]. A small library maps its
 * first page more than once; but after a later page, a first page begins another use of the file.
 */
static size_t end_of_file(const struct file_mapping *mappings, size_t count, size_t first)
{
    size_t end = first + 1;
    while (end < count && strcmp(mappings[end].name, mappings[first].name) == 0 &&
           (mappings[end].offset != 0 || mappings[end - 1].offset == 0))
        end++;
    return end;
}

static tpk_error *scan(const struct file_mapping *mappings, size_t count, uint64_t entry_point,
                       struct array *ret)
{
    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_file(mappings, count, first);
        struct loaded_file file = {mappings[first].name, mappings[first].start,
                                   mappings[end - 1].end, false};
        file.is_executable = file.start <= entry_point && entry_point < file.end;
        /* A backtrace library maps whole libraries too, but as plain data and in one piece. */
        bool is_library = strstr(path_base(file.name), ".so") && end - first > 1;
        if (mappings[first].offset == 0 && (file.is_executable || is_library))
            TRY(array_append(ret, &file, 1, sizeof(file)));
    }
    return NULL;
}

tpk_error *scan_loaded_files(struct target *target, struct array *ret)
{
    if (target->core)
        return scan(target->core->files, target->core->file_count, target->core->entry_point, ret);
    if (!target->process)
        return NULL;
    const struct array *regions;
    AUTO_ARRAY mappings = {0};
    TRY(error_drop_unless_fatal(process_regions(target->process, &regions)));
    FOR_EACH (struct region, region, regions)
        if (region->name[0] == '/')
            TRY(ARRAY_PUSH(&mappings, struct file_mapping, region->start, region->end,
                           region->offset, region->name));
    return scan(mappings.items, mappings.count, process_entry_point(target->process), ret);
}
