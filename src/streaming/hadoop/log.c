#include "streaming/hadoop/log.h"

#include "base/take.h"
#include "streaming/hadoop/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

void qn_hadoop_log(const char *source, const char *format, ...)
{
    struct timespec now;
    struct tm parts = {0};
    char date[32];
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &parts);
    (void)strftime(date, sizeof date, "%F %T", &parts);
    quern_error line;
    va_list arguments;
    va_start(arguments, format);
    qn_error_vformat(&line, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "%s,%03ld %s: %s\n", date, now.tv_nsec / 1000000, source, line.message);
}

static const struct {
    const char *ours, *hadoops;
} framework_counters[QN_FRAMEWORK_COUNTERS] = {
    {"quern.map_input_records", "Map input records"},
    {"quern.map_output_pairs", "Map output records"},
    {"quern.combine_input_pairs", "Combine input records"},
    {"quern.combine_output_pairs", "Combine output records"},
    {QN_GROUPS_COUNTER, "Reduce input groups"},
    {"quern.reduce_input_pairs", "Reduce input records"},
    {"quern.reduce_output_pairs", "Reduce output records"},
};

void qn_hadoop_note_counter(const quern_event *event, void *counters)
{
    qn_hadoop_counters *counts = counters;
    quern_error err;
    if (event->kind != QUERN_EVENT_COUNTER)
        return;
    for (size_t i = 0; i < QN_COUNT_OF(framework_counters); i++)
        if (strcmp(event->text, framework_counters[i].ours) == 0)
            counts->framework[i] = event->value;
    if (strchr(event->text, ',') &&
        qn_counters_add(&counts->users, event->text, event->value, &err) != QUERN_OK)
        qn_hadoop_log(QN_STREAM_WARNING, "counter %s: %s", event->text, err.message);
}

void qn_hadoop_log_counters(const qn_hadoop_counters *counts)
{
    qn_hadoop_log(QN_JOB_INFO, "Counters: %zu",
                  QN_COUNT_OF(framework_counters) + counts->users.count);
    (void)fputs("\tMap-Reduce Framework\n", stderr);
    for (size_t i = 0; i < QN_COUNT_OF(framework_counters); i++)
        (void)fprintf(stderr, "\t\t%s=%" PRId64 "\n", framework_counters[i].hadoops,
                      counts->framework[i]);
    quern_bytes last_group = {0};
    for (size_t i = 0; i < counts->users.count; i++) {
        quern_bytes name = quern_text(counts->users.items[i].name);
        quern_bytes group = qn_take_until(&name, ',');
        if (i == 0 || !quern_equal(group, last_group))
            (void)fprintf(stderr, "\t%.*s\n", (int)group.size, group.data);
        (void)fprintf(stderr, "\t\t%s=%" PRId64 "\n", name.data, counts->users.items[i].value);
        last_group = group;
    }
}
