/* libtensorpeek: decode the tensors of another process by reading its memory.
 *
 * The caller owns the debuggee and lends it through struct tpk_callbacks. The library never runs
 * code in it, never writes to it, prints nothing and starts no process. A session and what was
 * opened from it belong to one thread at a time; separate sessions are independent.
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
/* One line that names the cause. It lives as long as the error. */
const char *tpk_error_message(const tpk_error *error);
/* Accepts NULL. */
void tpk_error_free(tpk_error *error);

/* ---- The door to the debuggee ---- */

/* Each callback stores its answer as its last act. The library presets TPK_ABORT, so a callback
 * that is cut short (by an exception in a foreign language, say) cancels the request. */
enum tpk_answer {
    TPK_ABORT,
    TPK_YES,
    TPK_NO,
};

/* Address spaces. Other positive numbers are kept for other devices. */
#define TPK_SPACE_HOST 0
#define TPK_SPACE_CUDA 1

enum tpk_origin {
    TPK_FROM_NOWHERE, /* the read succeeded, but the bytes are filler */
    TPK_FROM_PROCESS,
    TPK_FROM_CORE,
    TPK_FROM_FILE, /* a mapped file as it is now, not as the process saw it */
};

/* Strings that a callback hands over must stay valid until its next call. */
struct tpk_module {
    const char *path;       /* of the ELF file, on this machine */
    const char *debug_path; /* its separate debug file, or NULL to have it searched for */
    uint64_t text_address;  /* where its .text section is loaded */
};

struct tpk_mapping {
    uint64_t start, end;
    int readable;     /* by the debuggee itself; a debugger can read more, and gets zeros */
    int no_heap;      /* read-only or shared, so that no tensor is searched for in it */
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

    /* Required. They are asked for in order. The executable is module 0; TPK_NO ends the list. */
    void (*module)(void *context, size_t index, struct tpk_module *module, enum tpk_answer *answer);

    /* The first mapping that ends after `address`; TPK_NO if there is none or they are unknown. */
    void (*mapping)(void *context, uint64_t address, struct tpk_mapping *mapping,
                    enum tpk_answer *answer);

    /* Definition number `index` of a symbol: an executable may hold a copy of a library's
     * variable. Without this callback the modules' symbol tables are read. */
    void (*symbol)(void *context, const char *name, size_t index, struct tpk_symbol *symbol,
                   enum tpk_answer *answer);

    /* Called during long work; `total` is 0 if unknown. Any answer but TPK_YES cancels. */
    void (*poll)(void *context, uint64_t done, uint64_t total, enum tpk_answer *answer);

    /* A member of a type that the debugger has resolved, by the caller's handle for that type.
     * Members of bases and anonymous unions count. Some names are special: "" is the type itself,
     * "*" what it points to or is an array of, and "<0>" its first template argument. "=3" asks an
     * enum for the name of that value, as type_name. */
    void (*member)(void *context, uint64_t type, const char *name, struct tpk_member *member,
                   enum tpk_answer *answer);

    /* Like read for the host, but safe on any thread. Offer it only for a native local process or
     * a core. Large reads use it, and fall back to read when it answers TPK_NO. */
    void (*bulk_read)(void *context, uint64_t address, void *buffer, size_t length,
                      enum tpk_origin *origin, enum tpk_answer *answer);

    /* Whether read can serve a device's space now. Without a TPK_YES it is asked for the host's
     * alone. It must then fail for a bad address: a device's zeros are believed. */
    void (*has_space)(void *context, int space, enum tpk_answer *answer);
};

/* ---- Sessions ---- */

/* What is known about one debuggee. */
typedef struct tpk_session tpk_session;

/* Copies the callbacks; `context` must outlive the session. */
tpk_error *tpk_session_create(const struct tpk_callbacks *callbacks, void *context,
                              tpk_session **ret);
/* Accepts NULL. Close the session's tensors first. */
void tpk_session_destroy(tpk_session *session);

enum tpk_path {
    TPK_PATH_LAYOUTS, /* directory of shipped layouts; by default the installed one */
    TPK_PATH_CACHE,   /* directory of probed layouts; by default $XDG_CACHE_HOME/tensorpeek */
    TPK_PATH_DEBUG,   /* directories of separate debug files, joined by ':' */
    TPK_PATH_CORE,    /* the core being read, so that bytes it lacks are not believed */
    TPK_PATH_SYSROOT, /* the directory under which the files that a core names are */
};

tpk_error *tpk_session_set_path(tpk_session *session, enum tpk_path which, const char *path);

/* Call when modules were loaded or unloaded, or a probe has filled the cache. Debuggee memory is
 * never cached, so other changes need no call. */
void tpk_session_refresh(tpk_session *session);

/* ---- Tensors ---- */

/* The description of a tensor at one stop. Values are read when they are asked for. */
typedef struct tpk_tensor tpk_tensor;

/* `address` is a Tensor*, a TensorImpl* or the PyObject* of a tensor or of a NumPy array. */
tpk_error *tpk_tensor_open(tpk_session *session, uint64_t address, tpk_tensor **ret);
/* Accepts NULL. */
void tpk_tensor_close(tpk_tensor *tensor);

/* -1 if the tensor is undefined or has no plain shape. */
int tpk_tensor_rank(const tpk_tensor *tensor);
/* Rank sizes, which live as long as the tensor. */
const int64_t *tpk_tensor_shape(const tpk_tensor *tensor);
/* Such as "float32"; NULL if the tensor is undefined. */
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
    /* If not NULL, TPK_STYLE_FULL adds the range and the NaNs of a tensor whose values it elides,
     * and takes the bytes so read from this number. A negative one stands for a remote target. */
    int64_t *scan_budget;
};

#define TPK_PRINT_DEFAULTS                                                       \
    {                                                                            \
        sizeof(struct tpk_print_options), 4, 1000, 3, 80, -1, INT64_MAX, 0, NULL \
    }

/* `options` may be NULL. Values that cannot be established are replaced by the cause, in angle
 * brackets, which is no error. Free the text with tpk_text_free. */
tpk_error *tpk_tensor_format(const tpk_tensor *tensor, enum tpk_style style,
                             const struct tpk_print_options *options, char **ret);
void tpk_text_free(char *text);

#ifdef __cplusplus
}
#endif

#endif
