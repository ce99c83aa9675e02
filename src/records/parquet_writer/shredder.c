/* Each function takes one JSON value off the front of `text`, and gives every leaf below its node
 * at least one entry. The first of those gets `repetition`; later items of a list get the list's
 * own level. The types are in standard form, so only the child of a list or a map is repeated. */
#include "records/parquet_writer/shredder.h"

#include "base/take.h"
#include "records/parquet/json_text.h"
#include "records/parquet_writer/plain_value.h"

static bool refuse(qn_pq_shredder *self, const qn_pq_node *node, quern_value value)
{
    self->misfit = value;
    self->misfit_node = node;
    return false;
}

static bool refuse_text(qn_pq_shredder *self, const qn_pq_node *node, quern_bytes text)
{
    return refuse(self, node, (quern_value){QUERN_JSON, {text}});
}

static void add_nulls(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition)
{
    for (size_t i = 0; self->chunks && i < node->leaf_count; i++)
        qn_pq_chunk_add_null(&self->chunks[node->first_leaf + i], repetition,
                             node->definition - 1U);
}

static bool add_null(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition)
{
    if (node->element.repetition != QN_PQ_OPTIONAL)
        return refuse_text(self, node, quern_text("null"));
    add_nulls(self, node, repetition);
    return true;
}

static inline bool add_value(qn_pq_shredder *self, const qn_pq_node *leaf, unsigned repetition,
                             const quern_value *value)
{
    char room[QN_PQ_VALUE_ROOM];
    quern_bytes plain;
    qn_pq_physical physical = leaf->element.physical;
    bool may_round = self->refuses_rounding && value->type != QUERN_DOUBLE &&
                     (physical == QN_PQ_FLOAT || physical == QN_PQ_DOUBLE);
    return (qn_pq_plain_value(&leaf->element, value, room, &plain) &&
            (!may_round || qn_pq_reads_back(value->bytes, plain)) &&
            (!self->chunks ||
             qn_pq_chunk_add(&self->chunks[leaf->first_leaf], repetition, plain))) ||
           refuse(self, leaf, *value);
}

/* ---- JSON ---- */

static bool take_mark(quern_bytes *text, char mark)
{
    while (text->size && qn_is_json_space(*text->data))
        *text = qn_skip(*text, 1);
    bool is_next = text->size && *text->data == mark;
    *text = qn_skip(*text, is_next);
    return is_next;
}

static quern_bytes take_written(quern_bytes *text)
{
    *text = qn_trimmed(*text);
    quern_bytes written = {text->data, qn_json_check_value(*text, 0).size};
    *text = qn_skip(*text, written.size);
    return written;
}

/* A string loses its quotes and escapes. It lasts until the next call. */
static bool take_scalar(qn_pq_shredder *self, quern_bytes *text, quern_value *value)
{
    qn_pq_workspace *work = self->workspace;
    quern_bytes written = take_written(text);
    *value = (quern_value){QUERN_BYTES, {written}};
    if (*written.data != '"')
        return true;
    value->bytes = qn_bytes(written.data + 1, written.size - 2);
    if (memchr(written.data, '\\', written.size) && work->status == QUERN_OK)
        work->status = qn_json_decode_string(&self->json, written, &value->bytes, work->err);
    return work->status == QUERN_OK;
}

static bool shred_json(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition,
                       quern_bytes *text);

/* Members tend to come in the schema's order, so the search starts at `likely`. */
static const qn_pq_node *find_member(const qn_pq_node *parent, const qn_pq_node *likely,
                                     quern_bytes name)
{
    if (likely < parent->end && quern_equal(likely->element.name, name))
        return likely;
    QN_PQ_EACH_CHILD (child, parent)
        if (quern_equal(child->element.name, name))
            return child;
    return NULL;
}

static bool shred_struct(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition,
                         quern_bytes *text)
{
    quern_bytes whole = *text;
    char *seen = self->seen.data;
    if (!take_mark(text, '{'))
        return refuse_text(self, node, take_written(&whole));
    QN_PQ_EACH_CHILD (child, node)
        seen[child - self->column] = false;
    for (const qn_pq_node *member = node + 1; !take_mark(text, '}'); member = member->end) {
        quern_value name;
        take_mark(text, ',');
        if (!take_scalar(self, text, &name))
            return false;
        member = find_member(node, member, name.bytes);
        if (!member || seen[member - self->column])
            return refuse_text(self, node, take_written(&whole));
        seen[member - self->column] = true;
        take_mark(text, ':');
        if (!shred_json(self, member, repetition, text))
            return false;
    }
    QN_PQ_EACH_CHILD (child, node)
        if (!seen[child - self->column] && !add_null(self, child, repetition))
            return false;
    return true;
}

static bool shred_item(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition,
                       quern_bytes *text)
{
    const qn_pq_node *first = node + 2;
    quern_value key;
    if (node->shape == QN_PQ_LIST_SHAPE) /* as a map with nested keys is too */
        return node->element.logical == QN_PQ_MAP ? shred_struct(self, node + 1, repetition, text)
                                                  : shred_json(self, first, repetition, text);
    return take_scalar(self, text, &key) && add_value(self, first, repetition, &key) &&
           take_mark(text, ':') && shred_json(self, first->end, repetition, text);
}

static bool shred_items(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition,
                        quern_bytes *text)
{
    const char *marks = node->shape == QN_PQ_MAP_SHAPE ? "{}" : "[]";
    if (!take_mark(text, marks[0]))
        return refuse_text(self, node, take_written(text));
    if (take_mark(text, marks[1])) {
        add_nulls(self, node + 1, repetition);
        return true;
    }
    do {
        if (!shred_item(self, node, repetition, text))
            return false;
        repetition = node[1].repetition;
    } while (take_mark(text, ','));
    return take_mark(text, marks[1]);
}

static bool shred_json(qn_pq_shredder *self, const qn_pq_node *node, unsigned repetition,
                       quern_bytes *text)
{
    *text = qn_trimmed(*text);
    bool holds_json = node->element.logical == QN_PQ_JSON;
    if ((!holds_json || node->element.repetition == QN_PQ_OPTIONAL) && qn_take(text, "null"))
        return add_null(self, node, repetition);
    if (node->shape != QN_PQ_LEAF_SHAPE)
        return (node->shape == QN_PQ_STRUCT_SHAPE ? shred_struct : shred_items)(self, node,
                                                                                repetition, text);
    quern_value value = {.type = QUERN_JSON};
    if (holds_json)
        value.bytes = take_written(text);
    return (holds_json || take_scalar(self, text, &value)) &&
           add_value(self, node, repetition, &value);
}

static bool shred_nested(qn_pq_shredder *self, const quern_value *cell)
{
    qn_pq_workspace *work = self->workspace;
    if (cell->type == QUERN_DOUBLE)
        return refuse(self, self->column, *cell);
    quern_bytes text = qn_trimmed(cell->bytes);
    qn_json_span span =
        cell->type == QUERN_JSON ? (qn_json_span){.size = text.size} : qn_json_check_value(text, 0);
    if (span.expected || span.size != text.size)
        return refuse(self, self->column, *cell);
    if (work->status == QUERN_OK)
        work->status =
            qn_region_reserve(&self->seen, (size_t)(self->column->end - self->column), work->err);
    return work->status == QUERN_OK && shred_json(self, self->column, 0, &text);
}

/* In a column of JSON, a cell of text stands for a string. */
static bool add_quoted(qn_pq_shredder *self, quern_bytes text)
{
    qn_pq_workspace *work = self->workspace;
    qn_pq_json json = {self->quoted, SIZE_MAX, work->err, .status = work->status};
    qn_pq_json_string(&json, text);
    self->quoted = json.memory;
    work->status = json.status;
    return work->status == QUERN_OK &&
           add_value(self, self->column, 0,
                     &(quern_value){QUERN_JSON, {{json.memory.data, json.size}}});
}

/* ---- A cell ---- */

bool qn_pq_shred(qn_pq_shredder *shredder, const quern_value *cell)
{
    const qn_pq_node *column = shredder->column;
    /* An empty cell of a file can mean nothing else in a column of numbers or the like. */
    if (cell->type == QUERN_NULL || (cell->type == QUERN_BYTES && cell->bytes.size == 0 &&
                                     column->element.physical != QN_PQ_BYTE_ARRAY))
        return add_null(shredder, column, 0);
    if (column->shape != QN_PQ_LEAF_SHAPE)
        return shred_nested(shredder, cell);
    if (column->element.logical == QN_PQ_JSON && cell->type == QUERN_BYTES)
        return add_quoted(shredder, cell->bytes);
    return add_value(shredder, column, 0, cell);
}

void qn_pq_shredder_release(qn_pq_shredder *shredder)
{
    qn_region_release(&shredder->json.mirror);
    qn_region_release(&shredder->quoted);
    qn_region_release(&shredder->seen);
}
