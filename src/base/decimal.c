/* Most numbers fit in a 64-bit integer with a scale. Wider ones are left as the text that they were
 * read from, because comparing, adding, printing and encoding them each need only one pass over the
 * digits. */
#include "base/decimal.h"

#include <stdlib.h>

enum { MAX_SCALE = 18, MAX_WORD_DIGITS = 19 };

static int take_sign(quern_bytes *text)
{
    if (qn_take(text, "-") || qn_take(text, "\u2212"))
        return -1;
    qn_take(text, "+");
    return 1;
}

static bool take_space(quern_bytes *text)
{
    return qn_take(text, " ") || qn_take(text, "\u00a0") || qn_take(text, "\u202f");
}

static void skip_spaces(quern_bytes *text)
{
    for (;;) {
        if (text->size && qn_is_space(text->data[0]))
            *text = qn_skip(*text, 1);
        else if (!text->size || qn_is_digit(text->data[0]) || !take_space(text))
            return;
    }
}

/* Takes groups up to the last that has three digits; those before it may have two, as in India.
 * What is left over makes the text no number, so that "1,5" never reads as 15. */
static void take_groups(quern_bytes *text, const char *mark)
{
    quern_bytes rest = *text;
    while (qn_take(&rest, mark) || take_space(&rest) || qn_take(&rest, "'") ||
           qn_take(&rest, "\u2019")) {
        size_t count = qn_take_digits(&rest);
        if (count == 3)
            *text = rest;
        else if (count != 2)
            return;
    }
}

/* A huge exponent stops growing, still beyond anything that the digits could make up for. */
static bool take_exponent(quern_bytes *text, int64_t *exponent)
{
    *exponent = 0;
    if (!text->size || !(qn_take(text, "e") || qn_take(text, "E")))
        return true;
    int sign = take_sign(text);
    const char *digits = text->data;
    size_t count = qn_take_digits(text);
    for (size_t i = 0; i < count && *exponent < INT64_MAX / 100; i++)
        *exponent = *exponent * 10 + (digits[i] - '0');
    *exponent *= sign;
    return count > 0;
}

static bool is_significant(char byte)
{
    return byte >= '1' && byte <= '9';
}

/* Drops the zeros at both ends, keeping the value. Returns how many digits are left. */
static size_t trim_zeros(quern_bytes *digits, int64_t *scale)
{
    while (digits->size && !is_significant(digits->data[0]))
        *digits = qn_skip(*digits, 1);
    while (digits->size && !is_significant(digits->data[digits->size - 1]))
        *scale -= digits->data[--digits->size] == '0';
    size_t count = 0;
    for (size_t i = 0; i < digits->size; i++)
        count += qn_is_digit(digits->data[i]);
    return count;
}

static quern_number from_trimmed(int sign, quern_bytes digits, size_t count, int scale)
{
    if (count == 0)
        return (quern_number){0};
    quern_number wide = {sign, scale, digits}, narrow = {.scale = scale > 0 ? scale : 0};
    if (count > MAX_WORD_DIGITS || scale > MAX_SCALE)
        return wide;
    uint64_t magnitude = 0;
    for (size_t i = 0; i < digits.size; i++)
        if (qn_is_digit(digits.data[i]))
            magnitude = magnitude * 10 + (uint64_t)(digits.data[i] - '0');
    bool fits = !__builtin_mul_overflow(magnitude, sign, &narrow.digits) &&
                quern_shift_digits(&narrow.digits, -scale);
    return fits ? narrow : wide;
}

quern_number qn_decimal_of(int sign, quern_bytes digits, int scale)
{
    int64_t trimmed_scale = scale;
    size_t count = trim_zeros(&digits, &trimmed_scale);
    return from_trimmed(sign, digits, count, (int)trimmed_scale);
}

/* Digits with at most one point, too few to overflow, after an optional minus sign. */
static bool parse_simple(quern_bytes text, char point, quern_number *number)
{
    int sign = qn_take(&text, "-") ? -1 : 1;
    if (text.size > MAX_SCALE)
        return false;
    int64_t digits = 0;
    size_t points = 0, places = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (qn_is_digit(text.data[i]))
            digits = digits * 10 + (text.data[i] - '0');
        else if (text.data[i] == point && points++ == 0)
            places = text.size - 1 - i;
        else
            return false;
    }
    *number = (quern_number){.digits = sign * digits, .scale = (int)places};
    return text.size > points;
}

/* Gives back the zeros at the end, if they fit: they tell how many places a sum should show. */
static quern_number at_written_scale(quern_number number, int64_t scale)
{
    int64_t digits = number.digits;
    if (number.wide.size || scale <= number.scale || scale > MAX_SCALE ||
        !quern_shift_digits(&digits, (int)scale - number.scale))
        return number;
    return (quern_number){.digits = digits, .scale = (int)scale};
}

static qn_verdict parse_any(quern_bytes text, qn_number_style style, quern_number *number)
{
    skip_spaces(&text);
    int sign = take_sign(&text);
    quern_bytes digits = text;
    size_t leading = qn_take_digits(&text);
    if (style != QN_DECIMAL_POINT && leading >= 1 && leading <= 3 && digits.data[0] != '0')
        take_groups(&text, style == QN_THOUSANDS ? "," : ".");
    size_t places =
        qn_take(&text, style == QN_DECIMAL_COMMA ? "," : ".") ? qn_take_digits(&text) : 0;
    digits.size -= text.size;

    int64_t exponent;
    if (leading + places == 0 || !take_exponent(&text, &exponent))
        return QN_NOT_A_NUMBER;
    skip_spaces(&text);
    if (text.size)
        return QN_NOT_A_NUMBER;

    int64_t scale = (int64_t)places - exponent;
    size_t count = trim_zeros(&digits, &scale);
    if (count && (scale > QN_MAX_PLACES || (int64_t)count - scale > QN_MAX_PLACES))
        return QN_TOO_WIDE;
    *number =
        at_written_scale(from_trimmed(sign, digits, count, (int)scale), (int64_t)places - exponent);
    return QN_NUMBER;
}

qn_verdict qn_decimal_parse(quern_bytes text, qn_number_style style, quern_number *number)
{
    if (text.size == 0)
        return QN_NOT_A_NUMBER;
    if (qn_decimal_parse_short(text, style, number) ||
        parse_simple(text, style == QN_DECIMAL_COMMA ? ',' : '.', number))
        return QN_NUMBER;
    return parse_any(text, style, number);
}

bool quern_parse_number(quern_bytes text, quern_number *number)
{
    return qn_decimal_parse(text, QN_DECIMAL_POINT, number) == QN_NUMBER;
}

const char *qn_style_hint(quern_bytes text, qn_number_style style)
{
    quern_number unused;
    if (qn_decimal_parse(text, style, &unused) == QN_NUMBER)
        return "";
    bool thousands = qn_decimal_parse(text, QN_THOUSANDS, &unused) == QN_NUMBER;
    bool comma = qn_decimal_parse(text, QN_DECIMAL_COMMA, &unused) == QN_NUMBER;
    if (thousands && style == QN_DECIMAL_COMMA)
        return " under --decimal-comma";
    if (thousands && comma)
        return "; give --thousands for numbers like 1,234.5 or --decimal-comma for 1.234,5";
    if (thousands)
        return "; give --thousands to read numbers like 1,234.5";
    return comma ? "; give --decimal-comma to read numbers like 1,5 or 1.234,5" : "";
}

quern_status qn_decimal_read(quern_bytes text, qn_number_style style, quern_number *number,
                             quern_error *err)
{
    qn_verdict verdict = qn_decimal_parse(text, style, number);
    if (verdict == QN_NUMBER)
        return QUERN_OK;
    qn_excerpt excerpt = qn_excerpt_of(text);
    if (verdict == QN_TOO_WIDE)
        return qn_error(err, QUERN_FAILED, "'%s' has over %d digits before or after its point",
                        excerpt.text, QN_MAX_PLACES);
    return qn_error(err, QUERN_FAILED, "'%s' is not a number%s", excerpt.text,
                    qn_style_hint(text, style));
}

void qn_digits_open(qn_digits *digits, const quern_number *number)
{
    quern_bytes text = number->wide;
    if (!text.size) {
        const char *end = qn_format_int(digits->room, number->digits);
        text = qn_bytes(digits->room, (size_t)(end - digits->room));
    }
    int64_t scale = number->scale;
    digits->left = trim_zeros(&text, &scale);
    digits->next = text.data;
    digits->sign = (number->digits > 0) - (number->digits < 0);
    digits->exponent = digits->left ? (int)((int64_t)digits->left - scale) : 0;
}

int quern_number_compare(const quern_number *a, const quern_number *b)
{
    int64_t x = a->digits, y = b->digits;
    if (!a->wide.size && !b->wide.size && quern_shift_digits(&x, b->scale - a->scale) &&
        quern_shift_digits(&y, a->scale - b->scale))
        return (x > y) - (x < y);

    qn_digits first, second;
    qn_digits_open(&first, a);
    qn_digits_open(&second, b);
    if (first.sign != second.sign)
        return first.sign - second.sign;
    int order = first.exponent - second.exponent;
    while (order == 0 && (first.left || second.left))
        order = qn_digits_take(&first) - qn_digits_take(&second);
    return order * first.sign;
}

size_t qn_decimal_text_bytes(const quern_number *number, int places)
{
    return 2 * QN_NUMBER_TEXT_BYTES + number->wide.size + (size_t)(abs(number->scale) + places);
}

/* For a narrow number with places. They are printed behind a 1, which keeps their leading zeros and
 * then makes way for the point. */
static char *format_fraction(char *room, int64_t digits, int scale)
{
    if (qn_is_short_fraction(digits, scale))
        return qn_format_short_fraction(room, digits, scale);
    *room = '-';
    int64_t unit = 1;
    for (int i = 0; i < scale; i++)
        unit *= 10;
    char *point = qn_format_int(room + (digits < 0), llabs(digits / unit));
    char *end = qn_format_int(point, unit + llabs(digits % unit));
    *point = '.';
    return end;
}

static QN_NOINLINE char *format_any(char *out, const quern_number *number, int places)
{
    qn_digits digits;
    qn_digits_open(&digits, number);
    if (digits.sign < 0)
        *out++ = '-';
    /* Place 1 is the units, and place 0 the tenths. */
    for (int place = digits.exponent > 0 ? digits.exponent : 1; place > -places || digits.left;
         place--) {
        if (place == 0)
            *out++ = '.';
        *out++ = (char)('0' + (place > digits.exponent ? 0 : qn_digits_take(&digits)));
    }
    return out;
}

quern_value qn_decimal_value(const quern_number *number, int places, char *room)
{
    int64_t digits = number->digits;
    int scale = number->scale;
    bool is_simple = !number->wide.size && scale >= places;
    for (; is_simple && scale > places && digits % 10 == 0; scale--)
        digits /= 10;
    if (is_simple && scale == 0)
        return (quern_value){.type = QUERN_INT, .integer = digits};

    char *end = is_simple ? format_fraction(room, digits, scale) : format_any(room, number, places);
    return (quern_value){.type = QUERN_DECIMAL, .bytes = qn_bytes(room, (size_t)(end - room))};
}
