/* rows.h: results as bytes: the half of a sink that runs in attempts.
 *
 * Every result is a row of cells; a pair is a row of two. A row's bytes depend on nothing but the
 * row, so pieces from different attempts join into one output. */
#ifndef QN_ROWS_H
#define QN_ROWS_H

#include "store/stream.h"

typedef struct qn_rows qn_rows;

typedef struct qn_row_format {
    const char *name;
    void (*write)(qn_rows *rows, const quern_value *cells, size_t count);
    /* What a whole file has before and after its rows. May be NULL. */
    void (*begin)(qn_rows *rows);
    void (*end)(qn_rows *rows);
} qn_row_format;

extern const qn_row_format qn_text_rows, qn_pair_rows;

typedef struct qn_row_style {
    const qn_row_format *format;
    const quern_column *columns;
    size_t column_count;
    quern_bytes terminator;
} qn_row_style;

/* The style of `job`'s results in the output called `name`, which may be NULL. */
quern_status qn_row_style_choose(qn_row_style *style, const quern_job *job,
                                 const quern_options *options, const char *name, quern_error *err);

/* A failure sticks in `*status`, and later rows are dropped. Call order: init; begin, writes and
 * end; flush; release. */
struct qn_rows {
    char *at, *end; /* the room in `buffer` */
    const qn_row_style *style;
    qn_writer *out;
    qn_region buffer;
    quern_status *status;
    quern_error *err;
};

void qn_rows_init(qn_rows *rows, const qn_row_style *style, qn_writer *out, qn_budget *budget,
                  quern_status *status, quern_error *err);
void qn_rows_begin(qn_rows *rows);
void qn_rows_end(qn_rows *rows);
void qn_rows_flush(qn_rows *rows);
void qn_rows_release(qn_rows *rows);

/* For formats. After `qn_rows_room`, `size` bytes and slack may be written at `rows->at`. */
bool qn_rows_make_room(qn_rows *rows, size_t size);

static inline bool qn_rows_room(qn_rows *rows, size_t size)
{
    return QN_LIKELY(size < (size_t)(rows->end - rows->at)) || qn_rows_make_room(rows, size);
}

/* Takes bytes of any length, without holding them. */
void qn_rows_put(qn_rows *rows, quern_bytes bytes);
void qn_rows_fail(qn_rows *rows, const char *format, ...) QUERN_PRINTF(2);

#endif
