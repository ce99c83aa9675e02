#include "records/parquet/schema.h"

#include "base/take.h"
#include "records/json/json.h"
#include "records/parquet/stretch.h"

enum { MAX_SCALE = 1000 };

void qn_pq_element_save(const qn_pq_element *element, qn_wire *out)
{
    qn_wire_bytes(out, element->name);
    qn_wire_number(out, (unsigned)(element->physical - QN_PQ_GROUP));
    qn_wire_number(out, element->repetition);
    qn_wire_number(out, element->logical);
    qn_wire_number(out, element->child_count);
    qn_wire_number(out, element->length);
    qn_wire_number(out, (uint32_t)element->precision);
    qn_wire_number(out, (uint32_t)element->scale);
    qn_wire_number(out, element->unit);
    qn_wire_number(out, element->is_utc);
    qn_wire_number(out, element->bits);
    qn_wire_number(out, element->is_unsigned);
}

static qn_pq_element load_element(qn_unwire *in)
{
    qn_pq_element element = {.name = qn_unwire_bytes(in)};
    element.physical = (qn_pq_physical)((uint8_t)qn_unwire_number(in) + QN_PQ_GROUP);
    element.repetition = (qn_pq_repetition)qn_unwire_number(in);
    element.logical = (qn_pq_logical)qn_unwire_number(in);
    element.child_count = (uint32_t)qn_unwire_number(in);
    element.length = (uint32_t)qn_unwire_number(in);
    element.precision = (int32_t)qn_unwire_number(in);
    element.scale = (int32_t)qn_unwire_number(in);
    element.unit = (qn_pq_unit)qn_unwire_number(in);
    element.is_utc = qn_unwire_number(in);
    element.bits = (uint8_t)qn_unwire_number(in);
    element.is_unsigned = qn_unwire_number(in);
    return element;
}

/* ---- Building the tree ---- */

static bool suits_its_type(const qn_pq_element *element)
{
    qn_pq_physical type = element->physical;
    bool is_integer = type == QN_PQ_INT32 || type == QN_PQ_INT64;
    bool has_unit = element->unit >= QN_PQ_MILLIS && element->unit <= QN_PQ_NANOS;
    uint32_t length = type == QN_PQ_FIXED_LEN_BYTE_ARRAY ? element->length : 0;
    switch (element->logical) {
    case QN_PQ_MAP:
    case QN_PQ_LIST:
    case QN_PQ_VARIANT:
        return type == QN_PQ_GROUP;
    case QN_PQ_STRING:
    case QN_PQ_ENUM:
    case QN_PQ_JSON:
    case QN_PQ_BSON:
    case QN_PQ_GEOMETRY:
    case QN_PQ_GEOGRAPHY:
        return type == QN_PQ_BYTE_ARRAY;
    case QN_PQ_DECIMAL:
        return is_integer || type >= QN_PQ_BYTE_ARRAY;
    case QN_PQ_DATE:
        return type == QN_PQ_INT32;
    case QN_PQ_TIME:
        return is_integer && has_unit;
    case QN_PQ_TIMESTAMP:
        return type == QN_PQ_INT64 && has_unit;
    case QN_PQ_INTEGER:
        return is_integer;
    case QN_PQ_INTERVAL:
        return length == 12;
    case QN_PQ_UUID:
        return length == 16;
    case QN_PQ_FLOAT16:
        return length == 2;
    default:
        return element->logical == QN_PQ_ALWAYS_NULL;
    }
}

/* A map without values, or with keys that are no text, is a list. */
static qn_pq_shape shape_of(const qn_pq_node *node)
{
    const qn_pq_element *element = &node->element;
    if (element->physical != QN_PQ_GROUP)
        return QN_PQ_LEAF_SHAPE;
    if (element->logical == QN_PQ_VARIANT)
        return QN_PQ_VARIANT_SHAPE;
    if ((element->logical != QN_PQ_LIST && element->logical != QN_PQ_MAP) ||
        element->child_count != 1 || node[1].element.repetition != QN_PQ_REPEATED)
        return QN_PQ_STRUCT_SHAPE;
    bool is_map = element->logical == QN_PQ_MAP && node[1].element.child_count == 2 &&
                  node[2].shape == QN_PQ_LEAF_SHAPE && node[2].element.repetition != QN_PQ_REPEATED;
    return is_map ? QN_PQ_MAP_SHAPE : QN_PQ_LIST_SHAPE;
}

static bool is_sound(const qn_pq_element *element)
{
    return element->physical <= QN_PQ_FIXED_LEN_BYTE_ARRAY &&
           element->repetition <= QN_PQ_REPEATED &&
           (element->physical == QN_PQ_GROUP || element->child_count == 0) &&
           (element->physical != QN_PQ_FIXED_LEN_BYTE_ARRAY || element->length > 0) &&
           (element->logical != QN_PQ_DECIMAL || (uint32_t)element->scale <= MAX_SCALE);
}

/* Completes a node that has its element and its first leaf, and those below it. */
static quern_status link_node(qn_pq_node *node, const qn_pq_node *limit, unsigned depth,
                              quern_error *err)
{
    qn_pq_element *element = &node->element;
    if (depth > QN_PQ_MAX_DEPTH)
        return qn_error(err, QUERN_FAILED, "its columns are nested deeper than the limit of %d",
                        QN_PQ_MAX_DEPTH);
    if (!is_sound(element))
        return qn_pq_damaged(err, "a column has an impossible type");
    if (!suits_its_type(element))
        element->logical = QN_PQ_UNANNOTATED;
    element->is_unsigned &= element->logical == QN_PQ_INTEGER;
    element->scale = element->logical == QN_PQ_DECIMAL ? element->scale : 0;
    node->leaf_count = element->physical != QN_PQ_GROUP;
    qn_pq_node *child = node + 1;
    for (uint32_t i = 0; i < element->child_count; i++, child += child->end - child) {
        if (child == limit)
            return qn_pq_damaged(err, "its schema is cut short");
        child->first_leaf = node->first_leaf + node->leaf_count;
        child->definition =
            (uint8_t)(node->definition + (child->element.repetition != QN_PQ_REQUIRED));
        child->repetition =
            (uint8_t)(node->repetition + (child->element.repetition == QN_PQ_REPEATED));
        QN_TRY(link_node(child, limit, depth + 1, err));
        node->leaf_count += child->leaf_count;
    }
    node->end = child;
    node->shape = shape_of(node);
    return QUERN_OK;
}

quern_status qn_pq_schema_load(qn_pq_schema *schema, qn_unwire *in, quern_error *err)
{
    size_t count = qn_unwire_count(in);
    QN_TRY(qn_region_zero(&schema->memory, (count + 1) * sizeof(qn_pq_node), err));
    qn_pq_node *nodes = (qn_pq_node *)(void *)schema->memory.data;
    for (size_t i = 0; i < count; i++)
        nodes[i].element = load_element(in);
    QN_TRY(qn_unwire_check(in, err));
    if (count == 0)
        return qn_pq_damaged(err, "it has no schema");
    nodes->element = (qn_pq_element){nodes->element.name, QN_PQ_GROUP,
                                     .child_count = nodes->element.child_count};
    QN_TRY(link_node(nodes, nodes + count, 0, err));
    schema->nodes = nodes;
    schema->count = count;
    return nodes->end == nodes + count ? QUERN_OK : qn_pq_damaged(err, "its schema is no tree");
}

void qn_pq_schema_release(qn_pq_schema *schema)
{
    qn_region_release(&schema->memory);
}

/* ---- Paths ---- */

const qn_pq_node *qn_pq_item_of(const qn_pq_node *list)
{
    const qn_pq_node *repeated = list + 1;
    quern_bytes name = repeated->element.name, outer = list->element.name;
    bool is_item = repeated->element.child_count != 1 ||
                   repeated[1].element.repetition == QN_PQ_REPEATED ||
                   quern_equal(name, quern_text("array")) ||
                   (qn_starts_with(name, outer) &&
                    quern_equal(qn_skip(name, outer.size), quern_text("_tuple")));
    return is_item ? repeated : repeated + 1;
}

/* A name may have dots, so the longest one wins; and then the one in the same case. */
static const qn_pq_node *find_child(const qn_pq_node *parent, quern_bytes path)
{
    const qn_pq_node *best = NULL;
    size_t best_score = 0;
    QN_PQ_EACH_CHILD (child, parent) {
        quern_bytes name = child->element.name;
        if (!qn_json_path_starts_with(path, name))
            continue;
        size_t score = 2 * name.size + 1 + qn_starts_with(path, name);
        best = score > best_score ? child : best;
        best_score = qn_max(score, best_score);
    }
    return best;
}

static bool is_bare_list(const qn_pq_node *node, bool is_item)
{
    return node->element.repetition == QN_PQ_REPEATED && !is_item;
}

bool qn_pq_enter_list(qn_pq_place *place)
{
    if (!is_bare_list(place->node, place->is_item)) {
        if (place->node->shape != QN_PQ_LIST_SHAPE)
            return false;
        place->node = qn_pq_item_of(place->node);
    }
    return place->is_item = true;
}

/* Moves the place by the name that `rest` starts with, and returns that name's size. */
static size_t take_step(qn_pq_place *place, quern_bytes rest)
{
    const qn_pq_node *node = place->node;
    quern_bytes after = rest, name = qn_take_until(&after, '.'), digits = name;
    if (qn_pq_enter_list(place)) {
        place->node = qn_take_digits(&digits) && digits.size == 0 ? place->node : NULL;
        return name.size;
    }
    place->is_item = false;
    if (node->shape == QN_PQ_STRUCT_SHAPE) {
        place->node = find_child(node, rest);
        return place->node ? place->node->element.name.size : 0;
    }
    place->is_inside = node->shape != QN_PQ_LEAF_SHAPE || node->element.logical == QN_PQ_JSON;
    place->node = place->is_inside ? node : NULL;
    return rest.size;
}

qn_pq_place qn_pq_find_path(const qn_pq_schema *schema, const char *path, const char *exploded)
{
    quern_bytes whole = quern_text(path), list = quern_text(exploded ? exploded : "");
    qn_pq_place place = {.node = schema->nodes};
    for (size_t used = 0;; used++) {
        used += take_step(&place, qn_skip(whole, used));
        if (!place.node)
            return (qn_pq_place){0};
        if (!place.top)
            place = (qn_pq_place){place.node, place.node, .top_bytes = used};
        if (exploded && used == list.size && !place.is_inside &&
            qn_json_path_starts_with(whole, list))
            qn_pq_enter_list(&place);
        if (used == whole.size)
            return place;
    }
}

quern_type qn_pq_type_of(const qn_pq_node *node, bool is_item)
{
    const qn_pq_element *element = &node->element;
    if (node->shape != QN_PQ_LEAF_SHAPE || is_bare_list(node, is_item) ||
        element->physical == QN_PQ_BOOLEAN)
        return QUERN_JSON;
    switch (element->logical) {
    case QN_PQ_JSON:
        return QUERN_JSON;
    case QN_PQ_DECIMAL:
    case QN_PQ_INTEGER:
    case QN_PQ_FLOAT16:
        return QUERN_DECIMAL;
    case QN_PQ_UNANNOTATED:
        return element->physical == QN_PQ_INT96 || element->physical >= QN_PQ_BYTE_ARRAY
                   ? QUERN_BYTES
                   : QUERN_DECIMAL;
    default:
        return QUERN_BYTES;
    }
}
