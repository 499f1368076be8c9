/* Prints a tensor of another process, through the public interface alone.
 *
 *   cc peek.c $(pkg-config --cflags --libs tensorpeek libelf) -o peek
 *   ./peek PID ADDRESS      in Python: os.getpid(), id(tensor)
 *
 * A real tool would also stop the process while it reads. */
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tensorpeek.h>

struct process {
    int memory;
    FILE *maps;
    char line[4096];
};

static void read_memory(void *context, int space, uint64_t address, void *buffer, size_t length,
                        enum tpk_origin *origin, enum tpk_answer *answer)
{
    const struct process *process = context;
    ssize_t done = pread(process->memory, buffer, length, (off_t)address);
    *origin = TPK_FROM_PROCESS;
    *answer = space == TPK_SPACE_HOST && done == (ssize_t)length ? TPK_YES : TPK_NO;
}

/* The next line of /proc/PID/maps: "START-END rwxp OFFSET DEVICE INODE PATH". */
static int next_mapping(struct process *process, struct tpk_mapping *mapping, uint64_t *offset)
{
    char *at = fgets(process->line, sizeof(process->line), process->maps);
    if (!at)
        return 0;
    at[strcspn(at, "\n")] = '\0';
    mapping->start = strtoull(at, &at, 16);
    mapping->end = strtoull(at + 1, &at, 16);
    mapping->readable = at[1] == 'r';
    mapping->path = strchr(at, '/');
    *offset = strtoull(at + strlen(" rwxp"), NULL, 16);
    return 1;
}

/* Optional, but without it a GPU's reserved addresses would read as zeros. */
static void find_mapping(void *context, uint64_t address, struct tpk_mapping *mapping,
                         enum tpk_answer *answer)
{
    struct process *process = context;
    uint64_t offset;
    rewind(process->maps);
    while (next_mapping(process, mapping, &offset) && mapping->end <= address)
        continue;
    *answer = mapping->end > address ? TPK_YES : TPK_NO;
}

/* Where .text is, counted from the start of the file. */
static uint64_t text_offset(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    size_t names = 0;
    GElf_Shdr header;
    GElf_Phdr first = {0};
    uint64_t offset = 0;
    elf_getshdrstrndx(elf, &names);
    for (int i = 0; gelf_getphdr(elf, i, &first) && first.p_type != PT_LOAD;)
        i++;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, ".text") == 0)
            offset = header.sh_addr - first.p_vaddr;
    }
    elf_end(elf);
    close(descriptor);
    return offset;
}

/* The files that are mapped from their start. The executable has the lowest address. */
static void find_module(void *context, size_t index, struct tpk_module *module,
                        enum tpk_answer *answer)
{
    struct process *process = context;
    struct tpk_mapping mapping;
    uint64_t offset;
    if (index == 0) /* they are asked for in order */
        rewind(process->maps);
    while (next_mapping(process, &mapping, &offset)) {
        if (mapping.path && offset == 0 && strncmp(mapping.path, "/dev/", 5) != 0) {
            *module =
                (struct tpk_module){mapping.path, NULL, mapping.start + text_offset(mapping.path)};
            *answer = TPK_YES;
            return;
        }
    }
    *answer = TPK_NO;
}

int main(int argc, char **argv)
{
    struct process process;
    snprintf(process.line, sizeof(process.line), "/proc/%s/mem", argc == 3 ? argv[1] : "");
    process.memory = open(process.line, O_RDONLY);
    snprintf(process.line, sizeof(process.line), "/proc/%s/maps", argc == 3 ? argv[1] : "");
    process.maps = fopen(process.line, "r");
    if (process.memory < 0 || !process.maps) {
        fputs("usage: peek PID ADDRESS, for a process that you may trace\n", stderr);
        return EXIT_FAILURE;
    }
    elf_version(EV_CURRENT);

    struct tpk_callbacks callbacks = {.size = sizeof(callbacks),
                                      .read = read_memory,
                                      .module = find_module,
                                      .mapping = find_mapping};
    tpk_session *session = NULL;
    tpk_tensor *tensor = NULL;
    char *text = NULL;
    tpk_error *error = tpk_session_create(&callbacks, &process, &session);
    if (!error)
        error = tpk_tensor_open(session, strtoull(argv[2], NULL, 0), &tensor);
    if (!error)
        error = tpk_tensor_format(tensor, TPK_STYLE_FULL, NULL, &text);
    int status = error ? EXIT_FAILURE : EXIT_SUCCESS;
    fprintf(error ? stderr : stdout, "%s\n", error ? tpk_error_message(error) : text);

    tpk_error_free(error);
    tpk_text_free(text);
    tpk_tensor_close(tensor);
    tpk_session_destroy(session);
    return status;
}
