/* pace.h: how far a job's latest stage has got, how fast it goes, and when it will end. */
#ifndef QN_PACE_H
#define QN_PACE_H

#include "cli/views/chronicle.h"

typedef struct qn_pace_mark {
    uint64_t time_ms, read_bytes;
} qn_pace_mark;

/* Start from {0}. Rates are of the last few seconds: from `older` to `now`. */
typedef struct qn_pace {
    size_t stage_count;
    qn_pace_mark older, newer, now;
    double share;         /* of the stage that is done */
    bool knows_share;     /* not of a stream, nor of compressed files before the first is done */
    uint64_t total_bytes; /* that the stage will read, or 0 if that is not known */
    uint64_t left_ms;     /* 0 if not known */
} qn_pace;

/* For a job that has a stage. */
void qn_pace_update(qn_pace *pace, const qn_chronicle *chronicle);

#endif
