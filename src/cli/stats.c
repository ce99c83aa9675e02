#include "cli/stats.h"

#include "base/thread.h"
#include "base/wire.h"
#include "store/target.h"

#include <jansson.h>
#include <stdlib.h>
#include <utf8proc.h>

#define ENGINE_PREFIX "quern."
enum { MAX_LISTED = 10000 };

struct qn_stats {
    qn_target *file;
    uint64_t started_ms;
    json_t *counters, *engine, *skipped, *failures;
    json_int_t counts[QUERN_EVENT_COUNTER], backups;
    bool out_of_memory;
};

/* JSON holds only UTF-8, so any other byte is written as \xHH. */
static json_t *string_of(const char *text)
{
    qn_wire valid = {0};
    qn_wire_raw(&valid, quern_text(""));
    for (quern_bytes rest = quern_text(text); rest.size;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size =
            utf8proc_iterate((const void *)rest.data, (utf8proc_ssize_t)rest.size, &point);
        if (size > 0)
            qn_wire_raw(&valid, qn_bytes(rest.data, (size_t)size));
        else
            qn_wire_printf(&valid, "\\x%02x", (unsigned char)*rest.data);
        rest = qn_skip(rest, size > 0 ? (size_t)size : 1);
    }
    json_t *string = valid.failed ? NULL : json_string(valid.data);
    qn_wire_release(&valid);
    return string;
}

quern_status qn_stats_open(qn_stats **stats, const char *path, quern_error *err)
{
    qn_target *file;
    QN_TRY(qn_file_target_open(&file, path, &(qn_target_config){0}, err));
    if (!(*stats = malloc(sizeof **stats))) {
        file->ops->close(file);
        return qn_error_oom(err);
    }
    **stats = (qn_stats){file,          qn_now_ms(),  json_object(),
                         json_object(), json_array(), .failures = json_array()};
    return QUERN_OK;
}

static void note_counter(qn_stats *stats, const char *name, int64_t value)
{
    bool is_engines = qn_starts_with(quern_text(name), quern_text(ENGINE_PREFIX));
    json_t *key = string_of(name + (is_engines ? strlen(ENGINE_PREFIX) : 0));
    stats->out_of_memory |= json_object_set_new(is_engines ? stats->engine : stats->counters,
                                                json_string_value(key), json_integer(value)) != 0;
    json_decref(key);
}

void qn_stats_note(qn_stats *stats, const quern_event *event)
{
    if (event->kind == QUERN_EVENT_COUNTER) {
        note_counter(stats, event->text, event->value);
        return;
    }
    stats->counts[event->kind]++;
    stats->backups += event->kind == QUERN_EVENT_STARTED && event->backup;
    json_t *list = event->kind == QUERN_EVENT_SKIPPED  ? stats->skipped
                   : event->kind == QUERN_EVENT_FAILED ? stats->failures
                                                       : NULL;
    if (list && json_array_size(list) < MAX_LISTED)
        stats->out_of_memory |= json_array_append_new(list, string_of(event->text)) != 0;
}

quern_status qn_stats_finish(qn_stats *stats, const char *failure, quern_error *err)
{
    const json_int_t *counts = stats->counts;
    json_t *document =
        json_pack("{s:b, s:o, s:f, s:o, s:o, s:{s:I, s:I, s:I, s:I, s:I}, s:o, s:o}", "succeeded",
                  !failure, "error", failure ? string_of(failure) : json_null(), "seconds",
                  (double)(qn_now_ms() - stats->started_ms) / 1000, "counters", stats->counters,
                  "engine", stats->engine, "attempts", "started", counts[QUERN_EVENT_STARTED],
                  "failed", counts[QUERN_EVENT_FAILED], "cancelled", counts[QUERN_EVENT_CANCELLED],
                  "backups", stats->backups, "resumed", counts[QUERN_EVENT_RESUMED], "failures",
                  stats->failures, "skipped", stats->skipped);
    char *text = stats->out_of_memory
                     ? NULL
                     : json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    qn_target *file = stats->file;
    quern_status st = text ? file->ops->write(file, quern_text(text), err) : qn_error_oom(err);
    if (st == QUERN_OK)
        st = qn_target_commit_whole(file, quern_text("\n"), err);
    file->ops->close(file);
    free(text);
    json_decref(document);
    free(stats);
    return st;
}
