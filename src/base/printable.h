/* Removes control characters from a debuggee's text, which could otherwise send commands to the
 * terminal that shows it. */
#pragma once

#include <stddef.h>

/* Returns the length of the UTF-8 character that the string starts with. Returns 0 if that is
 * malformed, is a control character, or reorders or breaks a line. */
size_t printable_length(const char *string);

/* Overwrites with '?' each byte that is not part of a printable character. */
void make_printable(char *string);
