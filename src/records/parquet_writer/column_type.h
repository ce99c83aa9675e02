/* column_type.h: the type of one column, as a description keeps it (qn_stored_type).
 *
 * It is a saved schema (schema.h) whose root has that one column. The column is optional, and its
 * lists and maps are in today's standard form, however its file spelt them. */
#ifndef QN_PARQUET_COLUMN_TYPE_H
#define QN_PARQUET_COLUMN_TYPE_H

#include "records/parquet/schema.h"

#define QN_PQ_TEXT_LEAF ((qn_pq_element){.physical = QN_PQ_BYTE_ARRAY, .logical = QN_PQ_STRING})
#define QN_PQ_JSON_LEAF ((qn_pq_element){.physical = QN_PQ_BYTE_ARRAY, .logical = QN_PQ_JSON})

/* Each appends a type. `is_item` is as in qn_pq_place. */
void qn_pq_type_save(const qn_pq_node *node, bool is_item, qn_wire *out);
void qn_pq_leaf_type_save(qn_pq_element leaf, qn_wire *out);

/* Appends the type as a message names it, such as DECIMAL(10, 2). */
void qn_pq_type_show(const qn_pq_node *node, qn_wire *text);

#endif
