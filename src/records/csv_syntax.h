/* csv_syntax.h: the rules of CSV and TSV, a row at a time.
 *
 * A quote is special only where a cell starts, so `5" disk` is plain text. Inside quotes, two stand
 * for one. Carriage returns before a line end belong to it. */
#ifndef QN_CSV_SYNTAX_H
#define QN_CSV_SYNTAX_H

#include "base/bytes.h"

typedef struct qn_dialect {
    char separator, line_end;
    bool has_quotes;
    bool is_padded; /* spaces around a cell are no part of it */
} qn_dialect;

typedef enum qn_row_fault { QN_ROW_SOUND, QN_TEXT_AFTER_QUOTE, QN_UNCLOSED_QUOTE } qn_row_fault;

typedef struct qn_csv_row {
    quern_bytes text; /* without its end */
    size_t size;      /* with it; 0 if the bytes end before the row does */
    size_t count;     /* of its cells */
    size_t used;      /* cells up to the last that is not empty */
    size_t filled;    /* cells that are quoted, or hold more than spaces */
    size_t lines;     /* line ends in it, its own too */
    bool has_escapes;
    qn_row_fault fault;
} qn_csv_row;

/* Scans the row that `bytes` start with, and stores up to `most` cells. `bytes` have slack after
 * them. A quoted cell loses its outer quotes; if it holds more, it is stored as QN_ESCAPED_CELL. */
qn_csv_row qn_csv_scan(const qn_dialect *dialect, quern_bytes bytes, bool at_end,
                       quern_value *cells, size_t most);
#define QN_ESCAPED_CELL QUERN_JSON

/* Makes the cells QUERN_BYTES. `room` has the size of their row. */
void qn_csv_unescape(quern_value *cells, size_t count, char *room);

/* How many of `bytes`, which start at a row and have slack after them, are whole rows. */
size_t qn_csv_whole(const qn_dialect *dialect, quern_bytes bytes);

#endif
