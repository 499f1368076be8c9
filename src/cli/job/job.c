/* job: all the ranks of a distributed job side by side. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/job/activity.h"
#include "cli/job/discover.h"
#include "cli/job/rank.h"
#include "cli/job/sections.h"
#include "cli/process.h"
#include "commands/syntax.h"

struct job {
    struct arena *arena;
    struct array pids, cores, files;
    const char *sysroot, *wanted, *output, *page;
    bool merges, as_json, is_full;
    const char *host;

    struct array watched;
    struct records records;
    struct answer answer;
};

static void job_free(struct job *job)
{
    array_free(&job->pids);
    array_free(&job->cores);
    array_free(&job->files);
    array_free(&job->watched);
    answer_free(&job->answer);
    records_free(&job->records);
}

static tpk_error *add_pids(struct job *job, const char *text)
{
    struct pieces words = split_list(job->arena, text);
    if (!words.count)
        return usage_error("--pid needs the number of a process");
    for (size_t i = 0; i < words.count; i++) {
        uint64_t pid;
        TRY(parse_number(words.items[i], INT_MAX, "the number of a process", &pid));
        if (pid == 0)
            return usage_error("0 is not the number of a process");
        TRY(ARRAY_PUSH(&job->pids, int, (int)pid));
    }
    return NULL;
}

/* A word by itself is one more of what the last option has named, as in `--core core.*`. */
static tpk_error *add_word(struct job *job, int last, const char *word)
{
    if (last == 'm' || (last != 'c' && last != 'p' && ends_with(word, ".json")))
        return ARRAY_PUSH(&job->files, const char *, word);
    bool is_number = !word[strspn(word, "0123456789")];
    return last == 'p' || (last != 'c' && is_number) ? add_pids(job, word)
                                                     : ARRAY_PUSH(&job->cores, const char *, word);
}

static tpk_error *parse(int argc, char **argv, struct job *job)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},     {"p", required_argument, NULL, 'p'},
        {"core", required_argument, NULL, 'c'},    {"merge", no_argument, NULL, 'm'},
        {"sysroot", required_argument, NULL, 's'}, {"only", required_argument, NULL, 'w'},
        {"output", required_argument, NULL, 'o'},  {"o", required_argument, NULL, 'o'},
        {"html", required_argument, NULL, 'H'},    {"json", no_argument, NULL, 'j'},
        {"full", no_argument, NULL, 'f'},          {0}};
    /* The dash has the other words come in their places, as the option 1. */
    for (int option, last = 0;
         (option = getopt_long_only(argc, argv, "-:", options, NULL)) != -1;) {
        last = option == 'p' || option == 'c' || option == 'm' ? option : last;
        job->merges |= option == 'm';
        job->as_json |= option == 'j';
        job->is_full |= option == 'f';
        job->sysroot = option == 's' ? optarg : job->sysroot;
        job->wanted = option == 'w' ? optarg : job->wanted;
        job->output = option == 'o' ? optarg : job->output;
        job->page = option == 'H' ? optarg : job->page;
        if (option == 1 || option == 'p' || option == 'c')
            TRY(add_word(job, last, optarg));
        else if (option == '?' || option == ':')
            return bad_option(option, argv);
    }
    while (optind < argc)
        TRY(add_word(job, job->merges ? 'm' : 0, argv[optind++]));
    return job->merges && !job->files.count
               ? usage_error("--merge needs the files that the nodes have written")
               : NULL;
}

static tpk_error *take_record(struct job *job, struct debuggee *debuggee, struct identity *identity,
                              const char *origin)
{
    AUTO_FREE char *text = NULL;
    TRY(debuggee_open(debuggee));
    if (identity->rank == NO_RANK)
        TRY(read_identity(debuggee->session, job->arena, identity));
    if (identity->rank == NO_RANK)
        return error_new(TPK_NOT_FOUND,
                         "it has no process group, and no launcher has given it a rank");
    TRY(read_rank(debuggee, identity, &text));
    freeze_end(&debuggee->freeze);
    size_t before = job->records.ranks.count;
    TRY(records_add(&job->records, text, origin));
    return debuggee->core || job->records.ranks.count == before
               ? NULL
               : activity_begin(&job->watched, &job->records, debuggee->pid);
}

/* `core` is NULL for a process. */
static tpk_error *read_one(struct job *job, int pid, const char *core, struct identity identity)
{
    AUTO_DEBUGGEE debuggee = {pid, core, .sysroot = job->sysroot};
    const char *origin = core ? core : arena_printf(job->arena, "process %d on %s", pid, job->host),
               *cause = NULL;
    TRY(arena_keep_cause(job->arena, take_record(job, &debuggee, &identity, origin), &cause));
    if (!cause)
        return NULL;
    return identity.rank == NO_RANK
               ? records_note(&job->records, "%s cannot be read: %s", origin, cause)
               : records_note(&job->records, "rank %d, %s, cannot be read: %s", (int)identity.rank,
                              origin, cause);
}

/* `seen` has the processes that have been read. */
static tpk_error *read_ranks_under(struct job *job, int pid, struct map *seen)
{
    AUTO_ARRAY found = {0};
    size_t taken = 0;
    TRY(discover_ranks(pid, job->arena, &found));
    FOR_EACH (struct found_rank, rank, &found) {
        if (job->wanted && !has_mark(rank->identity.job, job->wanted))
            continue;
        taken++;
        if (map_get(seen, (uint64_t)rank->pid))
            continue;
        TRY(map_put(seen, (uint64_t)rank->pid, true));
        TRY(read_one(job, rank->pid, NULL, rank->identity));
    }
    if (taken)
        return NULL;
    if (found.count)
        return records_note(&job->records, "no job on %s has the mark '%s'; one has '%s'",
                            job->host, job->wanted,
                            ((struct found_rank *)found.items)->identity.job);
    if (pid == 0)
        return records_note(&job->records, "none of your processes on %s is a rank", job->host);
    return records_note(&job->records,
                        file_exists(arena_printf(job->arena, "/proc/%d/maps", pid))
                            ? "process %d on %s is no rank, and has started none"
                            : "there is no process %d on %s",
                        pid, job->host);
}

static tpk_error *gather(struct job *job)
{
    AUTO_MAP seen = {0};
    catch_interruptions();
    if (!job->pids.count && !job->cores.count && !job->files.count)
        TRY(read_ranks_under(job, 0, &seen));
    FOR_EACH (int, pid, &job->pids)
        TRY(read_ranks_under(job, *pid, &seen));
    FOR_EACH (const char *, core, &job->cores)
        TRY(read_one(job, 0, *core, (struct identity){.rank = NO_RANK}));
    TRY(activity_end(&job->watched));
    if (was_interrupted())
        return error_cancelled();
    release_interruptions();
    FOR_EACH (const char *, path, &job->files)
        TRY(records_add_file(&job->records, *path));
    return records_settle(&job->records, job->wanted);
}

static tpk_error *save(struct job *job, const char *pattern, const struct text *contents)
{
    AUTO_TEXT path = {0};
    for (const char *at = pattern; *at; at++) {
        if (starts_with(at, "%h"))
            text_add(&path, job->host);
        else if (starts_with(at, "%p"))
            text_printf(&path, "%d", getpid());
        else
            text_add_bytes(&path, at, 1);
        at += starts_with(at, "%h") || starts_with(at, "%p");
    }
    TRY(text_check(&path));
    TRY(text_check(contents));
    return file_write(text_string(&path), contents->data, contents->length);
}

static tpk_error *render(struct job *job, bool is_full,
                         void (*add)(const struct array *, struct text *), struct text *out)
{
    AUTO_ARRAY sections = {0};
    TRY(make_sections(&job->records, &job->answer, is_full, job->arena, &sections));
    add(&sections, out);
    return text_check(out);
}

static tpk_error *run(int argc, char **argv, struct arena *arena)
{
    struct utsname machine;
    CLEANUP(job_free)
    struct job job = {arena, .host = uname(&machine) == 0 ? machine.nodename : "?"};
    AUTO_TEXT json = {0};
    AUTO_TEXT page = {0};
    AUTO_TEXT text = {0};
    TRY(parse(argc, argv, &job));
    TRY(gather(&job));
    TRY(answer_find(&job.records, &job.answer));
    if (job.as_json || job.output)
        TRY(add_job_json(&job.records, &job.answer, &json));
    if (!job.as_json && !job.output)
        TRY(render(&job, job.is_full, add_sections_text, &text));
    fputs(text_string(job.as_json ? &json : &text), stdout);
    if (job.output)
        TRY(save(&job, job.output, &json));
    if (job.page) {
        TRY(render(&job, true, add_sections_page, &page));
        TRY(save(&job, job.page, &page));
    }
    if (job.output && !job.as_json)
        FOR_EACH (const char *, problem, &job.records.problems)
            fprintf(stderr, "tensorpeek: %s\n", *problem);
    /* A node's own file is expected to lack the others' ranks, and a launcher would take any other
     * status for a reason to end the rest. */
    bool is_one_node = job.output && !job.files.count;
    bool is_partial = job.records.problems.count || job.answer.has_gaps ||
                      !job.records.ranks.count || (job.records.missing.count && !is_one_node);
    return end_with(is_partial ? STATUS_PARTIAL : STATUS_OK);
}

const struct subcommand job_command = {
    "job",
    "Show all the ranks of a distributed job side by side.",
    "usage: tensorpeek job [OPTIONS] [--pid N... | --core FILE...]\n"
    "       tensorpeek job [OPTIONS] --merge FILE...\n\n"
    "Groups the ranks by their Python stacks, and shows their collectives, the parameters that\n"
    "differ between replicas, the tensors that hold a NaN, and their memory. A pid is that of a\n"
    "launcher or of a rank; without one, all your ranks on this machine are read. Each is stopped\n"
    "while it is read, one after the other.\n\n"
    "  --output FILE  write JSON for --merge; %h stands for the host, and %p for our own pid\n"
    "  --merge        give the answer from such files\n"
    "  --html FILE    also write the answer as a page\n"
    "  --json         print JSON\n"
    "  --full         leave out no frame, stack, parameter or rank\n"
    "  --only MARK    read only the job with this mark, such as SLURM_JOB_ID=4711\n"
    "  --sysroot DIR  where the libraries of the cores are\n\n"
    "The exit status is 3 if the answer is partial.\n",
    run,
};
