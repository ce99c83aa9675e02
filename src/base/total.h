/* total.h: an exact sum of numbers of any width, and their mean.
 *
 * quern/text.h declares the functions. This header has the layout, so that a total can be on the
 * stack. A total is large, but only the part in use is touched. */
#ifndef QN_TOTAL_H
#define QN_TOTAL_H

#include "base/decimal.h"

/* Beyond a number's own places: carries on the left, and the digits of a mean on the right. */
#define QN_TOTAL_PLACES (QN_MAX_PLACES + 64)

struct quern_total {
    quern_number narrow; /* what has been added since the last overflow */
    int first, end;      /* the columns in use */
    /* One digit from -9 to 9 for each place. The point lies in the middle. */
    signed char columns[2 * QN_TOTAL_PLACES];
};

/* Room for qn_decimal_value of any sum or mean. */
#define QN_TOTAL_TEXT_BYTES (3 * QN_TOTAL_PLACES + QN_NUMBER_TEXT_BYTES)

/* Adds two numbers that are not wide. Returns false, with `sum` unchanged, on overflow. */
bool qn_narrow_add(quern_number *sum, const quern_number *addend);

#endif
