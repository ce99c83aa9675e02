#include "master/failures.h"

#include <inttypes.h>

#define ONE_TOO_MANY " (one more than --skip-bad-records allows)"

void qn_describe_task(const qn_task_graph *graph, uint32_t task, qn_wire *text)
{
    const qn_planned_task *planned = &graph->tasks[task];
    const qn_stage *stage = qn_stage_of(graph, task);
    qn_wire_printf(text, "%s task %" PRIu32, qn_phase_name(stage->phase), task - stage->first_task);
    if (graph->runtime->link_count > 1)
        qn_wire_printf(text, " of job %zu", stage->link + 1);
    if (planned->split.size) {
        qn_wire_printf(text, " (");
        qn_split_describe(planned->split, text);
        qn_wire_printf(text, ")");
    } else if (stage->phase == QUERN_REDUCE && !qn_link_of(graph, stage)->hashes_keys &&
               (planned->lower.size || planned->bounded)) {
        qn_wire_printf(text, " (keys from \"%s\"", qn_excerpt_of(planned->lower).text);
        if (planned->bounded)
            qn_wire_printf(text, " to before \"%s\"", qn_excerpt_of(planned->upper).text);
        qn_wire_printf(text, ")");
    }
}

/* Puts "FILE:LINE: " before the message. A line's number is known only once all earlier tasks are
 * accepted. */
static void name_place(const qn_task_graph *graph, uint32_t task, qn_place place, quern_error *err)
{
    qn_extent extent;
    if (!qn_split_extent(graph->tasks[task].split, place.extent, &extent))
        return;
    const char *name = qn_input_name(&extent.input);
    if (extent.kind == QN_SOURCE_SPLIT)
        qn_error_prefix(err, "%s, split %" PRIu64 ", record %" PRIu64, name, extent.begin,
                        place.offset + 1);
    else if (place.line && extent.kind != QN_STORED_PIECE)
        qn_error_prefix(err, "%s:%" PRIu64, name, qn_lines_before(graph, task) + place.line);
    else if (extent.kind == QN_STORED_PIECE ||
             qn_first_runtime(graph->runtime)->links->job.records == QUERN_WHOLE_FILES)
        qn_error_prefix(err, "%s", name);
    else
        qn_error_prefix(err, "%s, offset %" PRIu64, name, place.offset);
}

quern_status qn_count_skipped(const qn_task_graph *graph, uint32_t task, const qn_outcome *outcome,
                              uint64_t *skipped, quern_error *err)
{
    for (qn_unwire rejects = {outcome->rejects, false}; rejects.rest.size;) {
        qn_place place = qn_place_load(&rejects);
        const char *cause = qn_unwire_text(&rejects);
        bool is_too_many = ++*skipped > graph->plan->options.skip_bad_records;
        qn_error_format(err, "%s%s", cause ? cause : "bad record", is_too_many ? ONE_TOO_MANY : "");
        name_place(graph, task, place, err);
        if (is_too_many)
            return QUERN_FAILED;
        qn_tell_user(graph->events,
                     (quern_event){QUERN_EVENT_SKIPPED, .task = task, .text = err->message});
    }
    return QUERN_OK;
}

/* A block of lines holds too many innocent ones. */
static bool can_skip_in(const qn_task_graph *graph, uint32_t task)
{
    const qn_link *link = graph->tasks[task].split.size
                              ? qn_first_runtime(graph->runtime)->links
                              : qn_link_of(graph, qn_stage_of(graph, task));
    return link->job.records != QUERN_LINE_BLOCKS;
}

/* One crash may be chance, so a record is guilty only when it has had two in a row. */
bool qn_suspect_record(qn_task_graph *graph, uint32_t task, qn_place place)
{
    qn_planned_task *planned = &graph->tasks[task];
    planned->is_guilty = planned->has_suspect && planned->suspect.extent == place.extent &&
                         planned->suspect.offset == place.offset;
    planned->has_suspect = true;
    planned->suspect = place;
    if (!planned->is_guilty || planned->skip_count >= graph->plan->options.skip_bad_records ||
        !can_skip_in(graph, task))
        return false;
    qn_place_save(&place, &planned->skips);
    planned->skip_count++;
    planned->is_guilty = false;
    return true;
}

static const char *advice_on_skipping(const qn_task_graph *graph, uint32_t task)
{
    if (!graph->tasks[task].is_guilty || !can_skip_in(graph, task))
        return "";
    return graph->plan->options.skip_bad_records ? ONE_TOO_MANY
                                                 : " (--skip-bad-records can skip the record)";
}

static void explain_crash(const qn_task_graph *graph, const qn_action *action,
                          const qn_outcome *outcome, const char *name, quern_error *err)
{
    unsigned attempts = graph->plan->options.attempts;
    int first_line_bytes = (int)strcspn(outcome->message, ";\n");
    qn_error_format(err, "%.*s%s%s", first_line_bytes, outcome->message,
                    outcome->has_place ? advice_on_skipping(graph, action->task) : "",
                    outcome->message + first_line_bytes);
    if (outcome->has_place)
        name_place(graph, action->task, outcome->place, err);
    if (attempts == 1)
        qn_error_prefix(err, "%s failed", name);
    else
        qn_error_prefix(err, "%s failed %u times", name, attempts);
}

static void explain_hang(const qn_task_graph *graph, const qn_action *action,
                         const qn_outcome *outcome, const char *name, quern_error *err)
{
    qn_place place = outcome->place;
    qn_error_format(err, "no progress in %u s (see --task-timeout)%s%s",
                    graph->plan->options.task_timeout_seconds, outcome->message ? ", so " : "",
                    outcome->message ? outcome->message : "");
    if (place.offset != QN_NO_RECORD && action->task < graph->task_count)
        name_place(graph, action->task, place, err);
    qn_error_prefix(err, "%s hangs", name);
}

static void explain_loss(const qn_task_graph *graph, const char *name, quern_error *err)
{
    qn_error_format(err, "the output of %s %s", name,
                    graph->plan->options.attempts == 1
                        ? "is missing or damaged, and --attempts 1 forbids making it again"
                        : "keeps being lost or damaged in the work folder");
}

static quern_status blame_task(const qn_task_graph *graph, const qn_action *action,
                               const qn_outcome *outcome, quern_error *err)
{
    qn_wire task = {0};
    if (action->task < graph->task_count)
        qn_describe_task(graph, action->task, &task);
    const char *name = task.data && !task.failed ? task.data : "a task";
    if (action->reason == QN_REASON_TIMEOUT)
        explain_hang(graph, action, outcome, name, err);
    else if (action->reason == QN_REASON_LOST)
        explain_loss(graph, name, err);
    else
        explain_crash(graph, action, outcome, name, err);
    qn_wire_release(&task);
    return QUERN_SYSTEM;
}

quern_status qn_explain_giving_up(const qn_task_graph *graph, const qn_action *action,
                                  qn_outcome outcome, uint64_t *skipped, quern_error *err)
{
    if (action->reason == QN_REASON_TIMEOUT || action->reason == QN_REASON_LOST ||
        (outcome.status == QUERN_SYSTEM && outcome.is_jobs_fault))
        return blame_task(graph, action, &outcome, err);
    /* Bad data, a full disk or an unreadable file speaks for itself, without the task. */
    if (!graph->tasks[action->task].was_accepted)
        QN_TRY(qn_count_skipped(graph, action->task, &outcome, skipped, err));
    bool was_skipping = graph->plan->options.skip_bad_records && outcome.is_rejection;
    qn_error_format(err, "%s%s", outcome.message, was_skipping ? ONE_TOO_MANY : "");
    if (outcome.has_place)
        name_place(graph, action->task, outcome.place, err);
    /* These two would pass for the user's own wish. */
    bool is_quiet = outcome.status == QUERN_CLOSED || outcome.status == QUERN_CANCELLED;
    return is_quiet ? QUERN_SYSTEM : outcome.status;
}
