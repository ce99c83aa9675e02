/* dataset.h: the results of one job, as they are stored for later jobs of a session.
 *
 * They are the job's pieces, left where its attempts wrote them. Plain lines and JSON objects are
 * stored as text, and are read as a stream would be. All else is stored as typed rows:
 *
 *     row  = size of its cells (4 bytes), cell...
 *     cell = quern_type + 8 * size (1 byte), bytes; from 31 bytes on, 4 more bytes hold the size
 *
 * An integer or a double is its 8 bytes. These files never outlive a session and its resumes. */
#ifndef QN_DATASET_H
#define QN_DATASET_H

#include "base/number.h"
#include "base/scan.h"
#include "records/results/rows.h"
#include "store/store.h"

typedef struct qn_stored_piece {
    qn_object_id object;
    uint64_t size, checksum;
} qn_stored_piece;

typedef struct qn_stored_rows {
    qn_stored_piece *pieces;
    size_t count, capacity;
    uint64_t bytes;
    bool had_no_input;   /* so its lack of rows does not say that there are none */
    size_t column_count; /* 1 for text */
    bool is_text;
    char line_end; /* of text */
} qn_stored_rows;

/* Writes typed rows. The cells of a column that the style gives no name are stored as nulls. */
extern const qn_row_format qn_dataset_rows;

/* The format that reads typed rows, and whose results are written in `style` by default. */
const qn_format *qn_dataset_format_for(const qn_row_style *style);
/* One of those by its name, or NULL. */
const qn_format *qn_dataset_format_named(const char *name);

enum { QN_STORED_ROW_HEAD_BYTES = 4, QN_TYPE_BITS = 3, QN_LONG_CELL = 31 };

/* The most that qn_put_stored_cell takes. It may also scribble on the slack after that. */
static inline size_t qn_stored_cell_room(const quern_value *cell)
{
    bool has_bytes =
        cell->type != QUERN_NULL && cell->type != QUERN_INT && cell->type != QUERN_DOUBLE;
    return 1 + sizeof(uint64_t) + (has_bytes ? cell->bytes.size : 0);
}

static inline char *qn_put_stored_cell(char *to, const quern_value *cell)
{
    if (cell->type == QUERN_INT || cell->type == QUERN_DOUBLE) {
        *to = (char)(cell->type | sizeof(uint64_t) << QN_TYPE_BITS);
        qn_store64(to + 1, (uint64_t)cell->integer);
        return to + 1 + sizeof(uint64_t);
    }
    size_t size = cell->type == QUERN_NULL ? 0 : cell->bytes.size;
    *to++ = (char)(cell->type | qn_min(size, QN_LONG_CELL) << QN_TYPE_BITS);
    if (QN_LIKELY(size - 1 < 16)) {
        qn_head head = qn_head_of(cell->bytes.data, size);
        qn_store64(to, head.low);
        qn_store64(to + 8, head.high);
        return to + size;
    }
    if (QN_UNLIKELY(size >= QN_LONG_CELL)) {
        qn_store32(to, (uint32_t)size);
        to += sizeof(uint32_t);
    }
    return qn_put(to, qn_bytes(cell->bytes.data, size));
}

/* Returns where the next cell starts. The bytes are quern's own, and their checksum was right. */
static inline const char *qn_take_stored_cell(const char *at, quern_value *cell)
{
    unsigned head = (unsigned char)*at++;
    size_t size = head >> QN_TYPE_BITS;
    if (QN_UNLIKELY(size == QN_LONG_CELL)) {
        size = qn_load32(at);
        at += sizeof(uint32_t);
    }
    *cell = (quern_value){(quern_type)(head % (1U << QN_TYPE_BITS)), .bytes = {at, size}};
    if (cell->type == QUERN_INT || cell->type == QUERN_DOUBLE)
        cell->integer = (int64_t)qn_load64(at);
    return at + size;
}

/* Appends the feed's current record, which is from a dataset, for a message. */
void qn_show_stored_row(const qn_feed *feed, bool is_typed, qn_wire *text);

/* Reads all the pieces as one stream. A piece that fails its checksum is QUERN_DAMAGED. */
quern_status qn_stored_rows_reader(qn_reader **reader, qn_store *store, const qn_stored_rows *rows,
                                   quern_error *err);

/* Takes the next row off a window on that reader, into at least one cell. They last until the next
 * call. A line of text is one cell. */
quern_status qn_next_stored_row(qn_window *window, const qn_stored_rows *rows, quern_value *cells,
                                bool *found, quern_error *err);

#endif
