/* stored_tables.h: loads the datasets of the option `side_tables`, each into a quern_table. */
#ifndef QN_STORED_TABLES_H
#define QN_STORED_TABLES_H

#include "records/parsers/dataset.h"
#include "task/api/task.h"

/* A list of side tables, which can be sent to a worker, is their number and then each of these. */
void qn_stored_table_save(const qn_stored_rows *rows, qn_wire *list);
/* Appends the qn_stored_piece of every table in the list. */
void qn_stored_tables_list_pieces(quern_bytes list, qn_wire *pieces);

/* Loads the runtime's `table_list` into the memory of `task`, which prepared the job. A failure
 * fails that task. */
void qn_stored_tables_load(quern_task *task, qn_runtime *runtime);

#endif
