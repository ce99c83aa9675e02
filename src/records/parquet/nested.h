/* nested.h: puts the entries of a nested column's leaves together again, as JSON. */
#ifndef QN_PARQUET_NESTED_H
#define QN_PARQUET_NESTED_H

#include "records/parquet/column_reader.h"
#include "records/parquet/json_text.h"

typedef struct qn_pq_cursor {
    qn_pq_column column;
    size_t next; /* entry of the batch */
} qn_pq_cursor;

/* The leaves that are read. The members of a struct that have none are left out. */
typedef struct qn_pq_leaves {
    qn_pq_cursor *cursors; /* in the schema's order */
    uint32_t *ranks;       /* for each leaf and one more: how many cursors come before it */
} qn_pq_leaves;

/* Appends the next row's value of `top`, which is a child of the root. */
void qn_pq_put_nested(qn_pq_json *json, const qn_pq_leaves *leaves, const qn_pq_node *top);

#endif
