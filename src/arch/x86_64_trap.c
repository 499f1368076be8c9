#include "arch/x86_64_trap.h"

#include <string.h>

enum {
    PUSH = 0x50, /* plus the register's low three bits */
    HIGH_REGISTER = 0x41,
};

struct simple_instruction
decode_simple_instruction(const unsigned char bytes[X86_64_BYTES_TO_DECODE])
{
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    size_t prefix = bytes[0] == HIGH_REGISTER;
    if (memcmp(bytes, endbr64, sizeof(endbr64)) == 0)
        return (struct simple_instruction){DOES_NOTHING, sizeof(endbr64), 0};
    if ((bytes[prefix] & ~7) == PUSH)
        return (struct simple_instruction){PUSHES, prefix + 1,
                                           (bytes[prefix] & 7U) + 8 * (unsigned)prefix};
    return (struct simple_instruction){NOT_SIMPLE, 0, 0};
}
