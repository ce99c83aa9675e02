/* The page holds its facts as data, one JSON array on each line, whose first item says what kind of
 * fact it is. So a page of any size is written in little memory. Every `<` in them is escaped, and
 * the script inserts them only as text, so users' data cannot become markup. */
#include "cli/views/report_page.h"

#include "base/embed.h"
#include "cli/views/bottleneck.h"
#include "cli/views/figures.h"
#include "cli/views/json_text.h"
#include "cli/views/steps.h"
#include "task/job/task_spec.h"

#include <inttypes.h>
#include <time.h>

QN_EMBED(qn_page_html, "src/cli/views/report/page.html");
QN_EMBED(qn_page_style, "src/cli/views/report/page.css");
QN_EMBED(qn_page_helpers, "src/cli/views/report/helpers.js");
QN_EMBED(qn_page_timeline, "src/cli/views/report/timeline.js");
QN_EMBED(qn_page_result, "src/cli/views/report/result.js");
QN_EMBED(qn_page_steps, "src/cli/views/report/steps.js");
QN_EMBED(qn_page_script, "src/cli/views/report/page.js");

#define WRITE_BYTES (64 * QN_KIB)
enum { SHOWN_KEYS = 15 };

typedef struct page {
    qn_target *target;
    qn_wire pending;
    quern_status status;
    quern_error *err;
} page;

static void add_text(page *out, const char *text)
{
    qn_wire_raw(&out->pending, quern_text(text));
}

static int add_escaped(const char *data, size_t size, void *context)
{
    page *out = context;
    quern_bytes rest = {data, size};
    for (const char *bracket; (bracket = memchr(rest.data, '<', rest.size));) {
        size_t before = (size_t)(bracket - rest.data);
        qn_wire_raw(&out->pending, qn_bytes(rest.data, before));
        add_text(out, "\\u003c");
        rest = qn_skip(rest, before + 1);
    }
    qn_wire_raw(&out->pending, rest);
    return 0;
}

/* Takes over `row`. */
static void add_row(page *out, json_t *row)
{
    out->pending.failed |= json_dump_callback(row, add_escaped, out, JSON_COMPACT) != 0;
    json_decref(row);
    add_text(out, "\n");
    if (out->pending.size < WRITE_BYTES)
        return;
    if (out->status == QUERN_OK)
        out->status =
            out->target->ops->write(out->target, qn_wire_content(&out->pending), out->err);
    out->pending.size = 0;
}

static json_int_t whole(uint64_t number)
{
    return (json_int_t)number;
}

static void add_job(page *out, const qn_history *job, const qn_page_facts *facts)
{
    qn_wire verdict = {0};
    qn_word_bottleneck(&verdict, job);
    const char *state = !job->has_ended ? "running" : job->failure ? "failed" : "done";
    add_row(out, json_pack("[s {s:s, s:s, s:s, s:o, s:s, s:I, s:I, s:I, s:I}]", "job", "command",
                           facts->command, "version", QUERN_VERSION, "state", state, "failure",
                           qn_json_of_text(job->failure), "verdict", verdict.data, "ms",
                           whole(job->now_ms), "writtenAt", (json_int_t)time(NULL), "slots",
                           whole(job->most_slots), "skipped", whole(job->skipped_count)));
    qn_wire_release(&verdict);
    for (size_t i = 0; i < job->worker_count; i++)
        add_row(out, json_pack("[s o I b]", "worker", qn_json_of_text(job->workers[i].host),
                               whole(job->workers[i].slots), job->workers[i].is_lost));
}

static void add_stage(page *out, const qn_past_stage *stage, size_t index)
{
    add_row(out, json_pack("[s {s:I, s:s, s:s, s:I, s:I, s:I, s:I, s:I}]", "stage", "step",
                           whole(stage->step), "name", qn_name_stage(stage).text, "phase",
                           qn_phase_name(stage->phase), "link", whole(stage->link), "begin",
                           whole(stage->begin_ms), "end", whole(stage->end_ms), "read",
                           whole(stage->read_bytes), "written", whole(stage->written_bytes)));
    /* A script's numbers hold only 53 bits. */
    for (size_t i = 0; i < stage->counters.count; i++) {
        const qn_counter *counter = &stage->counters.items[i];
        add_row(out, json_pack("[s I o s]", "counter", whole(index), qn_json_of_text(counter->name),
                               qn_figure_printf("%" PRId64, counter->value).text));
    }
}

static void add_tasks(page *out, const qn_history *job, const qn_page_facts *facts)
{
    qn_unwire names = {qn_wire_content(&facts->names), false};
    for (size_t i = 0; i < job->task_count; i++) {
        const qn_past_task *task = &job->tasks[i];
        add_row(out, json_pack("[s I o b I I I I]", "task", whole(task->stage),
                               qn_json_of_text(qn_unwire_text(&names)), task->is_done,
                               whole(task->read_bytes), whole(task->written_bytes),
                               whole(task->input_count), whole(task->longest_ms)));
    }
}

static void add_attempt(page *out, const qn_past_attempt *attempt, uint64_t now_ms)
{
    static const char *const fates[] = {"running", "finished", "failed", "stopped", "resumed"};
    add_row(out, json_pack("[s I I s s b I I]", "attempt", whole(attempt->task),
                           whole(attempt->worker), qn_phase_name(attempt->phase),
                           fates[attempt->state], attempt->is_backup, whole(attempt->begin_ms),
                           whole(attempt->state == QN_RUNNING ? now_ms : attempt->end_ms)));
}

static void add_keys(page *out, const qn_heavy_keys *keys, unsigned link)
{
    const qn_heavy_key *key = NULL;
    for (size_t i = 0; i < SHOWN_KEYS && (key = qn_next_heavy_key(keys, link, key)); i++)
        add_row(out, json_pack("[s I o I]", "key", whole(link),
                               qn_json_of_bytes(qn_bytes(key->text, key->size)),
                               whole(key->pair_count)));
}

static void add_logged_error(page *out, const qn_logged_error *logged)
{
    const char *kind = logged->kind == QUERN_EVENT_FAILED    ? "failure"
                       : logged->kind == QUERN_EVENT_SKIPPED ? "skip"
                                                             : "notice";
    add_row(out, json_pack("[s o I]", kind, qn_json_of_bytes(qn_wire_content(&logged->text)),
                           whole(logged->attempt)));
}

static void add_facts(page *out, const qn_history *job, const qn_page_facts *facts)
{
    add_job(out, job, facts);
    if (job->step_count)
        add_row(out, json_pack("[s o]", "steps", qn_json_of_steps(job)));
    for (size_t i = 0; i < job->stage_count; i++) {
        add_stage(out, &job->stages[i], i);
        if (job->stages[i].phase == QUERN_MAP && job->stages[i].task_count)
            add_keys(out, &facts->keys, job->stages[i].link);
    }
    json_t *result = qn_preview_json(&facts->preview, job);
    if (result)
        add_row(out, json_pack("[s o]", "result", result));
    add_tasks(out, job, facts);
    for (size_t i = 0; i < job->attempt_count; i++)
        add_attempt(out, &job->attempts[i], job->now_ms);
    for (size_t i = 0; i < facts->error_log.count; i++)
        add_logged_error(out, &facts->error_log.items[i]);
}

quern_status qn_write_page(qn_target *target, const qn_history *history, const qn_page_facts *facts,
                           quern_error *err)
{
    page out = {target, .err = err};
    qn_wire_printf(&out.pending,
                   "%s<style>\n%s</style>\n<script id=facts type=application/jsonl>\n",
                   qn_page_html, qn_page_style);
    add_facts(&out, history, facts);
    qn_wire_printf(&out.pending, "</script>\n<script>\n%s%s%s%s%s</script>\n", qn_page_helpers,
                   qn_page_timeline, qn_page_result, qn_page_steps, qn_page_script);
    out.pending.failed |= history->is_incomplete || facts->names.failed;
    if (out.status == QUERN_OK)
        out.status = qn_wire_check(&out.pending, err);
    if (out.status == QUERN_OK)
        out.status = qn_target_commit_whole(target, qn_wire_content(&out.pending), err);
    qn_wire_release(&out.pending);
    return out.status;
}
