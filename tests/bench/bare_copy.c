/* bare-copy PID ADDRESS BYTES THREADS: the seconds it takes to copy a process's bytes and drop
 * them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>

enum {
    PIECE = 1 << 18,
    MAX_THREADS = 256,
};

static unsigned long pid, address, bytes;
static atomic_ulong next;

static void *copy(void *unused)
{
    void *buffer = aligned_alloc(64, PIECE);
    for (unsigned long at; (at = atomic_fetch_add(&next, PIECE)) < bytes;) {
        struct iovec local = {buffer, PIECE}, remote = {(void *)(address + at), PIECE};
        if (process_vm_readv((pid_t)pid, &local, 1, &remote, 1, 0) != PIECE) {
            perror("process_vm_readv");
            exit(EXIT_FAILURE);
        }
    }
    free(buffer);
    return unused;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
    unsigned long count = argc == 5 ? strtoul(argv[4], NULL, 10) : 0;
    if (count == 0 || count > MAX_THREADS)
        return EXIT_FAILURE;
    pid = strtoul(argv[1], NULL, 10);
    address = strtoul(argv[2], NULL, 10);
    bytes = strtoul(argv[3], NULL, 10);
    pthread_t threads[MAX_THREADS];
    double began = now();
    for (unsigned long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, copy, NULL) != 0)
            return EXIT_FAILURE;
    for (unsigned long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%f\n", now() - began);
}
