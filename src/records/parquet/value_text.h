/* value_text.h: a batch of Parquet values as text, or as exact numbers. docs/parquet.md lists the
 * text of each type. */
#ifndef QN_PARQUET_VALUE_TEXT_H
#define QN_PARQUET_VALUE_TEXT_H

#include "base/take.h"
#include "records/parquet/column_reader.h"

/* Sets the column's `texts`, unless they are set. A null's `data` is NULL. Each has slack. */
quern_status qn_pq_make_texts(qn_pq_column *column, quern_error *err);

/* The numbers that those texts would be read as. It stops at a value that is no number or is a wide
 * one, and returns how many it has done. */
size_t qn_pq_make_numbers(qn_pq_column *column, quern_numbers *numbers);

/* One value, from its plain encoding without a length. Returns false if that is of the wrong size,
 * or too long for `room`. */
enum { QN_PQ_TEXT_BYTES = 128 };
bool qn_pq_text_of(const qn_pq_element *element, quern_bytes plain, char room[QN_PQ_TEXT_BYTES],
                   quern_bytes *text);

/* `type` is that of the column. NaN and the infinities are text, as they are in a database. */
static inline quern_value qn_pq_cell_of(quern_bytes text, quern_type type)
{
    if (!text.data)
        return (quern_value){QUERN_NULL, .bytes = {"", 0}};
    bool is_word = type == QUERN_DECIMAL && text.size && !qn_is_digit(text.data[text.size - 1]);
    return (quern_value){is_word ? QUERN_BYTES : type, .bytes = text};
}

#endif
