/* thrift_reader.h: reads Thrift's compact protocol from a stretch of a file, without holding it.
 *
 * After a failure every call returns zero or false, so read a whole struct and then check `status`:
 *
 *     for (qn_thrift_field field = {0}; qn_thrift_next_field(in, &field);)
 *         if (field.id == 1)
 *             count = qn_thrift_size(in, field, INT32_MAX);
 *         else
 *             qn_thrift_skip(in, field);
 *
 * A call that takes a field fails if the field is of another type. */
#ifndef QN_PARQUET_THRIFT_READER_H
#define QN_PARQUET_THRIFT_READER_H

#include "records/parquet/metadata.h"
#include "records/parquet/stretch.h"

/* Start from the first three members. */
typedef struct qn_thrift_reader {
    qn_pq_stretch *stretch;
    const char *fault; /* what to say of bad data */
    quern_error *err;
    quern_status status;
} qn_thrift_reader;

typedef struct qn_thrift_field {
    int64_t id;
    qn_thrift_type type;
} qn_thrift_field;

/* Returns false at the end of the struct. */
bool qn_thrift_next_field(qn_thrift_reader *in, qn_thrift_field *field);
void qn_thrift_skip(qn_thrift_reader *in, qn_thrift_field field);

bool qn_thrift_bool(qn_thrift_reader *in, qn_thrift_field field);
int64_t qn_thrift_int(qn_thrift_reader *in, qn_thrift_field field);
/* An integer from 0 to `most`. */
uint64_t qn_thrift_size(qn_thrift_reader *in, qn_thrift_field field, uint64_t most);
/* Valid until the next call. Bytes that are longer than `most` are skipped, and `data` is NULL. */
quern_bytes qn_thrift_bytes(qn_thrift_reader *in, qn_thrift_field field, size_t most);
/* The number of structs that follow, which is less than the number of bytes that do. */
size_t qn_thrift_struct_list(qn_thrift_reader *in, qn_thrift_field field);
/* Whether a struct's fields follow. */
bool qn_thrift_struct(qn_thrift_reader *in, qn_thrift_field field);
/* The id of the one member of a union, whose content is skipped. */
int64_t qn_thrift_union(qn_thrift_reader *in);

/* Fails the reader unless `holds`. Returns whether it is still good. */
bool qn_thrift_expect(qn_thrift_reader *in, bool holds);

#endif
