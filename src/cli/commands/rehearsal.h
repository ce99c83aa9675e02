/* rehearsal.h: options under which a job can be run again and again, and leaves nothing behind. */
#ifndef QN_REHEARSAL_H
#define QN_REHEARSAL_H

#include "cli/options.h"
#include "store/workdir.h"

/* Start from {0}. */
typedef struct qn_rehearsal {
    quern_options options;
    qn_workdir *scratch;
    bool has_cut_a_stream;
} qn_rehearsal;

/* Turns every output away from the user's files and sinks. A stream can be read only once, so its
 * first `stream_bytes` are kept in a file. */
quern_status qn_rehearsal_open(qn_rehearsal *rehearsal, qn_invocation *invocation,
                               const quern_job *job, size_t stream_bytes, quern_error *err);
void qn_rehearsal_close(qn_rehearsal *rehearsal);

#endif
