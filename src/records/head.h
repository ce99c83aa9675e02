/* head.h: looking at the first lines of an input, to learn its format and its columns. */
#ifndef QN_HEAD_H
#define QN_HEAD_H

#include "records/format.h"

/* The one column of plain text that is read as rows. */
#define QN_LINE_COLUMN "line"

typedef struct qn_first_lines {
    quern_bytes text; /* in the window, until that is next filled */
    char line_end;    /* LF; or CR, if the first line ends in that alone */
    bool is_all;      /* of the input */
} qn_first_lines;

/* The next `count` lines, with their ends; fewer if they are very long, but always the first. */
quern_status qn_peek_lines(const qn_reading *reading, qn_window *window, size_t count,
                           qn_first_lines *lines, quern_error *err);

/* Consumes and counts lines of nothing but spaces. */
quern_status qn_skip_blank_lines(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                 quern_error *err);

/* Sets `opening->format`: by --format, else by the file's name, else by its first line. */
quern_status qn_choose_row_format(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                  const char *name, quern_error *err);

/* The format that --format's argument names, or a file name's extension; NULL if none. */
const qn_format *qn_row_format_named(const char *name);
const qn_format *qn_row_format_of_file(const char *name);

#endif
