/* mishaps.h: the messages of failed attempts, skipped records and notices, up to a limit.
 *
 * A failure's message ends with what its attempt last printed. Start from {0}. */
#ifndef QN_MISHAPS_H
#define QN_MISHAPS_H

#include "base/wire.h"

typedef struct qn_mishap {
    quern_event_kind kind;
    size_t attempt;
    qn_wire text;
} qn_mishap;

enum { QN_MISHAPS_OF_A_KIND = 200 };

typedef struct qn_mishaps {
    qn_mishap items[3 * QN_MISHAPS_OF_A_KIND];
    size_t count, counts[QUERN_EVENT_COUNTER];
    struct qn_printing *printing; /* one for each running attempt that has printed */
} qn_mishaps;

void qn_mishaps_note(qn_mishaps *mishaps, const quern_event *event);
void qn_mishaps_release(qn_mishaps *mishaps);

#endif
