/* The way to a holder, in words. This reads the debuggee, for the names on the way. */
#pragma once

#include "holders/holders.h"

struct path {
    /* Such as "self.history[3] in Trainer.fit", or "result saved by TanhBackward0 behind loss". */
    const char *text;
    bool is_expression; /* it can be given as an EXP, and then means this very thing */
};

/* The text lives in the reader's arena. A name that cannot be read becomes "?". */
tpk_error *holder_path(struct holders *holders, uint32_t index, struct path *ret);

/* The same, but it leaves out what changes as the program runs, such as the numbers of frames, so
 * that two looks at one process can be compared. */
tpk_error *holder_lasting_name(struct holders *holders, uint32_t index, const char **ret);
