#include "target/core.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/elf_file.h"

enum {
    MAX_SEGMENTS = 1 << 22,
};

struct core_map {
    int descriptor;
    size_t count;
    struct range {
        uint64_t start, end, offset;
        bool may_be_filler;
    } ranges[];
};

static int by_start(const void *left, const void *right)
{
    uint64_t a = ((const struct range *)left)->start, b = ((const struct range *)right)->start;
    return (a > b) - (a < b);
}

tpk_error *core_map_open(const char *path, struct core_map **ret)
{
    AUTO_ELF file = ELF_FILE_CLOSED;
    TRY(elf_file_open(&file, path, ELF_C_READ));
    size_t count;
    struct stat status;
    if (file.header.e_type != ET_CORE || elf_getphdrnum(file.elf, &count) != 0 ||
        count > MAX_SEGMENTS || fstat(file.descriptor, &status) != 0)
        return error_new(TPK_CORRUPT, "%s is not a core file", path);
    struct core_map *map = calloc(1, sizeof(*map) + count * sizeof(map->ranges[0]));
    if (!map)
        return error_no_memory();
    bool by_gcore = file.header.e_shnum != 1 && file.header.e_shoff != 0; /* it has sections */
    uint64_t file_size = (uint64_t)status.st_size;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(file.elf, (int)i, &segment) || segment.p_type != PT_LOAD ||
            segment.p_flags == 0 || segment.p_offset >= file_size)
            continue;
        uint64_t present = file_size - segment.p_offset;
        uint64_t end = segment.p_vaddr + (segment.p_filesz < present ? segment.p_filesz : present);
        if (end > segment.p_vaddr)
            map->ranges[map->count++] = (struct range){segment.p_vaddr, end, segment.p_offset,
                                                       by_gcore && segment.p_flags == PF_R};
    }
    qsort(map->ranges, map->count, sizeof(map->ranges[0]), by_start);
    map->descriptor = file.descriptor;
    file.descriptor = -1;
    *ret = map;
    return NULL;
}

void core_map_close(struct core_map *map)
{
    if (map)
        close(map->descriptor);
    free(map);
}

/* The index of the first range that ends after the address. */
static size_t first_range(const struct core_map *map, uint64_t address)
{
    size_t low = 0;
    for (size_t high = map->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool core_map_holds(const struct core_map *map, uint64_t address, uint64_t length)
{
    uint64_t end;
    if (__builtin_add_overflow(address, length, &end))
        return false;
    for (size_t i = first_range(map, address);
         i < map->count && map->ranges[i].start <= address && address < end; i++)
        address = map->ranges[i].end;
    return address >= end;
}

bool core_map_may_be_filler(const struct core_map *map, uint64_t address)
{
    size_t i = first_range(map, address);
    return i < map->count && map->ranges[i].start <= address && map->ranges[i].may_be_filler;
}

bool core_map_read(const struct core_map *map, uint64_t address, void *buffer, size_t length)
{
    for (size_t i = first_range(map, address); length > 0; i++) {
        const struct range *range = &map->ranges[i];
        if (i == map->count || range->start > address || range->end <= address ||
            range->may_be_filler)
            return false;
        size_t piece = range->end - address < length ? range->end - address : length;
        if (pread(map->descriptor, buffer, piece,
                  (off_t)(range->offset + address - range->start)) != (ssize_t)piece)
            return false;
        buffer = (char *)buffer + piece;
        address += piece;
        length -= piece;
    }
    return true;
}
