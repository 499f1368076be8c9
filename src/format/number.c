#include "format/number.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* glibc's C locale is a static object, so getting it neither fails nor allocates. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(const locale_t *previous)
{
    freelocale(uselocale(*previous));
}

#define IN_C_LOCALE \
    CLEANUP(leave_c_locale) __attribute__((unused)) locale_t previous_ = enter_c_locale()

static const char *special_name(double value)
{
    return isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

static int write_float(const struct number_style *style, double value, char *buffer)
{
    if (!isfinite(value))
        return snprintf(buffer, NUMBER_CAPACITY, "%s", special_name(value));
    IN_C_LOCALE;
    if (style->notation == NOTATION_WHOLE)
        return snprintf(buffer, NUMBER_CAPACITY, "%.0f.", value);
    return snprintf(buffer, NUMBER_CAPACITY, style->notation == NOTATION_FIXED ? "%.*f" : "%.*e",
                    style->precision, value);
}

static int write_bits(const struct number_style *style, uint64_t bits, char *buffer)
{
    int length = 0;
    switch (style->bits_format) {
    case 'd':
        return snprintf(buffer, NUMBER_CAPACITY, "%" PRId64, dtype_to_signed(style->dtype, bits));
    case 'u':
        return snprintf(buffer, NUMBER_CAPACITY, "%" PRIu64, bits);
    case 'o':
        return snprintf(buffer, NUMBER_CAPACITY, "%#" PRIo64, bits);
    case 't':
        for (int bit = 63 - __builtin_clzll(bits | 1); bit >= 0; bit--)
            buffer[length++] = bits >> bit & 1 ? '1' : '0';
        buffer[length] = '\0';
        return length;
    default:
        length = style->bits_format == 'z' ? 2 * (int)dtype_component_size(style->dtype) : 1;
        return snprintf(buffer, NUMBER_CAPACITY, "0x%0*" PRIx64, length, bits);
    }
}

size_t number_write(const struct number_style *style, const struct element *element,
                    char buffer[NUMBER_CAPACITY])
{
    uint64_t bits = element->bits[style->component];
    switch (style->notation) {
    case NOTATION_BITS:
        return (size_t)write_bits(style, bits, buffer);
    case NOTATION_BOOL:
        return (size_t)snprintf(buffer, NUMBER_CAPACITY, "%s", bits ? "True" : "False");
    case NOTATION_SIGNED:
        return (size_t)snprintf(buffer, NUMBER_CAPACITY, "%" PRId64,
                                dtype_to_signed(style->dtype, bits));
    case NOTATION_UNSIGNED:
        return (size_t)snprintf(buffer, NUMBER_CAPACITY, "%" PRIu64, bits);
    default:
        return (size_t)write_float(style, element->value[style->component], buffer);
    }
}

/* Zeros, infinities and NaNs have no say in the notation of floats, nor in their width. */
static bool is_ordinary(double value)
{
    return isfinite(value) && value != 0;
}

static enum notation float_notation(const struct sample *sample, unsigned component,
                                    int64_t sci_mode)
{
    double least = INFINITY, greatest = 0;
    bool whole = true;
    for (int64_t i = 0; i < sample->count; i++) {
        double magnitude = fabs(sample->elements[i].value[component]);
        if (!is_ordinary(magnitude))
            continue;
        least = fmin(least, magnitude);
        greatest = fmax(greatest, magnitude);
        whole &= magnitude == floor(magnitude);
    }
    if (greatest == 0)
        return NOTATION_WHOLE;
    if (sci_mode < 0 ? greatest / least > 1e3 || greatest > 1e8 || least < 1e-4 : sci_mode != 0)
        return NOTATION_SCIENTIFIC;
    return whole ? NOTATION_WHOLE : NOTATION_FIXED;
}

struct number_style number_style_for(const tpk_tensor *tensor, const struct sample *sample,
                                     unsigned component, const struct tpk_print_options *options)
{
    struct number_style style = {
        .dtype = tensor->dtype,
        .component = component,
        .precision = (int)options->precision,
        .bits_format = (char)options->bits_format,
        .width = 1,
    };
    enum dtype_kind kind = tensor->quantization ? DTYPE_FLOAT : tensor->dtype->kind;
    if (options->bits_format)
        style.notation = NOTATION_BITS;
    else if (kind == DTYPE_FLOAT)
        style.notation = float_notation(sample, component, options->sci_mode);
    else if (kind == DTYPE_BOOL)
        style.notation = NOTATION_BOOL;
    else
        style.notation = kind == DTYPE_SIGNED ? NOTATION_SIGNED : NOTATION_UNSIGNED;

    char buffer[NUMBER_CAPACITY];
    for (int64_t i = 0; i < sample->count; i++) {
        if (style.notation >= NOTATION_WHOLE && !is_ordinary(sample->elements[i].value[component]))
            continue;
        size_t length = number_write(&style, &sample->elements[i], buffer);
        style.width = length > style.width ? length : style.width;
    }
    return style;
}

void text_add_double(struct text *out, double value)
{
    if (!isfinite(value)) {
        text_add(out, special_name(value));
        return;
    }
    IN_C_LOCALE;
    char scientific[32];
    int decimals = -1;
    do
        snprintf(scientific, sizeof(scientific), "%.*e", ++decimals, value);
    while (decimals < 16 && strtod(scientific, NULL) != value);
    long exponent = strtol(strchr(scientific, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        text_add(out, scientific);
    else
        text_printf(out, "%.*f", decimals > exponent ? decimals - (int)exponent : 1, value);
}

void text_add_rounded(struct text *out, double value, int digits)
{
    IN_C_LOCALE;
    if (isfinite(value))
        text_printf(out, "%.*g", digits, value);
    else
        text_add(out, special_name(value));
}
