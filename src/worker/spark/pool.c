#include "worker/spark/pool.h"

#include "base/memory.h"
#include "base/thread.h"
#include "worker/launcher.h"
#include "worker/protocol.h"
#include "worker/shared_fs_check.h"
#include "worker/spark/access.h"
#include "worker/spark/submit.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_TASK_BYTES (512 * QN_MIB)
enum { BEAT_MS = 10 * 1000, LONGEST_WAIT_MS = 100, DELAY_NOTICE_MS = 90 * 1000 };

typedef enum attempt_state { ENDED, STARTED, CANCELLED } attempt_state;

typedef struct spark_pool {
    qn_pool base;
    const char *folder;
    uint64_t marker; /* of the first step's inputs; executors need not see the output */
    qn_spark_link link;
    qn_spark_submit submit;
    uint64_t opened_ms;
    bool has_answered, has_told_of_delay;

    uint32_t step;
    const qn_runtime *runtime;
    uint8_t *states; /* by attempt */
    size_t state_capacity;
    bool has_cancelled; /* and not yet reported */
    bool reads_s3;
    bool has_sent_variables; /* since the last wait */
} spark_pool;

quern_status qn_spark_check_options(const quern_options *options, quern_error *err)
{
    for (const char *const *option = options->spark_options; option && *option; option++)
        if (strcmp(*option, "--deploy-mode=cluster") == 0 || strcmp(*option, "cluster") == 0)
            return qn_error(err, QUERN_USAGE,
                            "Spark's driver must run beside quern, so the deploy mode is client");
        else if (**option != '-' && (option == options->spark_options || strchr(option[-1], '=')))
            return qn_error(err, QUERN_USAGE,
                            "--spark takes an option of spark-submit, as in --spark=--master=yarn, "
                            "not '%s'",
                            qn_excerpt_of(quern_text(*option)).text);
    return QUERN_OK;
}

/* ---- Orders ---- */

static quern_status write_hello(qn_wire *order, uint32_t step, uint64_t marker, quern_error *err)
{
    char id[sizeof marker];
    qn_store64(id, marker);
    qn_message hello = {QN_SAY_HELLO,       step,        .slots = 1,
                        .beat_ms = BEAT_MS, .text = ".", .bytes = {id, sizeof id}};
    qn_line line;
    QN_TRY(qn_message_encode(&hello, NULL, &line, err));
    qn_wire_bytes(order, qn_bytes(line.data, line.size));
    return QUERN_OK;
}

/* Credentials may expire, so they are looked up again for each round of attempts. */
static quern_status send_variables(spark_pool *pool, quern_error *err)
{
    QN_SCOPED(qn_string_list) variables = {0};
    QN_TRY(qn_spark_list_variables(&variables, pool->reads_s3, err));
    QN_SCOPED(qn_wire) order = {0};
    qn_wire_number(&order, QN_SPARK_VARIABLES);
    qn_spark_write_list(&order, qn_string_list_items(&variables));
    qn_spark_link_send(&pool->link, &order);
    pool->has_sent_variables = true;
    return QUERN_OK;
}

static quern_status begin_step(qn_pool *base, const qn_runtime *runtime, uint32_t step,
                               quern_error *err)
{
    spark_pool *pool = (spark_pool *)base;
    pool->step = step;
    pool->runtime = runtime;
    pool->reads_s3 = false;
    for (size_t i = 0; i < pool->state_capacity; i++)
        pool->states[i] = ENDED;
    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        return qn_error_errno(err, "finding the working directory");
    QN_SCOPED(qn_string_list) files = {0};
    QN_TRY(qn_spark_list_step_files(&files, runtime, pool->folder, err));
    QN_TRY(send_variables(pool, err));
    QN_SCOPED(qn_wire) order = {0};
    qn_wire_number(&order, QN_SPARK_STEP);
    qn_wire_number(&order, step);
    QN_TRY(write_hello(&order, step, 0, err));
    QN_TRY(write_hello(&order, step, pool->marker, err));
    qn_wire_text(&order, directory);
    qn_spark_write_list(&order, qn_string_list_items(&files));
    qn_spark_write_list(&order, runtime->options.depends_on);
    qn_spark_link_send(&pool->link, &order);
    return QUERN_OK;
}

static quern_status start_attempt(qn_pool *base, uint32_t worker, uint32_t attempt,
                                  quern_bytes spec, quern_error *err)
{
    (void)worker;
    spark_pool *pool = (spark_pool *)base;
    QN_TRY(qn_array_reserve(&pool->states, &pool->state_capacity, (size_t)attempt + 1,
                            sizeof *pool->states, err));
    QN_SCOPED(qn_wire) order = {0};
    qn_wire_number(&order, QN_SPARK_START);
    qn_wire_number(&order, attempt);
    bool before = pool->reads_s3;
    QN_TRY(qn_spark_write_needs(&order, pool->runtime, attempt, spec, pool->folder, &pool->reads_s3,
                                err));
    if (!pool->has_sent_variables || pool->reads_s3 != before)
        QN_TRY(send_variables(pool, err));
    qn_spark_link_send(&pool->link, &order);
    pool->states[attempt] = STARTED;
    return QUERN_OK;
}

static bool is_started(const spark_pool *pool, uint64_t attempt)
{
    return attempt < pool->state_capacity && pool->states[attempt] == STARTED;
}

static void cancel_attempt(qn_pool *base, uint32_t attempt)
{
    spark_pool *pool = (spark_pool *)base;
    if (!is_started(pool, attempt))
        return;
    pool->states[attempt] = CANCELLED;
    pool->has_cancelled = true;
    QN_SCOPED(qn_wire) order = {0};
    qn_wire_number(&order, QN_SPARK_CANCEL);
    qn_wire_number(&order, attempt);
    qn_spark_link_send(&pool->link, &order);
}

/* The only worker is never retired; Spark sets bad executors aside. */
static void retire_worker(qn_pool *base, uint32_t worker)
{
    (void)base, (void)worker;
}

/* ---- Reports ---- */

static void report_cancelled(spark_pool *pool, qn_report_handler *handler, void *context)
{
    for (uint32_t i = 0; pool->has_cancelled && i < pool->state_capacity; i++) {
        if (pool->states[i] != CANCELLED)
            continue;
        pool->states[i] = ENDED;
        handler(context, &(qn_report){QN_ATTEMPT_CRASHED, .attempt = i, .text = "cancelled",
                                      .output = {"", 0}, .record_offset = QN_NO_RECORD});
    }
    pool->has_cancelled = false;
}

static quern_status hear(spark_pool *pool, quern_bytes reply, qn_report_handler *handler,
                         void *context, quern_error *err)
{
    qn_unwire in = {reply, false};
    uint64_t step = qn_unwire_number(&in), attempt = qn_unwire_number(&in);
    uint64_t kind = qn_unwire_number(&in);
    qn_report report = {.attempt = (uint32_t)attempt, .text = qn_unwire_text(&in)};
    report.result = report.output = qn_unwire_bytes(&in);
    report.own_fault = qn_unwire_number(&in);
    report.extent = (uint32_t)qn_unwire_number(&in);
    report.record_offset = qn_unwire_number(&in);
    QN_TRY(qn_unwire_check(&in, err));
    pool->has_answered = true;
    if (kind == QN_SAY_GOODBYE)
        return qn_error(err, QUERN_FAILED, "%s", report.text);
    if (step != pool->step || (kind != QN_SAY_READY && !is_started(pool, attempt)))
        return QUERN_OK;
    if (kind == QN_SAY_READY) {
        /* The default budget is a quarter of a machine's memory. */
        report = (qn_report){QN_WORKER_UP, .slots = (uint32_t)attempt, .text = report.text,
                             .memory_bytes = 4 * DEFAULT_TASK_BYTES};
    } else if (kind == QN_SAY_PRINTED) {
        report.kind = QN_ATTEMPT_PRINTED;
    } else {
        report.kind = kind == QN_SAY_RETURNED ? QN_ATTEMPT_RETURNED : QN_ATTEMPT_CRASHED;
        pool->states[attempt] = ENDED;
    }
    handler(context, &report);
    return QUERN_OK;
}

static quern_status wait_for_news(qn_pool *base, int wakeup, int timeout_ms,
                                  qn_report_handler *handler, void *context, quern_error *err)
{
    spark_pool *pool = (spark_pool *)base;
    pool->has_sent_variables = false;
    report_cancelled(pool, handler, context);
    if (timeout_ms < 0 || timeout_ms > LONGEST_WAIT_MS)
        timeout_ms = LONGEST_WAIT_MS;
    QN_TRY(qn_spark_link_exchange(&pool->link, wakeup, timeout_ms, err));
    for (quern_bytes reply; qn_spark_link_next(&pool->link, &reply);)
        QN_TRY(hear(pool, reply, handler, context, err));
    if (!pool->has_answered && !pool->has_told_of_delay &&
        qn_now_ms() - pool->opened_ms > DELAY_NOTICE_MS) {
        pool->has_told_of_delay = true;
        handler(context,
                &(qn_report){QN_WORKER_NOTICE, .text = "waiting for Spark to start an executor"});
    }
    return qn_spark_submit_check(&pool->submit, err);
}

/* ---- The pool ---- */

static bool close_pool(qn_pool *base)
{
    spark_pool *pool = (spark_pool *)base;
    qn_spark_link_release(&pool->link);
    qn_spark_submit_stop(&pool->submit, pool->has_answered);
    free(pool->states);
    free(pool);
    return true;
}

static void send_setup(spark_pool *pool, const quern_options *options)
{
    QN_SCOPED(qn_wire) order = {0};
    qn_wire_text(&order, pool->folder);
    qn_spark_write_list(&order, options->worker_command);
    qn_spark_write_list(&order, options->depends_on);
    qn_wire_number(&order, options->memory_bytes ? options->memory_bytes : DEFAULT_TASK_BYTES);
    qn_wire_number(&order, options->attempts);
    qn_wire_number(&order, options->task_timeout_seconds);
    qn_spark_link_send(&pool->link, &order);
}

quern_status qn_spark_pool_open(qn_pool **pool, const quern_options *options,
                                const qn_listing *inputs, const char *folder, quern_error *err)
{
    static const qn_pool_ops ops = {start_attempt, cancel_attempt, retire_worker,
                                    wait_for_news, close_pool,     begin_step};
    spark_pool *made = calloc(1, sizeof *made);
    if (!made)
        return qn_error_oom(err);
    made->base = (qn_pool){&ops, .can_kill = true, .machine_count = 1, .is_queue = true};
    made->folder = folder;
    made->opened_ms = qn_now_ms();
    quern_status st = qn_spark_link_open(&made->link, err);
    if (st == QUERN_OK)
        st = qn_shared_fs_mark(&made->marker, folder, &(quern_options){0}, inputs, err);
    send_setup(made, options);
    if (st == QUERN_OK)
        st = qn_spark_submit_start(&made->submit, options, folder, &made->link, err);
    if (st == QUERN_OK)
        *pool = &made->base;
    else
        close_pool(&made->base);
    return st;
}
