#include "base/bytes.h"
#include "base/calendar.h"
#include "testing.h"

#include <time.h>

static quern_time parsed(const char *text)
{
    quern_error err;
    quern_time time;
    assert_ok(qn_time_read(quern_text(text), &time, &err));
    return time;
}

static void assert_bucket(quern_time time, quern_time_unit unit, const char *wanted)
{
    char room[QUERN_BUCKET_SIZE + 1];
    room[quern_time_bucket(time, unit, room).size] = '\0';
    assert_string_equal(room, wanted);
}

static void every_form_gives_the_same_moment(void **state)
{
    static const char *const forms[] = {"2024-03-01T00:30:00Z",
                                        "2024-03-01 00:30",
                                        " 2024/3/1 0:30 ",
                                        "20240301T003000Z",
                                        "2024-03-01t00:30:00.000z",
                                        "2024-03-01 00:30:00 UTC",
                                        "2024-03-01 01:30:00+01",
                                        "2024-02-29T19:00:00-05:30",
                                        "29/Feb/2024:17:30:00 -0700",
                                        "[01/mar/2024:00:30:00 +0000]"};
    for (size_t i = 0; i < QN_COUNT_OF(forms); i++)
        assert_int_equal(qn_time_compare(parsed(forms[i]), (quern_time){1709253000, 0}), 0);
    assert_int_equal(parsed("2024-02-29T24:00").seconds, parsed("2024-03-01").seconds);
}

static void fractions_and_leap_seconds_keep_their_order(void **state)
{
    assert_int_equal(parsed("2024-01-01T00:00:00,25").nanoseconds, 250000000);
    assert_int_equal(parsed("2024-01-01T00:00:00.1234567891Z").nanoseconds, 123456789);
    quern_time leap = parsed("2016-12-31T23:59:60Z");
    assert_true(qn_time_compare(leap, parsed("2016-12-31T23:59:59.9Z")) > 0);
    assert_bucket(leap, QUERN_YEAR, "2016");
    assert_bucket(leap, QUERN_MONTH, "2016-12");
    assert_bucket(leap, QUERN_DAY, "2016-12-31");
    assert_bucket(leap, QUERN_HOUR, "2016-12-31T23");
}

static void impossible_and_ambiguous_times_are_refused(void **state)
{
    static const char *const wrong[] = {"",
                                        "2024",
                                        "2024-01",
                                        "2023-02-29",
                                        "1900-02-29",
                                        "2024-13-01",
                                        "2024-00-10",
                                        "2024-01/02",
                                        "2024-01-01T",
                                        "2024-01-01T24:01",
                                        "2024-01-01 09:60",
                                        "2024-01-01 09:30 PM",
                                        "2024-01-01 09:30 CST",
                                        "2024-01-01 09:30+25",
                                        "2024-01-01 09:30:00.",
                                        "1709253000",
                                        "0000-01-01T00:00+01",
                                        "9999-12-31T23:30-01",
                                        "31/Foo/2024"};
    static const char *const ambiguous[] = {"01/02/2024", "1.2.24 09:30", "13-02-2024"};
    quern_error err;
    quern_time time;
    for (size_t i = 0; i < QN_COUNT_OF(wrong); i++) {
        assert_status(qn_time_read(quern_text(wrong[i]), &time, &err), QUERN_FAILED);
        assert_contains(err.message, "is not a time");
    }
    for (size_t i = 0; i < QN_COUNT_OF(ambiguous); i++) {
        assert_status(qn_time_read(quern_text(ambiguous[i]), &time, &err), QUERN_FAILED);
        assert_contains(err.message, "is ambiguous");
    }
}

static void the_calendar_agrees_with_the_c_library(void **state)
{
    enum { STEP = 29 * 24 * 3600 + 7 * 3600 + 11 * 60 };
    time_t last = parsed("9999-12-31T23:59").seconds;
    for (time_t seconds = parsed("0000-01-01").seconds; seconds <= last; seconds += STEP) {
        struct tm parts;
        char text[64];
        assert_true(strftime(text, sizeof text, "%4Y-%m-%dT%H:%M", gmtime_r(&seconds, &parts)));
        assert_int_equal(parsed(text).seconds, seconds);
        assert_bucket((quern_time){seconds, 0}, QUERN_MINUTE, text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_moment),
        cmocka_unit_test(fractions_and_leap_seconds_keep_their_order),
        cmocka_unit_test(impossible_and_ambiguous_times_are_refused),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
