#include "base/rounding.h"

#include "base/number.h"
#include "base/take.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

typedef struct digits {
    char text[64];
    size_t count;
} digits;

/* Without zeros at either end. Returns false if there are too many. */
static bool get_significant_digits(quern_bytes number, digits *out)
{
    size_t seen = out->count = 0;
    for (size_t i = 0; i < number.size && tolower((unsigned char)number.data[i]) != 'e'; i++) {
        char digit = number.data[i];
        if (!qn_is_digit(digit) || (digit == '0' && seen == 0))
            continue;
        if (seen < sizeof out->text)
            out->text[seen] = digit;
        seen++;
        out->count = digit == '0' ? out->count : seen;
    }
    return out->count <= sizeof out->text;
}

/* Printing as many digits as were given accepts both 0.1 and 0.10000000000000001, as programs print
 * the same double in either way. */
static bool survives_rounding(quern_bytes text, bool to_float)
{
    quern_number number;
    double real;
    digits given, kept;
    if (!quern_parse_number(text, &number))
        return true;
    if (!get_significant_digits(text, &given) || !qn_parse_double(qn_trimmed(text), &real))
        return false;
    real = to_float ? (float)real : real;
    if (given.count == 0 || isinf(real))
        return given.count == 0;
    char printed[2 * sizeof given.text];
    (void)snprintf(printed, sizeof printed, "%.*e", (int)given.count - 1, real);
    return get_significant_digits(quern_text(printed), &kept) &&
           quern_equal(qn_bytes(given.text, given.count), qn_bytes(kept.text, kept.count));
}

static bool is_short(quern_bytes number, size_t most_digits)
{
    if (number.size == 0)
        return true;
    return number.size <= most_digits && !memchr(number.data, 'e', number.size) &&
           !memchr(number.data, 'E', number.size);
}

bool qn_fits_double(quern_bytes text)
{
    return is_short(text, DBL_DIG) || survives_rounding(text, false);
}

bool qn_fits_float(quern_bytes text)
{
    return is_short(text, FLT_DIG) || survives_rounding(text, true);
}
