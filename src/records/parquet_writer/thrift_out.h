/* thrift_out.h: writes Thrift's compact protocol, for page headers and the footer.
 *
 * A qn_thrift_out is one struct that is being written. Its fields come in order of their numbers.
 */
#ifndef QN_PARQUET_THRIFT_OUT_H
#define QN_PARQUET_THRIFT_OUT_H

#include "base/wire.h"
#include "records/parquet/metadata.h"

/* Start from {.wire = ...}, also for a struct in a list. */
typedef struct qn_thrift_out {
    qn_wire *wire;
    unsigned last_field;
} qn_thrift_out;

static inline void qn_thrift_put_byte(qn_wire *wire, unsigned byte)
{
    qn_wire_raw(wire, qn_bytes(&(unsigned char){(unsigned char)byte}, 1));
}

static inline void qn_thrift_put_size(qn_wire *wire, uint64_t size)
{
    for (; size >= 0x80; size >>= 7)
        qn_thrift_put_byte(wire, (size & 0x7f) | 0x80);
    qn_thrift_put_byte(wire, (unsigned)size);
}

/* Each of these two is a value without a field's head, as a list holds it. No number that quern
 * writes is negative. */
static inline void qn_thrift_put_number(qn_wire *wire, uint64_t number)
{
    qn_thrift_put_size(wire, number << 1);
}

static inline void qn_thrift_put_bytes(qn_wire *wire, quern_bytes bytes)
{
    qn_thrift_put_size(wire, bytes.size);
    qn_wire_raw(wire, bytes);
}

static inline void qn_thrift_put_head(qn_thrift_out *out, unsigned field, qn_thrift_type type)
{
    unsigned step = field - out->last_field;
    qn_thrift_put_byte(out->wire, (step <= 15 ? step << 4 : 0) | type);
    if (step > 15)
        qn_thrift_put_number(out->wire, field);
    out->last_field = field;
}

static inline void qn_thrift_put_bool(qn_thrift_out *out, unsigned field, bool value)
{
    qn_thrift_put_head(out, field, value ? QN_THRIFT_TRUE : QN_THRIFT_FALSE);
}

static inline void qn_thrift_put_i32(qn_thrift_out *out, unsigned field, uint64_t number)
{
    qn_thrift_put_head(out, field, QN_THRIFT_I32);
    qn_thrift_put_number(out->wire, number);
}

static inline void qn_thrift_put_i64(qn_thrift_out *out, unsigned field, uint64_t number)
{
    qn_thrift_put_head(out, field, QN_THRIFT_I64);
    qn_thrift_put_number(out->wire, number);
}

static inline void qn_thrift_put_binary(qn_thrift_out *out, unsigned field, quern_bytes bytes)
{
    qn_thrift_put_head(out, field, QN_THRIFT_BINARY);
    qn_thrift_put_bytes(out->wire, bytes);
}

/* `count` values must follow. */
static inline void qn_thrift_put_list(qn_thrift_out *out, unsigned field, qn_thrift_type type,
                                      size_t count)
{
    qn_thrift_put_head(out, field, QN_THRIFT_LIST);
    qn_thrift_put_byte(out->wire, (unsigned)qn_min(count, 15) << 4 | type);
    if (count >= 15)
        qn_thrift_put_size(out->wire, count);
}

/* Returns the inner struct, which must be ended before `out` goes on. */
static inline qn_thrift_out qn_thrift_put_struct(qn_thrift_out *out, unsigned field)
{
    qn_thrift_put_head(out, field, QN_THRIFT_STRUCT);
    return (qn_thrift_out){.wire = out->wire};
}

static inline void qn_thrift_put_end(const qn_thrift_out *out)
{
    qn_thrift_put_byte(out->wire, QN_THRIFT_STOP);
}

/* A union whose member `member` is a struct without fields. */
static inline void qn_thrift_put_choice(qn_thrift_out *choice, unsigned member)
{
    qn_thrift_out empty = qn_thrift_put_struct(choice, member);
    qn_thrift_put_end(&empty);
    qn_thrift_put_end(choice);
}

#endif
