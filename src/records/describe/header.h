/* header.h: which of a file's first rows is its header. */
#ifndef QN_DESCRIBE_HEADER_H
#define QN_DESCRIBE_HEADER_H

#include "records/describe/sample.h"

typedef struct qn_header_choice {
    size_t row;
    size_t rival;       /* a later row that is just as likely to start the table, or 0 */
    bool has_names;     /* the row holds every name that the job wants, and it wants some */
    bool has_row_names; /* the rows have a first cell for which the header has no name */
} qn_header_choice;

/* The names that a job wants of an input. */
typedef struct qn_wanted_names {
    const struct qn_reading *reading;
    size_t input;
    quern_bytes folders; /* whose columns the header need not have */
} qn_wanted_names;

/* The sample has a row at least. */
qn_header_choice qn_find_header(qn_row_sample *sample, qn_wanted_names wanted);
/* The same where the user has said that the table starts at the first row. */
qn_header_choice qn_header_at_top(qn_row_sample *sample, qn_wanted_names wanted);

/* Whether the row has numbers, times or addresses just where the rows below it do. */
bool qn_row_is_data(qn_row_sample *sample, size_t row, qn_wanted_names wanted);
/* Whether it has words in a column where the rows below it have such values. */
bool qn_row_heads_values(qn_row_sample *sample, size_t row);
/* Whether each of its cells could name a column. */
bool qn_row_is_all_names(qn_row_sample *sample, size_t row);
/* Whether it has commas, and each is one of prose ("a, b") or of a number ("1,5"). */
bool qn_has_only_commas_of_text(quern_bytes text);

#endif
