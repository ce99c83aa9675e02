/* column_types.h: carries the stored type of an input's column (description.h) to the results.
 *
 * A quern_column has no room for it. So a column of the results is known by the address of its
 * name: it is a copy of an input's if it has that column's very `name`, or if quern_column_like
 * made it. Any other column may keep the type of an input's column of the same name. */
#ifndef QN_COLUMN_TYPES_H
#define QN_COLUMN_TYPES_H

#include "task/api/task.h"

/* After `prepare`: sets the `stored_types` of the link's style. */
void qn_find_stored_types(quern_task *task, qn_link *link);

#endif
