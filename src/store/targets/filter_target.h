/* filter_target.h: the start of a target that changes what is written, and passes it on to another.
 *
 * The inner target does the committing, so the outer one has only its own writing to do. */
#ifndef QN_FILTER_TARGET_H
#define QN_FILTER_TARGET_H

#include "store/target.h"

typedef struct qn_filter_target {
    qn_target target;
    qn_target_ops ops;
    qn_target *inner;
    qn_writer to_inner;
} qn_filter_target;

/* Takes over `inner`. `own` has the filter's ops for writing, and its `prepare` and `close`, which
 * must each end with the call below. */
void qn_filter_target_init(qn_filter_target *filter, qn_target *inner, qn_target_ops own);
quern_status qn_filter_target_prepare(qn_filter_target *filter, quern_error *err);
/* Closes the inner target, and frees the filter. */
void qn_filter_target_close(qn_filter_target *filter);

#endif
