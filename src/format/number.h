/* Single numbers as text, the same in every locale. */
#pragma once

#include "tensor/gather.h"

enum {
    MAX_PRECISION = 100,
    NUMBER_CAPACITY = 512, /* the largest double in fixed notation at that precision, and more */
};

enum notation {
    NOTATION_BITS,
    NOTATION_BOOL,
    NOTATION_SIGNED,
    NOTATION_UNSIGNED,
    NOTATION_WHOLE, /* floats that are all integers: "3." */
    NOTATION_FIXED,
    NOTATION_SCIENTIFIC,
};

/* How all the numbers of one grid, or all its imaginary parts, are written so that they align. */
struct number_style {
    const struct dtype *dtype;
    unsigned component;
    enum notation notation;
    int precision;
    char bits_format;
    size_t width;
};

/* Chooses one notation and one width for all the numbers of a sample. `component` is 1 for the
 * imaginary parts, and otherwise 0. */
struct number_style number_style_for(const tpk_tensor *tensor, const struct sample *sample,
                                     unsigned component, const struct tpk_print_options *options);

/* Writes one number, without padding it to the style's width. Returns its length. */
size_t number_write(const struct number_style *style, const struct element *element,
                    char buffer[NUMBER_CAPACITY]);

/* Adds the shortest text that reads back as this double, as Python writes floats: "0.1",
 * "1e-05". */
void text_add_double(struct text *out, double value);
/* Adds a number with so many significant digits, as printf's "%.*g" does in the C locale. */
void text_add_rounded(struct text *out, double value, int digits);
