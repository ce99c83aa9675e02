/* pulse.h: watching an attempt's pulse from another thread or process. */
#ifndef QN_PULSE_H
#define QN_PULSE_H

#include "task/attempt.h"

/* How often a pulse is read. The scheduler spots stragglers by it. */
#define QN_PULSE_INTERVAL_MS 40

typedef struct qn_pulse_reading {
    uint64_t done_bytes, beats, record_offset;
    uint32_t extent;
} qn_pulse_reading;

/* Before an attempt starts. */
static inline void qn_pulse_reset(qn_pulse *pulse, qn_pulse_reading *last)
{
    *pulse = (qn_pulse){.record_offset = QN_NO_RECORD};
    *last = (qn_pulse_reading){.record_offset = QN_NO_RECORD};
}

/* Brings `last` up to date, and returns whether that changed it. */
static inline bool qn_pulse_read(const qn_pulse *pulse, qn_pulse_reading *last)
{
    qn_pulse_reading now = {pulse->done_bytes, pulse->beats, pulse->record_offset, pulse->extent};
    bool moved = now.done_bytes != last->done_bytes || now.beats != last->beats ||
                 now.record_offset != last->record_offset || now.extent != last->extent;
    *last = now;
    return moved;
}

#endif
