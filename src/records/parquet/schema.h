/* schema.h: a Parquet file's schema as a tree, and the paths that lead into it.
 *
 * The layout of a Parquet file is its description, and then its saved schema. */
#ifndef QN_PARQUET_SCHEMA_H
#define QN_PARQUET_SCHEMA_H

#include "base/memory.h"
#include "base/wire.h"
#include "records/parquet/metadata.h"

/* How a node's value is shown. A repeated node is a list of those. */
typedef enum qn_pq_shape {
    QN_PQ_LEAF_SHAPE,
    QN_PQ_STRUCT_SHAPE,
    QN_PQ_LIST_SHAPE, /* its one child is repeated, and is the item or holds it */
    QN_PQ_MAP_SHAPE,  /* its one child is repeated, and holds a plain key and a value */
    QN_PQ_VARIANT_SHAPE,
} qn_pq_shape;

typedef struct qn_pq_node {
    qn_pq_element element; /* without an annotation that does not suit its type */
    qn_pq_shape shape;
    const struct qn_pq_node *end; /* of its descendants, which follow it */
    uint32_t first_leaf, leaf_count;
    uint8_t definition, repetition; /* the levels of a value that has this node */
} qn_pq_node;

#define QN_PQ_EACH_CHILD(child, parent)                                                            \
    for (const qn_pq_node *(child) = (parent) + 1; (child) < (parent)->end; (child) = (child)->end)

/* Start from {.memory.budget = ...}. */
typedef struct qn_pq_schema {
    const qn_pq_node *nodes; /* the root first */
    size_t count;
    qn_region memory;
} qn_pq_schema;

/* A saved schema is the number of its elements, and then each of them. */
void qn_pq_element_save(const qn_pq_element *element, qn_wire *out);
/* The schema borrows from the message. Release it after a failure too. */
quern_status qn_pq_schema_load(qn_pq_schema *schema, qn_unwire *in, quern_error *err);
void qn_pq_schema_release(qn_pq_schema *schema);

/* The item of a list, as the specification's rules for old writers find it. */
const qn_pq_node *qn_pq_item_of(const qn_pq_node *list);

/* Where a path such as user.tags.0 leads. */
typedef struct qn_pq_place {
    const qn_pq_node *top, *node; /* a child of the root, and where it ends; NULL if nowhere */
    size_t top_bytes;             /* of the path, that name `top` */
    bool is_item;                 /* of a node that is repeated, rather than the list of them */
    bool is_inside;               /* the path goes on, into JSON */
} qn_pq_place;

/* `exploded` is the path of a list that stands for one of its items, or NULL. */
qn_pq_place qn_pq_find_path(const qn_pq_schema *schema, const char *path, const char *exploded);

/* Moves the place from a list to its item. Returns false if it is no list. */
bool qn_pq_enter_list(qn_pq_place *place);

/* Whether the node's values are JSON that must be put together or checked. */
static inline bool qn_pq_is_nested(const qn_pq_node *node)
{
    return node->shape != QN_PQ_LEAF_SHAPE || node->repetition ||
           node->element.logical == QN_PQ_JSON;
}

static inline bool qn_pq_is_float(const qn_pq_element *element)
{
    return element->physical == QN_PQ_FLOAT || element->physical == QN_PQ_DOUBLE ||
           element->logical == QN_PQ_FLOAT16;
}

/* The type of the cells of a place. A float that is not finite is text all the same. */
quern_type qn_pq_type_of(const qn_pq_node *node, bool is_item);

#endif
