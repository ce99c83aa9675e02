/* upstream.h: runs two neighbouring steps of a session in one attempt.
 *
 * A step's *upstream* is a planned step whose results it reads, and which never stores them. Either
 * that step only maps, or this one does. The upstream's rows go to this step's map a buffer at a
 * time, while they are still in the cache. An upstream may have one of its own, and at most one of
 * all these steps has a shuffle. */
#ifndef QN_UPSTREAM_H
#define QN_UPSTREAM_H

#include "task/api/task.h"

/* In place of reading a split: runs the upstream's part of the task, and feeds its results. */
void qn_read_upstream(quern_task *task, qn_feed *feed);

#endif
