#include "records/parquet_writer/column_type.h"

#include "records/parquet_writer/plain_value.h"

typedef struct type_writer {
    qn_wire elements;
    size_t count;
} type_writer;

static void put(type_writer *self, qn_pq_element element, quern_bytes name,
                qn_pq_repetition repetition)
{
    element.name = name;
    element.repetition = repetition;
    qn_pq_element_save(&element, &self->elements);
    self->count++;
}

static qn_pq_element group(qn_pq_logical logical, uint32_t child_count)
{
    return (qn_pq_element){.physical = QN_PQ_GROUP, .logical = logical, .child_count = child_count};
}

/* A decimal gets a fixed width, which all readers know. Shapes lose their label, since the reader
 * does not keep the coordinate system that goes with it. */
static qn_pq_element written_leaf(qn_pq_element leaf)
{
    if (leaf.logical == QN_PQ_GEOMETRY || leaf.logical == QN_PQ_GEOGRAPHY)
        leaf.logical = QN_PQ_UNANNOTATED;
    if (leaf.logical != QN_PQ_DECIMAL || leaf.physical < QN_PQ_BYTE_ARRAY)
        return leaf;
    /* A digit takes 3.322 bits, and the sign one. */
    uint64_t length = qn_divide_up((uint64_t)(uint32_t)leaf.precision * 3322 + 1000, 8000);
    if (length > QN_PQ_MAX_DECIMAL_BYTES)
        return QN_PQ_TEXT_LEAF;
    leaf.physical = QN_PQ_FIXED_LEN_BYTE_ARRAY;
    leaf.length = (uint32_t)length;
    return leaf;
}

static void put_node(type_writer *self, const qn_pq_node *node, bool is_item, quern_bytes name,
                     qn_pq_repetition repetition);

static void put_child(type_writer *self, const qn_pq_node *node, bool is_item, quern_bytes name)
{
    bool is_optional = node->element.repetition == QN_PQ_OPTIONAL;
    put_node(self, node, is_item, name, is_optional ? QN_PQ_OPTIONAL : QN_PQ_REQUIRED);
}

static void put_node(type_writer *self, const qn_pq_node *node, bool is_item, quern_bytes name,
                     qn_pq_repetition repetition)
{
    const qn_pq_element *element = &node->element;
    bool is_bare_list = element->repetition == QN_PQ_REPEATED && !is_item;
    bool has_items = node->shape == QN_PQ_LIST_SHAPE || node->shape == QN_PQ_MAP_SHAPE;
    if (!is_bare_list && has_items && element->logical == QN_PQ_MAP &&
        node[1].element.child_count == 2) {
        put(self, group(QN_PQ_MAP, 1), name, repetition);
        put(self, group(QN_PQ_UNANNOTATED, 2), quern_text("key_value"), QN_PQ_REPEATED);
        put_node(self, &node[2], false, node[2].element.name, QN_PQ_REQUIRED);
        put_child(self, node[2].end, false, node[2].end->element.name);
    } else if (is_bare_list || has_items) {
        put(self, group(QN_PQ_LIST, 1), name, repetition);
        put(self, group(QN_PQ_UNANNOTATED, 1), quern_text("list"), QN_PQ_REPEATED);
        put_child(self, is_bare_list ? node : qn_pq_item_of(node), true, quern_text("element"));
    } else if (node->shape == QN_PQ_LEAF_SHAPE) {
        put(self, written_leaf(*element), name, repetition);
    } else if (node->shape == QN_PQ_VARIANT_SHAPE || element->child_count == 0) {
        put(self, QN_PQ_JSON_LEAF, name, QN_PQ_OPTIONAL);
    } else {
        put(self, group(QN_PQ_UNANNOTATED, element->child_count), name, repetition);
        QN_PQ_EACH_CHILD (child, node)
            put_child(self, child, false, child->element.name);
    }
}

void qn_pq_type_save(const qn_pq_node *node, bool is_item, qn_wire *out)
{
    type_writer self = {0};
    put(&self, group(QN_PQ_UNANNOTATED, 1), quern_text(""), QN_PQ_REQUIRED);
    put_node(&self, node, is_item, quern_text(""), QN_PQ_OPTIONAL);
    qn_wire_number(out, self.count);
    qn_wire_raw(out, qn_wire_content(&self.elements));
    out->failed |= self.elements.failed;
    qn_wire_release(&self.elements);
}

void qn_pq_leaf_type_save(qn_pq_element leaf, qn_wire *out)
{
    qn_pq_type_save(&(qn_pq_node){leaf, .shape = QN_PQ_LEAF_SHAPE}, false, out);
}

void qn_pq_type_show(const qn_pq_node *node, qn_wire *text)
{
    static const char *const physical[] = {"STRUCT", "BOOLEAN", "INT32",  "INT64", "INT96",
                                           "FLOAT",  "DOUBLE",  "BINARY", "BINARY"};
    static const char *const logical[] = {
        NULL,        "STRING",   "MAP", "LIST", "ENUM", "DECIMAL", "DATE", "TIME",
        "TIMESTAMP", "INTERVAL", NULL,  "NULL", "JSON", "BSON",    "UUID", "FLOAT16"};
    static const char *const units[] = {"", "MILLIS", "MICROS", "NANOS"};
    const qn_pq_element *type = &node->element;
    if (type->logical == QN_PQ_INTEGER)
        qn_wire_printf(text, "%sINT%u", type->is_unsigned ? "U" : "", type->bits);
    else
        qn_wire_printf(text, "%s",
                       type->logical ? logical[type->logical]
                                     : physical[type->physical - QN_PQ_GROUP]);
    if (type->logical == QN_PQ_DECIMAL)
        qn_wire_printf(text, "(%d, %d)", type->precision, type->scale);
    else if (type->logical == QN_PQ_TIME || type->logical == QN_PQ_TIMESTAMP)
        qn_wire_printf(text, "(%s%s)", units[type->unit], type->is_utc ? ", UTC" : "");
    else if (type->physical == QN_PQ_FIXED_LEN_BYTE_ARRAY && !type->logical)
        qn_wire_printf(text, "(%u)", type->length);
}
