/* log.h: lines on stderr in the shape of Hadoop's log, which scripts and mrjob parse. */
#ifndef QN_HADOOP_LOG_H
#define QN_HADOOP_LOG_H

#include "task/counters.h"

#define QN_JOB_INFO "INFO mapreduce.Job"
#define QN_STREAM_INFO "INFO streaming.StreamJob"
#define QN_STREAM_WARNING "WARN streaming.StreamJob"
#define QN_STREAM_ERROR "ERROR streaming.StreamJob"

/* `source` is one of the above. */
void qn_hadoop_log(const char *source, const char *format, ...) QUERN_PRINTF(2);

enum { QN_FRAMEWORK_COUNTERS = 7 };

/* Start from {0}, and release `users`. */
typedef struct qn_hadoop_counters {
    int64_t framework[QN_FRAMEWORK_COUNTERS];
    qn_counters users; /* named GROUP,NAME, so a group's are together */
} qn_hadoop_counters;

/* An `on_event` whose context is a qn_hadoop_counters. */
void qn_hadoop_note_counter(const quern_event *event, void *counters);
void qn_hadoop_log_counters(const qn_hadoop_counters *counts);

#endif
