/* Python's frames on a page, among the C frames that run them. */
#pragma once

#include "report/page.h"
#include "scope/source.h"
#include "scope/values.h"

/* Adds them to contents that have the stop's C frames. What is added lives in the reader's arena.
 * If they cannot be read, the remark on the stack says why. */
tpk_error *add_python_frames(const struct reader *reader, const struct tpk_stop *stop,
                             const struct tpk_print_options *options, struct sources *sources,
                             struct page_contents *contents);
