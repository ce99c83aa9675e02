/* line_rows.h: the parser of every format that has one row on each line.
 *
 * A format puts the struct first in its own, and only says how a line becomes cells. */
#ifndef QN_LINE_ROWS_H
#define QN_LINE_ROWS_H

#include "records/binding.h"

typedef struct qn_line_rows qn_line_rows;

typedef struct qn_line_syntax {
    const qn_format *format;
    size_t parser_bytes;
    /* Fills the binding's `row`; or, if there is a `look_up`, its `fields` too. QUERN_FAILED
     * rejects the line. */
    quern_status (*split)(qn_line_rows *self, quern_bytes line, quern_error *err);
    qn_look_up *look_up;
    /* These two may be NULL. The first follows each window of lines. */
    void (*report)(qn_line_rows *self, quern_task *task);
    void (*release)(qn_line_rows *self);
    bool keeps_blank_lines;
} qn_line_syntax;

struct qn_line_rows {
    qn_parser parser;
    const qn_line_syntax *syntax;
    const qn_reading *reading;
    qn_binding binding;
};

quern_status qn_line_rows_open(qn_parser **parser, const qn_line_syntax *syntax,
                               const qn_reading *reading, quern_bytes detail, qn_budget *budget,
                               quern_error *err);

/* The `read_head` of a format whose columns are always the same. */
quern_status qn_line_rows_head(const qn_reading *reading, qn_window *window, qn_opening *opening,
                               const quern_column *columns, size_t count, quern_error *err);

#endif
