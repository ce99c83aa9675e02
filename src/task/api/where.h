/* where.h: --where: the conditions that a row must meet before map sees it. */
#ifndef QN_WHERE_H
#define QN_WHERE_H

#include "task/api/task.h"

/* Before the first job's `prepare`: parses the conditions, and wants their fields. */
void qn_prepare_conditions(quern_task *task);

/* For map's current record: tests the conditions on the input's fields if `let` is 0, and else
 * those on the field of that --let. Returns whether it passes; one that cannot be compared is
 * rejected. */
bool qn_meets_conditions(quern_task *task, size_t let);

/* Whether a condition fails for every row of the current extent, on a column that its folders give.
 */
bool qn_folders_fail_conditions(quern_task *task, const qn_description *file);

/* Lets a format with typed columns test and map its rows in batches, where nothing needs to see
 * each row. */
void qn_offer_vectors(const quern_task *task, qn_feed *feed);

#endif
