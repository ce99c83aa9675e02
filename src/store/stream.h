/* stream.h: bytes read or written in order, wherever they come from or go.
 *
 * Files, objects, decompressors and encodings all have this shape, so they stack. An implementation
 * puts the struct first in its own. A stream belongs to one thread at a time, and is crossed once
 * for each buffer. Its messages give the cause; whoever knows the file's name adds it. */
#ifndef QN_STREAM_H
#define QN_STREAM_H

#include "base/memory.h"

typedef struct qn_reader qn_reader;

typedef struct qn_reader_ops {
    /* Reads 1 to `size` bytes, waiting only for the first; `*got` is 0 at the end, and stays so. */
    quern_status (*read)(qn_reader *reader, char *into, size_t size, size_t *got, quern_error *err);
    /* Whether a read would have to wait for a slow writer. NULL means never. */
    bool (*idle)(qn_reader *reader);
    /* Fails if the file has changed in a way that puts what was read in doubt. May be NULL. */
    quern_status (*verify)(qn_reader *reader, quern_error *err);
    /* How much of the stored input a decoder, here or further down, has used. May be NULL. */
    uint64_t (*used_bytes)(qn_reader *reader);
    /* Frees the reader, and those under it. */
    void (*close)(qn_reader *reader);
} qn_reader_ops;

struct qn_reader {
    const qn_reader_ops *ops;
};

static inline bool qn_reader_idle(qn_reader *reader)
{
    return reader->ops->idle && reader->ops->idle(reader);
}

static inline quern_status qn_reader_verify(qn_reader *reader, quern_error *err)
{
    return reader->ops->verify ? reader->ops->verify(reader, err) : QUERN_OK;
}

/* 0 if there is no decoder. */
static inline uint64_t qn_reader_used_bytes(qn_reader *reader)
{
    return reader->ops->used_bytes ? reader->ops->used_bytes(reader) : 0;
}

static inline void qn_reader_close(qn_reader *reader)
{
    if (reader)
        reader->ops->close(reader);
}

/* The start of a reader that reads another. These ops pass the call down, and the last then frees
 * the filter. */
typedef struct qn_filter {
    qn_reader reader;
    qn_reader *source;
} qn_filter;

bool qn_filter_idle(qn_reader *filter);
quern_status qn_filter_verify(qn_reader *filter, quern_error *err);
uint64_t qn_filter_used_bytes(qn_reader *filter);
void qn_filter_close(qn_reader *filter);

static inline quern_status qn_filter_read(qn_filter *filter, char *into, size_t size, size_t *got,
                                          quern_error *err)
{
    return filter->source->ops->read(filter->source, into, size, got, err);
}

typedef struct qn_writer qn_writer;

/* Writes all of `bytes`, or fails. How a writer is finished and freed is its owner's business. */
struct qn_writer {
    quern_status (*write)(qn_writer *writer, quern_bytes bytes, quern_error *err);
};

#endif
