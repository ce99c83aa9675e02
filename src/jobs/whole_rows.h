/* whole_rows.h: helpers for jobs whose results are whole rows of their input, such as sort. */
#ifndef QN_WHOLE_ROWS_H
#define QN_WHOLE_ROWS_H

#include <quern.h>

/* In `prepare`: wants whole records, and gives the job their columns. Returns false if the task has
 * failed. */
bool qn_want_whole_rows(quern_task *task, quern_job *job);
/* Then adds a column before or after them. */
void qn_add_column(quern_task *task, quern_job *job, size_t place, quern_column column);

/* Among quern_computed_fields: the last of this name, or NULL. */
const quern_column *qn_find_computed(const quern_schema *computed, const char *name);

/* A map whose result is its record. */
void qn_pass_row_on(quern_task *task, quern_bytes record);
/* The reducer for values from quern_encode_record. */
void qn_emit_rows(quern_task *task, quern_bytes key, quern_values *rows);
/* The same for values that are lines. */
void qn_emit_lines(quern_task *task, quern_bytes key, quern_values *lines);

#endif
