/* csv.h: what the two halves of the CSV and TSV formats share: csv_head.c and csv.c. */
#ifndef QN_CSV_H
#define QN_CSV_H

#include "records/format.h"

/* Finds the separator and the header. It looks only at so many lines, never at what a read happened
 * to bring, so a pipe gives the same answer as a file. */
quern_status qn_csv_read_head(const qn_reading *reading, qn_window *window, qn_opening *opening,
                              quern_error *err);

/* For a piece of a table with the heading `like`. It passes the header, if the piece has it. */
quern_status qn_csv_read_piece_head(const qn_reading *reading, qn_window *window,
                                    qn_opening *opening, qn_heading like, quern_error *err);

/* Sets `opening->format`, which is NULL or TSV by the name of the file, to CSV, TSV or plain text.
 */
quern_status qn_csv_choose_format(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                  quern_error *err);

/* What -d says, or 0. QUERN_USAGE if it is no separator. */
quern_status qn_given_separator(const quern_options *options, char *separator, quern_error *err);

#endif
