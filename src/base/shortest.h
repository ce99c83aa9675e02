/* shortest.h: the decimal number with the fewest digits that reads back as a given float. */
#ifndef QN_SHORTEST_H
#define QN_SHORTEST_H

#include "base/number.h"

/* `digits` * 10^`exponent`. The last digit is not 0, unless the number is. */
typedef struct qn_shortest {
    uint64_t digits;
    int exponent;
} qn_shortest;

/* Each takes a finite number, and ignores its sign. Of several with the fewest digits, the result
 * is the nearest. */
qn_shortest qn_shortest_of_double(double number);
qn_shortest qn_shortest_of_float(float number);

/* As PostgreSQL writes floats: 0.0001, 1.5 and 100, but 1e-05 and 1e+15. Returns the end, and may
 * scribble on twice the usual room. */
char *qn_format_shortest(char out[2 * QN_NUMBER_TEXT_BYTES], qn_shortest number, bool is_negative);

#endif
