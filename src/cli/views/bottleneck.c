/* For each possible cause, this estimates how much time the job would have saved without it, and
 * names the largest. If none has cost much, the workers were simply busy. */
#include "cli/views/bottleneck.h"

#include "cli/views/figures.h"

#define NOTABLE_SHARE 0.25
#define HEAVY_RATIO 1.5 /* of a task's input to the mean of its stage */

typedef enum cause { NO_WORKERS, INPUT, OUTPUT, FAILURES, MERGES, IMBALANCE, CAUSE_COUNT } cause;

static int percent(double part, double whole)
{
    return whole > 0 ? (int)qn_min((uint64_t)(100 * part / whole + 0.5), 100) : 0;
}

static uint64_t lasted_ms(const qn_past_stage *stage)
{
    return stage->end_ms - stage->begin_ms;
}

static uint64_t weight(const qn_past_stage *stage, const qn_past_task *task)
{
    return stage->phase == QUERN_REDUCE ? task->input_count : task->read_bytes;
}

static void word_imbalance(qn_wire *out, const qn_history *history, const qn_past_stage *stage)
{
    const qn_past_task *tasks = history->tasks + stage->first_task, *slowest = tasks;
    double total = 0;
    for (const qn_past_task *task = tasks; task < tasks + stage->task_count; task++) {
        total += (double)weight(stage, task);
        if (task->longest_ms > slowest->longest_ms)
            slowest = task;
    }
    qn_stage_name name = qn_name_stage(stage);
    bool is_reduce = stage->phase == QUERN_REDUCE;
    double own = (double)weight(stage, slowest);
    if (stage->task_count < history->most_slots)
        qn_wire_printf(
            out, "Too few tasks limited the job: %s had %s for %zu workers. %s", name.text,
            qn_figure_of_count(stage->task_count, "task", "tasks").text, history->most_slots,
            is_reduce ? "One key is never shared out, nor, without --partitions, is a reducer that "
                        "keeps state across keys."
                      : "A smaller --split-size, or more files, would share the work out.");
    else if (stage->done_count < stage->task_count)
        qn_wire_printf(out, "The job is waiting for the last tasks of %s.", name.text);
    else if (own * (double)stage->task_count > HEAVY_RATIO * total)
        qn_wire_printf(
            out,
            "Skew limited the job: %s task %td, one of %zu, got %d%% of the %s and took %s. %s",
            name.text, slowest - tasks, stage->task_count, percent(own, total),
            is_reduce ? "pairs" : "input", qn_figure_of_time(slowest->longest_ms).text,
            is_reduce ? "A fold or a combiner would shrink its heavy keys."
                      : "A compressed file is one task's work, so files of like size would help.");
    else
        qn_wire_printf(out,
                       "A slow task limited the job: %s task %td took %s with no more input than "
                       "the others, so look at its records or its machine.",
                       name.text, slowest - tasks, qn_figure_of_time(slowest->longest_ms).text);
}

static void word_busy(qn_wire *out, const qn_history *history, const qn_past_stage *longest)
{
    qn_wire_printf(out,
                   "The work itself limited the job: %s took %d%% of the time, at %s on %s. More "
                   "workers would help, if there are cores and disks to feed them.",
                   qn_name_stage(longest).text,
                   percent((double)lasted_ms(longest), (double)history->now_ms),
                   qn_figure_of_rate(longest->read_bytes, lasted_ms(longest)).text,
                   qn_figure_of_count(history->most_slots, "worker", "workers").text);
}

static void word_failure(qn_wire *out, const qn_history *history)
{
    const qn_past_stage *stage = qn_latest_stage(history);
    if (!stage)
        qn_wire_printf(out, "The job stopped before its first task.");
    else
        qn_wire_printf(out, "The job stopped in %s, with %zu of %s done and %s.",
                       qn_name_stage(stage).text, stage->done_count,
                       qn_figure_of_count(stage->task_count, "task", "tasks").text,
                       qn_figure_of_count(history->state_counts[QN_FAILED], "failed attempt",
                                          "failed attempts")
                           .text);
}

void qn_word_bottleneck(qn_wire *sentence, const qn_history *history)
{
    static const struct {
        const char *before, *after; /* the share of the time */
    } wordings[] = {
        [NO_WORKERS] =
            {"Starting up limited the job: listing the inputs and waiting for workers took", "."},
        [INPUT] = {"The input limited the job: the workers waited for it for",
                   ". A pipe, a query or one large compressed file is read by a single thread."},
        [OUTPUT] = {"The output limited the job: the workers waited for it to be written for", "."},
        [FAILURES] = {"Failures limited the job: attempts that failed took", "."},
        [MERGES] = {"The number of runs limited the job: passes that merged them took",
                    ". A larger --memory or --split-size makes fewer runs."},
    };
    if (history->failure) {
        word_failure(sentence, history);
        return;
    }
    if (history->has_ended && !(history->stage_count && history->stages->read_bytes)) {
        qn_wire_printf(sentence, "The job had no input.");
        return;
    }
    double lost_ms[CAUSE_COUNT] = {
        history->no_workers_ms, history->input_wait_ms, history->output_wait_ms,
        (double)history->failed_ms / (double)qn_max(history->most_slots, 1)};
    const qn_past_stage *longest = NULL, *idlest = NULL;
    for (size_t i = 0; i < history->stage_count; i++) {
        const qn_past_stage *stage = &history->stages[i];
        if (!longest || lasted_ms(stage) > lasted_ms(longest))
            longest = stage;
        if (stage->phase == QUERN_MERGE) {
            lost_ms[MERGES] += (double)lasted_ms(stage);
        } else if (stage->task_count && stage->idle_ms > lost_ms[IMBALANCE]) {
            lost_ms[IMBALANCE] = stage->idle_ms;
            idlest = stage;
        }
    }
    /* While one task is tried again and again, the other workers idle because of that. */
    if (idlest && 2 * history->failed_ms >= lasted_ms(idlest) && history->failed_ms) {
        lost_ms[FAILURES] += lost_ms[IMBALANCE];
        lost_ms[IMBALANCE] = 0;
    }
    cause worst = NO_WORKERS;
    for (cause each = worst; each < CAUSE_COUNT; each++)
        if (lost_ms[each] > lost_ms[worst])
            worst = each;
    if (longest && lost_ms[worst] < NOTABLE_SHARE * (double)history->now_ms)
        word_busy(sentence, history, longest);
    else if (worst == IMBALANCE && idlest)
        word_imbalance(sentence, history, idlest);
    else
        qn_wire_printf(sentence, "%s %d%% of the time%s", wordings[worst].before,
                       percent(lost_ms[worst], (double)history->now_ms), wordings[worst].after);
}
