#include "image.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/printable.h"
#include "commands/command.h"
#include "session.h"
#include "target/core.h"

enum {
    SCAN_BUDGET = 1 << 20,
    MAX_ELEMENTS = 200,
};

static void must(tpk_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", tpk_error_message(error));
        exit(EXIT_FAILURE);
    }
}

bool harness_is_working; /* its own allocations must not be made to fail */

static void read_image(void *context, int space, uint64_t address, void *buffer, size_t length,
                       enum tpk_origin *origin, enum tpk_answer *answer)
{
    struct image *image = context;
    harness_is_working = true;
    tpk_error *error = target_read_constant(&image->real.session->target, address, buffer, length);
    bool succeeded = !error && space == TPK_SPACE_HOST;
    tpk_error_free(error);
    harness_is_working = false;
    *origin = TPK_FROM_PROCESS;
    *answer = image->tamper ? image->tamper(address, buffer, length, succeeded)
              : succeeded   ? TPK_YES
                            : TPK_NO;
}

static void give_module(void *context, size_t index, struct tpk_module *module,
                        enum tpk_answer *answer)
{
    const struct array *modules = &((struct image *)context)->modules;
    if (index < modules->count)
        *module = ((const struct tpk_module *)modules->items)[index];
    *answer = index < modules->count ? TPK_YES : TPK_NO;
}

/* Only the listed pages count as heap, so that a list is quick. */
static void give_mapping(void *context, uint64_t address, struct tpk_mapping *mapping,
                         enum tpk_answer *answer)
{
    const struct image *image = context;
    const struct core *core = image->real.session->target.core;
    const struct core_segment *segment =
        last_at_most(core->segments, core->segment_count, sizeof(*segment), address);
    segment = segment ? segment + (segment->end <= address) : core->segments;
    *answer = segment < core->segments + core->segment_count ? TPK_YES : TPK_NO;
    if (*answer == TPK_NO)
        return;
    uint64_t start = address > segment->start ? address - address % PAGE : segment->start;
    const uint64_t *pages = image->pages.items,
                   *page = last_at_most(pages, image->pages.count, sizeof(*page), start),
                   *next = page ? page + 1 : pages;
    bool has_next = pages && next < pages + image->pages.count;
    bool is_heap = page && *page == start;
    uint64_t end = is_heap ? start + PAGE : has_next && *next < segment->end ? *next : segment->end;
    *mapping = (struct tpk_mapping){start, end, segment->accessible, !is_heap, NULL};
}

/* A type's handle is its name. */
static void give_member(void *context, uint64_t type, const char *name, struct tpk_member *member,
                        enum tpk_answer *answer)
{
    (void)context;
    *member = (struct tpk_member){.type = type, .type_name = (const char *)type};
    *answer = *name ? TPK_NO : TPK_YES;
}

static void poll(void *context, uint64_t done, uint64_t total, enum tpk_answer *answer)
{
    (void)done, (void)total;
    *answer = ((struct image *)context)->polls_left-- > 0 ? TPK_YES : TPK_NO;
}

/* Lists the core's modules as a debugger would. */
static void list_modules(struct image *image)
{
    struct target *real = &image->real.session->target;
    const struct module *module = NULL;
    must(target_modules(real, &module));
    for (; module; module = module->next) {
        AUTO_ELF file = ELF_FILE_CLOSED;
        uint64_t bias = 0;
        GElf_Shdr text = {0};
        must(module_open(real, module, &file, &bias));
        elf_file_section(&file, ".text", &text);
        must(ARRAY_PUSH(&image->modules, struct tpk_module, module->path, NULL,
                        bias + text.sh_addr));
    }
}

/* Finds the layouts and the classes, as the program does before it stops a process. */
static void prepare(tpk_session *session)
{
    tpk_invocation *list = NULL;
    const char *words[] = {"--core", "unused"};
    must(invocation_from_words(command_named("list", false), (struct pieces){words, COUNT(words)},
                               &list));
    must(invocation_prepare(list, session));
    tpk_private_free_invocation(list);
}

static void open_image(struct image *image, const char *core)
{
    static const struct tpk_callbacks callbacks = {sizeof(callbacks), read_image,   give_module,
                                                   give_mapping,      .poll = poll, give_member};
    struct arena *arena = &image->real.arena;
    AUTO_TEXT listing = {0};
    image->real.core = core;
    must(debuggee_open(&image->real));
    list_modules(image);
    must(file_read(arena_printf(arena, "%s.subjects", core), SIZE_MAX, &listing));
    for (char *rest, *line = strtok_r(listing.data, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        uint64_t address = strtoull(line, &line, 0);
        if (strcmp(line + 1, "heap") == 0)
            must(ARRAY_PUSH(&image->pages, uint64_t, address - address % PAGE));
        else if (starts_with(line, " path "))
            must(ARRAY_PUSH(&image->paths, const char *,
                            arena_printf(arena, "-json \"%s\"", line + strlen(" path "))));
        else
            must(
                ARRAY_PUSH(&image->subjects, struct subject, address, arena_copy(arena, line + 1)));
    }
    ARRAY_SORT(&image->pages, uint64_t);
    must(tpk_session_create(&callbacks, image, &image->session));
    must(
        tpk_session_set_path(image->session, TPK_PATH_LAYOUTS, image->real.session->paths.layouts));
    image->polls_left = INT64_MAX;
    prepare(image->session);
}

struct image *images_open(size_t *count)
{
    static struct image images[8];
    char *list = getenv("TENSORPEEK_IMAGES"), *rest;
    *count = 0;
    for (char *core = list ? strtok_r(list, ":", &rest) : NULL; core && *count < COUNT(images);
         core = strtok_r(NULL, ":", &rest))
        open_image(&images[(*count)++], core);
    if (*count == 0)
        must(error_new(TPK_INVALID, "set TENSORPEEK_IMAGES, or run `make fuzz`"));
    return images;
}

static tpk_error *show(tpk_session *session, const struct tpk_node *node, int style, char **ret)
{
    struct tpk_print_options options = TPK_PRINT_DEFAULTS;
    struct tpk_shown shown;
    options.scan_budget = &(int64_t){SCAN_BUDGET};
    options.max_elements = MAX_ELEMENTS;
    TRY(tpk_private_show(session, node, style, &options, &shown));
    tpk_text_free(shown.first_child);
    *ret = shown.text;
    return NULL;
}

/* A front end to which every expression but 0 means one node, and a pointer to that. Without
 * a node it knows no expression. */
static void evaluate_as_node(void *context, const char *expression, struct tpk_value *value,
                             enum tpk_answer *answer)
{
    const struct tpk_node *node = context;
    if (!node)
        *value = (struct tpk_value){.error = "No symbol."};
    else if (strcmp(expression, "0") != 0)
        *value = (struct tpk_value){
            .kind = TPK_VALUE_POINTER, .word = node->address, .node = node, .is_known_type = true};
    else
        *value = (struct tpk_value){.kind = TPK_VALUE_SIGNED};
    *answer = TPK_YES;
}

static tpk_error *run_command(tpk_session *session, struct tpk_node *node, const char *name,
                              const char *line, char **ret)
{
    struct tpk_front_end front_end = {node, .evaluate = evaluate_as_node};
    struct tpk_settings settings = {TPK_PRINT_DEFAULTS, TPK_PRINT_DEFAULTS, TPK_PRINT_DEFAULTS,
                                    .threads = 1, .width = 80};
    settings.print.scan_budget = &(int64_t){SCAN_BUDGET};
    settings.print.max_elements = settings.repr.max_elements = MAX_ELEMENTS;
    tpk_invocation *invocation = NULL;
    struct tpk_outcome outcome;
    TRY(tpk_private_parse(&front_end, name, line, NULL, &invocation));
    tpk_error *error = tpk_private_run(session, invocation, &settings, &outcome);
    tpk_private_free_invocation(invocation);
    if (!error)
        *ret = outcome.text;
    return error;
}

static struct tpk_node node_of(const struct subject *subject)
{
    if (strcmp(subject->type, "tensor") == 0)
        return (struct tpk_node){TPK_ROOT_ADDRESS, .address = subject->address};
    if (strcmp(subject->type, "module") == 0)
        return (struct tpk_node){TPK_ROOT_OF_CLASS, subject->address,
                                 .class_name = "torch::nn::Module"};
    return (struct tpk_node){TPK_ROOT_TYPED, subject->address, .detail = (uintptr_t)subject->type};
}

/* The operations that are commands. The others are what a pretty-printer asks for. */
static const struct {
    const char *name, *line;
} commands[OPERATIONS] = {
    [SHOW_REPR] = {"torch-tensor-repr", "x"},
    [SHOW_INFO] = {"tensor info", "x"},
    [SHOW_JSON] = {"tensor info", "-json x"},
    [PRINT] = {"tensor print", "x"},
    [VALUES] = {"tensor print", "-json x"},
    [STATS] = {"tensor stats", "-json x"},
    [DIFF] = {"tensor diff", "-json -rtol=0 -atol=0 x, x"},
    [PLOT] = {"tensor plot", "x"},
    [SAVE] = {"tensor save", "-json x saved.npy"},
    [GRAPH] = {"tensor graph", "-json x"},
    [LIST] = {"tensor list", "-json"},
    [WHICH] = {"tensor which", "-json x"},
    [STACK] = {"tensor stack", "-json -locals"},
    [NAMED] = {"tensor print", "-json"},
    [MEMORY] = {"tensor memory", "-json"},
    [HOLDERS] = {"tensor holders", "-json x"},
};

/* What `bt full` asks for: the first thread's Python frames, and the variables of the innermost. */
static tpk_error *backtrace(const struct image *image, char **ret)
{
    static const char key[] = "\"address\": ";
    static const struct tpk_outline_frame frames[] = {{1, "_PyEval_EvalFrameDefault"},
                                                      {UINT64_MAX, "main"}};
    struct tpk_outline outline = {image->real.session->target.core->first_thread, .frames = frames,
                                  .frame_count = COUNT(frames), .is_whole = true};
    struct tpk_print_options options = TPK_PRINT_DEFAULTS;
    AUTO_FREE char *listed = NULL;
    AUTO_TEXT out = {0};
    options.scan_budget = &(int64_t){SCAN_BUDGET};
    TRY(tpk_private_python_frames(image->session, &outline, &listed));
    text_add(&out, listed);
    const char *address = strstr(listed, key);
    for (int arguments = 0; address && arguments <= 1; arguments++) {
        AUTO_FREE char *variables = NULL;
        TRY(tpk_private_python_variables(image->session, strtoull(address + strlen(key), NULL, 10),
                                         arguments, &options, &variables));
        text_add(&out, variables);
    }
    return text_take(&out, ret);
}

tpk_error *image_ask(struct image *image, size_t number, enum operation operation, char **ret)
{
    tpk_session *session = image->session;
    if (operation == BACKTRACE)
        return backtrace(image, ret);
    if (operation == NAMED)
        return run_command(session, NULL, commands[NAMED].name,
                           ((const char **)image->paths.items)[number], ret);
    struct tpk_node node = node_of((const struct subject *)image->subjects.items + number);
    if (operation == CHILDREN)
        return tpk_private_children(session, &node, 0, 20, false, &(int64_t){1 << 16}, ret);
    if (operation == SHOW_FULL || operation == SHOW_SUMMARY)
        return show(session, &node, operation == SHOW_FULL ? TPK_STYLE_FULL : TPK_STYLE_COLUMN,
                    ret);
    bool scans_all = operation == LIST && number % 2 == 1;
    return run_command(session, &node, commands[operation].name,
                       scans_all ? "-json -nan -all" : commands[operation].line, ret);
}

static void reject(const char *why, const char *text)
{
    fprintf(stderr, "%s: %.4000s\n", why, text);
    abort();
}

void check_answer(enum operation operation, const tpk_error *error, const char *text)
{
    text = error ? tpk_error_message(error) : text;
    if (error && !*text)
        reject("an error with no message", text);
    for (const char *at = text; *at;) {
        size_t length = !error && strchr("\n\t", *at) ? 1 : printable_length(at);
        if (!length)
            reject("a byte that is not printable", text);
        at += length;
    }
    if (error || !commands[operation].line || !starts_with(commands[operation].line, "-json"))
        return;
    json_error_t problem;
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &problem);
    if (!value && json_error_code(&problem) != json_error_stack_overflow)
        reject(problem.text, text);
    json_decref(value);
}
