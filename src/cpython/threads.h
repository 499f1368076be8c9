/* Python's threads with their stacks, and its modules. */
#pragma once

#include "cpython/frames.h"

struct python_thread {
    uint64_t state;   /* the address of its PyThreadState */
    uint64_t ident;   /* as threading.get_ident() gives it */
    uint64_t id;      /* the kernel's number for it, which gdb calls its LWP; 0 if unknown */
    const char *name; /* as the threading module knows it; NULL until python_name_threads */
    bool holds_gil;

    bool has_read_frames;              /* until then, the next three are empty */
    const struct python_frame *frames; /* the innermost first; each has its code */
    size_t frame_count;
    const char *problem; /* why the frames further out are missing; or NULL */
};

struct python_threads {
    struct python_thread *items; /* the oldest first */
    size_t count;
    const char *problem; /* why threads may be missing; or NULL */
    const char *gap;     /* why a name, the GIL's holder or the modules are missing; or NULL */
    bool knows_gil;      /* so that if no thread holds it, it is free */
    uint64_t modules;    /* the main interpreter's sys.modules; 0 if it cannot be found */
};

/* Reads the threads of all interpreters into the arena. It calls python_need_known itself. */
tpk_error *python_threads(struct python *python, struct arena *arena, struct python_threads *ret);
/* The same without the frames and the GIL, which a running thread changes all the time. */
tpk_error *python_list_threads(struct python *python, struct arena *arena,
                               struct python_threads *ret);
/* Reads a thread's frames into the arena, unless that has been done. */
tpk_error *python_read_frames(struct python *python, struct arena *arena,
                              struct python_thread *thread);
/* Reads the frames of a thread that may be running. A walk begins with the innermost, and
 * ends short if that one returns just then. So this gives the frames of many walks together, in no
 * order. Those that last are among them, and so are some that have returned. */
tpk_error *python_sample_frames(struct python *python, struct arena *arena,
                                struct python_thread *thread);
/* Reads only the thread with this id. It has no frames if Python does not know it. */
tpk_error *python_thread_with_id(struct python *python, struct arena *arena, uint64_t id,
                                 struct python_thread *ret);
/* Gives them their names, as far as those can be read. */
tpk_error *python_name_threads(struct python *python, struct arena *arena,
                               struct python_threads *threads);

/* Gives a global of a module that has been imported, such as "torch.nn"; or 0. It does not read
 * the threads. */
tpk_error *python_global(struct python *python, const char *module, const char *name,
                         uint64_t *ret);
