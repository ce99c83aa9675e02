/* stats.h: --stats, a view of the job's events as one JSON document (docs/command-line.md).
 *
 * Call order: open, which finds out whether the file can be written; events; finish. */
#ifndef QN_STATS_H
#define QN_STATS_H

#include "base/error.h"

typedef struct qn_stats qn_stats;

quern_status qn_stats_open(qn_stats **stats, const char *path, quern_error *err);
void qn_stats_note(qn_stats *stats, const quern_event *event);
/* Writes the file and frees `stats`. `failure` is the job's message, or NULL. */
quern_status qn_stats_finish(qn_stats *stats, const char *failure, quern_error *err);

#endif
