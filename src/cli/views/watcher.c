#include "cli/views/watcher.h"

#include "cli/pipeline.h"
#include "cli/views/figures.h"
#include "cli/views/own_file.h"

static void print_message(qn_watcher *self, const quern_event *event)
{
    bool is_own = event->kind == QUERN_EVENT_NOTICE || event->kind == QUERN_EVENT_SKIPPED;
    if (is_own ? self->invocation->quiet : event->kind != QUERN_EVENT_OUTPUT)
        return;
    size_t listed = self->invocation->skips_listed;
    if (event->kind == QUERN_EVENT_SKIPPED && ++self->skipped_count > listed && listed)
        return;
    qn_progress_make_way(&self->progress);
    if (is_own)
        (void)fprintf(stderr, "quern: %s%s\n", event->kind == QUERN_EVENT_SKIPPED ? "skipped " : "",
                      event->text);
    else
        (void)fwrite(event->text, 1, event->bytes, stderr);
    if (!is_own && event->bytes && event->text[event->bytes - 1] != '\n')
        qn_progress_end_line(&self->progress);
}

static void watch(const quern_event *event, void *context)
{
    qn_watcher *self = context;
    const quern_options *given = &self->invocation->options;
    if (event->kind != QUERN_EVENT_NOTICE && stdout != self->real_stdout)
        stdout = self->real_stdout; /* the job is prepared, and its sink may print results */
    print_message(self, event);
    if (event->kind == QUERN_EVENT_RESULTS && given->on_event)
        qn_progress_make_way(&self->progress); /* it may print something before the results */
    if (given->on_event)
        given->on_event(event, given->event_context);
    if (self->trace)
        qn_trace_view_note(self->trace, event);
    if (!self->keeps_history)
        return;
    qn_history_note(&self->history, event);
    qn_progress_note(&self->progress, &self->history, event);
    if (self->stats)
        qn_stats_note(self->stats, event);
    if (self->report)
        qn_report_note(self->report, &self->history, event);
}

quern_status qn_watcher_open(qn_watcher *watcher, const qn_invocation *invocation,
                             quern_options *options, quern_error *err)
{
    const char *stats_path = invocation->stats_path, *report_path = invocation->report_path;
    *watcher = (qn_watcher){invocation, .own_files = {stats_path}, .real_stdout = stdout};
    stdout = stderr; /* a job's `prepare` and `stage` run in this process, and may print */
    watcher->own_files[stats_path != NULL] = report_path;
    qn_history_init(&watcher->history);
    qn_progress_init(&watcher->progress, invocation);
    watcher->keeps_history = watcher->progress.is_wanted || stats_path || report_path;
    options->on_event = watch;
    options->event_context = watcher;
    options->own_files = watcher->own_files;
    if (!options->output_folder && (!options->output || strcmp(options->output, "-") == 0))
        options->terminal_columns = qn_terminal_columns_of_stdout();
    options->census = report_path != NULL;
    options->trace = invocation->trace ? QN_TRACED_ITEMS : 0;
    QN_TRY(qn_check_code_is_spared(invocation, err));
    if (stats_path) {
        QN_TRY(qn_check_own_file("--stats", stats_path, QN_STATS_START, options, err));
        QN_TRY(qn_stats_open(&watcher->stats, stats_path, err));
    }
    if (report_path) {
        if (qn_would_replace(report_path, stats_path))
            return qn_error(err, QUERN_USAGE, "--report and --stats need a file each");
        QN_TRY(qn_check_own_file("--report", report_path, QN_REPORT_START, options, err));
        const char *title = invocation->pipeline ? qn_pipeline_title(invocation->pipeline)
                                                 : invocation->command->name;
        QN_TRY(qn_report_open(&watcher->report, report_path, title, err));
    }
    return !invocation->trace || (watcher->trace = qn_trace_view_new()) ? QUERN_OK
                                                                        : qn_error_oom(err);
}

quern_status qn_watcher_finish(qn_watcher *watcher, quern_status status, quern_error *err)
{
    qn_history *history = &watcher->history;
    qn_progress_make_way(&watcher->progress);
    qn_trace_view_finish(watcher->trace);
    if (status == QUERN_OK && watcher->skipped_count)
        (void)fprintf(stderr, "quern: skipped %s\n",
                      qn_figure_of_count(watcher->skipped_count, "bad record", "bad records").text);
    qn_history_end(history, status == QUERN_OK ? NULL : err->message);

    quern_error view_err;
    if (watcher->stats && qn_stats_write(watcher->stats, history, &view_err) != QUERN_OK)
        (void)fprintf(stderr, "quern: warning: --stats was not written: %s\n", view_err.message);
    if (watcher->report && qn_report_write(watcher->report, history, &view_err) != QUERN_OK)
        (void)fprintf(stderr, "quern: warning: --report was not written: %s\n", view_err.message);
    if (status == QUERN_OK)
        qn_progress_summarise(&watcher->progress, history);
    return status;
}

void qn_watcher_release(qn_watcher *watcher)
{
    if (watcher->real_stdout)
        stdout = watcher->real_stdout;
    qn_stats_free(watcher->stats);
    qn_report_free(watcher->report);
    qn_history_release(&watcher->history);
}
