/* An operand in Python's terms: a variable, its attributes and subscripts, and perhaps the frame
 * that it is in, as in `self.cache['k'][0].grad in Net.forward #2`. */
#pragma once

#include "commands/syntax.h"
#include "scope/scope.h"

struct step {
    struct step *next;
    const char *text; /* an attribute's name, or what is between the brackets */
    bool is_subscript;
    const char *before; /* the path up to this step, for messages */
};

struct python_path {
    const char *text;     /* without the frame */
    const char *variable; /* NULL if the text is no such path */
    struct step *steps;
};

/* How many words at the start say where a name is, as "in fit #2 of thread 7" and "in module 2" do;
 * or 0. */
size_t count_place_words(struct pieces words);

/* Takes the words that name a frame off the end of the text, and stores them in *choice. */
const char *without_frame(struct arena *arena, const char *text, struct scope_choice *choice);

struct python_path parse_python_path(struct arena *arena, const char *text);
