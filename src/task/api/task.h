/* task.h: the state of a running attempt, and the quern_task through which user code reaches it.
 *
 * An attempt keeps its first failure, whether the engine or user code caused it, and later calls do
 * nothing. So most functions here return no status of their own. */
#ifndef QN_TASK_H
#define QN_TASK_H

#include "records/splits/split.h"
#include "shuffle/buffer.h"
#include "task/api/piece.h"
#include "task/debug/trace.h"
#include "task/job/counters.h"

/* What a job can ask that its split's bytes do not tell, and that --cache must therefore know of.
 */
typedef enum qn_question {
    QN_ASKED_NAME = 1,  /* of the file */
    QN_ASKED_INDEX = 2, /* of its input, or the number of inputs */
    QN_ASKED_TASK = 4,  /* an id or a number, which another run need not repeat */
} qn_question;

struct qn_attempt {
    quern_status status;
    const qn_runtime *runtime;
    const qn_link *link;
    const qn_task_spec *spec;
    qn_attempt_progress *progress;
    qn_budget budget;
    bool is_preparing;

    /* While map has a record */
    qn_feed *feed;
    qn_extent extent;
    size_t extent_index;
    bool has_read_enough;
    quern_buffer pair_room; /* for the record as a pair, under --phase reduce */
    char *real_path;        /* of the extent's file, once someone has asked */

    unsigned asked;  /* a set of qn_question */
    qn_reach *reach; /* what it reads of its file, if that is to be noted */

    qn_writer *downstream; /* takes the results in place of a piece; see attempt/upstream.h */
    qn_wire upstream_tallies;

    qn_piece_writer **side_pieces; /* opened when first written to */
    qn_counters counters;
    qn_wire runs, rejects, sample, notes;
    qn_trace trace;
    qn_outcome outcome;
    quern_error error;
};

void qn_attempt_init(qn_attempt *attempt, const qn_runtime *runtime, const qn_task_spec *spec,
                     qn_attempt_progress *progress);
void qn_attempt_release(qn_attempt *attempt);
void qn_attempt_fail(qn_attempt *attempt, quern_status status, const char *format, ...)
    QUERN_PRINTF(3);
/* Adds to one of the engine's own counters. */
void qn_attempt_count(qn_attempt *attempt, const char *name, uint64_t amount);

qn_access qn_attempt_access(const qn_attempt *attempt);

/* Ends the last run and its object. */
void qn_attempt_finish_runs(qn_attempt *attempt, qn_run_writer *writer);

static inline bool qn_attempt_is_on(const qn_attempt *attempt)
{
    return attempt->status == QUERN_OK &&
           !atomic_load_explicit(&attempt->progress->cancelled, memory_order_relaxed);
}

/* Where map's current record is. */
qn_place qn_current_place(const qn_attempt *attempt);
/* Notes that a bad record was left out. The caller keeps to --skip-bad-records. */
void qn_skip_record(qn_attempt *attempt, qn_place place, const char *cause);

/* Between these two, whatever fails or hangs is not laid to map's current record. */
typedef struct qn_aside {
    qn_feed *feed;
    uint64_t offset;
} qn_aside;

static inline qn_aside qn_set_record_aside(qn_attempt *attempt)
{
    qn_aside aside = {attempt->feed,
                      atomic_exchange(&attempt->progress->record_offset, QN_NO_RECORD)};
    attempt->feed = NULL;
    return aside;
}

static inline void qn_take_record_back(qn_attempt *attempt, qn_aside aside)
{
    attempt->feed = aside.feed;
    atomic_store(&attempt->progress->record_offset, aside.offset);
}

/* Returns the cursor to read in place of `pairs`, which lives in `room`, if the attempt is traced.
 */
qn_cursor *qn_attempt_trace_pairs(qn_attempt *attempt, quern_step step, qn_cursor *pairs,
                                  qn_traced_cursor *room);

/* One use of the job's code: an attempt's map or reduce, one pass of its combiner, or `prepare`.
 * Its pairs go to a `spill`, or to `rows` as results, or nowhere. */
struct quern_task {
    qn_buffer *sums;   /* the spill's buffer, when an integer can go straight in as a state */
    qn_buffer *states; /* the same, when emitted bytes can */
    qn_buffer *values; /* the same, when they can go in as a value */
    struct qn_spill *spill;
    qn_rows *rows;
    qn_emitter *interceptor; /* if set, pairs go to it in place of the spill */
    bool is_traced;
    bool row_fails; /* map's record does not pass --where */
    uint64_t row_count;
    uint64_t unfolded_count; /* values taken through qn_next_repeated */
    qn_attempt *attempt;
    void *state;
    struct qn_holding *holdings;

    /* Made when first needed */
    struct qn_encoder *encoder;
    quern_value *cells;               /* one for each column of `rows` */
    quern_matcher **matchers;         /* one for each --where */
    struct qn_machine *machine;       /* runs the expressions of --let */
    quern_value *computed;            /* their results for map's record */
    struct qn_dictionary *dictionary; /* for quern_text_codes */
    struct qn_json *json;             /* for quern_next_member */
};

static inline const qn_row_style *qn_output_style(const quern_task *task)
{
    const qn_runtime *runtime = task->attempt->runtime;
    return &runtime->links[runtime->link_count - 1].style;
}

/* From now on the task's pairs go to `interceptor`. Returns where that should pass them on. */
qn_emitter *qn_intercept_pairs(quern_task *task, qn_emitter *interceptor);
/* quern_emit_value for up to QUERN_SINGLE_BATCH pairs. */
void qn_emit_values(quern_task *task, const quern_bytes *keys, const quern_value *values,
                    size_t count);
/* Combines and writes what a map task has emitted so far, as if its buffer were full. */
void qn_flush_pairs(quern_task *task);
/* In map: leaves the rest of the current file unread, or the rest of the whole split. */
void qn_stop_reading(quern_task *task, bool whole_split);

void qn_task_init(quern_task *task, qn_attempt *attempt);
/* Gives the task its state and calls `setup`, which may be NULL. */
void qn_task_begin(quern_task *task, void (*setup)(quern_task *));
/* Calls `teardown` if the task began, and releases it. */
void qn_task_end(quern_task *task, void (*teardown)(quern_task *));
void qn_task_release(quern_task *task);
/* Fails the task with `err`, unless `status` is QUERN_OK. Returns whether it is. */
bool qn_task_check(quern_task *task, quern_status status, const quern_error *err);

#endif
