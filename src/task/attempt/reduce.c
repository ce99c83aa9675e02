/* The attempts that read runs: a merge, which writes fewer and longer ones, and a reduce. */
#include "task/api/values.h"
#include "task/attempt/attempt.h"

typedef struct copier {
    quern_task task;
    qn_run_writer writer;
} copier;

static void copy_pairs(quern_task *task, quern_bytes key, quern_values *values)
{
    (void)key;
    qn_attempt *attempt = task->attempt;
    for (qn_pair pair; qn_next_pair(values, &pair) && attempt->status == QUERN_OK;)
        attempt->status = qn_run_writer_add(&((copier *)task)->writer, &pair, &attempt->error);
}

void qn_run_merge(qn_attempt *attempt)
{
    const qn_runtime *runtime = attempt->runtime;
    qn_object_writer object;
    copier copy;
    qn_object_writer_init(&object, runtime->store, attempt->spec->object, 0);
    qn_run_writer_init(&copy.writer, &object, NULL, runtime->limits.block_bytes, &attempt->budget);
    copy.writer.packs = runtime->limits.packs_runs;
    copy.writer.index.gap_bytes = attempt->spec->index_gap_bytes;
    qn_task_init(&copy.task, attempt);
    qn_reduce_range(&copy.task, copy_pairs);
    qn_task_release(&copy.task);
    qn_attempt_finish_runs(attempt, &copy.writer);
    qn_run_writer_release(&copy.writer);
    qn_object_writer_release(&object);
}

void qn_run_reduce(qn_attempt *attempt)
{
    const quern_job *job = &attempt->link->job;
    qn_piece_writer *piece = qn_piece_open(attempt);
    if (!piece)
        return;
    quern_task task;
    qn_task_init(&task, attempt);
    task.rows = &piece->rows;
    task.is_traced = attempt->trace.limit > 0;
    /* To one of another system's many reducers, no pairs do not mean that the total is 0. */
    bool is_idle = attempt->runtime->options.phase && attempt->spec->run_count == 0;
    qn_task_begin(&task, is_idle ? NULL : job->reduce_setup);
    qn_reduced totals = qn_reduce_range(&task, job->reduce);
    qn_task_end(&task, is_idle ? NULL : job->reduce_teardown);
    attempt->outcome.piece = qn_piece_finish(piece);
    qn_piece_free(piece);
    qn_attempt_count(attempt, "quern.reduce_keys", totals.keys);
    qn_attempt_count(attempt, "quern.reduce_input_pairs",
                     qn_fold_counts_repeats(job->fold) ? task.unfolded_count : totals.pairs);
    qn_attempt_count(attempt, "quern.reduce_output_pairs", task.row_count);
}
