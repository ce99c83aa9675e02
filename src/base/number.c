#include "base/number.h"

#include "base/bytes.h"
#include "base/scan.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

char *qn_format_int(char out[QN_NUMBER_TEXT_BYTES], int64_t number)
{
    return qn_format_int_inline(out, number);
}

/* The host program may have set a locale with a decimal comma. glibc's "C" is a static object, so
 * asking for it neither allocates nor fails. */
static locale_t plain_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

char *qn_format_double(char out[QN_NUMBER_TEXT_BYTES], double number)
{
    locale_t before = uselocale(plain_locale());
    int size = 0;
    for (int digits = 15; digits <= 17; digits++) {
        size = snprintf(out, QN_NUMBER_TEXT_BYTES, "%.*g", digits, number);
        if (strtod(out, NULL) == number)
            break;
    }
    uselocale(before);
    return out + size;
}

bool qn_parse_int(quern_bytes text, int64_t *number)
{
    bool negative = text.size && text.data[0] == '-';
    size_t first = negative || (text.size && text.data[0] == '+');
    int64_t negated = 0; /* the negative range is the wider */
    for (size_t i = first; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(negated, 10, &negated) ||
            __builtin_sub_overflow(negated, digit, &negated))
            return false;
    }
    return text.size > first && !__builtin_mul_overflow(negated, negative ? 1 : -1, number);
}

bool qn_parse_double(quern_bytes text, double *number)
{
    char copy[1024], *end;
    if (text.size == 0 || text.size >= sizeof copy || qn_is_space(text.data[0]))
        return false;
    *qn_put(copy, text) = '\0';
    *number = strtod_l(copy, &end, plain_locale());
    return end == copy + text.size;
}
