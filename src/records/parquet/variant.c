/* A value starts with a byte that has its kind in the two low bits, and a detail in the others. */
#include "records/parquet/variant.h"

#include "records/parquet/value_text.h"

enum { PRIMITIVE, SHORT_STRING, OBJECT, ARRAY };
enum { MAX_DEPTH = 500 };

typedef struct variant {
    qn_pq_json *json;
    quern_bytes metadata;
} variant;

static bool expect(const variant *self, bool holds)
{
    return qn_pq_json_expect(self->json, holds, "a VARIANT value does not decode");
}

/* From `begin` to before `end`; empty after a failure. */
static quern_bytes part_of(const variant *self, quern_bytes bytes, uint64_t begin, uint64_t end)
{
    return expect(self, begin <= end && end <= bytes.size)
               ? qn_bytes(bytes.data + begin, end - begin)
               : quern_text("");
}

static uint64_t number_at(const variant *self, quern_bytes bytes, uint64_t at, size_t width)
{
    quern_bytes part = part_of(self, bytes, at, at + width);
    uint64_t number = 0;
    while (part.size)
        number = number << 8 | (unsigned char)part.data[--part.size];
    return number;
}

static quern_bytes name_at(const variant *self, uint64_t index)
{
    quern_bytes names = self->metadata;
    uint64_t head = number_at(self, names, 0, 1), width = (head >> 6) + 1;
    uint64_t count = number_at(self, names, 1, width), start = 1 + (count + 2) * width;
    expect(self, head % 16 == 1 && index < count);
    return part_of(self, names, start + number_at(self, names, 1 + (index + 1) * width, width),
                   start + number_at(self, names, 1 + (index + 2) * width, width));
}

/* All but the first three and the strings are values of some Parquet type. */
enum { NULL_TYPE, TRUE_TYPE, FALSE_TYPE, BINARY_TYPE = 15, STRING_TYPE };
#define INTEGER(bytes)                                                                             \
    {                                                                                              \
        QN_PQ_FIXED_LEN_BYTE_ARRAY, QN_PQ_DECIMAL, bytes, .is_reversed = true                      \
    }
#define DECIMAL(bytes)                                                                             \
    {                                                                                              \
        QN_PQ_FIXED_LEN_BYTE_ARRAY, QN_PQ_DECIMAL, bytes, true, .has_scale = true                  \
    }
#define TIMESTAMP(in, utc)                                                                         \
    {                                                                                              \
        QN_PQ_INT64, QN_PQ_TIMESTAMP, 8, .unit = (in), .is_utc = (utc)                             \
    }
static const struct primitive {
    qn_pq_physical physical;
    qn_pq_logical logical;
    uint32_t length;
    bool is_reversed, has_scale, is_utc;
    qn_pq_unit unit;
} primitives[] = {
    [3] = INTEGER(1),
    INTEGER(2),
    INTEGER(4),
    INTEGER(8),
    {QN_PQ_DOUBLE, .length = 8},
    DECIMAL(4),
    DECIMAL(8),
    DECIMAL(16),
    {QN_PQ_INT32, QN_PQ_DATE, .length = 4},
    TIMESTAMP(QN_PQ_MICROS, true),
    TIMESTAMP(QN_PQ_MICROS, false),
    {QN_PQ_FLOAT, .length = 4},
    [17] = {QN_PQ_INT64, QN_PQ_TIME, 8, .unit = QN_PQ_MICROS},
    TIMESTAMP(QN_PQ_NANOS, true),
    TIMESTAMP(QN_PQ_NANOS, false),
    {QN_PQ_FIXED_LEN_BYTE_ARRAY, QN_PQ_UUID, .length = 16},
};

static void put_typed(const variant *self, const struct primitive *type, quern_bytes value)
{
    qn_pq_node leaf = {.element = {.physical = type->physical,
                                   .logical = type->logical,
                                   .length = type->length,
                                   .scale = (int32_t)number_at(self, value, 1, type->has_scale),
                                   .unit = type->unit,
                                   .is_utc = type->is_utc}};
    size_t start = 1U + type->has_scale;
    quern_bytes stored = part_of(self, value, start, start + type->length), text;
    char plain[16], room[QN_PQ_TEXT_BYTES];
    for (size_t i = 0; i < stored.size; i++)
        plain[i] = stored.data[type->is_reversed ? stored.size - 1 - i : i];
    if (expect(self, qn_pq_text_of(&leaf.element, qn_bytes(plain, stored.size), room, &text)))
        qn_pq_json_cell(self->json, qn_pq_cell_of(text, qn_pq_type_of(&leaf, true)));
}

static void put_primitive(const variant *self, uint64_t type, quern_bytes value)
{
    static const char *const words[] = {"null", "true", "false"};
    if (type <= FALSE_TYPE)
        qn_pq_json_raw(self->json, quern_text(words[type]));
    else if (type == BINARY_TYPE || type == STRING_TYPE)
        qn_pq_json_string(self->json, part_of(self, value, 5, 5 + number_at(self, value, 1, 4)));
    else if (expect(self, type < QN_COUNT_OF(primitives)))
        put_typed(self, &primitives[type], value);
}

static void put_value(const variant *self, quern_bytes value, unsigned depth);

/* After the count come an object's names, the items' offsets with one for their end, and the items.
 */
static void put_items(const variant *self, quern_bytes value, unsigned depth)
{
    uint64_t head = number_at(self, value, 0, 1);
    bool is_object = head % 4 == OBJECT;
    size_t count_width = head & (is_object ? 64 : 16) ? 4 : 1, offset_width = (head >> 2 & 3) + 1;
    size_t name_width = is_object ? (head >> 4 & 3) + 1 : 0;
    uint64_t count = number_at(self, value, 1, count_width), names = 1 + count_width;
    uint64_t offsets = names + count * name_width, items = offsets + (count + 1) * offset_width;
    for (uint64_t i = 0; i < count && self->json->status == QUERN_OK; i++) {
        if (is_object)
            qn_pq_json_name(self->json, name_at(self, number_at(self, value, names + i * name_width,
                                                                name_width)));
        else
            qn_pq_json_separate(self->json);
        uint64_t start = items + number_at(self, value, offsets + i * offset_width, offset_width);
        put_value(self, part_of(self, value, start, value.size), depth + 1);
    }
}

static void put_value(const variant *self, quern_bytes value, unsigned depth)
{
    uint64_t head = number_at(self, value, 0, 1), kind = head % 4;
    if (!expect(self, depth < MAX_DEPTH))
        return;
    if (kind == PRIMITIVE) {
        put_primitive(self, head / 4, value);
    } else if (kind == SHORT_STRING) {
        qn_pq_json_string(self->json, part_of(self, value, 1, 1 + head / 4));
    } else {
        qn_pq_json_raw(self->json, quern_text(kind == OBJECT ? "{" : "["));
        put_items(self, value, depth);
        qn_pq_json_raw(self->json, quern_text(kind == OBJECT ? "}" : "]"));
    }
}

void qn_pq_put_variant(qn_pq_json *json, quern_bytes metadata, quern_bytes value)
{
    put_value(&(variant){json, metadata}, value, 0);
}

void qn_pq_put_variant_members(qn_pq_json *json, quern_bytes metadata, quern_bytes value)
{
    const variant self = {json, metadata};
    if (expect(&self, number_at(&self, value, 0, 1) % 4 == OBJECT))
        put_items(&self, value, 0);
}
