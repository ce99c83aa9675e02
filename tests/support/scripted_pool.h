/* scripted_pool.h: for the tests of the pools: attempts that follow a script, and a master that
 * keeps what it hears. It replaces task/attempt/attempt.h's functions, so only those tests include
 * it. */
#ifndef SCRIPTED_POOL_H
#define SCRIPTED_POOL_H

#include "base/thread.h"
#include "testing.h"
#include "worker/pool.h"

#include <unistd.h>

enum { PATIENCE_MS = 60 * 1000, REPORT_KINDS = QN_ATTEMPT_PRINTED + 1 };

/* The scripts of one test program. Any other message is its own result. */
static bool follow_script(const char *script, qn_attempt_progress *progress, qn_wire *result);

void qn_attempt_run(const qn_runtime *last, quern_bytes message, qn_attempt_progress *progress,
                    qn_wire *result)
{
    (void)last;
    qn_wire script = {0};
    qn_wire_raw(&script, message);
    if (strcmp(script.data, "work") == 0) {
        for (progress->done_bytes = 77; !progress->cancelled; progress->beats++)
            usleep(1000);
        qn_wire_raw(result, quern_text("asked to stop"));
    } else if (!follow_script(script.data, progress, result)) {
        qn_wire_raw(result, message);
    }
    qn_wire_release(&script);
}

typedef struct test_master {
    qn_pool *pool;
    size_t counts[REPORT_KINDS];
    qn_report last[REPORT_KINDS];
    qn_wire result, printed, text, output; /* `printed` adds up; the others are the latest */
} test_master;

static inline void replace_content(qn_wire *wire, quern_bytes bytes)
{
    wire->size = 0;
    qn_wire_raw(wire, bytes);
}

static inline void keep_report(void *context, const qn_report *report)
{
    test_master *master = context;
    master->counts[report->kind]++;
    master->last[report->kind] = *report;
    if (report->kind == QN_ATTEMPT_PRINTED)
        qn_wire_raw(&master->printed, report->result);
    if (report->kind == QN_ATTEMPT_RETURNED)
        replace_content(&master->result, report->result);
    if (report->kind == QN_ATTEMPT_CRASHED || report->kind == QN_WORKER_LOST) {
        replace_content(&master->text, quern_text(report->text));
        replace_content(&master->output, report->output);
    }
}

static inline quern_status wait_once(test_master *master, quern_error *err)
{
    return master->pool->ops->wait(master->pool, -1, 20, keep_report, master, err);
}

/* Until there have been `count` reports of this kind in all. */
static inline const qn_report *await_report(test_master *master, qn_report_kind kind, size_t count)
{
    quern_error err;
    for (uint64_t began_ms = qn_now_ms(); master->counts[kind] < count;) {
        assert_ok(wait_once(master, &err));
        assert_true(qn_now_ms() - began_ms < PATIENCE_MS);
    }
    return &master->last[kind];
}

/* On the worker that came up last. */
static inline void start_bytes(test_master *master, uint32_t attempt, quern_bytes description)
{
    quern_error err;
    uint32_t worker = await_report(master, QN_WORKER_UP, 1)->worker;
    assert_ok(master->pool->ops->start(master->pool, worker, attempt, description, &err));
}

static inline void start_script(test_master *master, uint32_t attempt, const char *script)
{
    start_bytes(master, attempt, quern_text(script));
}

static inline const char *run_script(test_master *master, const char *script)
{
    size_t returned = master->counts[QN_ATTEMPT_RETURNED];
    start_script(master, 1000, script);
    assert_int_equal(await_report(master, QN_ATTEMPT_RETURNED, returned + 1)->attempt, 1000);
    return master->result.data;
}

static inline bool close_master(test_master *master)
{
    qn_wire_release(&master->result);
    qn_wire_release(&master->printed);
    qn_wire_release(&master->text);
    qn_wire_release(&master->output);
    return master->pool->ops->close(master->pool);
}

#endif
