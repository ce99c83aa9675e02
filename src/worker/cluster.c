/* The command that reaches each machine. With Slurm that is one srun for each node. A single srun
 * for all would start faster, but it mixes the workers' lines, and reports no node's death. */
#include "worker/cluster.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/machine.h"
#include "store/depots/job_files.h"
#include "store/path.h"
#include "store/remote.h"
#include "worker/hosts.h"
#include "worker/launcher.h"
#include "worker/protocol.h"
#include "worker/shared_fs_check.h"
#include "worker/spark/pool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SSH_PREFIX "ssh:"
/* Asked of Slurm beyond --memory, for the processes themselves and for user code. */
#define SPARE_BYTES (256 * QN_MIB)

enum { MAX_NODES = 10000, DESCRIPTORS_PER_NODE = 3, OWN_DESCRIPTORS = 32 };

static bool is_on(const quern_options *options, const char *kind)
{
    return options->on && strcmp(options->on, kind) == 0;
}

static bool is_on_ssh(const quern_options *options)
{
    return options->on && qn_starts_with(quern_text(options->on), quern_text(SSH_PREFIX));
}

bool qn_on_cluster(const quern_options *options)
{
    return options->launcher || is_on(options, "slurm") || is_on(options, "spark") ||
           is_on_ssh(options);
}

bool qn_nodes_share_files(const quern_options *options)
{
    return qn_on_cluster(options) && !is_on(options, "spark");
}

quern_status qn_placement_check(const quern_options *options, quern_error *err)
{
    bool on_slurm = is_on(options, "slurm"), on_threads = is_on(options, "threads");
    bool on_spark = is_on(options, "spark");
    if (options->on && !on_threads && !is_on(options, "processes") && !on_slurm && !on_spark &&
        !is_on_ssh(options))
        return qn_error(
            err, QUERN_USAGE,
            "--on takes threads, processes, slurm, spark, ssh:HOST,... or ssh:@FILE, not '%s'",
            qn_excerpt_of(quern_text(options->on)).text);
    if (qn_list_length(options->slurm_options) && !on_slurm)
        return qn_error(err, QUERN_USAGE, "%s is for Slurm, and needs --on slurm%s",
                        *options->slurm_options,
                        strstr(*options->slurm_options, "--partition=")
                            ? "; --partitions sets the number of parts"
                            : "");
    if (qn_list_length(options->spark_options) && !on_spark)
        return qn_error(err, QUERN_USAGE, "--spark needs --on spark");
    if (options->launcher && on_threads)
        return qn_error(err, QUERN_USAGE, "--launcher starts processes, not threads");
    if (options->nodes && !qn_on_cluster(options))
        return qn_error(err, QUERN_USAGE,
                        "--nodes needs --on slurm, --on spark, --on ssh or --launcher");
    if (options->nodes > MAX_NODES)
        return qn_error(err, QUERN_USAGE, "--nodes must be at most %d", MAX_NODES);
    return on_spark ? qn_spark_check_options(options, err) : QUERN_OK;
}

/* ---- The worker's own command ---- */

/* Adds the word by which a worker finds the copy. */
static quern_status ship(qn_string_list *worker, const char *path, const char *folder,
                         const char *depot, quern_error *err)
{
    char name[32], copy[PATH_MAX];
    (void)snprintf(name, sizeof name, QN_SHIPPED_PREFIX "%016" PRIx64, qn_random());
    qn_string_list_add(worker, "%s%c%s", depot ? depot : folder, depot ? '#' : '/', name);
    QN_TRY(qn_path_join(copy, folder, name, err));
    QN_SCOPED(qn_wire) content = {0};
    QN_TRY(qn_read_file(path, &content, err));
    return qn_write_new_file(copy, qn_wire_content(&content), err);
}

/* An argument that the job depends on, such as its compiled code, may be on this machine alone. */
static quern_status make_worker_command(qn_string_list *worker, const quern_options *options,
                                        const char *folder, quern_error *err)
{
    const char *const *words = options->worker_command;
    const char *depot = qn_file_remote_of(options->work_folder) ? options->work_folder : NULL;
    /* No program but `quern worker` can take an argument from a depot. */
    bool can_ship = !depot || (words[1] && strcmp(words[1], "worker") == 0);
    for (const char *const *word = words; *word; word++) {
        if (can_ship && word != words && qn_list_has(options->depends_on, quern_text(*word)))
            QN_TRY(ship(worker, *word, folder, depot, err));
        else
            qn_string_list_add(worker, "%s", *word);
    }
    return qn_string_list_check(worker, err);
}

/* ---- The way to a machine ---- */

/* Only the user's own command is parsed by the shell; the words after it stay as they are. */
static void add_launcher(qn_string_list *command, const char *launcher, size_t node)
{
    qn_string_list_add_all(command, (const char *const[]){"/bin/sh", "-c", NULL});
    qn_string_list_add(command, "export QUERN_NODE=%zu; exec %s \"$@\"", node, launcher);
    qn_string_list_add(command, "--launcher");
}

/* srun takes `sbatch -c N` over from these, and would then give a step only N of its node's CPUs.
 */
static void forget_cpus_per_task(qn_string_list *command)
{
    qn_string_list_add_all(command, (const char *const[]){"env", "-u", "SLURM_CPUS_PER_TASK", "-u",
                                                          "SLURM_TRES_PER_TASK", "-u",
                                                          "SRUN_CPUS_PER_TASK", NULL});
}

/* With a `host`, a step in our own allocation; else a job for the queue. */
static void add_slurm_options(qn_string_list *command, const quern_options *options,
                              const char *host)
{
    static const char *const always[] = {"--nodes=1", "--ntasks=1", "--cpu-bind=none",
                                         "--export=ALL", NULL};
    static const char *const as_step[] = {"--overlap", "--whole", "--ntasks-per-node=1", NULL};
    qn_string_list_add_all(command, always);
    if (host) {
        qn_string_list_add_all(command, as_step);
        qn_string_list_add(command, "--nodelist=%s", host);
    } else if (options->workers) {
        qn_string_list_add(command, "--cpus-per-task=%zu", options->workers);
    } else {
        qn_string_list_add(command, "--exclusive");
    }
    if (!host && options->memory_bytes)
        qn_string_list_add(command, "--mem=%" PRIu64 "M",
                           qn_divide_up(options->memory_bytes + SPARE_BYTES, QN_MIB));
    qn_string_list_add_all(command, options->slurm_options);
}

/* srun tells nobody its job's number, so scancel goes by a name that no other job has. */
static void name_slurm_job(qn_string_list *command, qn_string_list *withdrawal, bool is_step)
{
    uint64_t id = qn_random();
    qn_string_list_add(command, "--job-name=quern-%016" PRIx64, id);
    if (is_step)
        return;
    qn_string_list_add(withdrawal, "scancel");
    qn_string_list_add(withdrawal, "--name=quern-%016" PRIx64, id);
}

/* Unlike salloc and sbatch, srun does not tell its task how much memory the job was given. squeue
 * does, as in mem=2000M or mem=1.50G. A node whose memory Slurm does not count is said to have 1M.
 */
static void add_memory_lookup(qn_string_list *command)
{
    static const char script[] =
        "export SLURM_MEM_PER_NODE=\"$(squeue --noheader --jobs \"$SLURM_JOB_ID\" "
        "--Format tres-alloc:999 </dev/null | LC_ALL=C awk -v RS=, -F= '$1 == \"mem\" { "
        "unit = match($2, /[KMGTP]/) ? substr($2, RSTART, 1) : \"M\"; "
        "mib = $2 * 1024 ^ (index(\"KMGTP\", unit) - 2); "
        "if (mib >= 10) printf \"%.0f\", mib; exit }')\"; "
        "exec \"$@\"";
    qn_string_list_add_all(command, (const char *const[]){"/bin/sh", "-c", script, "quern", NULL});
}

static void add_quoted_word(qn_wire *line, const char *word)
{
    qn_wire_printf(line, " '");
    for (const char *at = word; *at; at++)
        qn_wire_raw(line, *at == '\'' ? quern_text("'\\''") : qn_bytes(at, 1));
    qn_wire_printf(line, "'");
}

const char *const qn_locale_variables[] = {
    "LANG", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_NUMERIC", "LC_MONETARY", "LC_TIME", "TZ", NULL};

/* Other variables may be secret, and a command line is public. */
static void add_locale(qn_wire *line)
{
    for (const char *const *name = qn_locale_variables; *name; name++)
        qn_wire_printf(line, " -u %s", *name);
    for (char **entry = environ; *entry; entry++)
        if (qn_list_has(qn_locale_variables, qn_bytes(*entry, strcspn(*entry, "="))))
            add_quoted_word(line, *entry);
}

/* The remote shell parses its command again, and gets none of our environment. */
static void add_quoted(qn_string_list *command, const qn_string_list *worker)
{
    QN_SCOPED(qn_wire) line = {0};
    qn_wire_printf(&line, "exec env");
    add_locale(&line);
    qn_wire_printf(&line, " " QN_WORKER_VARIABLE "=1");
    for (size_t i = 0; i < worker->count; i++)
        add_quoted_word(&line, worker->items[i]);
    command->failed |= line.failed;
    if (!line.failed)
        qn_string_list_add(command, "%s", line.data);
}

static void make_commands(qn_string_list *command, qn_string_list *withdrawal,
                          const quern_options *options, size_t node, const char *host,
                          const qn_string_list *worker)
{
    static const char *const ssh[] = {"ssh", "-T", "-oBatchMode=yes", NULL};
    if (host && is_on(options, "slurm"))
        forget_cpus_per_task(command);
    if (options->launcher)
        add_launcher(command, options->launcher, node);
    else
        qn_string_list_add_all(command,
                               is_on_ssh(options) ? ssh : (const char *const[]){"srun", NULL});
    if (is_on_ssh(options)) {
        qn_string_list_add(command, "%s", host);
        add_quoted(command, worker);
        return;
    }
    if (is_on(options, "slurm")) {
        add_slurm_options(command, options, host);
        name_slurm_job(command, withdrawal, host != NULL);
        if (!host && !options->memory_bytes)
            add_memory_lookup(command);
    }
    qn_string_list_add_all(command, qn_string_list_items(worker));
}

/* ---- The pool ---- */

static quern_status find_nodes(qn_string_list *hosts, size_t *count, const quern_options *options,
                               quern_error *err)
{
    if (is_on_ssh(options))
        QN_TRY(qn_hosts_named(hosts, options->on + strlen(SSH_PREFIX), err));
    else if (is_on(options, "slurm"))
        QN_TRY(qn_hosts_allocated(hosts, err));
    if (hosts->count && options->nodes > hosts->count)
        return qn_error(err, QUERN_USAGE, "--nodes %zu: the %s has only %zu", options->nodes,
                        is_on_ssh(options) ? "list of hosts" : "allocation", hosts->count);
    *count = options->nodes ? options->nodes : qn_max(hosts->count, 1);
    size_t needed = *count * DESCRIPTORS_PER_NODE + OWN_DESCRIPTORS;
    if (needed > qn_machine_open_files())
        return qn_error(err, QUERN_USAGE, "%zu nodes need %zu open files; raise `ulimit -n`",
                        *count, needed);
    return QUERN_OK;
}

static quern_status open_launcher(qn_pool **pool, qn_launcher launcher,
                                  const quern_options *options, const qn_string_list *hosts,
                                  const qn_string_list *worker, quern_error *err)
{
    size_t count = launcher.command_count;
    /* The commands, and then their withdrawals. */
    qn_string_list *words = calloc(2 * count, sizeof *words);
    const char *const **commands = calloc(2 * count, sizeof *commands);
    quern_status st = words && commands ? QUERN_OK : qn_error_oom(err);
    for (size_t i = 0; i < count && st == QUERN_OK; i++)
        make_commands(&words[i], &words[count + i], options, i,
                      hosts->count ? hosts->items[i] : NULL, worker);
    for (size_t i = 0; i < 2 * count && st == QUERN_OK; i++) {
        commands[i] = qn_string_list_items(&words[i]);
        st = qn_string_list_check(&words[i], err);
    }
    launcher.commands = commands;
    launcher.withdrawals = commands ? commands + count : NULL;
    launcher.hosts = hosts->count ? qn_string_list_items(hosts) : NULL;
    if (st == QUERN_OK)
        st = qn_launcher_open(pool, &launcher, err);
    for (size_t i = 0; words && i < 2 * count; i++)
        qn_string_list_release(&words[i]);
    free(commands);
    free(words);
    return st;
}

quern_status qn_cluster_pool_open(qn_pool **pool, const quern_options *options,
                                  const qn_listing *inputs, const char *folder, quern_error *err)
{
    qn_launcher launcher;
    QN_TRY(qn_launcher_preset(&launcher, options, folder, true, err));
    if (is_on(options, "spark"))
        return qn_spark_pool_open(pool, options, inputs, folder, err);
    launcher.slots = (uint32_t)options->workers;
    launcher.may_queue = !is_on_ssh(options);
    QN_SCOPED(qn_string_list) hosts = {0}, worker = {0};
    QN_TRY(find_nodes(&hosts, &launcher.command_count, options, err));
    QN_TRY(qn_shared_fs_mark(&launcher.marker, folder, options, inputs, err));
    QN_TRY(make_worker_command(&worker, options, folder, err));
    return open_launcher(pool, launcher, options, &hosts, &worker, err);
}
