/* columns.h: the names and types of a Parquet file's columns, from those of a job's results.
 *
 * Call order: init; if some are undecided, survey every cell of those, and decide; release. */
#ifndef QN_PARQUET_COLUMNS_H
#define QN_PARQUET_COLUMNS_H

#include "records/parquet_writer/type_survey.h"
#include "records/results/rows.h"

typedef struct qn_pq_column {
    qn_wire name;
    quern_type declared;
    bool is_copy, is_decided;
    qn_wire saved_type; /* of a type that was chosen here */
    qn_pq_schema type;  /* until it is decided: that of its source, if it has one */
    qn_pq_survey survey;
} qn_pq_column;

typedef struct qn_pq_columns {
    qn_pq_column *items;
    size_t count;
    size_t leaf_count; /* once all are decided */
} qn_pq_columns;

/* NULL if the column has no type yet. */
static inline const qn_pq_node *qn_pq_node_of(const qn_pq_column *column)
{
    return column->type.nodes ? column->type.nodes + 1 : NULL;
}

/* Whether any column's type depends on its cells. */
bool qn_pq_needs_survey(const qn_row_style *style);

/* The columns borrow from the style. Release them after a failure too. */
quern_status qn_pq_columns_init(qn_pq_columns *columns, const qn_row_style *style,
                                quern_error *err);
quern_status qn_pq_columns_decide(qn_pq_columns *columns, const qn_row_style *style,
                                  quern_error *err);
void qn_pq_columns_release(qn_pq_columns *columns);

#endif
