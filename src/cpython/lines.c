/* The three formats of CPython's table from instructions to lines. Each gives 0 for no line. */
#include <limits.h>

#include "cpython/code.h"

enum {
    NO_LINE_IN_3_10 = -128,
    /* The forms of an entry from 3.11. Those below FORM_SAME_LINE stay on the line too. */
    FORM_SAME_LINE = 10,
    FORM_TWO_LINES_ON = 12,
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

/* Pairs of bytes: how far the next change of line is, and by how many lines it moves. */
static int64_t line_until_3_9(const struct python_code *code, int64_t offset)
{
    int64_t line = code->first_line, start = 0;
    for (size_t at = 0; at + 1 < code->line_table_size; at += 2) {
        if ((start += code->line_table[at]) > offset)
            break;
        line += (int8_t)code->line_table[at + 1];
    }
    return line;
}

/* Pairs of bytes: the length of a range of instructions, and how far its line is from the last. */
static int64_t line_in_3_10(const struct python_code *code, int64_t offset)
{
    int64_t line = code->first_line, end = 0;
    for (size_t at = 0; at + 1 < code->line_table_size; at += 2) {
        /* NOLINTNEXTLINE(bugprone-signed-char-misuse,cert-str34-c): the byte is a signed number */
        int step = (int8_t)code->line_table[at + 1];
        line += step == NO_LINE_IN_3_10 ? 0 : step;
        if ((end += code->line_table[at]) > offset)
            return step == NO_LINE_IN_3_10 ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, the lowest first. Bit 6 says that more follow, and the number's lowest bit is
 * its sign. */
static int64_t signed_varint(const unsigned char *bytes, const unsigned char *end)
{
    int64_t value = 0;
    for (int shift = 0; bytes < end && shift < 32; shift += 6) {
        value |= (int64_t)(*bytes & 0x3f) << shift;
        if (!(*bytes++ & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has bit 7 set. It has the entry's form in bits 3 to 6, and below
 * them one less than the number of instructions that the entry covers. */
static int64_t line_from_3_11(const struct python_code *code, int64_t offset)
{
    int64_t line = code->first_line, covered = 0;
    const unsigned char *end = code->line_table + code->line_table_size;
    for (const unsigned char *byte = code->line_table; byte < end; byte++) {
        if (!(*byte & 0x80))
            continue;
        int form = *byte >> 3 & 0xf;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(byte + 1, end);
        else if (form >= FORM_SAME_LINE && form <= FORM_TWO_LINES_ON)
            line += form - FORM_SAME_LINE;
        if ((covered += 2 * (int64_t)((*byte & 7) + 1)) > offset)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

int python_line_at(const struct python *python, const struct python_code *code, int64_t offset)
{
    int64_t line = offset < 0            ? code->first_line
                   : python->minor <= 9  ? line_until_3_9(code, offset)
                   : python->minor == 10 ? line_in_3_10(code, offset)
                                         : line_from_3_11(code, offset);
    return line > 0 && line <= INT_MAX ? (int)line : 0;
}
