#include "worker/spark/submit.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/string_list.h"
#include "base/take.h"
#include "base/thread.h"
#include "store/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

QN_EMBED(qn_spark_driver, "src/worker/spark/quern_driver.py");
QN_EMBED(qn_spark_batch, "src/worker/spark/quern_batch.py");
QN_EMBED(qn_spark_executor, "src/worker/spark/quern_executor.py");
QN_EMBED(qn_spark_shipment, "src/worker/spark/quern_shipment.py");
QN_EMBED(qn_spark_wire, "src/worker/spark/quern_wire.py");

#define EXCEPTION "Exception: "
enum { GRACE_MS = 30 * 1000, LOG_END_BYTES = 16 << 10, SHELL_NOT_FOUND = 127 };

static quern_status write_driver(const char *folder, quern_error *err)
{
    const char *const modules[][2] = {
        {"quern_driver.py", qn_spark_driver},     {"quern_batch.py", qn_spark_batch},
        {"quern_executor.py", qn_spark_executor}, {"quern_shipment.py", qn_spark_shipment},
        {"quern_wire.py", qn_spark_wire},
    };
    if (mkdir(folder, 0700) != 0)
        return qn_error_errno(err, "%s", folder);
    for (size_t i = 0; i < QN_COUNT_OF(modules); i++) {
        char path[PATH_MAX];
        QN_TRY(qn_path_join(path, folder, modules[i][0], err));
        QN_TRY(qn_write_new_file(path, quern_text(modules[i][1]), err));
    }
    return QUERN_OK;
}

/* The log is a file, since nobody would empty a pipe between two jobs of a session. Where an option
 * is given twice the last counts, so the user's come last. */
static void make_command(qn_string_list *command, const quern_options *options, const char *log)
{
    const char *program = options->launcher      ? options->launcher
                          : getenv("SPARK_HOME") ? "\"$SPARK_HOME/bin/spark-submit\""
                                                 : "spark-submit";
    qn_string_list_add_all(command, (const char *const[]){"/bin/sh", "-c", NULL});
    qn_string_list_add(command, "exec >\"$1\" 2>&1; shift; exec %s \"$@\"", program);
    qn_string_list_add_all(
        command, (const char *const[]){"quern", log, "--name=quern", "--deploy-mode=client", NULL});
    if (options->nodes)
        qn_string_list_add(command, "--conf=spark.executor.instances=%zu", options->nodes);
    if (options->workers)
        qn_string_list_add(command, "--conf=spark.executor.cores=%zu", options->workers);
    qn_string_list_add_all(command, options->spark_options);
}

quern_status qn_spark_submit_start(qn_spark_submit *submit, const quern_options *options,
                                   const char *folder, const qn_spark_link *link, quern_error *err)
{
    char name[32], own[PATH_MAX];
    (void)snprintf(name, sizeof name, "spark-%016" PRIx64, qn_random());
    QN_TRY(qn_path_join(own, folder, name, err));
    QN_TRY(qn_path_join(submit->log, own, "log", err));
    QN_TRY(write_driver(own, err));
    QN_SCOPED(qn_string_list) command = {0};
    make_command(&command, options, submit->log);
    qn_string_list_add(&command, "%s/quern_driver.py", own);
    qn_string_list_add(&command, "/proc/%d/fd/%d", getpid(), link->orders[0]);
    qn_string_list_add(&command, "/proc/%d/fd/%d", getpid(), link->replies[1]);
    QN_TRY(qn_string_list_check(&command, err));
    /* Without its optimising compiler, the driver's Java starts in much less CPU time. */
    QN_SCOPED(qn_string_list) variables = {0};
    const char *users = getenv("SPARK_SUBMIT_OPTS");
    qn_string_list_add(&variables, "SPARK_SUBMIT_OPTS=-XX:TieredStopAtLevel=1 %s",
                       users ? users : "");
    QN_TRY(qn_string_list_check(&variables, err));
    qn_child_spec spec = {.argv = qn_string_list_items(&command),
                          .environment = qn_string_list_items(&variables),
                          .group = QN_CHILD_OWN_SESSION,
                          .death_signal = SIGTERM};
    return qn_child_start(&submit->child, &spec, err);
}

/* Leaves out the classes and calls of a Java trace, the routine messages, and spark-submit's usage.
 */
static void add_telling_lines(qn_tail *said, quern_bytes log)
{
    while (log.size && !qn_starts_with(log, quern_text("Usage: "))) {
        quern_bytes line = qn_take_until(&log, '\n');
        bool is_routine = memmem(line.data, line.size, " INFO ", strlen(" INFO ")) ||
                          qn_starts_with(line, quern_text("WARNING: ")) ||
                          qn_starts_with(line, quern_text("Picked up "));
        const char *name_end = memmem(line.data, line.size, EXCEPTION, strlen(EXCEPTION));
        if (name_end)
            line = qn_skip(line, (size_t)(name_end - line.data) + strlen(EXCEPTION));
        if (line.size && line.data[0] != '\t' && !is_routine) {
            qn_tail_add(said, line);
            qn_tail_add(said, quern_text("\n"));
        }
    }
}

static void read_log(const qn_spark_submit *submit, qn_tail *said)
{
    int fd = open(submit->log, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    uint64_t start = size > LOG_END_BYTES ? (uint64_t)size - LOG_END_BYTES : 0;
    char end[LOG_END_BYTES];
    size_t got;
    quern_error unused;
    if (size > 0 && qn_read_at(fd, end, sizeof end, start, &got, &unused) == QUERN_OK) {
        quern_bytes log = qn_bytes(end, got);
        if (start)
            qn_take_until(&log, '\n');
        add_telling_lines(said, log);
    }
    qn_pipe_close(&fd);
}

quern_status qn_spark_submit_check(qn_spark_submit *submit, quern_error *err)
{
    if (!qn_child_has_ended(&submit->child))
        return QUERN_OK;
    qn_tail tail = {0};
    read_log(submit, &tail);
    quern_bytes said = qn_tail_text(&tail);
    int status = submit->child.status;
    if (WIFEXITED(status) && WEXITSTATUS(status) == SHELL_NOT_FOUND &&
        qn_ends_with(said, quern_text("spark-submit: not found")))
        return qn_error(err, QUERN_USAGE,
                        "--on spark needs spark-submit: put it on the PATH, or set SPARK_HOME");
    return qn_error(err, QUERN_SYSTEM, "spark-submit %s%s%.*s", qn_describe_status(status).text,
                    said.size ? ":\n" : "", (int)said.size, said.data);
}

static void await_end(qn_child *child)
{
    for (uint64_t start_ms = qn_now_ms();
         !qn_child_has_ended(child) && qn_now_ms() - start_ms < GRACE_MS;)
        (void)poll(NULL, 0, 10);
}

/* On SIGTERM too, Spark tells the cluster that the application is over. */
void qn_spark_submit_stop(qn_spark_submit *submit, bool is_leaving)
{
    if (!submit->child.pid)
        return;
    if (is_leaving)
        await_end(&submit->child);
    qn_child_signal(&submit->child, SIGTERM);
    await_end(&submit->child);
    qn_child_release(&submit->child);
}
