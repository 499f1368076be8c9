/* Reading a live process on this machine through /proc, without making it use more memory.
 *
 * No single system call is both quick and harmless. process_vm_readv is the quickest, but gives a
 * forked process its own copy of each copy-on-write page that it reads. /proc/PID/mem does not, but
 * takes twice as long, and reads a page that the process may not touch as zeros. Either one makes
 * the kernel supply a page that was never touched. So each page is read in the way that suits its
 * state, which /proc/PID/pagemap tells. */
#pragma once

#include <time.h>

#include "target/maps.h"

struct process;

/* Succeeds even if the process cannot be read; its reads then fail. */
tpk_error *process_open(int pid, struct process **ret);
/* Accepts NULL. */
void process_close(struct process *process);
int process_id(const struct process *process);

/* Call when the process has run, since it may have changed its mappings or called exec. */
void process_has_run(struct process *process);

/* The mappings, sorted. They are listed on first use and live until process_has_run. */
tpk_error *process_regions(struct process *process, const struct array **ret);

/* The value of AT_ENTRY, an address in the executable's code; 0 if it cannot be read. */
uint64_t process_entry_point(const struct process *process);

/* When it started, rounded up to the kernel's tick; zero if that cannot be read. */
struct timespec process_start_time(const struct process *process);

/* The rest may be called on any thread. The reads give all of the bytes, or return false. */

/* For the contents of an array. Fails where the process itself could not read. */
bool process_read_values(struct process *process, uint64_t address, void *buffer, size_t length);
/* For a struct. It takes one system call, but memory that is closed to the process may read as
 * zeros, so the caller must check what it gets. */
bool process_read_struct(struct process *process, uint64_t address, void *buffer, size_t length);

/* Whether the process is known never to have touched these bytes, at most 256 KiB of them. */
bool process_never_touched(const struct process *process, uint64_t address, size_t length);

/* A path by which the file behind a region can be opened, even if that file has been deleted or
 * replaced; NULL if there is none that this user may open. It lives until process_has_run. */
const char *process_file_of(struct process *process, const struct region *region);
