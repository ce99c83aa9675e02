/* history.h: what has happened in a job so far, put together from its events.
 *
 * The progress bar, --progress, --stats and --report all read it. Like the master, it keeps some
 * tens of bytes for each task and attempt. Times are milliseconds since init.
 * Call order: init; note for each event; end; release. */
#ifndef QN_HISTORY_H
#define QN_HISTORY_H

#include "task/job/counters.h"

#define QN_ENGINE_PREFIX "quern." /* of the engine's own counters */

/* A job of a pipeline. A lone job has none of these. */
enum { QN_MOST_SOURCES = 8 };
typedef struct qn_past_step {
    char title[64];
    unsigned first_link;
    size_t first_stage;
    bool has_stage;                                /* so it has not run inside its neighbour */
    size_t sources[QN_MOST_SOURCES], source_count; /* the steps whose results it reads */
    uint64_t begin_ms, rows_in, rows_out;
} qn_past_step;

typedef struct qn_past_stage {
    size_t step;      /* from 1; 0 in a lone job */
    bool is_in_chain; /* it is not of its step's first link */
    unsigned link;
    quern_phase phase;
    size_t first_task, task_count, done_count;
    uint64_t begin_ms, end_ms;
    double idle_ms; /* for which it left slots without work, as a share of all slots */

    /* The plan can only guess what a compressed file holds. */
    uint64_t planned_bytes;
    uint64_t read_bytes, written_bytes;
    uint64_t tallied_planned_bytes, tallied_read_bytes;
    qn_counters counters;
} qn_past_stage;

typedef struct qn_past_task {
    uint32_t stage;
    bool is_done;
    uint64_t planned_bytes, read_bytes, written_bytes;
    uint64_t input_count; /* records or pairs */
    uint64_t longest_ms;  /* of its attempts that did not fail */
} qn_past_task;

typedef enum qn_attempt_state {
    QN_RUNNING,
    QN_FINISHED,
    QN_FAILED,
    QN_STOPPED,
    QN_RESUMED
} qn_attempt_state;

typedef struct qn_past_attempt {
    uint32_t task, worker;
    quern_phase phase;
    qn_attempt_state state;
    bool is_backup;
    uint64_t begin_ms, end_ms;
} qn_past_attempt;

typedef struct qn_past_worker {
    char host[64];
    size_t slots;
    bool is_lost;
} qn_past_worker;

typedef struct qn_history {
    uint64_t clock_ms, now_ms;
    bool has_ended, is_incomplete; /* the second: memory ran out */
    const char *failure;           /* the job's message, once it has failed */

    qn_past_step *steps;
    size_t step_count, step_capacity;
    qn_past_stage *stages;
    qn_past_task *tasks;
    qn_past_attempt *attempts;
    qn_past_worker *workers;
    size_t stage_count, task_count, attempt_count, worker_count;
    size_t stage_capacity, task_capacity, attempt_capacity, worker_capacity;

    size_t slots, most_slots, first_running;
    size_t state_counts[QN_RESUMED + 1], backup_count, running_backup_count, skipped_count;
    uint64_t failed_ms; /* in all failed attempts */
    uint64_t serial_ms; /* for which no attempt ran */

    /* From the latest tick */
    uint64_t input_bytes;
    bool awaits_input, awaits_output;
    /* Slots without work, as for a stage's `idle_ms` */
    double no_workers_ms, input_wait_ms, output_wait_ms;
} qn_history;

void qn_history_init(qn_history *history);
void qn_history_note(qn_history *history, const quern_event *event);
/* `failure`, which is borrowed, is NULL if the job succeeded. */
void qn_history_end(qn_history *history, const char *failure);
void qn_history_release(qn_history *history);

/* NULL before the first task. */
static inline const qn_past_stage *qn_latest_stage(const qn_history *history)
{
    return history->stage_count ? &history->stages[history->stage_count - 1] : NULL;
}

/* "reduce"; or "job 2 reduce" further down a chain, and "step 2 reduce" in a pipeline. */
typedef struct qn_stage_name {
    char text[48];
} qn_stage_name;
qn_stage_name qn_name_stage(const qn_past_stage *stage);

#endif
