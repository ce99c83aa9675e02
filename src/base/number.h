/* number.h: machine numbers as decimal text and back, whatever the locale. */
#ifndef QN_NUMBER_H
#define QN_NUMBER_H

#include "base/bytes.h"

/* Room for any integer or double. */
#define QN_NUMBER_TEXT_BYTES 32

/* Each qn_format_ call returns the end of what it wrote, and may scribble on the rest of the room.
 * A double gets the fewest of 15 to 17 digits that read back as the same number. */
char *qn_format_int(char out[QN_NUMBER_TEXT_BYTES], int64_t number);
char *qn_format_double(char out[QN_NUMBER_TEXT_BYTES], double number);

enum { QN_EIGHT_DIGITS = 100000000 };
#define QN_ASCII_ZEROS 0x3030303030303030U

/* Eight digits, one in each byte, the first in the lowest. Each step halves every group at once,
 * dividing by a multiplication and a shift. */
static inline uint64_t qn_spread_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = (fours * 5243 >> 19) & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fU;
    return tens | (twos - tens * 10) << 8;
}

/* For a number under QN_EIGHT_DIGITS. */
static inline char *qn_format_short(char *out, uint32_t number)
{
    if (number < 10) { /* as most counts are, where there are many */
        *out = (char)('0' + number);
        return out + 1;
    }
    uint64_t digits = qn_spread_digits(number);
    unsigned leading_zeros = (unsigned)__builtin_ctzll(digits) / 8;
    qn_store64(out, (digits | QN_ASCII_ZEROS) >> 8 * leading_zeros);
    return out + 8 - leading_zeros;
}

/* qn_format_int for a loop that must make no call. */
QN_INLINE char *qn_format_int_inline(char out[QN_NUMBER_TEXT_BYTES], int64_t number)
{
    if (QN_LIKELY((uint64_t)number < QN_EIGHT_DIGITS))
        return qn_format_short(out, (uint32_t)number);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number, groups[2];
    size_t count = 0;
    for (; rest >= QN_EIGHT_DIGITS; rest /= QN_EIGHT_DIGITS)
        groups[count++] = qn_spread_digits((uint32_t)(rest % QN_EIGHT_DIGITS));
    *out = '-';
    for (out = qn_format_short(out + (number < 0), (uint32_t)rest); count; out += 8)
        qn_store64(out, groups[--count] | QN_ASCII_ZEROS);
    return out;
}

/* At most eight digits, of which 1 to 7 follow the point. */
static inline bool qn_is_short_fraction(int64_t digits, int scale)
{
    return scale > 0 && scale < 8 && digits > -QN_EIGHT_DIGITS && digits < QN_EIGHT_DIGITS;
}

static inline char *qn_format_short_fraction(char out[QN_NUMBER_TEXT_BYTES], int64_t digits,
                                             int scale)
{
    *out = '-';
    out += digits < 0;
    uint64_t spread = qn_spread_digits((uint32_t)(digits < 0 ? -digits : digits));
    uint64_t text = spread | QN_ASCII_ZEROS;
    unsigned whole_digits = 8 - (unsigned)scale;
    unsigned zeros = (unsigned)__builtin_ctzll(spread | (uint64_t)1 << 8 * (whole_digits - 1)) / 8;
    char *point = out + whole_digits - zeros;
    qn_store64(out, text >> 8 * zeros);
    qn_store64(point, text >> 8 * whole_digits << 8 | '.');
    return point + 1 + scale;
}

/* The text of any value; a number's is written in `room`. */
static inline quern_bytes qn_value_text(const quern_value *value, char room[QN_NUMBER_TEXT_BYTES])
{
    if (value->type != QUERN_INT && value->type != QUERN_DOUBLE)
        return value->bytes;
    const char *end = value->type == QUERN_INT ? qn_format_int(room, value->integer)
                                               : qn_format_double(room, value->real);
    return (quern_bytes){room, (size_t)(end - room)};
}

/* Each takes the whole text or returns false. An integer is digits after an optional sign. */
bool qn_parse_int(quern_bytes text, int64_t *number);
bool qn_parse_double(quern_bytes text, double *number);

#endif
