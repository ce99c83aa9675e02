/* strptime accepts 31 February and knows no fractions, and timegm and gmtime_r take a lock that all
 * workers would queue for. So the few forms that we read, and the Gregorian calendar, are here. */
#include "base/calendar.h"

#include "base/take.h"

#include <strings.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, BILLION = 1000000000, YEARS = 10000 };

typedef struct date {
    int year, month, day;
} date;

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* Days from 1970-01-01 to the first of the month. Month 13 is the next January. */
static int64_t month_start(int year, int month)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    enum { DAYS_BEFORE_1970 = 719528 };
    int leap_days = (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
    return (int64_t)year * 365 + leap_days + before[month - 1] + (month > 2 && is_leap(year)) -
           DAYS_BEFORE_1970;
}

static bool is_real(date when)
{
    return when.month >= 1 && when.month <= 12 && when.day >= 1 &&
           when.day <= month_start(when.year, when.month + 1) - month_start(when.year, when.month);
}

/* Each estimate is never too late, and at most a step or two early. */
static date date_of(int64_t days)
{
    int year = (int)qn_max((uint64_t)(days - month_start(0, 1)) * 400 / 146097, 1) - 1;
    while (month_start(year + 1, 1) <= days)
        year++;
    int month = 1 + (int)qn_min((uint64_t)(days - month_start(year, 1)) / 31, 11);
    while (month < 12 && month_start(year, month + 1) <= days)
        month++;
    return (date){year, month, 1 + (int)(days - month_start(year, month))};
}

static bool take_number(quern_bytes *text, size_t least, size_t most, int *number)
{
    size_t count = 0;
    int value = 0;
    for (; count < most && count < text->size && qn_is_digit(text->data[count]); count++)
        value = value * 10 + (text->data[count] - '0');
    if (count < least)
        return false;
    *text = qn_skip(*text, count);
    *number = value;
    return true;
}

static bool take_month_name(quern_bytes *text, int *month)
{
    static const char names[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    for (*month = 1; *month <= 12 && text->size >= 3; ++*month)
        if (strncasecmp(text->data, names + 3 * (*month - 1), 3) == 0) {
            *text = qn_skip(*text, 3);
            return true;
        }
    return false;
}

/* 2024-01-31, 2024/1/31, 20240131 or 31/Jan/2024. */
static bool take_date(quern_bytes *text, date *when)
{
    if (!take_number(text, 4, 4, &when->year))
        return take_number(text, 1, 2, &when->day) && qn_take(text, "/") &&
               take_month_name(text, &when->month) && qn_take(text, "/") &&
               take_number(text, 4, 4, &when->year);
    bool dashes = qn_take(text, "-");
    if (!dashes && !qn_take(text, "/"))
        return take_number(text, 2, 2, &when->month) && take_number(text, 2, 2, &when->day);
    return take_number(text, 1, 2, &when->month) &&
           (dashes ? qn_take(text, "-") : qn_take(text, "/")) &&
           take_number(text, 1, 2, &when->day);
}

/* The two digits of a minute or a second, after an optional colon. */
static bool take_sixtieths(quern_bytes *text, int *number)
{
    quern_bytes rest = *text;
    qn_take(&rest, ":");
    if (!take_number(&rest, 2, 2, number))
        return false;
    *text = rest;
    return true;
}

static bool take_fraction(quern_bytes *text, int *nanoseconds)
{
    size_t before = text->size;
    if (!take_number(text, 1, 9, nanoseconds))
        return false;
    for (size_t places = before - text->size; places < 9; places++)
        *nanoseconds *= 10;
    qn_take_digits(text);
    return true;
}

static bool take_clock(quern_bytes *text, quern_time *clock)
{
    int hour, minute = 0, second = 0, nanoseconds = 0;
    if (!take_number(text, 1, 2, &hour))
        return false;
    if (take_sixtieths(text, &minute) && take_sixtieths(text, &second) &&
        (qn_take(text, ".") || qn_take(text, ",")) && !take_fraction(text, &nanoseconds))
        return false;
    if (second == 60) { /* a leap second stays at the end of its minute */
        second = 59;
        nanoseconds = BILLION - 1;
    }
    *clock = (quern_time){hour * HOUR + minute * MINUTE + second, nanoseconds};
    return minute < 60 && second < 60 && qn_time_compare(*clock, (quern_time){DAY, 0}) <= 0;
}

/* Nothing, Z, UTC, GMT, +01, +0100 or +01:00. Other names, such as CST, mean several zones. */
static bool take_offset(quern_bytes *text, int *seconds)
{
    *seconds = 0;
    qn_take(text, " ");
    if (qn_take(text, "Z") || qn_take(text, "z") || qn_take(text, "UTC") || qn_take(text, "GMT"))
        return true;
    int sign = qn_take(text, "-") ? -1 : qn_take(text, "+"), hours, minutes = 0;
    if (sign == 0)
        return true;
    if (!take_number(text, 2, 2, &hours))
        return false;
    take_sixtieths(text, &minutes);
    *seconds = sign * (hours * HOUR + minutes * MINUTE);
    return hours < 24 && minutes < 60;
}

bool quern_parse_time(quern_bytes text, quern_time *time)
{
    text = qn_trimmed(text);
    if (text.size >= 2 && text.data[0] == '[' && text.data[text.size - 1] == ']')
        text = qn_bytes(text.data + 1, text.size - 2);
    date when;
    if (!take_date(&text, &when) || !is_real(when))
        return false;
    *time = (quern_time){0};
    int offset = 0;
    if (qn_take(&text, "T") || qn_take(&text, " ") || qn_take(&text, ":") || qn_take(&text, "t"))
        if (!take_clock(&text, time) || !take_offset(&text, &offset))
            return false;
    time->seconds += (month_start(when.year, when.month) + when.day - 1) * DAY - offset;
    return text.size == 0 && time->seconds >= month_start(0, 1) * DAY &&
           time->seconds < month_start(YEARS, 1) * DAY;
}

/* Such as 01/02/2024, 1.2.24 or 01-02-2024. */
static bool starts_with_day_or_month(quern_bytes text)
{
    int part;
    return take_number(&text, 1, 2, &part) &&
           (qn_take(&text, "/") || qn_take(&text, ".") || qn_take(&text, "-")) &&
           take_number(&text, 1, 2, &part) && text.size && !qn_is_digit(text.data[0]);
}

quern_status qn_time_read(quern_bytes text, quern_time *time, quern_error *err)
{
    if (quern_parse_time(text, time))
        return QUERN_OK;
    if (starts_with_day_or_month(qn_trimmed(text)))
        return qn_error(err, QUERN_FAILED,
                        "'%s' is ambiguous, as such dates start with the day or with the month; "
                        "write them like 2024-01-31",
                        qn_excerpt_of(text).text);
    return qn_error(err, QUERN_FAILED,
                    "'%s' is not a time like 2024-01-31, 2024-01-31T09:30:00+01:00 or "
                    "31/Jan/2024:09:30:00 +0100",
                    qn_excerpt_of(text).text);
}

static void put_pair(char *out, int64_t number)
{
    out[0] = (char)('0' + number / 10);
    out[1] = (char)('0' + number % 10);
}

quern_bytes quern_time_bucket(quern_time time, quern_time_unit unit, char room[QUERN_BUCKET_SIZE])
{
    int64_t first_day = month_start(0, 1), seconds = time.seconds - first_day * DAY;
    date when = date_of(first_day + seconds / DAY);
    qn_put(room, quern_text("YYYY-MM-DDThh:mm"));
    put_pair(room, when.year / 100);
    put_pair(room + 2, when.year % 100);
    put_pair(room + 5, when.month);
    put_pair(room + 8, when.day);
    put_pair(room + 11, seconds % DAY / HOUR);
    put_pair(room + 14, seconds % HOUR / MINUTE);
    return qn_bytes(room, 4 + 3 * (size_t)unit);
}
