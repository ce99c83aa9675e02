/* The first bytes of the text decide its form: a date, then perhaps a time of day, then perhaps an
 * offset. We do not use strptime, which must be told the form, accepts 31 February, and cannot read
 * fractions of a second. */
#include "base/time_text.h"

#include "base/take.h"

#include <strings.h>

enum { BILLION = 1000000000, YEAR_TO_COME = -1 };

/* What the text has said so far. */
typedef struct parts {
    qn_date date;
    quern_time clock;
    qn_time_span span;
    int offset;
    quern_bytes zone_name;
    bool needs_order, has_short_year;
} parts;

/* ---- Words ---- */

static const char *const months[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday",    NULL};

/* Newer systems put a no-break space before AM and PM. */
static bool take_spaces(quern_bytes *text)
{
    size_t before = text->size;
    while (qn_take(text, " ") || qn_take(text, "\u00a0") || qn_take(text, "\u202f"))
        continue;
    return text->size < before;
}

/* Takes one of the names, or three or more of its first letters, and gives its number from 1. */
static bool take_name(quern_bytes *text, const char *const *names, int *number)
{
    quern_bytes rest = *text, word = qn_take_letters(&rest);
    for (int i = 0; word.size >= 3 && names[i]; i++)
        if ((*word.data & ~0x20) == *names[i] && strncasecmp(word.data, names[i], word.size) == 0) {
            *text = rest;
            *number = i + 1;
            return true;
        }
    return false;
}

/* What may stand around a month's name. */
static void take_gap(quern_bytes *text)
{
    while (text->size && *text->data && strchr(" ,./-", *text->data))
        *text = qn_skip(*text, 1);
}

/* ---- The date ---- */

static bool take_day(quern_bytes *text, parts *time)
{
    if (!qn_take_number(text, 1, 2, &time->date.day))
        return false;
    (void)(qn_take(text, "st") || qn_take(text, "nd") || qn_take(text, "rd") ||
           qn_take(text, "th"));
    return true;
}

/* Two digits are a year from 1969 to 2068, as POSIX has it. */
static bool take_year(quern_bytes *text, parts *time)
{
    int *year = &time->date.year;
    if (qn_take_number(text, 4, 4, year))
        return true;
    if (!qn_take_number(text, 2, 2, year))
        return false;
    *year += *year < 69 ? 2000 : 1900;
    return time->has_short_year = true;
}

/* After the year of 2024-01-31, 2024/1/31, 2024.01.31, 2024-Jan-31, 20240131 or 2024-01. */
static bool take_after_year(quern_bytes *text, parts *time)
{
    qn_date *date = &time->date;
    if (qn_take_number(text, 2, 2, &date->month))
        return qn_take_number(text, 2, 2, &date->day);
    if (text->size == 0)
        return false;
    char mark = *text->data;
    *text = qn_skip(*text, 1);
    bool is_mark = mark == '-' || mark == '/' || mark == '.';
    if (!(is_mark && qn_take_number(text, 1, 2, &date->month)) &&
        !((is_mark || mark == ' ') && take_name(text, months, &date->month)))
        return false;
    if (text->size == 0) {
        time->span.unit = QUERN_MONTH;
        return mark != '.'; /* 2024.5 is a number */
    }
    if (*text->data != mark)
        return false;
    *text = qn_skip(*text, 1);
    return qn_take_number(text, 1, 2, &date->day);
}

/* After the month of "Jan 31, 2024" or "January 2024". In "Jan 31 09:30:00 2024" the year is last.
 */
static bool take_after_month(quern_bytes *text, parts *time)
{
    take_gap(text);
    if (qn_take_number(text, 4, 4, &time->date.year)) {
        time->span.unit = QUERN_MONTH;
        return text->size == 0;
    }
    if (!take_day(text, time))
        return false;
    quern_bytes rest = *text;
    take_gap(&rest);
    if (qn_starts_in_shape(rest, "99:") || qn_starts_in_shape(rest, "9:")) {
        time->date.year = YEAR_TO_COME;
        return true;
    }
    *text = rest;
    return take_year(text, time);
}

/* After the first number of 31/Jan/2024, 05-FEB-2024, 31.01.2024, 2/5/2024 or 2-5-2024. */
static bool take_after_day(quern_bytes *text, qn_date_order order, parts *time)
{
    qn_date *date = &time->date;
    quern_bytes rest = *text;
    take_gap(&rest);
    if (take_name(&rest, months, &date->month)) {
        *text = rest;
        take_gap(text);
        return take_year(text, time);
    }
    const char *mark = qn_take(text, ". ")  ? ". "
                       : qn_take(text, ".") ? "."
                       : qn_take(text, "/") ? "/"
                       : qn_take(text, "-") ? "-"
                                            : NULL;
    if (!mark || !qn_take_number(text, 1, 2, &date->month) || !qn_take(text, mark) ||
        !take_year(text, time))
        return false;
    time->needs_order = *mark != '.';
    /* Without an order, the likelier one only serves to tell whether this is a date at all. */
    if (time->needs_order &&
        (order == QN_ORDER_UNKNOWN ? date->month > 12 : order == QN_MONTH_FIRST))
        *date = (qn_date){date->year, date->day, date->month};
    return true;
}

static bool take_date(quern_bytes *text, qn_date_order order, parts *time)
{
    int unused;
    if (qn_take_number(text, 4, 4, &time->date.year))
        return take_after_year(text, time);
    if (take_name(text, weekdays, &unused))
        take_gap(text);
    if (take_name(text, months, &time->date.month))
        return take_after_month(text, time);
    if (qn_take_number(text, 4, 4, &time->date.year))
        return take_after_year(text, time);
    return take_day(text, time) && take_after_day(text, order, time);
}

static inline bool is_real(qn_date date)
{
    return date.year >= 0 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           (date.day <= 28 || date.day <= qn_month_start(date.year, date.month + 1) -
                                              qn_month_start(date.year, date.month));
}

/* ---- The clock and the offset ---- */

/* The two digits of a minute or a second, after an optional colon. */
static bool take_sixtieths(quern_bytes *text, int *number)
{
    quern_bytes rest = *text;
    qn_take(&rest, ":");
    if (!qn_take_number(&rest, 2, 2, number))
        return false;
    *text = rest;
    return true;
}

static bool take_fraction(quern_bytes *text, int *billionths)
{
    size_t before = text->size;
    if (!qn_take_number(text, 1, 9, billionths))
        return false;
    for (size_t places = before - text->size; places < 9; places++)
        *billionths *= 10;
    qn_take_digits(text);
    return true;
}

/* Takes AM, pm or p.m., if one is there. Returns false if the hour does not go with it. */
static bool take_half_of_day(quern_bytes *text, int *hour)
{
    quern_bytes rest = *text;
    take_spaces(&rest);
    bool is_late = qn_take(&rest, "P") || qn_take(&rest, "p");
    if (!is_late && !qn_take(&rest, "A") && !qn_take(&rest, "a"))
        return true;
    if (!qn_take(&rest, "M") && !qn_take(&rest, "m") && !qn_take(&rest, ".m.") &&
        !qn_take(&rest, ".M."))
        return true;
    *text = rest;
    bool fits = *hour <= 12 && (*hour > 0 || !is_late);
    *hour = *hour % 12 + (is_late ? 12 : 0);
    return fits;
}

static bool take_clock(quern_bytes *text, parts *time)
{
    int hour, minute = 0, second = 0, nanoseconds = 0;
    if (!qn_take_number(text, 1, 2, &hour))
        return false;
    bool has_minutes = take_sixtieths(text, &minute);
    time->span.unit = has_minutes ? QUERN_MINUTE : QUERN_HOUR;
    time->span.is_moment = has_minutes && take_sixtieths(text, &second);
    if (time->span.is_moment && (qn_take(text, ".") || qn_take(text, ",")) &&
        !take_fraction(text, &nanoseconds))
        return false;
    if (text->size && !take_half_of_day(text, &hour))
        return false;
    if (second == 60) { /* a leap second stays at the end of its minute */
        second = 59;
        nanoseconds = BILLION - 1;
    }
    time->clock = (quern_time){hour * QN_HOUR + minute * QN_MINUTE + second, nanoseconds};
    return minute < 60 && second < 60 && qn_time_compare(time->clock, (quern_time){QN_DAY, 0}) <= 0;
}

/* Nothing, Z, UTC, +01:00, GMT+0100 or CET. Go and JavaScript put the zone's name after an offset.
 */
static bool take_zone(quern_bytes *text, parts *time)
{
    take_spaces(text);
    time->span.has_offset =
        qn_take(text, "Z") || qn_take(text, "z") || qn_take(text, "UTC") || qn_take(text, "GMT");
    if (text->size && (*text->data == '+' || *text->data == '-')) {
        if (!qn_take_offset(text, &time->offset))
            return false;
        time->span.has_offset = true;
        take_spaces(text);
        if (qn_ends_with(*text, quern_text(")")) && qn_take(text, "("))
            qn_take_until(text, ')');
        qn_take_letters(text);
    } else if (!time->span.has_offset) {
        time->zone_name = qn_take_letters(text);
    }
    quern_bytes name = time->zone_name;
    return name.size == 0 || (name.size >= 3 && name.size <= 5 && name.data[1] <= 'Z');
}

static bool take_time_of_day(quern_bytes *text, parts *time)
{
    if (text->size == 0)
        return true;
    if (!qn_take(text, "T") && !qn_take(text, ":") && !qn_take(text, "t")) {
        qn_take(text, ",");
        if (!take_spaces(text))
            return false;
        qn_take(text, "at ");
    }
    if (!take_clock(text, time) || (text->size && !take_zone(text, time)))
        return false;
    if (time->date.year != YEAR_TO_COME)
        return true;
    take_spaces(text);
    return qn_take_number(text, 4, 4, &time->date.year);
}

/* ---- Bare digits ---- */

/* How many of these digits since 1970 come after the seconds, or -1 if it is no such count. */
static int places_in_count(size_t digits)
{
    return digits == 9 || digits == 10    ? 0
           : digits == 12 || digits == 13 ? 3
           : digits == 16                 ? 6
           : digits == 19                 ? 9
                                          : -1;
}

static bool parse_count(quern_bytes text, size_t digits, quern_time *time)
{
    int places = places_in_count(digits), nanoseconds = 0, fraction = 0;
    if (places < 0)
        return false;
    int64_t seconds = 0;
    for (; digits > (size_t)places; digits--, text = qn_skip(text, 1))
        seconds = seconds * 10 + (*text.data - '0');
    take_fraction(&text, &nanoseconds);
    if ((qn_take(&text, ".") || qn_take(&text, ",")) && !take_fraction(&text, &fraction))
        return false;
    for (; places > 0; places--)
        fraction /= 10;
    *time = (quern_time){seconds, nanoseconds + fraction};
    return text.size == 0;
}

/* ---- The whole ---- */

static bool take_parts(quern_bytes text, size_t digits, qn_date_order order, parts *time)
{
    if (digits == text.size && digits == strlen("2024")) {
        time->span.unit = QUERN_YEAR;
        return qn_take_number(&text, 4, 4, &time->date.year);
    }
    bool runs_on = digits == strlen("20240131093000");
    return take_date(&text, order, time) &&
           (runs_on ? take_clock(&text, time) && take_zone(&text, time)
                    : take_time_of_day(&text, time)) &&
           text.size == 0 && is_real(time->date);
}

qn_time_verdict qn_time_parse(quern_bytes text, const qn_time_style *style, qn_time_span *span)
{
    text = qn_trimmed(text);
    if (text.size >= 2 && text.data[0] == '[' && text.data[text.size - 1] == ']')
        text = qn_bytes(text.data + 1, text.size - 2);
    quern_bytes rest = text;
    size_t digits = qn_take_digits(&rest);
    *span = (qn_time_span){.unit = QUERN_MINUTE, .is_moment = true, .has_offset = true};
    if (parse_count(text, digits, &span->start))
        return QN_TIME;

    parts time = {.date = {0, 1, 1}, .span.unit = QUERN_DAY};
    if (!take_parts(text, digits, style->order, &time))
        return QN_NOT_A_TIME;
    *span = time.span;
    if (style->order == QN_ORDER_UNKNOWN && (time.needs_order || time.has_short_year))
        return time.needs_order ? QN_NEEDS_DATE_ORDER : QN_NEEDS_FULL_YEAR;
    int64_t days = qn_month_start(time.date.year, time.date.month) + time.date.day - 1;
    int64_t seconds = days * QN_DAY + time.clock.seconds;
    span->has_offset |= time.zone_name.size > 0;
    if (time.zone_name.size &&
        !qn_zone_named_offset(style->zone, seconds, time.zone_name, &time.offset))
        return QN_NEEDS_ZONE;
    seconds -=
        span->has_offset || !style->zone ? time.offset : qn_zone_local_offset(style->zone, seconds);
    span->start = (quern_time){seconds, time.clock.nanoseconds};
    return seconds >= QN_FIRST_SECOND && seconds < QN_END_SECOND ? QN_TIME : QN_NOT_A_TIME;
}

bool quern_parse_time(quern_bytes text, quern_time *time)
{
    qn_time_span span;
    if (qn_time_parse(text, &(qn_time_style){0}, &span) != QN_TIME)
        return false;
    *time = span.start;
    return true;
}

static const char *explain(quern_bytes text, const qn_time_style *style, qn_time_verdict verdict)
{
    if (verdict == QN_NEEDS_DATE_ORDER)
        return "is ambiguous, as such dates start with the day or with the month; give --dates dmy "
               "or --dates mdy";
    if (verdict == QN_NEEDS_FULL_YEAR)
        return "is ambiguous, as its year has two digits; with --dates dmy or --dates mdy, they "
               "mean 1969 to 2068";
    if (verdict == QN_NEEDS_ZONE)
        return "ends in letters that may mean several time zones; give the --zone that used them "
               "then, such as America/Chicago";
    qn_time_span unused;
    if (qn_time_parse(text, &(qn_time_style){0}, &unused) == QN_NEEDS_DATE_ORDER)
        return style->order == QN_DAY_FIRST ? "is not a date under --dates dmy"
                                            : "is not a date under --dates mdy";
    return "is not a time like 2024-01-31, 2024-01-31T09:30:00+01:00, 31 Jan 2024 9:30 PM or "
           "1706693400";
}

/* A number above 99 unless both bytes are digits. */
static inline int two_digits(const char *at)
{
    unsigned tens = (unsigned char)at[0] - (unsigned)'0',
             ones = (unsigned char)at[1] - (unsigned)'0';
    return tens > 9 || ones > 9 ? 100 : (int)(10 * tens + ones);
}

/* A short cut for most times in data: 2024-01-31, perhaps followed by T09:30:00 and then by Z. */
static bool read_plain_iso(quern_bytes text, const qn_time_style *style, quern_time *time)
{
    const char *at = text.data;
    bool is_utc = text.size == 20 && at[19] == 'Z', has_clock = text.size == 19 || is_utc;
    if ((text.size != 10 && !has_clock) || at[4] != '-' || at[7] != '-')
        return false;
    int century = two_digits(at), year = two_digits(at + 2), hour = 0, minute = 0, second = 0;
    qn_date date = {100 * century + year, two_digits(at + 5), two_digits(at + 8)};
    if (has_clock) {
        if ((at[10] != 'T' && at[10] != ' ') || at[13] != ':' || at[16] != ':')
            return false;
        hour = two_digits(at + 11);
        minute = two_digits(at + 14);
        second = two_digits(at + 17);
    }
    if (century < 1 || century > 98 || year > 99 || hour > 23 || minute > 59 || second > 59 ||
        !is_real(date))
        return false;
    int64_t seconds = (qn_month_start(date.year, date.month) + date.day - 1) * QN_DAY +
                      hour * QN_HOUR + minute * QN_MINUTE + second;
    seconds -= is_utc || !style->zone ? 0 : qn_zone_local_offset(style->zone, seconds);
    *time = (quern_time){seconds, 0};
    return true;
}

quern_status qn_time_read(quern_bytes text, const qn_time_style *style, quern_time *time,
                          quern_error *err)
{
    if (read_plain_iso(text, style, time))
        return QUERN_OK;
    qn_time_span span;
    qn_time_verdict verdict = qn_time_parse(text, style, &span);
    *time = span.start;
    if (verdict == QN_TIME)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED, "'%s' %s", qn_excerpt_of(text).text,
                    explain(text, style, verdict));
}

quern_time qn_time_span_end(const qn_time_span *span, const qn_time_style *style)
{
    quern_time end = span->start;
    if (span->is_moment) {
        end.nanoseconds++;
        return end.nanoseconds < BILLION ? end : (quern_time){end.seconds + 1, 0};
    }
    if (span->unit >= QUERN_HOUR)
        return (quern_time){end.seconds + (span->unit == QUERN_HOUR ? QN_HOUR : QN_MINUTE), 0};
    /* A day may have 23 or 25 hours, so count on the zone's calendar. */
    qn_date date = qn_date_at(end.seconds + qn_zone_offset(style->zone, end.seconds));
    int64_t days = span->unit == QUERN_DAY
                       ? qn_month_start(date.year, date.month) + date.day
                       : qn_month_start(date.year, span->unit == QUERN_YEAR ? 13 : date.month + 1);
    return (quern_time){days * QN_DAY - qn_zone_local_offset(style->zone, days * QN_DAY), 0};
}
