/* codec.h: compression and character encodings, as streams over other streams.
 *
 * Windows and buffers draw on the budget that is passed in. A codec that was left out of the build
 * is an error that says so. */
#ifndef QN_CODEC_H
#define QN_CODEC_H

#include "store/inputs/file_type.h"
#include "store/stream.h"

typedef enum qn_codec { QN_PLAIN, QN_GZIP, QN_ZSTD, QN_BZIP2, QN_XZ, QN_LZ4, QN_ZLIB } qn_codec;

/* By the suffix .gz, .zst, .bz2, .xz, .lz4 or .deflate. `*stem` is the name without it. */
qn_codec qn_codec_of_name(const char *name, quern_bytes *stem);
/* Such as "gzip". */
const char *qn_codec_name(qn_codec codec);
/* With its dot; "" for QN_PLAIN. */
const char *qn_codec_suffix(qn_codec codec);

typedef struct qn_decoding {
    /* In */
    const char *encoding; /* iconv's name for it, or NULL */
    bool verbatim;        /* the content is not text: only decompress it */
    bool codec_given;     /* use `codec`; else it is known by the first bytes */
    const char *name;     /* of the file, which helps to tell what is no text; may be NULL */
    bool takes_formats;   /* a plain file that has a qn_file_type's `format` is no error */
    /* Out */
    const char *format; /* that one, or NULL */
    qn_codec codec;     /* the outer one, if there are two */
    bool recoded;       /* the text goes through iconv */
    size_t mark_bytes;  /* of a UTF-8 byte-order mark that was dropped */
} qn_decoding;

/* Replaces `*reader` with a reader of the text that it holds: decompressed (every member, with
 * checksums verified), without a byte-order mark, and in UTF-8 if it was UTF-16 or UTF-32 with a
 * mark or has an `encoding`. A mark outranks the `encoding`. Other bytes pass unchanged. A
 * picture, an archive or the like is QUERN_FAILED. Whether or not this fails, the caller closes
 * `*reader`. */
quern_status qn_decode(qn_reader **reader, qn_decoding *decoding, qn_budget *budget,
                       quern_error *err);

/* The first half of qn_decode: decompresses, and tells what the content is; `*type` is NULL for
 * text. */
quern_status qn_identify(qn_reader **reader, qn_decoding *decoding, const qn_file_type **type,
                         qn_budget *budget, quern_error *err);

/* QUERN_USAGE if iconv does not know it. */
quern_status qn_encoding_check(const char *encoding, quern_error *err);

/* The compressed bytes depend on the content alone, not on how it was cut into writes.
 * Call order: new; writes; finish; free. `out` is borrowed. */
typedef struct qn_compressor qn_compressor;

quern_status qn_compressor_new(qn_compressor **compressor, qn_codec codec, qn_writer *out,
                               qn_budget *budget, quern_error *err);
qn_writer *qn_compressor_writer(qn_compressor *compressor);
quern_status qn_compressor_finish(qn_compressor *compressor, quern_error *err);
void qn_compressor_free(qn_compressor *compressor);
/* Writes a compressed file with no content. To gzip and the others, one of no bytes is damaged. */
quern_status qn_compress_nothing(qn_codec codec, qn_writer *out, qn_budget *budget,
                                 quern_error *err);
/* The most that a compressor takes from its budget. */
size_t qn_compressor_cost(qn_codec codec);

#endif
