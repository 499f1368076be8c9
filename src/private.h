/* Exported for the gdb printers alone. These may change in any release. */
#pragma once

#include "tensorpeek.h"

/* Opens the tensor whose handle holds `impl`, with no guessing at what the pointer is. */
tpk_error *tpk_private_open_impl(tpk_session *session, uint64_t impl, tpk_tensor **ret);

/* The path of the debuggee's libc10, which lives until the session is refreshed. */
tpk_error *tpk_private_torch_library(tpk_session *session, const char **ret);

/* Name number `index` among the parts that were missed and are quick to probe; else NULL. */
const char *tpk_private_missed_part(const tpk_session *session, size_t index);
