/* What torch.distributed knows in one process: its rank, its collective and its replicas. */
#pragma once

#include "commands/command.h"

enum {
    NO_RANK = -1,
    MAX_RANKS = 1 << 20,
};

struct identity {
    int64_t rank, size; /* NO_RANK and 0 if unknown */
    bool has_group;     /* they come from the process group, and not from the environment */
    const char *job;    /* the launcher's variables that tell one job from another; may be "" */
};

/* ---- identity.c ---- */

/* Gives the value of a variable of some process's environment, or NULL. */
typedef const char *environment_reader(const void *context, const char *name);
struct identity identity_from_environment(environment_reader *read, const void *context,
                                          struct arena *arena);
/* The process need not be stopped, since what this reads is set once. */
tpk_error *read_identity(tpk_session *session, struct arena *arena, struct identity *ret);

/* ---- groups.c ---- */

/* Gives the rank and the size of the default process group, if there is one. */
tpk_error *read_default_group(struct python *python, struct identity *identity);
/* Gives the ranks of a process group as text, such as "0-3, 8-11"; or NULL if it is not known. For
 * None or 0 it gives those of the default group. */
tpk_error *group_members(struct python *python, uint64_t group, struct arena *arena,
                         const char **ret);
/* Gives the name that all its members know it by, or NULL. Two groups can have the same ranks. */
tpk_error *group_name(struct python *python, uint64_t group, struct arena *arena, const char **ret);
/* Gives the ranks of the group along one dimension of a DeviceMesh. */
tpk_error *mesh_members(struct python *python, uint64_t mesh, uint64_t dim, struct arena *arena,
                        const char **ret);
/* Appends the items of a container; none for 0, or for any other object. */
tpk_error *items_if_container(struct python *python, uint64_t object, struct array *items);

/* ---- collective.c ---- */

/* Adds the member "collective", which is null unless a thread is in one. */
tpk_error *add_collective_json(struct run *run, struct json *json);

/* ---- replicas.c ---- */

/* Adds the members "replicas" and "not_compared". The run has its census and its holders. */
tpk_error *add_replicas_json(struct run *run, struct json *json);

/* ---- rank.c ---- */

/* Adds the members that say where a frame is. */
tpk_error *add_place_json(struct run *run, const struct python_frame *frame, struct json *json);
/* Whether the frame is in an installed package or in Python's own library. */
bool is_library_frame(const struct python_frame *frame);
