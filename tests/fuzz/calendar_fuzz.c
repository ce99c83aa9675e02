/* Whatever reads as a time lies in the minute that its bucket names. */
#include "base/bytes.h"
#include "base/calendar.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    quern_error err;
    quern_time time, minute;
    if (qn_time_read(qn_bytes(data, size), &time, &err) != QUERN_OK)
        return 0;
    char room[QUERN_BUCKET_SIZE];
    bool readable = quern_parse_time(quern_time_bucket(time, QUERN_MINUTE, room), &minute);
    assert(readable && time.seconds >= minute.seconds && time.seconds < minute.seconds + 60);
    assert(time.nanoseconds >= 0 && time.nanoseconds < 1000000000);
    return 0;
}
