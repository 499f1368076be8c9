/* Which rank of which job a process is. */
#include <stdlib.h>
#include <string.h>

#include "cli/job/distributed.h"
#include "cpython/references.h"

/* Gives NO_RANK unless the text is a sensible number. */
static int64_t number_in(const char *text)
{
    char *end;
    long long number = text ? strtoll(text, &end, 10) : NO_RANK;
    return text && *text && !*end && number >= 0 && number <= MAX_RANKS ? number : NO_RANK;
}

struct identity identity_from_environment(environment_reader *read, const void *context,
                                          struct arena *arena)
{
    /* torchrun may itself be started by one of the others, so it comes first. */
    static const char *const numbers[][2] = {{"RANK", "WORLD_SIZE"},
                                             {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                             {"PMI_RANK", "PMI_SIZE"},
                                             {"SLURM_PROCID", "SLURM_NTASKS"}};
    static const char *const marks[] = {"SLURM_JOB_ID", "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID",
                                        "MASTER_PORT"};
    struct identity identity = {.rank = NO_RANK};
    for (size_t i = 0; i < COUNT(numbers) && identity.rank == NO_RANK; i++) {
        int64_t rank = number_in(read(context, numbers[i][0])),
                size = number_in(read(context, numbers[i][1]));
        if (rank != NO_RANK && rank < size)
            identity = (struct identity){rank, .size = size};
    }
    AUTO_TEXT job = {0};
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *value = read(context, marks[i]);
        if (value && strcmp(value, "none") != 0)
            text_printf(&job, "%s%s=%s", job.length ? " " : "", marks[i], value);
    }
    identity.job = printable(arena, text_string(&job));
    return identity;
}

struct variable {
    const char *name, *value;
};

static const char *find_variable(const void *context, const char *name)
{
    FOR_EACH (struct variable, variable, (const struct array *)context)
        if (strcmp(variable->name, name) == 0)
            return variable->value;
    return NULL;
}

/* Gives "" for a text that is too long to be one of a launcher's. */
static tpk_error *read_bytes(struct python *python, uint64_t object, struct arena *arena,
                             const char **ret)
{
    char text[256] = "";
    uint64_t length;
    TRY(python_member(python, PY_SIZE, object, &length));
    if (length < sizeof(text))
        TRY(target_read(python->target, object + python_offset(python, PY_BYTES_DATA), text,
                        length));
    *ret = arena_copy(arena, text);
    return NULL;
}

/* Unlike /proc, os.environ is in a core too, and has what the program has set itself. */
static tpk_error *read_environment(struct python *python, struct arena *arena,
                                   struct array *variables)
{
    AUTO_ARRAY items = {0};
    uint64_t mapping, dict = 0;
    TRY(python_global(python, "os", "environ", &mapping));
    if (mapping)
        TRY(python_own_attribute(python, mapping, "_data", &dict));
    TRY(items_if_container(python, dict, &items));
    FOR_EACH (struct python_reference, item, &items) {
        struct variable variable;
        TRY(read_bytes(python, item->key, arena, &variable.name));
        TRY(read_bytes(python, item->target, arena, &variable.value));
        TRY(array_append(variables, &variable, 1, sizeof(variable)));
    }
    return NULL;
}

tpk_error *read_identity(tpk_session *session, struct arena *arena, struct identity *ret)
{
    REQUEST(request, session);
    AUTO_ARRAY variables = {0};
    TRY(read_environment(request.reader.python, &request.arena, &variables));
    *ret = identity_from_environment(find_variable, &variables, arena);
    TRY(error_drop_unless_fatal(read_default_group(request.reader.python, ret)));
    TRY(arena_check(&request.arena));
    return arena_check(arena);
}
