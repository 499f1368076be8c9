/* What the user types after a command's name, in a debugger and on the program's command line. The
 * first byte of an input chooses the command and the front end. Nothing is run, so no file is
 * written. */
#include <string.h>

#include "base/printable.h"
#include "commands/command.h"
#include "fuzz.h"

/* The first letter of an expression decides what it is. */
static void evaluate_by_letter(void *context, const char *expression, struct tpk_value *value,
                               enum tpk_answer *answer)
{
    (void)context;
    static const struct tpk_node node = {TPK_ROOT_ADDRESS, .address = 1 << 20};
    static const struct tpk_value values[] = {
        ['i'] = {.kind = TPK_VALUE_SIGNED, .word = 1, .type = "int", .why_no_node = "an int"},
        ['n'] = {.kind = TPK_VALUE_UNSIGNED, .word = UINT64_MAX, .type = "size_t", .node = &node},
        ['p'] = {.kind = TPK_VALUE_POINTER,
                 .type = "float *",
                 .element_type = "float",
                 .indexes_as_in_c = true,
                 .why_no_node = "a pointer"},
        ['r'] = {.kind = TPK_VALUE_REAL, .real = 0.5, .type = "double", .why_no_node = "a double"},
        ['t'] = {.type = "at::Tensor", .is_known_type = true, .node = &node},
        ['v'] = {.type = "at::Tensor [2]",
                 .indexes_as_in_c = true,
                 .node = &node,
                 .caveat = "stale"},
    };
    unsigned char letter = (unsigned char)*expression;
    *value = letter < COUNT(values) && values[letter].type
                 ? values[letter]
                 : (struct tpk_value){.error = "No symbol.", .may_be_a_name = letter % 2 == 0};
    *answer = letter == '!' ? TPK_ABORT : TPK_YES;
}

static void list_one_frame(void *context, const struct tpk_frame_query *query,
                           struct tpk_stop *stop, enum tpk_answer *answer)
{
    (void)context;
    static const uint64_t registers[64];
    static const struct tpk_frame frame = {.function = "f",
                                           .symbol = "f()",
                                           .library = "",
                                           .source = "",
                                           .architecture = "i386:x86-64",
                                           .registers = registers};
    REQUIRE(query->register_count <= COUNT(registers));
    *stop = (struct tpk_stop){"program", "", &frame, 1, .selected_python_frame = -1};
    *answer = TPK_YES;
}

static void give_folder(void *context, const char **path, enum tpk_answer *answer)
{
    (void)context;
    *path = ".";
    *answer = TPK_YES;
}

/* A newline stands between the two arguments of a function. */
static tpk_error *parse_in_debugger(const struct command *command, char *line, tpk_invocation **ret)
{
    static const struct tpk_front_end front_end = {NULL, evaluate_by_letter, list_one_frame,
                                                   give_folder, NULL};
    char *second = command_is_function(command) ? strchr(line, '\n') : NULL;
    if (second)
        *second++ = '\0';
    return tpk_private_parse(&front_end, command->gdb_name, line, second, ret);
}

/* Each space ends a word, and a tab stands for a space that a shell has kept within one. */
static tpk_error *parse_in_program(const struct command *command, char *line, tpk_invocation **ret)
{
    const char *words[32] = {"--pid", "7"};
    size_t count = 2;
    for (char *word; count < COUNT(words) && (word = strsep(&line, " "));) {
        for (char *tab = word; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        words[count++] = word;
    }
    return invocation_from_words(command, (struct pieces){words, count}, ret);
}

static void check_operand(const struct operand *operand)
{
    REQUIRE(operand->source != FROM_NAME || (operand->name && operand->whole_name));
    REQUIRE(operand->source != FROM_FILE || operand->path);
    REQUIRE(operand->source != FROM_RAW || (operand->dtype && operand->layout.rank <= MAX_RANK));
    for (const struct subscript *each = operand->subscripts; each; each = each->next) {
        REQUIRE(!each->name != !each->slice);
        /* Every expression in a slice has been replaced by its value. */
        REQUIRE(!each->slice || !each->slice[strspn(each->slice, "0123456789-:,.None")]);
    }
}

static void check_invocation(const tpk_invocation *invocation)
{
    enum operand_pattern pattern = invocation->command->pattern;
    bool takes_none = pattern == NO_OPERANDS || pattern == ONE_POINTER || pattern == ONE_FILE;
    REQUIRE(invocation->tensor_count == (takes_none ? 0 : pattern == TWO_TENSORS ? 2 : 1));
    REQUIRE(invocation->word || (pattern != ONE_FILE && pattern != TENSOR_AND_WORD));
    for (size_t i = 0; i < invocation->tensor_count; i++)
        check_operand(&invocation->tensors[i]);
    uint64_t allowed = command_options(invocation->command, invocation->front_end);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        REQUIRE(!has_option(invocation, id) || allowed & UINT64_C(1) << id);
}

static void check_error(const tpk_error *error)
{
    const char *message = tpk_error_message(error);
    REQUIRE(tpk_error_code(error) == TPK_INVALID || tpk_error_code(error) == TPK_CANCELLED);
    REQUIRE(*message);
    for (; *message; message += printable_length(message))
        REQUIRE(printable_length(message));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A path that starts with ~NAME would have the machine look that user up. */
    if (size == 0 || memchr(data + 1, '~', size - 1))
        return 0;
    size_t count = 1;
    while (command_table[count])
        count++;
    const struct command *command = command_table[data[0] / 2 % count];
    AUTO_FREE char *line = strndup((const char *)data + 1, size - 1);
    tpk_invocation *invocation = NULL;
    tpk_error *error = data[0] % 2 && command->program_name
                           ? parse_in_program(command, line, &invocation)
                           : parse_in_debugger(command, line, &invocation);
    if (error)
        check_error(error);
    else
        check_invocation(invocation);
    tpk_error_free(error);
    tpk_private_free_invocation(invocation);
    return 0;
}
