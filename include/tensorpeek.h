/* libtensorpeek decodes the tensors of another process by reading its memory.
 *
 * The debuggee is the process or the core that is examined. The caller owns it, and gives the
 * library access through struct tpk_callbacks. The library never runs code in it, never writes to
 * it, prints nothing and starts no process. A session and what was opened from it belong to one
 * thread at a time; separate sessions are independent.
 *
 * A function that can fail returns NULL on success, or an error that the caller frees. On failure
 * it leaves its results (`ret`) alone. examples/peek.c is a whole program. */
#ifndef TENSORPEEK_H
#define TENSORPEEK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's release, such as "0.1.0". */
const char *tpk_version(void);

/* ---- Errors ---- */

typedef struct tpk_error tpk_error;

enum tpk_code {
    TPK_NO_MEMORY = 1,
    TPK_CANCELLED,  /* a callback answered TPK_ABORT */
    TPK_INVALID,    /* a bad argument */
    TPK_NOT_FOUND,  /* no such file, symbol, type or member */
    TPK_UNREADABLE, /* the bytes cannot be read, or cannot be trusted */
    TPK_CORRUPT,    /* the bytes are not what they should be */
    TPK_NO_LAYOUT,  /* the layout of this build is not established */
    TPK_SYSTEM,     /* the operating system refused */
};

enum tpk_code tpk_error_code(const tpk_error *error);
/* Returns one line that names the cause. It lives as long as the error. */
const char *tpk_error_message(const tpk_error *error);
/* Accepts NULL. */
void tpk_error_free(tpk_error *error);

/* ---- Callbacks: how the library reaches the debuggee ---- */

/* Each callback stores its answer as its last act: TPK_YES if it succeeded, and TPK_NO if it cannot
 * give what was asked for. The library presets TPK_ABORT, so a callback that is cut short (by an
 * exception in a foreign language, say) cancels the request. */
enum tpk_answer {
    TPK_ABORT,
    TPK_YES,
    TPK_NO,
};

/* The address spaces that can be read. Other positive numbers are reserved for other devices. */
#define TPK_SPACE_HOST 0
#define TPK_SPACE_CUDA 1

/* Where the bytes of a read came from. A debugger fills the gaps of a core without saying so, so a
 * read can succeed and still not give what the process held. */
enum tpk_origin {
    TPK_FROM_NOWHERE, /* the read succeeded, but the bytes are filler */
    TPK_FROM_PROCESS,
    TPK_FROM_CORE,
    TPK_FROM_FILE, /* a mapped file as it is now, not as the process saw it */
};

/* A module is the executable or a shared library. In this struct and the next ones, a string that a
 * callback hands over must stay valid until that callback is called again. */
struct tpk_module {
    const char *path;       /* of the ELF file, on this machine */
    const char *debug_path; /* its separate debug file, or NULL to have it searched for */
    uint64_t text_address;  /* where its .text section is loaded */
};

struct tpk_mapping {
    uint64_t start, end;
    /* Whether the debuggee itself may read it. A debugger can read other mappings too, but gets
     * zeros. */
    int readable;
    /* Set if it is read-only or shared. No tensors are searched for in it then. */
    int no_heap;
    const char *path; /* of what is mapped, as in /proc/PID/maps; may be NULL */
};

struct tpk_symbol {
    uint64_t address, size;
};

struct tpk_member {
    uint64_t bit_offset, bit_size;
    uint64_t type;         /* the caller's handle for the member's type; not 0 */
    const char *type_name; /* with no typedefs or qualifiers */
};

struct tpk_callbacks {
    size_t size; /* sizeof(struct tpk_callbacks) */

    /* Required. Reads all `length` bytes or answers TPK_NO. */
    void (*read)(void *context, int space, uint64_t address, void *buffer, size_t length,
                 enum tpk_origin *origin, enum tpk_answer *answer);

    /* Required. Describes module number `index`. The modules are asked for in order, starting with
     * the executable as module 0. TPK_NO ends the list. */
    void (*module)(void *context, size_t index, struct tpk_module *module, enum tpk_answer *answer);

    /* Gives the first mapping that ends after `address`. Answers TPK_NO if there is none, or if the
     * mappings are unknown. */
    void (*mapping)(void *context, uint64_t address, struct tpk_mapping *mapping,
                    enum tpk_answer *answer);

    /* Gives definition number `index` of a symbol. There can be several, because an executable may
     * hold a copy of a library's variable. Without this callback, the library reads the modules'
     * symbol tables itself. */
    void (*symbol)(void *context, const char *name, size_t index, struct tpk_symbol *symbol,
                   enum tpk_answer *answer);

    /* Is called during long work, to report progress. `total` is 0 if it is unknown. Any answer but
     * TPK_YES cancels the work. */
    void (*poll)(void *context, uint64_t done, uint64_t total, enum tpk_answer *answer);

    /* Describes a member of a type that the debugger has resolved. `type` is the caller's own
     * handle for that type. Members of bases and of anonymous unions count as the type's own.
     *
     * Some names are special: "" is the type itself, "*" is what it points to or is an array of,
     * and "<0>" is its first template argument. "=3" asks an enum for the name of that value, which
     * is given as type_name. */
    void (*member)(void *context, uint64_t type, const char *name, struct tpk_member *member,
                   enum tpk_answer *answer);

    /* Reads the host's memory as `read` does, but must be safe to call on any thread. Offer it only
     * for a native local process or a core. Large reads use it, and fall back to `read` when it
     * answers TPK_NO. */
    void (*bulk_read)(void *context, uint64_t address, void *buffer, size_t length,
                      enum tpk_origin *origin, enum tpk_answer *answer);

    /* Tells whether `read` can serve a device's address space now. Unless this answers TPK_YES,
     * `read` is asked only for the host's memory. A read from a device must fail for a bad address,
     * because the library believes the zeros that it gets from one. */
    void (*has_space)(void *context, int space, enum tpk_answer *answer);
};

/* ---- Sessions ---- */

/* A session holds what the library has learnt about one debuggee, such as its struct layouts. */
typedef struct tpk_session tpk_session;

/* Makes a session, which the caller destroys. The callbacks are copied; `context` is passed to each
 * of them, and must outlive the session. */
tpk_error *tpk_session_create(const struct tpk_callbacks *callbacks, void *context,
                              tpk_session **ret);
/* Accepts NULL. Close the session's tensors first. */
void tpk_session_destroy(tpk_session *session);

enum tpk_path {
    TPK_PATH_LAYOUTS, /* directory of shipped layouts; by default the installed one */
    TPK_PATH_CACHE,   /* directory of probed layouts; by default $XDG_CACHE_HOME/tensorpeek */
    TPK_PATH_DEBUG,   /* directories of separate debug files, joined by ':' */
    TPK_PATH_CORE,    /* the core being read, so that bytes it lacks are not believed */
    TPK_PATH_SYSROOT, /* the directory under which to look for the files that a core names */
};

/* Tells the session where to find one kind of file. */
tpk_error *tpk_session_set_path(tpk_session *session, enum tpk_path which, const char *path);

/* Makes the session forget what it has learnt. Call it when modules were loaded or unloaded, or
 * when `tensorpeek layout` has added to the cache. Debuggee memory is never cached, so other
 * changes need no call. */
void tpk_session_refresh(tpk_session *session);

/* ---- Tensors ---- */

/* The description of a tensor at one stop. Values are read when they are asked for. */
typedef struct tpk_tensor tpk_tensor;

/* Decodes the tensor at an address. `address` is a Tensor*, a TensorImpl*, or the PyObject* of a
 * tensor or of a NumPy array. The caller closes the result. */
tpk_error *tpk_tensor_open(tpk_session *session, uint64_t address, tpk_tensor **ret);
/* Accepts NULL. */
void tpk_tensor_close(tpk_tensor *tensor);

/* Returns the number of dimensions, or -1 if the tensor is undefined or has no plain shape. */
int tpk_tensor_rank(const tpk_tensor *tensor);
/* Returns the size of each dimension. The array lives as long as the tensor. */
const int64_t *tpk_tensor_shape(const tpk_tensor *tensor);
/* Returns a name such as "float32", or NULL if the tensor is undefined. */
const char *tpk_tensor_dtype(const tpk_tensor *tensor);

enum tpk_style {
    TPK_STYLE_BRIEF,   /* Tensor(shape=[4], dtype=float64) */
    TPK_STYLE_SUMMARY, /* the same line with strides, device and grad_fn */
    TPK_STYLE_FULL,    /* the summary, then the values */
    TPK_STYLE_REPR,    /* as the tensor's own library prints it */
    TPK_STYLE_INFO,    /* all that is known except the values, one fact per line */
    TPK_STYLE_JSON,    /* the same facts as a JSON object */
};

struct tpk_print_options {
    size_t size; /* sizeof(struct tpk_print_options) */
    /* As in torch.set_printoptions; sci_mode is 1, 0, or -1 to let the values decide. */
    int64_t precision, threshold, edgeitems, linewidth, sci_mode;
    int64_t max_elements; /* show no more than this many */
    int64_t bits_format;  /* 0, or one of 'x', 'z', 'o', 't', 'd', 'u' for raw bits, as in gdb */
    /* If this is not NULL and TPK_STYLE_FULL leaves values out, all the values are scanned and a
     * line gives their range and NaNs. The number is how many bytes may be read for that, and the
     * bytes read are subtracted from it. A negative number means a remote target, which is not
     * scanned. */
    int64_t *scan_budget;
};

#define TPK_PRINT_DEFAULTS                                                       \
    {                                                                            \
        sizeof(struct tpk_print_options), 4, 1000, 3, 80, -1, INT64_MAX, 0, NULL \
    }

/* Writes a tensor as text, which the caller frees with tpk_text_free. `options` may be NULL. Values
 * that cannot be established are replaced by the cause, in angle brackets; that is not an error. */
tpk_error *tpk_tensor_format(const tpk_tensor *tensor, enum tpk_style style,
                             const struct tpk_print_options *options, char **ret);
void tpk_text_free(char *text);

#ifdef __cplusplus
}
#endif

#endif
