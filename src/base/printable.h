/* Text from a debuggee must not steer the terminal that shows it. */
#pragma once

#include <stddef.h>

/* The length of the UTF-8 character that the string starts with; 0 if it is malformed, a control,
 * or one that reorders or breaks a line. */
size_t printable_length(const char *string);

/* Overwrites every other byte with '?'. */
void make_printable(char *string);
