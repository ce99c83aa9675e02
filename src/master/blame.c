#include "master/master.h"

#include <inttypes.h>

void qn_describe_task(const qn_master *master, uint32_t task, qn_wire *text)
{
    static const char *const phases[] = {"map", "merge", "reduce"};
    const qn_planned_task *planned = &master->tasks[task];
    const qn_stage *stage = qn_stage_of(master, task);
    qn_wire_printf(text, "%s task %" PRIu32, phases[stage->phase], task - stage->first_task);
    if (master->runtime->link_count > 1)
        qn_wire_printf(text, " of job %zu", stage->link + 1);
    if (planned->split.size) {
        qn_wire_printf(text, " (");
        qn_split_describe(qn_wire_content(&planned->split), text);
        qn_wire_printf(text, ")");
    } else if (stage->phase == QUERN_REDUCE && !qn_link_of(master, stage)->hashes_keys &&
               (planned->lower.size || planned->bounded)) {
        qn_wire_printf(text, " (keys from \"%s\"",
                       qn_excerpt_of(qn_wire_content(&planned->lower)).text);
        if (planned->bounded)
            qn_wire_printf(text, " to before \"%s\"",
                           qn_excerpt_of(qn_wire_content(&planned->upper)).text);
        qn_wire_printf(text, ")");
    }
}

/* Puts "FILE:LINE: " before the message. A line's number is known only once all earlier tasks are
 * accepted. */
static void name_place(const qn_master *master, uint32_t task, qn_place place, quern_error *err)
{
    qn_extent extent;
    if (!qn_split_extent(qn_wire_content(&master->tasks[task].split), place.extent, &extent))
        return;
    const char *name = qn_input_name(&extent.input);
    if (extent.kind == QN_SOURCE_SPLIT)
        qn_error_prefix(err, "%s, split %" PRIu64 ", record %" PRIu64, name, extent.begin,
                        place.offset + 1);
    else if (place.line)
        qn_error_prefix(err, "%s:%" PRIu64, name, qn_lines_before(master, task) + place.line);
    else if (master->runtime->links->job.records == QUERN_WHOLE_FILES)
        qn_error_prefix(err, "%s", name);
    else
        qn_error_prefix(err, "%s, offset %" PRIu64, name, place.offset);
}

quern_status qn_count_skipped(qn_master *master, uint32_t task, const qn_outcome *outcome,
                              quern_error *err)
{
    for (qn_unwire rejects = {outcome->rejects, false}; rejects.rest.size;) {
        qn_place place = qn_place_load(&rejects);
        const char *cause = qn_unwire_text(&rejects);
        bool is_too_many = ++master->skipped_records > master->options.skip_bad_records;
        qn_error_format(err, "%s%s", cause ? cause : "bad record",
                        is_too_many ? " (one more than --skip-bad-records allows)" : "");
        name_place(master, task, place, err);
        if (is_too_many)
            return QUERN_FAILED;
        qn_tell_user(master,
                     (quern_event){QUERN_EVENT_SKIPPED, .task = task, .text = err->message});
    }
    return QUERN_OK;
}

/* One crash may be chance. A task that has shown one bad record is believed at once about the next.
 */
bool qn_suspect_record(qn_master *master, uint32_t task, qn_place place)
{
    qn_planned_task *planned = &master->tasks[task];
    bool again = planned->has_suspect && planned->suspect.extent == place.extent &&
                 planned->suspect.offset == place.offset;
    planned->has_suspect = true;
    planned->suspect = place;
    if ((!again && !planned->skip_count) ||
        planned->skip_count >= master->options.skip_bad_records ||
        qn_link_of(master, qn_stage_of(master, task))->job.records == QUERN_LINE_BLOCKS)
        return false;
    qn_place_save(&place, &planned->skips);
    planned->skip_count++;
    return true;
}

static quern_status explain_failure(const qn_master *master, const qn_action *action,
                                    const qn_outcome *outcome, quern_error *err)
{
    const qn_attempt_record *attempt = &master->attempts[action->attempt];
    qn_wire task = {0};
    if (action->task < master->task_count)
        qn_describe_task(master, action->task, &task);
    const char *name = task.data ? task.data : "a task";
    unsigned attempts = master->options.attempts;
    if (action->reason == QN_REASON_TIMEOUT) {
        qn_error_format(err, "no progress in %u s; --task-timeout sets that",
                        master->options.task_timeout_seconds);
        if (attempt->place.offset != QN_NO_RECORD && task.data)
            name_place(master, action->task, attempt->place, err);
        qn_error_prefix(err, "%s hangs", name);
    } else if (action->reason == QN_REASON_LOST) {
        qn_error_format(err, "the output of %s keeps being lost or damaged in the work folder",
                        name);
    } else {
        qn_error_format(err, "%s", outcome->message);
        if (outcome->has_place)
            name_place(master, action->task, outcome->place, err);
        if (attempts == 1)
            qn_error_prefix(err, "%s failed", name);
        else
            qn_error_prefix(err, "%s failed %u times", name, attempts);
    }
    qn_wire_release(&task);
    return QUERN_SYSTEM;
}

quern_status qn_explain_giving_up(qn_master *master, const qn_action *action, quern_error *err)
{
    qn_outcome outcome = qn_outcome_of(&master->attempts[action->attempt].result);
    if (!outcome.message)
        outcome.message = "it was stopped";
    if (action->reason != QN_REASON_ERROR || outcome.status == QUERN_SYSTEM)
        return explain_failure(master, action, &outcome, err);
    /* Bad data speaks for itself, without the task. */
    if (!master->tasks[action->task].was_accepted)
        QN_TRY(qn_count_skipped(master, action->task, &outcome, err));
    bool was_skipping = master->options.skip_bad_records && outcome.is_rejection;
    qn_error_format(err, "%s%s", outcome.message,
                    was_skipping ? " (one more than --skip-bad-records allows)" : "");
    if (outcome.has_place)
        name_place(master, action->task, outcome.place, err);
    return outcome.status == QUERN_OK ? QUERN_SYSTEM : outcome.status;
}
