/* values.h: turns a cursor of sorted pairs into one call for each key, with its values streamed. */
#ifndef QN_VALUES_H
#define QN_VALUES_H

#include "task/api/task.h"

typedef void qn_reducer(quern_task *task, quern_bytes key, quern_values *values);

typedef struct qn_reduced {
    uint64_t keys, pairs;
} qn_reduced;

/* A failure of the cursor becomes the attempt's, with the message that is in `cursor->err`. */
qn_reduced qn_reduce_each_key(quern_task *task, qn_cursor *pairs, qn_reducer *reducer);

/* The same for the range and the runs of the attempt's task specification. */
qn_reduced qn_reduce_range(quern_task *task, qn_reducer *reducer);

/* Else the job's reducer has called this one for some of its keys, and it may take no others. */
bool qn_is_the_reducer(const quern_values *values, qn_reducer *reducer);

/* The key's next pair as a run holds it, with its partition in front and with neighbouring states
 * merged. */
bool qn_next_pair(quern_values *values, qn_pair *pair);

#endif
