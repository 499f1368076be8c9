/* From what the user typed to an invocation: first the options, then the operands. */
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "commands/numbers.h"
#include "commands/python_path.h"

enum {
    PID_LIMIT = 1 << 22, /* Linux gives no process this number or a higher one */
};

static const char *help_pointer(tpk_invocation *invocation)
{
    const struct command *command = invocation->command;
    return invocation->front_end
               ? arena_printf(&invocation->arena, ".  Try \"help %s\".", command->gdb_name)
               : arena_printf(&invocation->arena, "; see `tensorpeek help %s`",
                              command->program_name);
}

tpk_error *usage_mistake(const tpk_invocation *invocation, const char *what)
{
    const struct command *command = invocation->command;
    if (!invocation->front_end)
        return error_new(TPK_INVALID, "%s; see `tensorpeek help %s`", what, command->program_name);
    return error_new(TPK_INVALID, "Usage: %s %s.  Try \"help %s\".", command->gdb_name,
                     command->operands ? command->operands : "[OPTIONS]", command->gdb_name);
}

/* Stores the value of an option. For `diff`, a second pid or core is the other debuggee. */
static tpk_error *store_option(tpk_invocation *invocation, enum option_id id, const char *value)
{
    const char *earlier = invocation->options[id];
    bool is_second =
        (id == OPTION_PID || id == OPTION_CORE) &&
        (earlier ? strcmp(earlier, value) != 0
                 : has_option(invocation, OPTION_PID) || has_option(invocation, OPTION_CORE));
    if (is_second && invocation->command->pattern == TWO_TENSORS) {
        if (invocation->other_pid || invocation->other_core)
            return error_new(
                TPK_INVALID,
                "only two processes or cores can be compared; `tensorpeek job` takes more");
        *(id == OPTION_PID ? &invocation->other_pid : &invocation->other_core) = value;
        return NULL;
    }
    if (is_second && earlier)
        return error_new(TPK_INVALID, "--%s is given twice, as %s and as %s; a command reads one",
                         option_table[id].name, earlier, value);
    invocation->options[id] = value;
    return NULL;
}

/* Whether a word is a number that is too small to be a tensor's address. */
static bool looks_like_pid(const char *word)
{
    uint64_t number;
    return !starts_with(word, "0") && parse_address(word, &number) && number < PID_LIMIT;
}

/* `--pid "$(pgrep python)"` has several pids in its value. Without the quotes, the others are the
 * next words, and *at is moved past them. */
static tpk_error *take_pids(tpk_invocation *invocation, const char *value, struct pieces words,
                            size_t *at)
{
    struct pieces pids = split_list(&invocation->arena, value);
    if (!pids.count)
        return store_option(invocation, OPTION_PID, value);
    for (size_t i = 0; i < pids.count; i++)
        TRY(store_option(invocation, OPTION_PID, pids.items[i]));
    while (*at + 1 < words.count && looks_like_pid(words.items[*at + 1]))
        TRY(store_option(invocation, OPTION_PID, words.items[++*at]));
    return NULL;
}

/* Stores the option that words[*at] names, and moves *at to its value if that is the next word. */
static tpk_error *take_option(tpk_invocation *invocation, enum option_id id, struct pieces words,
                              size_t *at)
{
    const char *word = words.items[*at], *equals = strchr(word, '='), *value = "";
    if (equals && !option_table[id].value)
        return error_new(TPK_INVALID, "%.*s takes no value%s", (int)(equals - word), word,
                         help_pointer(invocation));
    if (option_table[id].value && !equals && *at + 1 == words.count)
        return error_new(TPK_INVALID, "%s needs a value%s", word, help_pointer(invocation));
    if (option_table[id].value)
        value = equals ? equals + 1 : words.items[++*at];
    return id == OPTION_PID && invocation->command->pattern == TWO_TENSORS
               ? take_pids(invocation, value, words, at)
               : store_option(invocation, id, value);
}

static bool looks_like_option(const char *word)
{
    const char *name = word + strspn(word, "-");
    return name > word && *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")];
}

/* In a debugger, `x -json` could also be a subtraction. It is one if there is such a variable. */
static tpk_error *is_subtracted(const tpk_invocation *invocation, const char *word, bool *ret)
{
    struct tpk_value value = {.error = ""};
    if (word[1] != '-' && !strpbrk(word + 1, "-="))
        TRY(evaluate(invocation->front_end, word + 1, &value));
    *ret = !value.error && (value.kind == TPK_VALUE_SIGNED || value.kind == TPK_VALUE_UNSIGNED);
    return NULL;
}

/* Gives OPTION_COUNT if the word is part of an operand. */
static tpk_error *identify_option(tpk_invocation *invocation, const char *word,
                                  bool follows_operand, bool is_last, enum option_id *ret)
{
    bool in_gdb = invocation->front_end, is_operand = false;
    *ret =
        option_named(word, command_options(invocation->command, in_gdb), in_gdb && follows_operand);
    if (*ret != OPTION_COUNT && in_gdb && follows_operand)
        TRY(is_subtracted(invocation, word, &is_operand));
    if (is_operand)
        *ret = OPTION_COUNT;
    if (*ret != OPTION_COUNT || word[0] != '-' || !word[1])
        return NULL;
    if (!in_gdb)
        return error_new(TPK_INVALID, "bad option '%s'%s", word, help_pointer(invocation));
    /* One dash and one word can be an expression, such as -offset. */
    struct tpk_value value = {.error = ""};
    if (looks_like_option(word) && word[1] != '-' && (follows_operand || is_last) &&
        invocation->command->pattern != NO_OPERANDS)
        TRY(evaluate(invocation->front_end, word + 1, &value));
    bool may_be_expression = !value.error;
    return looks_like_option(word) && !may_be_expression
               ? error_new(TPK_INVALID, "Unknown option %s%s", word, help_pointer(invocation))
               : NULL;
}

static tpk_error *take_format(tpk_invocation *invocation, const char *word)
{
    if (strlen(word) != 2 || !strchr("xzotdu", word[1]))
        return error_new(TPK_INVALID, "Unknown format %s%s", word, help_pointer(invocation));
    invocation->bits_format = word[1];
    return NULL;
}

/* The white space after the word in a debugger's line, less the one space that join_words puts
 * back; a file's name may have several. Moves *line past the word. */
static const char *surplus_space(struct arena *arena, const char **line, const char *word)
{
    const char *found = *line ? strstr(*line, word) : NULL;
    if (!found)
        return "";
    *line = found + strlen(word);
    size_t spaces = strspn(*line, " ");
    return spaces > 1 && (*line)[spaces] && (*line)[spaces] != '-'
               ? arena_printf(arena, "%*s", (int)spaces - 1, "")
               : "";
}

/* Stores the options, and leaves only the other words in *words. `line` is NULL in the program. */
static tpk_error *take_options(tpk_invocation *invocation, const char *line, struct pieces *words)
{
    struct arena *arena = &invocation->arena;
    size_t kept = 0;
    bool options_ended = false;
    for (size_t at = 0; at < words->count; at++) {
        const char *word = words->items[at];
        const char *surplus = surplus_space(arena, &line, word);
        enum option_id id = OPTION_COUNT;
        if (!options_ended && strcmp(word, "--") == 0) {
            options_ended = true;
            continue;
        }
        if (!options_ended && !kept && *word == '/' && invocation->front_end &&
            invocation->command->options & WITH(BITS)) {
            TRY(take_format(invocation, word));
            continue;
        }
        if (!options_ended)
            TRY(identify_option(invocation, word, kept > 0, at + 1 == words->count, &id));
        if (id == OPTION_COUNT)
            words->items[kept++] = arena_printf(arena, "%s%s", word, surplus);
        else
            TRY(take_option(invocation, id, *words, &at));
    }
    words->count = kept;
    return NULL;
}

/* A list prints names such as "fc.weight in module 2" and "x in fit", which count as one word. */
static void join_places(struct arena *arena, struct pieces *words)
{
    size_t kept = 0;
    for (size_t at = 0; at < words->count; at++) {
        size_t count =
            1 + count_place_words((struct pieces){words->items + at + 1, words->count - at - 1});
        words->items[kept++] = join_words(arena, (struct pieces){words->items + at, count});
        at += count - 1;
    }
    words->count = kept;
}

static const char *without_final_comma(struct arena *arena, const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && strchr(", ", text[length - 1]))
        length--;
    return arena_printf(arena, "%.*s", (int)length, text);
}

static bool is_picture(struct arena *arena, const char *word, const char *const *endings)
{
    while (*endings && !ends_with(without_quotes(arena, word), *endings))
        endings++;
    return *endings;
}

/* Sorts the words into operands. A shell has done that for the program. In a debugger an expression
 * may have spaces in it, so only a comma or the place of the last word tells. */
static tpk_error *group_operands(tpk_invocation *invocation, struct pieces words,
                                 struct pieces *ret)
{
    static const char *const png[] = {".png", NULL}, *const other_pictures[] = {".jpg", ".jpeg",
                                                                                ".svg", ".pdf",
                                                                                ".gif", NULL};
    static const char *const drawings[] = {".dot", ".gv", NULL};
    struct arena *arena = &invocation->arena;
    enum operand_pattern pattern = invocation->command->pattern;
    *ret = words;
    if (words.count == 0)
        return NULL;
    const char *last = words.items[words.count - 1];
    if (pattern == TENSOR_AND_PICTURE && words.count > 1 && !is_picture(arena, last, png) &&
        (!invocation->front_end || is_picture(arena, last, other_pictures)))
        return error_new(TPK_INVALID, "Only .png files can be written.");
    if (pattern == TENSOR_AND_DRAWING && words.count > 1 && !is_picture(arena, last, drawings) &&
        (!invocation->front_end || is_picture(arena, last, png) ||
         is_picture(arena, last, other_pictures)))
        return error_new(TPK_INVALID, "Only .dot and .gv files can be written.");
    if (pattern == TWO_TENSORS) {
        struct pieces halves = split_at(arena, join_words(arena, words), ',');
        /* A comma within one of the program's two words is part of a file's name. */
        bool is_grouped =
            words.count == 2 &&
            (halves.count == 1 || (!invocation->front_end && !ends_with(words.items[0], ",")));
        *ret = is_grouped ? words : halves;
    } else if (invocation->front_end) {
        bool last_is_apart =
            words.count > 1 &&
            (pattern == TENSOR_AND_WORD ||
             (pattern == TENSOR_AND_DRAWING && is_picture(arena, last, drawings)) ||
             (pattern == TENSOR_AND_PICTURE && is_picture(arena, last, png)));
        const char *first =
            join_words(arena, (struct pieces){words.items, words.count - last_is_apart});
        ret->items[0] = last_is_apart ? without_final_comma(arena, first) : first;
        ret->items[last_is_apart] = last_is_apart ? last : ret->items[0];
        ret->count = last_is_apart ? 2 : 1;
    }
    return NULL;
}

static tpk_error *check_operand_count(const tpk_invocation *invocation, struct pieces operands)
{
    enum operand_pattern pattern = invocation->command->pattern;
    size_t least = pattern == NO_OPERANDS                                 ? 0
                   : pattern == TWO_TENSORS || pattern == TENSOR_AND_WORD ? 2
                                                                          : 1,
           most = pattern == TENSOR_AND_PICTURE || pattern == TENSOR_AND_DRAWING ? 2 : least;
    for (size_t i = 0; i < operands.count; i++)
        if (!*operands.items[i])
            return usage_mistake(invocation, "an argument is empty");
    if (operands.count < least || operands.count > most)
        return usage_mistake(invocation,
                             operands.count < least ? "too few arguments" : "too many arguments");
    return NULL;
}

static tpk_error *parse_pointer(tpk_invocation *invocation, const char *text)
{
    if (!invocation->front_end)
        return parse_address(text, &invocation->pointer)
                   ? NULL
                   : error_new(TPK_INVALID, "'%s' is not an address", text);
    struct tpk_value value;
    TRY(evaluate(invocation->front_end, text, &value));
    if (value.error)
        return error_new(TPK_INVALID, "%s", value.error);
    if (value.kind == TPK_VALUE_OTHER || value.kind == TPK_VALUE_REAL)
        return error_new(TPK_INVALID, "%s is a %s, not a pointer or an address", text, value.type);
    invocation->pointer = value.word;
    invocation->tensors[0].caveat = value.caveat;
    return NULL;
}

static tpk_error *parse_tensors(tpk_invocation *invocation, const char *const *texts, size_t count)
{
    const char *const *options = invocation->options;
    struct operand_rules rules = {
        .front_end = invocation->front_end,
        .arena = &invocation->arena,
        .shape = options[OPTION_SHAPE],
        .strides = options[OPTION_STRIDES],
        .dtype = options[OPTION_ELEMENT_DTYPE],
        .is_one_of_two = count == 2,
        .is_likely_name = command_is_function(invocation->command),
        .has_scope = options[OPTION_PYTHON_FRAME] || options[OPTION_THREAD],
    };
    for (; invocation->tensor_count < count; invocation->tensor_count++)
        TRY(operand_parse(&rules, texts[invocation->tensor_count],
                          &invocation->tensors[invocation->tensor_count]));
    return NULL;
}

static tpk_error *parse_operands(tpk_invocation *invocation, struct pieces operands)
{
    enum operand_pattern pattern = invocation->command->pattern;
    if (pattern == NO_OPERANDS)
        return NULL;
    if (pattern == ONE_POINTER)
        return parse_pointer(invocation, operands.items[0]);
    if (pattern == ONE_FILE || (operands.count == 2 && pattern != TWO_TENSORS)) {
        const char *word = operands.items[operands.count - 1];
        invocation->word = invocation->front_end ? path_from_user(&invocation->arena, word) : word;
    }
    return pattern == ONE_FILE
               ? NULL
               : parse_tensors(invocation, operands.items, pattern == TWO_TENSORS ? 2 : 1);
}

static void take_scope(tpk_invocation *invocation)
{
    const char *frame = invocation->options[OPTION_PYTHON_FRAME],
               *thread = invocation->options[OPTION_THREAD];
    invocation->scope.thread = thread ? without_quotes(&invocation->arena, thread) : NULL;
    if (!frame)
        return;
    frame = without_quotes(&invocation->arena, frame);
    frame += *frame == '#';
    *(frame[strspn(frame, "0123456789")] ? &invocation->scope.function : &invocation->scope.frame) =
        frame;
}

static tpk_error *parse_words(tpk_invocation *invocation, const char *line, struct pieces words)
{
    struct pieces operands;
    TRY(arena_check(&invocation->arena));
    TRY(take_options(invocation, line, &words));
    if (!invocation->front_end &&
        has_option(invocation, OPTION_PID) == has_option(invocation, OPTION_CORE))
        return error_new(TPK_INVALID, "give either --pid N or --core FILE");
    take_scope(invocation);
    join_places(&invocation->arena, &words);
    TRY(group_operands(invocation, words, &operands));
    /* Two processes are asked for the same thing, and by default for all their models. */
    const char *same[2] = {"*", "*"};
    if ((invocation->other_pid || invocation->other_core) && operands.count < 2) {
        same[0] = same[1] = operands.count ? operands.items[0] : same[0];
        operands = (struct pieces){same, 2};
        if (strstr(same[0], " in module "))
            return error_new(TPK_INVALID, "each process numbers its modules in its own way; begin "
                                          "with a variable, or give an expression for each");
    }
    TRY(arena_check(&invocation->arena));
    TRY(check_operand_count(invocation, operands));
    return parse_operands(invocation, operands);
}

static tpk_error *parse_function(tpk_invocation *invocation, const char *first, const char *second)
{
    const struct command *command = invocation->command;
    if (!*first || !second != (command->pattern == FUNCTION_OF_TENSOR))
        return error_new(TPK_INVALID, "Wrong number of arguments.  Try \"help function %s\".",
                         command->gdb_name + strlen("$"));
    TRY(parse_tensors(invocation, &first, 1));
    if (command->pattern == FUNCTION_OF_TENSOR_AND_SLICE)
        return parse_slice(invocation->front_end, &invocation->arena,
                           without_brackets(&invocation->arena, second, "["), &invocation->word);
    tpk_error *error =
        second ? parse_integer(invocation->front_end, second, &invocation->integer) : NULL;
    return error ? error_replace(error, TPK_INVALID, "The dimension must be an integer.") : NULL;
}

/* Lets the command finish the parsing. Hands over the invocation, or frees it after an error. */
static tpk_error *finish(tpk_invocation *invocation, tpk_error *error, tpk_invocation **ret)
{
    if (!error && invocation->command->parse)
        error = invocation->command->parse(invocation);
    if (invocation->arena.failed) {
        tpk_error_free(error);
        error = error_no_memory();
    }
    if (error)
        tpk_private_free_invocation(invocation);
    else
        *ret = invocation;
    return error;
}

tpk_error *tpk_private_parse(const struct tpk_front_end *front_end, const char *name,
                             const char *line, const char *second, tpk_invocation **ret)
{
    const struct command *command = command_named(name, true);
    if (!command)
        return error_new(TPK_INVALID, "no command %s", name);
    tpk_invocation *invocation = malloc(sizeof(*invocation));
    if (!invocation)
        return error_no_memory();
    *invocation = (tpk_invocation){.command = command, .front_end = front_end};
    struct arena *arena = &invocation->arena;
    return finish(invocation,
                  command_is_function(command)
                      ? parse_function(invocation, arena_copy(arena, line), second)
                      : parse_words(invocation, line, split_words(arena, line)),
                  ret);
}

tpk_error *invocation_from_words(const struct command *command, struct pieces words,
                                 tpk_invocation **ret)
{
    tpk_invocation *invocation = malloc(sizeof(*invocation));
    if (!invocation)
        return error_no_memory();
    *invocation = (tpk_invocation){.command = command};
    struct pieces copy = {ARENA_NEW(&invocation->arena, const char *, words.count), words.count};
    for (size_t i = 0; copy.items && i < words.count; i++)
        copy.items[i] = arena_copy(&invocation->arena, words.items[i]);
    return finish(invocation, parse_words(invocation, NULL, copy), ret);
}

bool tpk_private_has_option(const tpk_invocation *invocation, const char *name)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (has_option(invocation, id) && strcmp(option_table[id].name, name) == 0)
            return true;
    return false;
}

void tpk_private_free_invocation(tpk_invocation *invocation)
{
    if (invocation)
        arena_free(&invocation->arena);
    free(invocation);
}
