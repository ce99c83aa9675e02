/* plain_value.h: turns a cell back into a value of a leaf's type, in Parquet's plain encoding.
 *
 * It takes the text that the reader gives, and what databases print. No value is ever changed to
 * make it fit, except that a number becomes the nearest float. */
#ifndef QN_PARQUET_PLAIN_VALUE_H
#define QN_PARQUET_PLAIN_VALUE_H

#include "records/parquet/metadata.h"

enum { QN_PQ_MAX_DECIMAL_BYTES = 64, QN_PQ_VALUE_ROOM = QN_PQ_MAX_DECIMAL_BYTES + 16 };

/* Returns false if the leaf cannot hold the cell, which is text or a QUERN_DOUBLE. `*plain` is the
 * cell's own bytes, or lies in `room`. */
bool qn_pq_plain_value(const qn_pq_element *leaf, const quern_value *cell,
                       char room[QN_PQ_VALUE_ROOM], quern_bytes *plain);

/* Whether the reader would give that text again for `plain`, the float that was made of it. */
bool qn_pq_reads_back(quern_bytes text, quern_bytes plain);

/* Whether the text is a number that loses nothing as one, unlike "007" or "+7". */
bool qn_pq_parse_number(quern_bytes text, quern_number *number);
bool qn_pq_is_not_finite(quern_bytes text);

#endif
