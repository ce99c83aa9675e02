/* partition_link.h: the link that --partition-by adds to a chain, to bring each folder's rows
 * together. They keep their order. See records/results/partitioned_rows.h. */
#ifndef QN_PARTITION_LINK_H
#define QN_PARTITION_LINK_H

#include "task/api/task.h"

/* In `prepare`, for a link that has the style of the output. If it is the last, this makes it write
 * pairs, and gives it the new link to follow; that one then takes the style of the link before. */
void qn_partition_results(quern_task *task, qn_link *link);

#endif
