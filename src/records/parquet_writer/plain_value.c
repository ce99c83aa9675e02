#include "records/parquet_writer/plain_value.h"

#include "base/calendar.h"
#include "base/decimal.h"
#include "base/shortest.h"
#include "base/zone.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

enum { INT64_PLACES = 18, INT128_PLACES = 38, JULIAN_1970 = 2440588 };
#define SECOND_NANOS INT64_C(1000000000)
#define DAY_NANOS (QN_DAY * SECOND_NANOS)

/* Up to INT64_PLACES. */
static int64_t power_of_ten(int exponent)
{
    static const int64_t small[] = {1,      10,      100,      1000,      10000,
                                    100000, 1000000, 10000000, 100000000, 1000000000};
    return exponent <= 9 ? small[exponent] : small[9] * small[exponent - 9];
}

/* ---- Exact numbers ---- */

bool qn_pq_parse_number(quern_bytes text, quern_number *number)
{
    size_t first = text.size && *text.data == '-';
    if (first == text.size || !qn_is_digit(text.data[first]) ||
        (text.data[first] == '0' && text.size > first + 1 && qn_is_digit(text.data[first + 1])))
        return false;
    return qn_decimal_parse_short(text, QN_DECIMAL_POINT, number) ||
           qn_decimal_parse(text, QN_DECIMAL_POINT, number) == QN_NUMBER;
}

/* Opens the digits of the number times 10^`scale`. Returns how many there are, or -1 if that is
 * not whole or they are more than `precision`. */
static int open_scaled(qn_digits *digits, const quern_number *number, int scale, int precision)
{
    qn_digits_open(digits, number);
    int count = digits->left ? digits->exponent + scale : 0;
    return count >= (int)digits->left && count <= precision ? count : -1;
}

static bool to_scaled(quern_bytes text, int scale, int precision, int128 *scaled)
{
    quern_number number;
    if (!qn_pq_parse_number(text, &number))
        return false;
    int added = scale - number.scale;
    if (!number.wide.data && added >= 0 && added <= INT64_PLACES) {
        *scaled = (int128)number.digits * power_of_ten(added);
        int128 limit = (int128)power_of_ten((int)qn_min((unsigned)precision, INT64_PLACES));
        if (*scaled < limit && -*scaled < limit)
            return true;
    }
    qn_digits digits;
    int count = open_scaled(&digits, &number, scale, precision);
    *scaled = 0;
    for (int i = 0; i < count; i++)
        *scaled = *scaled * 10 + (int128)digits.sign * qn_digits_take(&digits);
    return count >= 0;
}

static bool put_integer(const qn_pq_element *leaf, quern_bytes text, char *room)
{
    unsigned bits = leaf->physical == QN_PQ_INT32 ? 32 : 64;
    if (leaf->logical == QN_PQ_INTEGER && leaf->bits && leaf->bits < bits)
        bits = leaf->bits;
    quern_number number;
    int128 whole = 0;
    if (leaf->logical == QN_PQ_DECIMAL) {
        if (!to_scaled(text, leaf->scale, (int)qn_min((unsigned)leaf->precision, 20), &whole))
            return false;
    } else if (qn_pq_parse_number(text, &number) && !number.wide.data && number.scale == 0) {
        whole = number.digits;
    } else if (!to_scaled(text, 0, 20, &whole)) {
        return false;
    }
    qn_store64(room, (uint64_t)whole);
    return (uint128)(whole + (leaf->is_unsigned ? 0 : (int128)1 << (bits - 1))) >> bits == 0;
}

/* Big-endian, in two's complement. The leaf is wide enough for its precision. */
static bool put_long_decimal(const qn_pq_element *leaf, quern_bytes text, char *room)
{
    int128 scaled;
    if (leaf->precision <= INT128_PLACES) {
        if (!to_scaled(text, leaf->scale, leaf->precision, &scaled))
            return false;
        for (size_t i = leaf->length; i--; scaled >>= 8)
            room[i] = (char)scaled;
        return true;
    }
    quern_number number;
    qn_digits digits;
    int count = qn_pq_parse_number(text, &number)
                    ? open_scaled(&digits, &number, leaf->scale, leaf->precision)
                    : -1;
    memset(room, 0, leaf->length);
    for (int place = 0; place < count; place++) {
        int carry = digits.sign * qn_digits_take(&digits);
        for (size_t i = leaf->length; i--; carry >>= 8)
            room[i] = (char)(carry += 10 * (unsigned char)room[i]);
    }
    return count >= 0;
}

/* ---- Floats ---- */

bool qn_pq_is_not_finite(quern_bytes text)
{
    static const char *const names[] = {"NaN",  "Infinity", "-Infinity", "nan",
                                        "-nan", "inf",      "-inf",      NULL};
    return qn_list_has(names, text);
}

/* strtod is several times slower. The quotient keeps ten more bits than a double, and its last bit
 * says whether any were lost, so the conversion rounds correctly. */
static double divide(uint64_t digits, int scale, bool to_float)
{
    uint64_t power = (uint64_t)power_of_ten(scale);
    if (digits == 0 || (!to_float && digits >> 53 == 0))
        return (double)digits / (double)power;
    int shift = __builtin_clzll(digits) + 63 - __builtin_clzll(power);
    uint128 dividend = (uint128)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / power);
    quotient |= (uint128)quotient * power != dividend;
    return ldexp(to_float ? (double)(float)quotient : (double)quotient, -shift);
}

static bool to_real(const quern_value *cell, bool to_float, double *real)
{
    quern_bytes text = cell->bytes;
    quern_number number;
    char copy[128];
    if (cell->type == QUERN_DOUBLE) {
        *real = cell->real;
        return !to_float || !isfinite(*real) || (double)(float)*real == *real;
    }
    if (!qn_pq_parse_number(text, &number))
        return qn_pq_is_not_finite(text) && qn_parse_double(text, real);
    if (!number.wide.data) {
        uint64_t digits = (uint64_t)number.digits;
        *real = divide(number.digits < 0 ? -digits : digits, number.scale, to_float);
        *real = *text.data == '-' ? -*real : *real;
    } else if (to_float && text.size < sizeof copy) {
        *qn_put(copy, text) = '\0';
        *real = strtof_l(copy, NULL, newlocale(LC_ALL_MASK, "C", (locale_t)0));
    } else if (to_float || !qn_parse_double(text, real)) {
        return false;
    }
    return isfinite(*real) && (*real != 0 || number.digits == 0);
}

static bool put_half(double real, char *room)
{
    enum { FRACTION_BITS = 10, LEAST_EXPONENT = -14, MOST_EXPONENT = 15, ALL_EXPONENT = 0x7c00 };
    uint32_t bits = isnan(real) ? ALL_EXPONENT | 0x200 : ALL_EXPONENT;
    if (isfinite(real)) {
        int exponent = fabs(real) < ldexp(1, LEAST_EXPONENT) ? LEAST_EXPONENT : ilogb(real);
        double fraction = ldexp(fabs(real), FRACTION_BITS - exponent);
        if (exponent > MOST_EXPONENT || fraction != floor(fraction))
            return false;
        bits = ((uint32_t)(exponent - LEAST_EXPONENT) << FRACTION_BITS) + (uint32_t)fraction;
    }
    qn_store32(room, bits | (signbit(real) ? 0x8000 : 0));
    return true;
}

static bool put_real(const qn_pq_element *leaf, const quern_value *cell, char *room)
{
    union {
        double real;
        uint64_t bits;
    } wide;
    if (!to_real(cell, leaf->physical == QN_PQ_FLOAT, &wide.real))
        return false;
    if (leaf->logical == QN_PQ_FLOAT16)
        return put_half(wide.real, room);
    union {
        float real;
        uint32_t bits;
    } narrow = {leaf->physical == QN_PQ_FLOAT ? (float)wide.real : 0};
    qn_store64(room, leaf->physical == QN_PQ_FLOAT ? narrow.bits : wide.bits);
    return true;
}

bool qn_pq_reads_back(quern_bytes text, quern_bytes plain)
{
    bool is_float = plain.size == sizeof(float);
    quern_number number;
    if (text.size <= (is_float ? FLT_DIG : DBL_DIG) || !qn_pq_parse_number(text, &number))
        return true;
    uint64_t given = number.digits < 0 ? -(uint64_t)number.digits : (uint64_t)number.digits;
    if (number.wide.data) {
        qn_digits digits;
        qn_digits_open(&digits, &number);
        if (digits.left > DBL_DECIMAL_DIG)
            return false;
        for (given = 0; digits.left;)
            given = given * 10 + (unsigned)qn_digits_take(&digits);
    }
    while (given && given % 10 == 0)
        given /= 10;
    union {
        uint64_t bits;
        double real;
    } wide = {qn_load64(plain.data)};
    union {
        uint32_t bits;
        float real;
    } narrow = {qn_load32(plain.data)};
    return given ==
           (is_float ? qn_shortest_of_float(narrow.real) : qn_shortest_of_double(wide.real)).digits;
}

/* ---- Times ---- */

/* In any year. The calendar repeats every 400. */
static bool take_date(quern_bytes *text, int64_t *days)
{
    enum { ERA_YEARS = 400, ERA_DAYS = 146097 };
    int sign = qn_take(text, "-") ? -1 : 1, year, month, day;
    qn_take(text, "+");
    if (!qn_take_number(text, 4, 9, &year) || !qn_take(text, "-") ||
        !qn_take_number(text, 2, 2, &month) || !qn_take(text, "-") ||
        !qn_take_number(text, 2, 2, &day) || month < 1 || month > 12 || day < 1)
        return false;
    year *= sign;
    int in_era = (year % ERA_YEARS + ERA_YEARS) % ERA_YEARS;
    int64_t day_in_era = qn_month_start(in_era, month) + day - 1;
    *days = day_in_era + (int64_t)(year - in_era) / ERA_YEARS * ERA_DAYS;
    return day_in_era < qn_month_start(in_era, month + 1);
}

static int take_nanoseconds(quern_bytes *text)
{
    int fraction = 0;
    if (!qn_take(text, "."))
        return 0;
    size_t before = text->size;
    qn_take_number(text, 0, 9, &fraction);
    return fraction * (int)power_of_ten(9 - (int)(before - text->size));
}

static bool take_clock(quern_bytes *text, int64_t *nanoseconds)
{
    int hour, minute, second;
    if (!qn_take_number(text, 2, 2, &hour) || !qn_take(text, ":") ||
        !qn_take_number(text, 2, 2, &minute) || !qn_take(text, ":") ||
        !qn_take_number(text, 2, 2, &second) || minute > 59 || second > 59)
        return false;
    *nanoseconds = (hour * QN_HOUR + minute * QN_MINUTE + second) * SECOND_NANOS;
    *nanoseconds += take_nanoseconds(text);
    return *nanoseconds <= DAY_NANOS;
}

/* A column without a zone takes Z too, which is how --min and --max print its times. */
static bool to_moment(quern_bytes text, bool is_utc, int128 *nanoseconds)
{
    int64_t days, clock;
    int offset = 0;
    if (!take_date(&text, &days) || !(qn_take(&text, "T") || qn_take(&text, " ")) ||
        !take_clock(&text, &clock))
        return false;
    bool has_zone = qn_take(&text, "Z") || (is_utc && qn_take_offset(&text, &offset));
    *nanoseconds = (int128)days * DAY_NANOS + clock - (int128)offset * SECOND_NANOS;
    return text.size == 0 && (has_zone || !is_utc);
}

static bool put_time(const qn_pq_element *leaf, quern_bytes text, char *room)
{
    int64_t clock = 0, unit = power_of_ten(9 - 3 * (int)leaf->unit);
    int128 nanoseconds;
    if (leaf->logical == QN_PQ_TIME) {
        if (!take_clock(&text, &clock) || (text.size && !quern_equal(text, quern_text("Z"))))
            return false;
        nanoseconds = clock;
    } else if (!to_moment(text, leaf->is_utc, &nanoseconds)) {
        return false;
    }
    /* Most times fit the narrower division, which is much faster. */
    int64_t count = nanoseconds == (int64_t)nanoseconds ? (int64_t)nanoseconds / unit
                                                        : (int64_t)(nanoseconds / unit);
    qn_store64(room, (uint64_t)count);
    return (int128)count * unit == nanoseconds &&
           (leaf->physical == QN_PQ_INT64 || count == (int32_t)count);
}

static bool put_int96(quern_bytes text, char *room)
{
    int128 nanoseconds;
    if (!to_moment(text, false, &nanoseconds))
        return false;
    int128 clock = (nanoseconds % DAY_NANOS + DAY_NANOS) % DAY_NANOS;
    int128 day = (nanoseconds - clock) / DAY_NANOS + JULIAN_1970;
    qn_store64(room, (uint64_t)clock);
    qn_store32(room + 8, (uint32_t)day);
    return day == (int32_t)day;
}

static bool put_date(quern_bytes text, char *room)
{
    int64_t days;
    if (!take_date(&text, &days))
        return false;
    qn_store32(room, (uint32_t)days);
    return text.size == 0 && days == (int32_t)days;
}

/* As P1M2DT3.004S, which is months, days and milliseconds. */
static bool put_interval(quern_bytes text, char *room)
{
    if (!qn_take(&text, "P"))
        return false;
    for (size_t i = 0; i < 3; i++) {
        int128 count;
        if ((i == 2 && !qn_take(&text, "T")) ||
            !to_scaled(qn_take_until(&text, "MDS"[i]), i == 2 ? 3 : 0, INT64_PLACES, &count) ||
            count != (uint32_t)count)
            return false;
        qn_store32(room + 4 * i, (uint32_t)count);
    }
    return text.size == 0;
}

/* ---- Any type ---- */

static bool put_uuid(quern_bytes text, char *room)
{
    static const char shape[] = "ffffffff-ffff-ffff-ffff-ffffffffffff";
    if (text.size != strlen(shape) || !qn_starts_in_shape(text, shape))
        return false;
    for (size_t i = 0; text.size; i++, text = qn_skip(text, 2)) {
        qn_take(&text, "-");
        room[i] = (char)(qn_hex_value(text.data[0]) << 4 | qn_hex_value(text.data[1]));
    }
    return true;
}

static bool put_boolean(quern_bytes text, char *room)
{
    static const char *const truths[] = {"true", "1", NULL}, *const lies[] = {"false", "0", NULL};
    *room = (char)qn_list_has(truths, text);
    return *room || qn_list_has(lies, text);
}

static size_t width_of(const qn_pq_element *leaf)
{
    static const uint8_t widths[] = {[QN_PQ_BOOLEAN] = 1, [QN_PQ_INT32] = 4, [QN_PQ_INT64] = 8,
                                     [QN_PQ_INT96] = 12,  [QN_PQ_FLOAT] = 4, [QN_PQ_DOUBLE] = 8};
    return leaf->physical < QN_PQ_BYTE_ARRAY ? widths[leaf->physical] : leaf->length;
}

bool qn_pq_plain_value(const qn_pq_element *leaf, const quern_value *cell,
                       char room[QN_PQ_VALUE_ROOM], quern_bytes *plain)
{
    qn_pq_physical physical = leaf->physical;
    if (physical == QN_PQ_BYTE_ARRAY) {
        *plain = qn_value_text(cell, room);
        return true;
    }
    *plain = qn_bytes(room, width_of(leaf));
    if (physical == QN_PQ_FLOAT || physical == QN_PQ_DOUBLE || leaf->logical == QN_PQ_FLOAT16)
        return put_real(leaf, cell, room);
    char digits[QN_NUMBER_TEXT_BYTES + 16];
    quern_bytes text = qn_value_text(cell, digits);
    switch (leaf->logical) {
    case QN_PQ_ALWAYS_NULL:
        return false;
    case QN_PQ_DATE:
        return put_date(text, room);
    case QN_PQ_TIME:
    case QN_PQ_TIMESTAMP:
        return put_time(leaf, text, room);
    case QN_PQ_INTERVAL:
        return put_interval(text, room);
    case QN_PQ_UUID:
        return put_uuid(text, room);
    default:
        break;
    }
    if (physical == QN_PQ_INT32 || physical == QN_PQ_INT64)
        return put_integer(leaf, text, room);
    if (physical != QN_PQ_FIXED_LEN_BYTE_ARRAY)
        return (physical == QN_PQ_BOOLEAN ? put_boolean : put_int96)(text, room);
    if (leaf->logical == QN_PQ_DECIMAL)
        return put_long_decimal(leaf, text, room);
    *plain = cell->bytes;
    return cell->type != QUERN_DOUBLE && text.size == leaf->length;
}
