#include "records/parquet/value_text.h"

#include "base/calendar.h"
#include "base/shortest.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The most that a value takes, unless it is a long decimal; and what it may scribble on. */
enum { USUAL_TEXT_BYTES = 48, SCRIBBLED_BYTES = 80 };
enum { MAX_DECIMAL_BYTES = 512, MAX_EXACT_SCALE = 18, BILLION = 1000000000 };

/* Each returns the end of what it wrote. */
typedef char *word_writer(char *out, const qn_pq_element *element, uint64_t word);
typedef char *bytes_writer(char *out, const qn_pq_element *element, quern_bytes bytes);

/* ---- Integers and decimals ---- */

static char *put_digits(char *out, uint64_t number, size_t count)
{
    for (size_t i = count; i--; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + count;
}

static char *put_boolean(char *out, const qn_pq_element *element, uint64_t word)
{
    (void)element;
    return stpcpy(out, word ? "true" : "false");
}

static char *put_signed(char *out, const qn_pq_element *element, uint64_t word)
{
    (void)element;
    return qn_format_int(out, (int64_t)word);
}

static char *put_unsigned(char *out, const qn_pq_element *element, uint64_t word)
{
    word = element->physical == QN_PQ_INT32 ? (uint32_t)word : word;
    if (word <= INT64_MAX)
        return qn_format_int(out, (int64_t)word);
    return put_digits(qn_format_int(out, (int64_t)(word / 10)), word, 1);
}

/* For the integer that has been written from `start` to `end`. */
static char *put_point(char *start, char *end, size_t scale)
{
    if (scale == 0)
        return end;
    start += *start == '-';
    size_t count = (size_t)(end - start), zeros = qn_max(scale + 1, count) - count;
    if (zeros) {
        memmove(start + zeros, start, count);
        memset(start, '0', zeros);
        end += zeros;
    }
    memmove(end - scale + 1, end - scale, scale);
    *(end - scale) = '.';
    return end + 1;
}

static char *put_decimal(char *out, const qn_pq_element *element, uint64_t word)
{
    return put_point(out, qn_format_int(out, (int64_t)word), (size_t)element->scale);
}

/* The bytes are a signed number, with the highest first. */
static bool fits_word(quern_bytes bytes, int64_t *number)
{
    *number = bytes.size ? (int8_t)*bytes.data : 0;
    for (size_t i = 1; i < bytes.size; i++) {
        if (__builtin_mul_overflow(*number, 256, number))
            return false;
        *number += (unsigned char)bytes.data[i];
    }
    return true;
}

static char *put_long_integer(char *out, quern_bytes bytes)
{
    uint32_t groups[MAX_DECIMAL_BYTES / 3] = {0}; /* of nine digits, the lowest first */
    size_t count = 1;
    bool is_negative = (int8_t)*bytes.data < 0;
    for (size_t i = 0; i < bytes.size; i++) {
        uint64_t carry = (unsigned char)(is_negative ? ~bytes.data[i] : bytes.data[i]);
        carry += is_negative && i + 1 == bytes.size;
        for (size_t j = 0; j < count; j++, carry /= BILLION) {
            carry += (uint64_t)groups[j] * 256;
            groups[j] = (uint32_t)(carry % BILLION);
        }
        if (carry)
            groups[count++] = (uint32_t)carry;
    }
    *out = '-';
    out = qn_format_int(out + is_negative, groups[--count]);
    while (count)
        out = put_digits(out, groups[--count], 9);
    return out;
}

static char *put_long_decimal(char *out, const qn_pq_element *element, quern_bytes bytes)
{
    int64_t number;
    char *end =
        fits_word(bytes, &number) ? qn_format_int(out, number) : put_long_integer(out, bytes);
    return put_point(out, end, (size_t)element->scale);
}

/* ---- Floats ---- */

static double double_of(uint64_t word)
{
    double number;
    memcpy(&number, &word, sizeof number);
    return number;
}

static float float_of(uint64_t word)
{
    float number;
    memcpy(&number, &(uint32_t){(uint32_t)word}, sizeof number);
    return number;
}

static char *put_real(char *out, double number, bool is_float)
{
    if (!isfinite(number))
        return stpcpy(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    return qn_format_shortest(
        out, is_float ? qn_shortest_of_float((float)number) : qn_shortest_of_double(number),
        signbit(number));
}

static char *put_double(char *out, const qn_pq_element *element, uint64_t word)
{
    (void)element;
    return put_real(out, double_of(word), false);
}

static char *put_float(char *out, const qn_pq_element *element, uint64_t word)
{
    (void)element;
    return put_real(out, float_of(word), true);
}

static char *put_half(char *out, const qn_pq_element *element, quern_bytes bytes)
{
    (void)element;
    int high = (unsigned char)bytes.data[1], exponent = high >> 2 & 31;
    int fraction = (high & 3) << 8 | (unsigned char)bytes.data[0];
    double number = exponent == 31 ? (fraction ? NAN : INFINITY)
                    : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                   : ldexp(fraction, -24);
    return put_real(out, high & 128 ? -number : number, false);
}

/* ---- Times ---- */

/* Rounds down, and leaves the rest in `*number`. */
static int64_t take_wholes(int64_t *number, int64_t size)
{
    int64_t wholes = *number / size - (*number % size < 0);
    *number = *number % size + (*number % size < 0 ? size : 0);
    return wholes;
}

static char *put_pair(char *out, char before, int64_t number)
{
    *out = before;
    return put_digits(out + 1, (uint64_t)number, 2);
}

/* The calendar repeats every 400 years. ISO 8601 gives a sign to years outside 0 to 9999. */
static char *put_day(char *out, int64_t days)
{
    enum { DAYS_OF_400_YEARS = 146097 };
    int64_t year = 400 * take_wholes(&days, DAYS_OF_400_YEARS);
    qn_date date = qn_date_at(days * QN_DAY);
    year += date.year;
    if (year >= 0 && year <= 9999)
        out = put_digits(out, (uint64_t)year, 4);
    else
        out += snprintf(out, QN_NUMBER_TEXT_BYTES, "%+05" PRId64, year);
    return put_pair(put_pair(out, '-', date.month), '-', date.day);
}

static char *put_date(char *out, const qn_pq_element *element, uint64_t word)
{
    (void)element;
    return put_day(out, (int64_t)word);
}

static char *put_fraction(char *out, int64_t nanoseconds)
{
    if (nanoseconds == 0)
        return out;
    *out = '.';
    for (out = put_digits(out + 1, (uint64_t)nanoseconds, 9); out[-1] == '0';)
        out--;
    return out;
}

static char *put_moment(char *out, int64_t seconds, int64_t nanoseconds)
{
    out = put_day(out, take_wholes(&seconds, QN_DAY));
    out = put_pair(out, 'T', seconds / QN_HOUR);
    out = put_pair(put_pair(out, ':', seconds / QN_MINUTE % 60), ':', seconds % 60);
    return put_fraction(out, nanoseconds);
}

/* Leaves nanoseconds in `*ticks`. */
static int64_t take_seconds(int64_t *ticks, qn_pq_unit unit)
{
    int64_t seconds = unit == QN_PQ_MILLIS   ? take_wholes(ticks, 1000)
                      : unit == QN_PQ_MICROS ? take_wholes(ticks, 1000000)
                                             : take_wholes(ticks, BILLION);
    *ticks *= unit == QN_PQ_MILLIS ? 1000000 : unit == QN_PQ_MICROS ? 1000 : 1;
    return seconds;
}

static char *put_timestamp(char *out, const qn_pq_element *element, uint64_t word)
{
    int64_t ticks = (int64_t)word, seconds = take_seconds(&ticks, element->unit);
    out = put_moment(out, seconds, ticks);
    *out = 'Z';
    return out + element->is_utc;
}

/* Nanoseconds and a Julian day. Writers differ on whether it is in UTC, and the file does not say.
 */
static char *put_int96(char *out, const qn_pq_element *element, quern_bytes bytes)
{
    enum { JULIAN_1970 = 2440588 };
    (void)element;
    int64_t ticks = (int64_t)qn_load64(bytes.data), seconds = take_wholes(&ticks, BILLION);
    int64_t days = (int64_t)(int32_t)qn_load32(bytes.data + 8) - JULIAN_1970;
    return put_moment(out, days * QN_DAY + seconds, ticks);
}

static char *put_time(char *out, const qn_pq_element *element, uint64_t word)
{
    int64_t ticks = (int64_t)word, seconds = take_seconds(&ticks, element->unit);
    int64_t hours = take_wholes(&seconds, QN_HOUR);
    *out = '0';
    out = qn_format_int(out + (hours >= 0 && hours < 10), hours);
    out = put_pair(put_pair(out, ':', seconds / QN_MINUTE), ':', seconds % 60);
    *out = '.';
    return ticks ? put_digits(out + 1, (uint64_t)ticks, 9) - (ticks % 1000 ? 0 : 3) : out;
}

static char *put_interval(char *out, const qn_pq_element *element, quern_bytes bytes)
{
    (void)element;
    int64_t milliseconds = qn_load32(bytes.data + 8);
    out += snprintf(out, USUAL_TEXT_BYTES, "P%" PRIu32 "M%" PRIu32 "DT%" PRId64,
                    qn_load32(bytes.data), qn_load32(bytes.data + 4), milliseconds / 1000);
    return stpcpy(put_fraction(out, milliseconds % 1000 * 1000000), "S");
}

static char *put_uuid(char *out, const qn_pq_element *element, quern_bytes bytes)
{
    (void)element;
    for (size_t i = 0; i < bytes.size; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            *out++ = '-';
        *out++ = "0123456789abcdef"[(unsigned char)bytes.data[i] / 16];
        *out++ = "0123456789abcdef"[(unsigned char)bytes.data[i] % 16];
    }
    return out;
}

/* ---- Texts ---- */

static word_writer *writer_of_words(const qn_pq_element *element)
{
    switch (element->logical) {
    case QN_PQ_DECIMAL:
        return put_decimal;
    case QN_PQ_DATE:
        return put_date;
    case QN_PQ_TIME:
        return put_time;
    case QN_PQ_TIMESTAMP:
        return put_timestamp;
    default:
        return element->physical == QN_PQ_BOOLEAN  ? put_boolean
               : element->physical == QN_PQ_FLOAT  ? put_float
               : element->physical == QN_PQ_DOUBLE ? put_double
               : element->is_unsigned              ? put_unsigned
                                                   : put_signed;
    }
}

/* NULL for bytes that are their own text. */
static bytes_writer *writer_of_bytes(const qn_pq_element *element)
{
    switch (element->logical) {
    case QN_PQ_DECIMAL:
        return put_long_decimal;
    case QN_PQ_FLOAT16:
        return put_half;
    case QN_PQ_INTERVAL:
        return put_interval;
    case QN_PQ_UUID:
        return put_uuid;
    default:
        return element->physical == QN_PQ_INT96 ? put_int96 : NULL;
    }
}

static size_t most_text_bytes(const qn_pq_element *element, size_t stored_bytes)
{
    if (element->logical != QN_PQ_DECIMAL)
        return USUAL_TEXT_BYTES;
    return qn_max(qn_max((size_t)element->scale, 3 * stored_bytes) + 4, USUAL_TEXT_BYTES);
}

static quern_status make_texts(qn_pq_column *column, quern_error *err)
{
    const qn_pq_element *element = &column->leaf->element;
    const qn_pq_values *values = qn_pq_column_values(column);
    quern_bytes *texts = column->texts.texts;
    size_t count = column->count, longest = 0;
    bool is_bytes = qn_pq_is_bytes(element->physical);
    word_writer *put_word = is_bytes ? NULL : writer_of_words(element);
    bytes_writer *put_bytes = is_bytes ? writer_of_bytes(element) : NULL;
    if (!put_word && !put_bytes) {
        memcpy(texts, values->bytes, count * sizeof *texts);
        return QUERN_OK;
    }
    for (size_t i = 0; put_bytes && i < count; i++)
        longest = qn_max(longest, values->bytes[i].size);
    if (longest > MAX_DECIMAL_BYTES)
        return qn_error(err, QUERN_FAILED, "a decimal is longer than the limit of %d bytes",
                        MAX_DECIMAL_BYTES);
    _Static_assert(SCRIBBLED_BYTES <= QN_SLACK, "the region has room for that");
    QN_TRY(qn_region_reserve(&column->text_room, QN_PQ_BATCH * most_text_bytes(element, longest),
                             err));
    char *at = column->text_room.data;
    for (size_t i = 0; i < count; i++) {
        if (QN_UNLIKELY(qn_pq_is_null(column, i))) {
            texts[i] = (quern_bytes){0};
            continue;
        }
        char *end = put_word == put_signed ? qn_format_int(at, (int64_t)values->words[i])
                    : put_word             ? put_word(at, element, values->words[i])
                                           : put_bytes(at, element, values->bytes[i]);
        texts[i] = qn_bytes(at, (size_t)(end - at));
        at = end;
    }
    return QUERN_OK;
}

quern_status qn_pq_make_texts(qn_pq_column *column, quern_error *err)
{
    quern_status st = column->has_texts ? QUERN_OK : make_texts(column, err);
    column->has_texts = st == QUERN_OK;
    return qn_pq_column_blame(column, st, err);
}

bool qn_pq_text_of(const qn_pq_element *element, quern_bytes plain, char room[QN_PQ_TEXT_BYTES],
                   quern_bytes *text)
{
    size_t width = element->physical == QN_PQ_BOOLEAN ? 1 : qn_pq_width_of(element);
    bool is_bytes = qn_pq_is_bytes(element->physical);
    bytes_writer *put_bytes = is_bytes ? writer_of_bytes(element) : NULL;
    *text = plain;
    if (is_bytes && !put_bytes)
        return true;
    if ((width && plain.size != width) ||
        most_text_bytes(element, plain.size) > QN_PQ_TEXT_BYTES - QN_NUMBER_TEXT_BYTES)
        return false;
    char *end =
        is_bytes ? put_bytes(room, element, plain)
                 : writer_of_words(element)(room, element,
                                            width == 8   ? qn_load64(plain.data)
                                            : width == 4 ? (uint64_t)(int32_t)qn_load32(plain.data)
                                                         : *plain.data != 0);
    *text = qn_bytes(room, (size_t)(end - room));
    return true;
}

/* ---- Numbers ---- */

#define SURE_DIGITS 1e15 /* no two numbers of 15 digits are the same double */

static bool set_shortest(quern_numbers *numbers, size_t i, qn_shortest found, bool is_negative)
{
    numbers->digits[i] = is_negative ? -(int64_t)found.digits : (int64_t)found.digits;
    numbers->scales[i] = (int8_t)(found.exponent < 0 ? -found.exponent : 0);
    return found.exponent >= -MAX_EXACT_SCALE &&
           quern_shift_digits(&numbers->digits[i], found.exponent);
}

/* Most columns of doubles were once decimals with a few places. So this first tries the places that
 * earlier values had, which is several times as fast as finding the shortest digits. */
static size_t numbers_of_doubles(qn_pq_column *column, const uint64_t *words,
                                 quern_numbers *numbers)
{
    static const double powers[MAX_EXACT_SCALE + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                                       1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                                       1e14, 1e15, 1e16, 1e17, 1e18};
    const double rounder = 0x1.8p52; /* a sum with it has an integer in its low bits */
    int usual = column->usual_scale;
    size_t i = 0;
    for (size_t count = column->count; i < count; i++) {
        double number = double_of(words[i]), rounded = (number * powers[usual] + rounder) - rounder;
        if (QN_LIKELY(fabs(rounded) < SURE_DIGITS && rounded / powers[usual] == number)) {
            int64_t digits = (int64_t)rounded, tenth = digits / 10;
            /* One value in ten ends in a zero, which is too many for a branch. */
            int64_t is_round = (tenth * 10 == digits) & (usual > 0), scale = usual - is_round;
            digits += (tenth - digits) & -is_round;
            for (; QN_UNLIKELY(digits % 10 == 0) && scale; scale--)
                digits /= 10;
            numbers->digits[i] = digits;
            numbers->scales[i] = (int8_t)scale;
            continue;
        }
        if (!isfinite(number) ||
            !set_shortest(numbers, i, qn_shortest_of_double(number), number < 0))
            break;
        usual = fabs((double)numbers->digits[i]) < SURE_DIGITS ? numbers->scales[i] : usual;
    }
    column->usual_scale = usual;
    return i;
}

static size_t numbers_of_floats(const uint64_t *words, size_t count, quern_numbers *numbers)
{
    for (size_t i = 0; i < count; i++) {
        float number = float_of(words[i]);
        if (!isfinite(number) ||
            !set_shortest(numbers, i, qn_shortest_of_float(number), number < 0))
            return i;
    }
    return count;
}

static size_t numbers_of_integers(const qn_pq_element *element, const qn_pq_values *values,
                                  size_t count, quern_numbers *numbers)
{
    memset(numbers->scales, element->scale, sizeof numbers->scales);
    if (qn_pq_is_bytes(element->physical)) {
        size_t i = 0;
        while (i < count && fits_word(values->bytes[i], &numbers->digits[i]))
            i++;
        return i;
    }
    memcpy(numbers->digits, values->words, count * sizeof *numbers->digits);
    for (size_t i = 0; element->is_unsigned && i < count; i++)
        if (element->physical == QN_PQ_INT32)
            numbers->digits[i] = (uint32_t)numbers->digits[i];
        else if (numbers->digits[i] < 0)
            return i;
    return count;
}

size_t qn_pq_make_numbers(qn_pq_column *column, quern_numbers *numbers)
{
    const qn_pq_element *element = &column->leaf->element;
    if (qn_pq_type_of(column->leaf, true) != QUERN_DECIMAL || element->logical == QN_PQ_FLOAT16 ||
        element->scale > MAX_EXACT_SCALE)
        return 0;
    const qn_pq_values *values = qn_pq_column_values(column);
    size_t count = element->physical == QN_PQ_DOUBLE
                       ? numbers_of_doubles(column, values->words, numbers)
                   : element->physical == QN_PQ_FLOAT
                       ? numbers_of_floats(values->words, column->count, numbers)
                       : numbers_of_integers(element, values, column->count, numbers);
    for (size_t i = 0; column->has_nulls && i < count; i++)
        if (qn_pq_is_null(column, i))
            numbers->scales[i] = QUERN_NULL_SCALE;
    return count;
}
