#include "records/parquet/thrift_reader.h"

enum { MAX_NESTING = 32 };

bool qn_thrift_expect(qn_thrift_reader *in, bool holds)
{
    if (!holds && in->status == QUERN_OK)
        in->status = qn_pq_damaged(in->err, in->fault);
    return in->status == QUERN_OK;
}

static bool has_left(qn_thrift_reader *in, uint64_t size)
{
    return qn_thrift_expect(in, size <= qn_pq_stretch_left(in->stretch));
}

static bool require(qn_thrift_reader *in, uint64_t size)
{
    if (has_left(in, size))
        in->status = qn_pq_stretch_require(in->stretch, size, in->err);
    return in->status == QUERN_OK;
}

static void skip_bytes(qn_thrift_reader *in, uint64_t size)
{
    if (has_left(in, size))
        in->status = qn_pq_stretch_skip(in->stretch, size, in->err);
}

static inline unsigned take_byte(qn_thrift_reader *in)
{
    quern_bytes *bytes = &in->stretch->bytes;
    if (QN_UNLIKELY(in->status != QUERN_OK || bytes->size == 0) && !require(in, 1))
        return 0;
    bytes->size--;
    return (unsigned char)*bytes->data++;
}

static uint64_t take_varint(qn_thrift_reader *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_byte(in);
        number |= (byte & 127) << shift;
        if (byte < 128)
            return number;
    }
    return qn_thrift_expect(in, false);
}

static int64_t take_zigzag(qn_thrift_reader *in)
{
    uint64_t number = take_varint(in);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

static size_t take_list_head(qn_thrift_reader *in, qn_thrift_type *type)
{
    unsigned byte = take_byte(in);
    uint64_t count = byte >> 4 == 15 ? take_varint(in) : byte >> 4;
    *type = (qn_thrift_type)(byte & 15);
    return has_left(in, count) ? count : 0;
}

bool qn_thrift_next_field(qn_thrift_reader *in, qn_thrift_field *field)
{
    unsigned byte = take_byte(in);
    if (byte == QN_THRIFT_STOP)
        return false;
    field->type = (qn_thrift_type)(byte & 15);
    field->id = byte >> 4 ? field->id + (byte >> 4) : take_zigzag(in);
    return qn_thrift_expect(in, field->id >= INT16_MIN && field->id <= INT16_MAX);
}

static void skip_value(qn_thrift_reader *in, qn_thrift_type type, unsigned depth);

/* Only a field has its boolean in its type. */
static void skip_item(qn_thrift_reader *in, qn_thrift_type type, unsigned depth)
{
    skip_value(in, type == QN_THRIFT_TRUE || type == QN_THRIFT_FALSE ? QN_THRIFT_BYTE : type,
               depth);
}

static void skip_map(qn_thrift_reader *in, unsigned depth)
{
    uint64_t count = take_varint(in);
    unsigned types = count ? take_byte(in) : 0;
    for (; count && in->status == QUERN_OK; count--) {
        skip_item(in, (qn_thrift_type)(types >> 4), depth);
        skip_item(in, (qn_thrift_type)(types & 15), depth);
    }
}

static void skip_value(qn_thrift_reader *in, qn_thrift_type type, unsigned depth)
{
    if (!qn_thrift_expect(in, depth < MAX_NESTING))
        return;
    switch (type) {
    case QN_THRIFT_TRUE:
    case QN_THRIFT_FALSE:
        break;
    case QN_THRIFT_BYTE:
        take_byte(in);
        break;
    case QN_THRIFT_I16:
    case QN_THRIFT_I32:
    case QN_THRIFT_I64:
        take_varint(in);
        break;
    case QN_THRIFT_DOUBLE:
    case QN_THRIFT_UUID:
        skip_bytes(in, type == QN_THRIFT_UUID ? 16 : 8);
        break;
    case QN_THRIFT_BINARY:
        skip_bytes(in, take_varint(in));
        break;
    case QN_THRIFT_LIST:
    case QN_THRIFT_SET:
        for (size_t left = take_list_head(in, &type); left && in->status == QUERN_OK; left--)
            skip_item(in, type, depth + 1);
        break;
    case QN_THRIFT_MAP:
        skip_map(in, depth + 1);
        break;
    case QN_THRIFT_STRUCT:
        for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
            skip_value(in, field.type, depth + 1);
        break;
    default:
        qn_thrift_expect(in, false);
    }
}

void qn_thrift_skip(qn_thrift_reader *in, qn_thrift_field field)
{
    skip_value(in, field.type, 0);
}

bool qn_thrift_bool(qn_thrift_reader *in, qn_thrift_field field)
{
    return qn_thrift_expect(in, field.type == QN_THRIFT_TRUE || field.type == QN_THRIFT_FALSE) &&
           field.type == QN_THRIFT_TRUE;
}

int64_t qn_thrift_int(qn_thrift_reader *in, qn_thrift_field field)
{
    if (!qn_thrift_expect(in, field.type >= QN_THRIFT_BYTE && field.type <= QN_THRIFT_I64))
        return 0;
    return field.type == QN_THRIFT_BYTE ? (int8_t)take_byte(in) : take_zigzag(in);
}

uint64_t qn_thrift_size(qn_thrift_reader *in, qn_thrift_field field, uint64_t most)
{
    int64_t size = qn_thrift_int(in, field);
    return qn_thrift_expect(in, size >= 0 && (uint64_t)size <= most) ? (uint64_t)size : 0;
}

quern_bytes qn_thrift_bytes(qn_thrift_reader *in, qn_thrift_field field, size_t most)
{
    qn_thrift_expect(in, field.type == QN_THRIFT_BINARY);
    uint64_t size = take_varint(in);
    quern_bytes bytes = {0};
    if (size <= most && require(in, size))
        bytes = qn_bytes(in->stretch->bytes.data, size);
    skip_bytes(in, size);
    return bytes;
}

size_t qn_thrift_struct_list(qn_thrift_reader *in, qn_thrift_field field)
{
    qn_thrift_type type;
    qn_thrift_expect(in, field.type == QN_THRIFT_LIST);
    size_t count = take_list_head(in, &type);
    return qn_thrift_expect(in, count == 0 || type == QN_THRIFT_STRUCT) ? count : 0;
}

bool qn_thrift_struct(qn_thrift_reader *in, qn_thrift_field field)
{
    return qn_thrift_expect(in, field.type == QN_THRIFT_STRUCT);
}

int64_t qn_thrift_union(qn_thrift_reader *in)
{
    qn_thrift_field field = {0};
    while (qn_thrift_next_field(in, &field))
        qn_thrift_skip(in, field);
    return field.id;
}
