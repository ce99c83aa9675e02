/* cells.h: which leaves of a Parquet file a job needs, and which cells each of them fills.
 *
 * A leaf outside any list is *flat*: it has an entry for each row, and is read in batches. Any
 * other cell is picked from the JSON of a *tree*, which is the needed part of one nested column. */
#ifndef QN_PARQUET_CELLS_H
#define QN_PARQUET_CELLS_H

#include "records/binding.h"
#include "records/json/json.h"
#include "records/parquet/nested.h"

typedef struct qn_pq_flat {
    qn_pq_column column;
    quern_type type;
    quern_value *cell;
} qn_pq_flat;

/* A tree's text is an object with this one member, so that every cell has a path. */
#define QN_PQ_TREE_MEMBER "v"

typedef struct qn_pq_tree {
    const qn_pq_node *top;
    qn_json_path *paths;
    size_t path_count, path_capacity;
    quern_bytes exploded; /* the path of --explode, if that lies in this tree */
    qn_pq_json json;
    quern_bytes text; /* of the current row */
    qn_json picker;
} qn_pq_tree;

/* Where a wanted field comes from. */
typedef struct qn_pq_field {
    const quern_value *cell;
    qn_pq_flat *flat; /* or NULL */
    quern_value own;  /* for a path, which has no place in the binding's row */
} qn_pq_field;

/* Start from {0}, and do not move it. */
typedef struct qn_pq_cells {
    qn_binding binding;
    qn_pq_schema schema;
    qn_pq_pages pages;
    const char *exploded; /* NULL unless this file has that field */
    uint8_t *needs;       /* a set of qn_pq_need for each leaf */
    qn_pq_field *fields;
    qn_pq_flat *flats;
    qn_pq_tree *trees;
    qn_pq_leaves leaves; /* of the trees */
    size_t flat_count, tree_count, cursor_count;
    quern_value unused; /* the cell of a leaf that is read only to count the rows */
    qn_region flat_memory, cursor_memory;
} qn_pq_cells;

/* Completes the opening's description and layout, from a saved schema. */
quern_status qn_pq_save_layout(const qn_reading *reading, quern_bytes schema, qn_opening *opening,
                               qn_budget *budget, quern_error *err);

/* Fails if the file lacks a field that the job wants. Release them after a failure too. */
quern_status qn_pq_cells_open(qn_pq_cells *cells, const qn_reading *reading, quern_bytes layout,
                              qn_budget *budget, quern_error *err);
void qn_pq_cells_release(qn_pq_cells *cells);

/* For the binding of a Parquet file, and each of its columns in turn: whether that is a column of
 * floats. `*passed` starts at 0. */
static inline bool qn_pq_holds_floats(const qn_binding *binding, size_t column, size_t *passed)
{
    const qn_pq_cells *cells = (const qn_pq_cells *)binding;
    return *passed < cells->flat_count && cells->flats[*passed].cell == &binding->row[column] &&
           qn_pq_is_float(&cells->flats[(*passed)++].column.leaf->element);
}

/* Fills the tree's cells from its `text`. */
quern_status qn_pq_tree_pick(qn_pq_tree *tree, quern_error *err);

#endif
