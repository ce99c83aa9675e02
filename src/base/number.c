#include "base/number.h"

#include "base/bytes.h"
#include "base/scan.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

enum { EIGHT_DIGITS = 100000000 };
#define ASCII_ZEROS 0x3030303030303030U

/* One digit in each byte, the first in the lowest. Each step halves every group at once, dividing
 * by a multiplication and a shift. */
static inline uint64_t spread_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | (number % 10000) << 32;
    uint64_t hundreds = (fours * 5243 >> 19) & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fU;
    return tens | (twos - tens * 10) << 8;
}

/* For a number under EIGHT_DIGITS. */
static inline char *format_short(char *out, uint64_t number)
{
    uint64_t digits = spread_digits(number);
    unsigned leading_zeros = (unsigned)__builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    qn_store64(out, (digits | ASCII_ZEROS) >> 8 * leading_zeros);
    return out + 8 - leading_zeros;
}

static QN_NOINLINE char *format_long(char *out, uint64_t number)
{
    uint64_t front = number / EIGHT_DIGITS;
    out = front < EIGHT_DIGITS ? format_short(out, front) : format_long(out, front);
    qn_store64(out, spread_digits(number % EIGHT_DIGITS) | ASCII_ZEROS);
    return out + 8;
}

char *qn_format_int(char out[QN_NUMBER_TEXT_BYTES], int64_t number)
{
    if ((uint64_t)number < 10) { /* as most counts are, where there are many */
        *out = (char)('0' + number);
        return out + 1;
    }
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *out = '-';
    out += number < 0;
    return magnitude < EIGHT_DIGITS ? format_short(out, magnitude) : format_long(out, magnitude);
}

char *qn_format_short_fraction(char out[QN_NUMBER_TEXT_BYTES], int64_t digits, int scale)
{
    *out = '-';
    out += digits < 0;
    uint64_t spread = spread_digits((uint32_t)llabs(digits)), text = spread | ASCII_ZEROS;
    unsigned whole_digits = 8 - (unsigned)scale;
    unsigned zeros = (unsigned)__builtin_ctzll(spread | (uint64_t)1 << 8 * (whole_digits - 1)) / 8;
    /* Two plain stores, which whoever reads the text next need not wait for. */
    unsigned point = whole_digits - zeros;
    uint64_t whole = text >> 8 * zeros & ~(~(uint64_t)0 << 8 * point);
    __uint128_t all = whole | (__uint128_t)(text >> 8 * whole_digits << 8 | '.') << 8 * point;
    qn_store64(out, (uint64_t)all);
    qn_store64(out + 8, (uint64_t)(all >> 64));
    return out + point + 1 + scale;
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
