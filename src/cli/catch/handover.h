/* What gdb does with a process that `catch` has left stopped. Both return once gdb has ended. */
#pragma once

#include "base/text.h"

tpk_error *write_core(int pid, const char *path);

/* `arguments` is as for add_argument_addresses. */
tpk_error *hand_to_gdb(int pid, int thread, const char *arguments);
