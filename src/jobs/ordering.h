/* ordering.h: the order of rows that an option such as `--by amount:num:desc,name` asks for. */
#ifndef QN_ORDERING_H
#define QN_ORDERING_H

#include <quern.h>

typedef struct qn_ordering qn_ordering;

/* In `prepare`: parses the parameter of this name, and wants its fields. Returns NULL if the task
 * has failed. */
const qn_ordering *qn_ordering_new(quern_task *task, const char *param);

/* In map: appends the record's key. Empty numbers and times come last in either direction. Returns
 * false if the record was rejected. */
bool qn_ordering_key(quern_task *task, const qn_ordering *ordering, quern_buffer *key);

#endif
