/* This walks the schema, and at each node asks the first leaf below it what comes next. An entry's
 * definition level tells whether the node is there, and its repetition level whether a list goes
 * on. A null or an empty list has one entry in every leaf below it. */
#include "records/parquet/nested.h"

#include "records/json/json.h"
#include "records/parquet/value_text.h"
#include "records/parquet/variant.h"

typedef struct walk {
    qn_pq_json *json;
    const qn_pq_leaves *leaves;
    quern_bytes metadata; /* inside a variant */
} walk;

typedef void node_writer(walk *w, const qn_pq_node *node);

static bool expect(const walk *w, bool holds)
{
    return qn_pq_json_expect(w->json, holds, "the parts of a nested column do not fit together");
}

static void put(const walk *w, const char *text)
{
    qn_pq_json_raw(w->json, quern_text(text));
}

/* ---- Entries ---- */

static qn_pq_cursor *first_cursor(const walk *w, const qn_pq_node *node)
{
    return w->leaves->cursors + w->leaves->ranks[node->first_leaf];
}

static size_t count_cursors(const walk *w, const qn_pq_node *node)
{
    const uint32_t *ranks = w->leaves->ranks + node->first_leaf;
    return ranks[node->leaf_count] - ranks[0];
}

static quern_status read_on(qn_pq_cursor *cursor, quern_error *err)
{
    qn_pq_column *column = &cursor->column;
    cursor->next = 0;
    if (column->page_left == 0)
        QN_TRY(qn_pq_column_next_page(column, err));
    QN_TRY(qn_pq_column_read(column, qn_min(column->page_left, QN_PQ_BATCH), err));
    return qn_pq_make_texts(column, err);
}

/* Returns false at the end of the chunk, and after a failure. */
static bool has_entry(const walk *w, qn_pq_cursor *cursor)
{
    const qn_pq_column *column = &cursor->column;
    if (w->json->status == QUERN_OK && cursor->next == column->count) {
        if (column->page_left + column->chunk_left == 0)
            return false;
        w->json->status = read_on(cursor, w->json->err);
    }
    return w->json->status == QUERN_OK;
}

static unsigned next_repetition(const walk *w, qn_pq_cursor *cursor)
{
    const qn_pq_column *column = &cursor->column;
    return column->leaf->repetition && has_entry(w, cursor) ? column->repetitions[cursor->next] : 0;
}

static bool reaches(const qn_pq_cursor *cursor, const qn_pq_node *node)
{
    const qn_pq_column *column = &cursor->column;
    return !column->has_nulls || column->definitions[cursor->next] >= node->definition;
}

static bool is_there(const walk *w, const qn_pq_node *node)
{
    qn_pq_cursor *cursor = node && count_cursors(w, node) ? first_cursor(w, node) : NULL;
    return cursor && expect(w, has_entry(w, cursor)) && reaches(cursor, node);
}

/* For a node that is not there. */
static void pass_over(const walk *w, const qn_pq_node *node)
{
    for (size_t i = 0; node && i < count_cursors(w, node); i++) {
        qn_pq_cursor *cursor = first_cursor(w, node) + i;
        if (expect(w, has_entry(w, cursor)) && expect(w, !reaches(cursor, node)))
            cursor->next++;
    }
}

/* Valid until that leaf is next looked at. */
static quern_bytes take_text(const walk *w, const qn_pq_node *leaf)
{
    if (!expect(w, is_there(w, leaf)))
        return qn_bytes("", 0);
    qn_pq_cursor *cursor = first_cursor(w, leaf);
    return cursor->column.texts.texts[cursor->next++];
}

/* ---- Values ---- */

/* A column of JSON may hold anything. What is JSON is put on one line, and the rest is text. */
static void put_stored_json(const walk *w, quern_bytes stored)
{
    qn_pq_json *json = w->json;
    size_t start = json->size;
    qn_pq_json_raw(json, qn_trimmed(stored));
    if (json->status != QUERN_OK)
        return;
    quern_bytes text = {json->memory.data + start, json->size - start};
    qn_json_span span = qn_json_check_value(text, 2 * QN_PQ_MAX_DEPTH + 1);
    if (span.expected || span.size != text.size) {
        json->size = start;
        qn_pq_json_string(json, stored);
        return;
    }
    for (char *at = json->memory.data + start; at < json->memory.data + json->size; at++)
        *at = (char)(qn_is_json_space(*at) ? ' ' : *at);
}

static void put_leaf(walk *w, const qn_pq_node *leaf)
{
    quern_bytes text = take_text(w, leaf);
    if (w->json->status == QUERN_OK && leaf->element.logical == QN_PQ_JSON)
        put_stored_json(w, text);
    else if (w->json->status == QUERN_OK)
        qn_pq_json_cell(w->json, qn_pq_cell_of(text, qn_pq_type_of(leaf, true)));
}

/* Writes `item` for each time that `repeated` occurs. */
static void put_items(walk *w, const qn_pq_node *repeated, node_writer *put_item,
                      const qn_pq_node *item)
{
    if (!is_there(w, repeated)) {
        pass_over(w, repeated);
        return;
    }
    do {
        qn_pq_json_separate(w->json);
        put_item(w, item);
    } while (next_repetition(w, first_cursor(w, repeated)) == repeated->repetition &&
             expect(w, is_there(w, repeated)));
}

static node_writer put_value, put_variant;

static void put_list(walk *w, const qn_pq_node *repeated, node_writer *put_item,
                     const qn_pq_node *item)
{
    put(w, "[");
    put_items(w, repeated, put_item, item);
    put(w, "]");
}

/* As put_value, for a node that may be optional or repeated. */
static void put_field(walk *w, const qn_pq_node *node)
{
    if (node->element.repetition == QN_PQ_REPEATED) {
        put_list(w, node, put_value, node);
    } else if (node->element.repetition == QN_PQ_REQUIRED || is_there(w, node)) {
        put_value(w, node);
    } else {
        pass_over(w, node);
        put(w, "null");
    }
}

static void put_map_entry(walk *w, const qn_pq_node *entry)
{
    const qn_pq_node *key = entry + 1;
    qn_pq_json_string(w->json, take_text(w, key));
    put(w, ":");
    put_field(w, key->end);
}

static void put_value(walk *w, const qn_pq_node *node)
{
    switch (node->shape) {
    case QN_PQ_LEAF_SHAPE:
        put_leaf(w, node);
        break;
    case QN_PQ_LIST_SHAPE:
        put_list(w, node + 1, qn_pq_item_of(node) == node + 1 ? put_value : put_field,
                 qn_pq_item_of(node));
        break;
    case QN_PQ_MAP_SHAPE:
        put(w, "{");
        put_items(w, node + 1, put_map_entry, node + 1);
        put(w, "}");
        break;
    case QN_PQ_VARIANT_SHAPE:
        put_variant(w, node);
        break;
    default:
        put(w, "{");
        QN_PQ_EACH_CHILD (member, node) {
            if (count_cursors(w, member)) {
                qn_pq_json_name(w->json, member->element.name);
                put_field(w, member);
            }
        }
        put(w, "}");
    }
}

/* ---- Variants: a writer may have moved any part of one from `value` into `typed_value` ---- */

static const qn_pq_node *child_named(const qn_pq_node *parent, const char *name)
{
    QN_PQ_EACH_CHILD (child, parent) {
        if (quern_equal(child->element.name, quern_text(name)))
            return child;
    }
    return NULL;
}

static quern_bytes take_encoded(const walk *w, const qn_pq_node *leaf)
{
    bool is_bytes = leaf && leaf->element.physical == QN_PQ_BYTE_ARRAY &&
                    leaf->element.repetition != QN_PQ_REPEATED;
    expect(w, is_bytes);
    return is_bytes ? take_text(w, leaf) : quern_text("");
}

static node_writer put_shredded;

/* A member that has neither kind of value is missing. */
static void put_shredded_members(walk *w, const qn_pq_node *object)
{
    QN_PQ_EACH_CHILD (member, object) {
        const qn_pq_node *value = child_named(member, "value");
        const qn_pq_node *typed = child_named(member, "typed_value");
        if (is_there(w, value) || is_there(w, typed)) {
            qn_pq_json_name(w->json, member->element.name);
            put_shredded(w, member);
        } else {
            pass_over(w, value);
            pass_over(w, typed);
        }
    }
}

static void put_shredded(walk *w, const qn_pq_node *group)
{
    const qn_pq_node *value = child_named(group, "value");
    const qn_pq_node *typed = child_named(group, "typed_value");
    bool has_value = is_there(w, value);
    if (!has_value)
        pass_over(w, value);
    if (!is_there(w, typed)) {
        pass_over(w, typed);
        if (has_value)
            qn_pq_put_variant(w->json, w->metadata, take_encoded(w, value));
        else
            put(w, "null");
    } else if (typed->shape == QN_PQ_STRUCT_SHAPE) {
        put(w, "{");
        put_shredded_members(w, typed);
        if (has_value)
            qn_pq_put_variant_members(w->json, w->metadata, take_encoded(w, value));
        put(w, "}");
    } else if (typed->shape == QN_PQ_LIST_SHAPE && expect(w, !has_value)) {
        put_list(w, typed + 1, put_shredded, qn_pq_item_of(typed));
    } else if (expect(w, !has_value && typed->shape == QN_PQ_LEAF_SHAPE)) {
        put_leaf(w, typed);
    }
}

static void put_variant(walk *w, const qn_pq_node *node)
{
    w->metadata = take_encoded(w, child_named(node, "metadata"));
    put_shredded(w, node);
}

void qn_pq_put_nested(qn_pq_json *json, const qn_pq_leaves *leaves, const qn_pq_node *top)
{
    walk w = {json, .leaves = leaves};
    for (size_t i = 0; i < count_cursors(&w, top); i++)
        expect(&w, next_repetition(&w, first_cursor(&w, top) + i) == 0);
    if (count_cursors(&w, top))
        put_field(&w, top);
    else
        put(&w, "null");
}
