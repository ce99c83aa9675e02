/* metadata.h: what a Parquet file says about itself, for the reader and the writer alike.
 *
 *     "PAR1" | row group... | footer | the footer's size, in 4 bytes | "PAR1"
 *
 * A row group has a *chunk* for each leaf of the schema, and a chunk is a series of pages. The
 * enums have the numbers of the specification's parquet.thrift. */
#ifndef QN_PARQUET_METADATA_H
#define QN_PARQUET_METADATA_H

#include "base/bytes.h"

#define QN_PQ_MAGIC "PAR1"
#define QN_PQ_ENCRYPTED_MAGIC "PARE"
#define QN_PQ_MAX_DEPTH 100 /* of a schema */

typedef enum qn_pq_physical {
    QN_PQ_GROUP = -1, /* not a leaf */
    QN_PQ_BOOLEAN,
    QN_PQ_INT32,
    QN_PQ_INT64,
    QN_PQ_INT96,
    QN_PQ_FLOAT,
    QN_PQ_DOUBLE,
    QN_PQ_BYTE_ARRAY,
    QN_PQ_FIXED_LEN_BYTE_ARRAY,
} qn_pq_physical;

typedef enum qn_pq_repetition { QN_PQ_REQUIRED, QN_PQ_OPTIONAL, QN_PQ_REPEATED } qn_pq_repetition;

/* The members of the union LogicalType. */
typedef enum qn_pq_logical {
    QN_PQ_UNANNOTATED = 0,
    QN_PQ_STRING = 1,
    QN_PQ_MAP = 2,
    QN_PQ_LIST = 3,
    QN_PQ_ENUM = 4,
    QN_PQ_DECIMAL = 5,
    QN_PQ_DATE = 6,
    QN_PQ_TIME = 7,
    QN_PQ_TIMESTAMP = 8,
    QN_PQ_INTERVAL = 9, /* exists only as a converted type */
    QN_PQ_INTEGER = 10,
    QN_PQ_ALWAYS_NULL = 11, /* UNKNOWN */
    QN_PQ_JSON = 12,
    QN_PQ_BSON = 13,
    QN_PQ_UUID = 14,
    QN_PQ_FLOAT16 = 15,
    QN_PQ_VARIANT = 16,
    QN_PQ_GEOMETRY = 17,
    QN_PQ_GEOGRAPHY = 18,
} qn_pq_logical;

/* The older annotations. The reader turns them into logical types. */
typedef enum qn_pq_converted {
    QN_PQ_AS_UTF8,
    QN_PQ_AS_MAP,
    QN_PQ_AS_MAP_KEY_VALUE,
    QN_PQ_AS_LIST,
    QN_PQ_AS_ENUM,
    QN_PQ_AS_DECIMAL,
    QN_PQ_AS_DATE,
    QN_PQ_AS_TIME_MILLIS,
    QN_PQ_AS_TIME_MICROS,
    QN_PQ_AS_TIMESTAMP_MILLIS,
    QN_PQ_AS_TIMESTAMP_MICROS,
    QN_PQ_AS_UINT_8,
    QN_PQ_AS_UINT_16,
    QN_PQ_AS_UINT_32,
    QN_PQ_AS_UINT_64,
    QN_PQ_AS_INT_8,
    QN_PQ_AS_INT_16,
    QN_PQ_AS_INT_32,
    QN_PQ_AS_INT_64,
    QN_PQ_AS_JSON,
    QN_PQ_AS_BSON,
    QN_PQ_AS_INTERVAL,
} qn_pq_converted;

typedef enum qn_pq_unit { QN_PQ_MILLIS = 1, QN_PQ_MICROS, QN_PQ_NANOS } qn_pq_unit;

typedef enum qn_pq_encoding {
    QN_PQ_PLAIN = 0,
    QN_PQ_PLAIN_DICTIONARY = 2,
    QN_PQ_RLE = 3,
    QN_PQ_BIT_PACKED = 4,
    QN_PQ_DELTA_BINARY_PACKED = 5,
    QN_PQ_DELTA_LENGTH_BYTE_ARRAY = 6,
    QN_PQ_DELTA_BYTE_ARRAY = 7,
    QN_PQ_RLE_DICTIONARY = 8,
    QN_PQ_BYTE_STREAM_SPLIT = 9,
} qn_pq_encoding;

typedef enum qn_pq_codec {
    QN_PQ_UNCOMPRESSED,
    QN_PQ_SNAPPY,
    QN_PQ_GZIP,
    QN_PQ_LZO,
    QN_PQ_BROTLI,
    QN_PQ_LZ4, /* in Hadoop's framing, or raw from some old writers */
    QN_PQ_ZSTD,
    QN_PQ_LZ4_RAW,
} qn_pq_codec;

typedef enum qn_pq_page_type {
    QN_PQ_DATA_PAGE,
    QN_PQ_INDEX_PAGE,
    QN_PQ_DICTIONARY_PAGE,
    QN_PQ_DATA_PAGE_V2,
} qn_pq_page_type;

/* The types of Thrift's compact protocol, in which footers and page headers are written. */
typedef enum qn_thrift_type {
    QN_THRIFT_STOP,
    QN_THRIFT_TRUE,
    QN_THRIFT_FALSE,
    QN_THRIFT_BYTE,
    QN_THRIFT_I16,
    QN_THRIFT_I32,
    QN_THRIFT_I64,
    QN_THRIFT_DOUBLE,
    QN_THRIFT_BINARY,
    QN_THRIFT_LIST,
    QN_THRIFT_SET,
    QN_THRIFT_MAP,
    QN_THRIFT_STRUCT,
    QN_THRIFT_UUID,
} qn_thrift_type;

/* A node of the schema. A schema is an array of them in depth-first order, with the root first. */
typedef struct qn_pq_element {
    quern_bytes name;
    qn_pq_physical physical;
    qn_pq_repetition repetition;
    qn_pq_logical logical;
    uint32_t child_count;
    uint32_t length;          /* of a FIXED_LEN_BYTE_ARRAY */
    int32_t precision, scale; /* of a DECIMAL */
    qn_pq_unit unit;          /* of a TIME or a TIMESTAMP */
    bool is_utc;              /* the same */
    uint8_t bits;             /* of an INTEGER */
    bool is_unsigned;         /* the same */
} qn_pq_element;

#endif
