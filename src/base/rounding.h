/* rounding.h: whether a number can be stored as a float without a change. */
#ifndef QN_ROUNDING_H
#define QN_ROUNDING_H

#include <quern.h>

/* Whether the nearest double, or float, has all of a number's digits. True of other text. */
bool qn_fits_double(quern_bytes text);
bool qn_fits_float(quern_bytes text);

#endif
