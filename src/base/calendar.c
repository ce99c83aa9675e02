/* We do our own calendar arithmetic, because timegm and gmtime_r take a lock that all workers would
 * wait for. */
#include "base/calendar.h"

#include "base/bytes.h"

#include <stdio.h>
#include <stdlib.h>

enum { THURSDAY = 3 * QN_DAY }; /* from the start of a week; 1970 began on one */

/* A zone's offset can push a time just outside the calendar. */
static int64_t since_year_0(int64_t seconds)
{
    if (seconds < QN_FIRST_SECOND)
        return 0;
    return (seconds < QN_END_SECOND ? seconds : QN_END_SECOND - 1) - QN_FIRST_SECOND;
}

/* Counts years from March, which puts the leap day last and lets the months follow a line. The
 * count starts 400 years early, so that it is never negative. Nothing here branches on the date. */
qn_date qn_date_at(int64_t seconds)
{
    enum { DAYS_IN_400_YEARS = 146097, DAYS_IN_4_YEARS = 1461, DAYS_IN_5_MONTHS = 153 };
    uint32_t days = (uint32_t)((uint64_t)since_year_0(seconds) / QN_DAY) + DAYS_IN_400_YEARS - 60;
    uint32_t century = (4 * days + 3) / DAYS_IN_400_YEARS;
    uint32_t in_century = (4 * days + 3) % DAYS_IN_400_YEARS / 4;
    uint32_t year = 100 * century + (4 * in_century + 3) / DAYS_IN_4_YEARS;
    uint32_t in_year = (4 * in_century + 3) % DAYS_IN_4_YEARS / 4;
    uint32_t month = (5 * in_year + 2) / DAYS_IN_5_MONTHS; /* March is 0 */
    uint32_t day = in_year - (DAYS_IN_5_MONTHS * month + 2) / 5;
    bool is_next_year = month >= 10;
    return (qn_date){(int)year - 400 + is_next_year, (int)month + 3 - 12 * is_next_year,
                     (int)day + 1};
}

static void put_pair(char *out, int64_t number)
{
    out[0] = (char)('0' + (unsigned)number / 10);
    out[1] = (char)('0' + (unsigned)number % 10);
}

static int64_t round_down(int64_t number, int64_t step)
{
    return number - (number % step + step) % step;
}

quern_time quern_time_floor(quern_time time, quern_time_unit unit, uint32_t count)
{
    static const int seconds[] = {
        [QUERN_DAY] = QN_DAY, [QUERN_HOUR] = QN_HOUR,    [QUERN_MINUTE] = QN_MINUTE,
        [QUERN_SECOND] = 1,   [QUERN_WEEK] = 7 * QN_DAY, [QUERN_QUARTER] = 0};
    int64_t units = count ? count : 1;
    if (seconds[unit]) {
        int64_t origin = unit == QUERN_WEEK ? -THURSDAY : 0;
        return (quern_time){origin + round_down(time.seconds - origin, units * seconds[unit]), 0};
    }
    qn_date date = qn_date_at(time.seconds);
    int months =
        (int)round_down(date.year * 12 + date.month - 1, units * (unit == QUERN_YEAR      ? 12
                                                                  : unit == QUERN_QUARTER ? 3
                                                                                          : 1));
    return (quern_time){qn_month_start(months / 12, months % 12 + 1) * QN_DAY, 0};
}

quern_bytes quern_time_bucket(quern_time time, quern_time_unit unit, char room[QUERN_BUCKET_SIZE])
{
    if (unit == QUERN_WEEK) /* it belongs to the year of its Thursday */
        time.seconds = quern_time_floor(time, unit, 1).seconds + THURSDAY;
    int64_t seconds = since_year_0(time.seconds);
    qn_date date = qn_date_at(time.seconds);
    qn_put(room, quern_text("YYYY-MM-DDThh:mm:ss"));
    put_pair(room, date.year / 100);
    put_pair(room + 2, date.year % 100);
    if (unit == QUERN_QUARTER) {
        room[5] = 'Q';
        room[6] = (char)('1' + (date.month - 1) / 3);
        return qn_bytes(room, strlen("YYYY-Q1"));
    }
    if (unit == QUERN_WEEK) {
        int64_t days = qn_month_start(date.year, date.month) - qn_month_start(date.year, 1);
        room[5] = 'W';
        put_pair(room + 6, (days + date.day - 1) / 7 + 1);
        return qn_bytes(room, strlen("YYYY-W01"));
    }
    put_pair(room + 5, date.month);
    put_pair(room + 8, date.day);
    if (unit >= QUERN_HOUR) {
        put_pair(room + 11, seconds % QN_DAY / QN_HOUR);
        put_pair(room + 14, seconds % QN_HOUR / QN_MINUTE);
        put_pair(room + 17, seconds % QN_MINUTE);
    }
    return qn_bytes(room, 4 + 3 * (size_t)unit);
}

quern_bytes qn_time_format(quern_time time, int offset, char room[QUERN_TIME_SIZE])
{
    /* Before there were standard times, offsets had seconds, which this form cannot hold. */
    offset = offset % QN_MINUTE ? 0 : offset;
    time.seconds += offset;
    char *out = room + quern_time_bucket(time, QUERN_MINUTE, room).size;
    out += snprintf(out, sizeof ":59.999999999", ":%02d.%09d",
                    (int)(since_year_0(time.seconds) % QN_MINUTE), time.nanoseconds);
    while (out[-1] == '0')
        out--;
    out -= out[-1] == '.';
    *out++ = (char)(offset == 0 ? 'Z' : offset < 0 ? '-' : '+');
    if (offset) {
        put_pair(out, abs(offset) / QN_HOUR);
        out[2] = ':';
        put_pair(out + 3, abs(offset) % QN_HOUR / QN_MINUTE);
        out += strlen("hh:mm");
    }
    return qn_bytes(room, (size_t)(out - room));
}
