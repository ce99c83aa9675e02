/* calendar.h: times (quern_time) from text, whatever the locale and the time zone. */
#ifndef QN_CALENDAR_H
#define QN_CALENDAR_H

#include "base/error.h"

/* quern_parse_time for input: the error says what is wrong with the text. */
quern_status qn_time_read(quern_bytes text, quern_time *time, quern_error *err);

static inline int qn_time_compare(quern_time a, quern_time b)
{
    if (a.seconds != b.seconds)
        return a.seconds < b.seconds ? -1 : 1;
    return (a.nanoseconds > b.nanoseconds) - (a.nanoseconds < b.nanoseconds);
}

#endif
