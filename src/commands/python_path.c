#include "commands/python_path.h"

#include <string.h>

static bool has_word(struct pieces words, size_t at, const char *word)
{
    return at < words.count && strcmp(words.items[at], word) == 0;
}

static bool is_digits(const char *word)
{
    return *word && !word[strspn(word, "0123456789")];
}

static bool names_module(struct pieces words)
{
    return has_word(words, 1, "module") && words.count > 2 && is_digits(words.items[2]);
}

static size_t read_place(struct pieces words, struct scope_choice *choice)
{
    size_t at = 1;
    if (!has_word(words, 0, "in") || words.count < 2)
        return 0;
    if (has_word(words, at, "frame") && at + 1 < words.count && is_digits(words.items[at + 1])) {
        choice->frame = words.items[at + 1];
        at += 2;
    } else if (*words.items[at] != '#' && !(has_word(words, at, "thread") && words.count > 2)) {
        choice->function = words.items[at++];
    }
    if (at < words.count && *words.items[at] == '#')
        choice->frame = words.items[at++] + 1;
    size_t thread = at + has_word(words, at, "of");
    if (!has_word(words, thread, "thread") || thread + 1 == words.count)
        return at;
    choice->thread = words.items[thread + 1];
    return thread + 2;
}

size_t count_place_words(struct pieces words)
{
    return has_word(words, 0, "in") && names_module(words)
               ? 3
               : read_place(words, &(struct scope_choice){0});
}

const char *without_frame(struct arena *arena, const char *text, struct scope_choice *choice)
{
    struct pieces words = split_words(arena, text);
    for (size_t at = 1; at < words.count; at++) {
        struct pieces rest = {words.items + at, words.count - at};
        struct scope_choice named = {0};
        if (names_module(rest) || read_place(rest, &named) != rest.count)
            continue;
        if (named.function || named.frame) {
            choice->function = named.function;
            choice->frame = named.frame;
        }
        choice->thread = named.thread ? without_quotes(arena, named.thread) : choice->thread;
        return join_words(arena, (struct pieces){words.items, at});
    }
    return text;
}

static bool is_word(const char *text)
{
    const char *end = text;
    while (is_identifier_character(*end))
        end++;
    return end > text && (!*end || strcmp(end, "()") == 0);
}

static struct step **add_step(struct arena *arena, struct step **tail, const char *text,
                              bool is_subscript, const char **so_far)
{
    if (!(*tail = ARENA_NEW(arena, struct step, 1)))
        return tail;
    **tail = (struct step){NULL, text, is_subscript, *so_far};
    *so_far = arena_printf(arena, is_subscript ? "%s[%s]" : "%s.%s", *so_far, text);
    return &(*tail)->next;
}

struct python_path parse_python_path(struct arena *arena, const char *text)
{
    struct python_path path = {.text = text};
    struct pieces parts = split_at(arena, text, '.');
    struct step **tail = &path.steps;
    const char *so_far = "";
    for (size_t i = 0; i < parts.count; i++) {
        struct pieces subscripts;
        const char *name = split_subscripts(arena, parts.items[i], &subscripts);
        if (!is_word(name) || (i == 0 && (strchr("0123456789", *name) || strchr(name, '('))))
            return (struct python_path){.text = text};
        if (i == 0)
            path.variable = so_far = name;
        else
            tail = add_step(arena, tail, name, false, &so_far);
        for (size_t j = 0; j < subscripts.count; j++)
            tail = add_step(arena, tail, subscripts.items[j], true, &so_far);
    }
    return path;
}
