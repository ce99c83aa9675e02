/* decimal.h: exact decimal numbers (quern_number): reading, comparing and printing them.
 *
 * Nothing here allocates, rounds or looks at the locale. total.h adds them up. */
#ifndef QN_DECIMAL_H
#define QN_DECIMAL_H

#include "base/error.h"
#include "base/number.h"
#include "base/take.h"

/* The most digits that a number may have before its point, and the most after it. Without a limit,
 * the eleven bytes of 1e999999999 would print as a gigabyte. */
#define QN_MAX_PLACES 10000

/* Under the last two, spaces and apostrophes may also group digits. */
typedef enum qn_number_style {
    QN_DECIMAL_POINT, /* 1234.5 */
    QN_THOUSANDS,     /* 1,234.5 */
    QN_DECIMAL_COMMA, /* 1.234,5 */
} qn_number_style;

/* How a field is written. A number of JSON or of a database is plain, whatever the options say. */
static inline qn_number_style qn_style_of(const quern_options *options, const quern_value *field)
{
    if (field->type == QUERN_DECIMAL)
        return QN_DECIMAL_POINT;
    return options->decimal_comma ? QN_DECIMAL_COMMA
           : options->thousands   ? QN_THOUSANDS
                                  : QN_DECIMAL_POINT;
}

typedef enum qn_verdict { QN_NUMBER, QN_NOT_A_NUMBER, QN_TOO_WIDE } qn_verdict;

/* Takes the whole text, such as "12", " +5. ", "-.5" or "1.5e-3". */
qn_verdict qn_decimal_parse(quern_bytes text, qn_number_style style, quern_number *number);

/* A fast path for up to 8 bytes of digits, a point and a minus sign. Returns false for any other
 * text. It has no branch on the sign, the length or the place of the point, since the CPU could not
 * predict one. */
static inline QN_READS_AHEAD bool qn_decimal_parse_short(quern_bytes text, qn_number_style style,
                                                         quern_number *number)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;
    const uint64_t each_byte = 0x0101010101010101U;
    if (text.size - 1 >= 8 || !qn_can_read16(text.data))
        return false;
    uint64_t word = le64toh(*(const loose_word *)(const void *)text.data);
    uint64_t negative = (word & 0xff) == '-';

    /* Digits become their values, and move to the top, behind leading zeros. */
    word = ((word ^ each_byte * '0') & ~(negative * 0xff)) << 8 * (8 - text.size);
    uint64_t others = ((word + each_byte * (128 - 10)) | word) >> 7 & each_byte;
    uint64_t point = (style == QN_DECIMAL_COMMA ? ',' : '.') ^ '0', has_point = others != 0;
    if ((others & (others - 1)) | ((word & others * 0xff) ^ others * point) |
        (text.size == negative + has_point))
        return false;

    /* The digits before the point close its gap. Then pairs, fours and eights are joined. */
    uint64_t before = word & (others - has_point);
    word += before * 0xff - others * point;
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ffU;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffffU;
    word = (word * ((uint64_t)10000 << 32 | 1)) >> 32;
    *number = (quern_number){.digits = (int64_t)((word ^ -negative) + negative),
                             .scale = 7 - __builtin_ctzll(others | (uint64_t)1 << 56) / 8};
    return true;
}

/* Parses the texts from `first` on, and returns the index of the first that is not a number or is a
 * wide one, or else `end`. It may read a little past the end of each text. */
size_t qn_decimal_parse_batch(const quern_bytes *texts, size_t first, size_t end,
                              qn_number_style style, quern_numbers *numbers);

/* qn_decimal_parse for input. The error names the option under which the text would be a number. */
quern_status qn_decimal_read(quern_bytes text, qn_number_style style, quern_number *number,
                             quern_error *err);

/* The end of that message, from "; give" on. It is empty if no other style would help. */
const char *qn_style_hint(quern_bytes text, qn_number_style style);

/* The number that `sign` (1 or -1) * `digits` / 10^`scale` stands for, wide only if it must be.
 * Bytes that are no digits are passed over. */
quern_number qn_decimal_of(int sign, quern_bytes digits, int scale);

/* Any number, digit by digit: `sign` * 0.DIGITS * 10^`exponent`. The first and last digits are not
 * 0, so zero has none. It may point into itself, and must not be copied. */
typedef struct qn_digits {
    int sign, exponent;
    size_t left;
    const char *next;
    char room[QN_NUMBER_TEXT_BYTES];
} qn_digits;

void qn_digits_open(qn_digits *digits, const quern_number *number);

/* Past the last digit come zeros. */
static inline int qn_digits_take(qn_digits *digits)
{
    if (digits->left == 0)
        return 0;
    digits->left--;
    while (!qn_is_digit(*digits->next))
        digits->next++;
    return *digits->next++ - '0';
}

/* The room that qn_decimal_value needs. */
size_t qn_decimal_text_bytes(const quern_number *number, int places);

/* QUERN_INT if it is one; else QUERN_DECIMAL, in `room`, without exponent, and with trailing zeros
 * only up to `places`. */
quern_value qn_decimal_value(const quern_number *number, int places, char *room);

#endif
