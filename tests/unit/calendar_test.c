#include "base/bytes.h"
#include "base/time_text.h"
#include "testing.h"

#include <time.h>

static const qn_time_style plain;

static quern_time parsed(const char *text)
{
    quern_error err;
    quern_time time;
    assert_ok(qn_time_read(quern_text(text), &plain, &time, &err));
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
    static const char *const forms[] = {
        "2024-03-01T00:30:00Z",
        "2024-03-01 00:30",
        " 2024/3/1 0:30 ",
        "20240301T003000Z",
        "2024-03-01t00:30:00.000z",
        "2024-03-01 00:30:00 UTC",
        "2024-03-01 01:30:00+01",
        "2024-02-29T19:00:00-05:30",
        "29/Feb/2024:17:30:00 -0700",
        "[01/mar/2024:00:30:00 +0000]",
        "Mar 1, 2024 12:30 AM",
        "February 29th, 2024 at 11:30\u202fpm -01:00",
        "01-MAR-2024 00:30",
        "01MAR2024:00:30:00",
        "1 Mar. 2024, 12:30 a.m.",
        "2024-Mar-01 00:30",
        "01.03.2024 00:30",
        "1. 3. 2024 0:30",
        "2024.03.01 00:30",
        "Fri, 01 Mar 2024 00:30:00 GMT",
        "Fri Mar  1 00:30:00 2024",
        "Fri Mar 01 01:30:00 +0100 2024",
        "Fri Mar 1 00:30:00 UTC 2024",
        "Fri Mar 01 2024 01:30:00 GMT+0100 (Central European Standard Time)",
        "2024-03-01 01:30:00 +0100 CET",
        "20240301003000",
        "1709253000",
        "1709253000.0",
        "1709253000000",
        "1709253000000000",
        "1709253000000000000"};
    for (size_t i = 0; i < QN_COUNT_OF(forms); i++)
        assert_int_equal(qn_time_compare(parsed(forms[i]), (quern_time){1709253000, 0}), 0);
    assert_int_equal(parsed("2024-02-29T24:00").seconds, parsed("2024-03-01").seconds);
}

static void a_coarser_time_stands_for_its_start(void **state)
{
    static const char *const forms[] = {"2024",     "2024-01",  "2024/1",
                                        "Jan 2024", "20240101", "2024-01-01T00"};
    for (size_t i = 0; i < QN_COUNT_OF(forms); i++)
        assert_int_equal(parsed(forms[i]).seconds, 1704067200);
}

static void fractions_and_leap_seconds_keep_their_order(void **state)
{
    assert_int_equal(parsed("2024-01-01T00:00:00,25").nanoseconds, 250000000);
    assert_int_equal(parsed("2024-01-01T00:00:00.1234567891Z").nanoseconds, 123456789);
    assert_int_equal(parsed("1709543400.53").nanoseconds, 530000000);
    assert_int_equal(parsed("709543400123.5").nanoseconds, 123500000);
    assert_int_equal(parsed("9999999999000000007").nanoseconds, 7);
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
                                        "202401",
                                        "2024.5",
                                        "Jan 31",
                                        "Jan 31 09:30:00",
                                        "Marbles 2024",
                                        "31.02.2024",
                                        "2023-02-29",
                                        "1900-02-29",
                                        "2024-13-01",
                                        "2024-00-10",
                                        "2024-01/02",
                                        "2024-01-01T",
                                        "2024-01-01T24:01",
                                        "2024-01-01 09:60",
                                        "2024-01-01 13:30 PM",
                                        "2024-01-01 09 apples",
                                        "2024-01-01 09:30+25",
                                        "2024-01-01 09:30:00.",
                                        "17092530000",
                                        "0000-01-01T00:00+01",
                                        "9999-12-31T23:30-01",
                                        "31/Foo/2024"};
    static const char *const ambiguous[] = {"01/02/2024", "1.2.24 09:30", "13-02-2024",
                                            "05-Feb-24"};
    quern_error err;
    quern_time time;
    for (size_t i = 0; i < QN_COUNT_OF(wrong); i++) {
        assert_status(qn_time_read(quern_text(wrong[i]), &plain, &time, &err), QUERN_FAILED);
        assert_contains(err.message, "is not a time");
    }
    for (size_t i = 0; i < QN_COUNT_OF(ambiguous); i++) {
        assert_status(qn_time_read(quern_text(ambiguous[i]), &plain, &time, &err), QUERN_FAILED);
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

static void the_short_cut_for_iso_times_agrees_with_the_parser(void **state)
{
    static const char bytes[] = "0000111223456999-:T Z/x";
    static const size_t sizes[] = {10, 19, 20};
    uint64_t seed = 1;
    size_t time_count = 0;
    for (int i = 0; i < 50000; i++) {
        char text[] = "2024-02-28T23:59:50Z";
        for (int changes = 0; changes < 2; changes++)
            text[random_below(&seed, strlen(text))] = bytes[random_below(&seed, strlen(bytes))];
        quern_bytes given = {text, sizes[i % 3]};
        quern_error err;
        quern_time time;
        qn_time_span span;
        bool is_time = qn_time_parse(given, &plain, &span) == QN_TIME;
        assert_int_equal(qn_time_read(given, &plain, &time, &err) == QUERN_OK, is_time);
        assert_true(!is_time || qn_time_compare(time, span.start) == 0);
        time_count += is_time;
    }
    assert_true(time_count > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_moment),
        cmocka_unit_test(a_coarser_time_stands_for_its_start),
        cmocka_unit_test(fractions_and_leap_seconds_keep_their_order),
        cmocka_unit_test(impossible_and_ambiguous_times_are_refused),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(the_short_cut_for_iso_times_agrees_with_the_parser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
