#include "base/bytes.h"
#include "base/total.h"
#include "testing.h"

static quern_number parsed(const char *text, qn_number_style style)
{
    quern_error err;
    quern_number number;
    assert_ok(qn_decimal_read(quern_text(text), style, &number, &err));
    return number;
}

static void assert_prints(quern_number number, const char *wanted)
{
    char room[QN_TOTAL_TEXT_BYTES], digits[QN_NUMBER_TEXT_BYTES], printed[QN_TOTAL_TEXT_BYTES];
    quern_value value = qn_decimal_value(&number, 0, room);
    quern_bytes text = qn_value_text(&value, digits);
    assert_true(text.size <= qn_decimal_text_bytes(&number, 0));
    *qn_put(printed, text) = '\0';
    assert_string_equal(printed, wanted);
    int64_t integer;
    assert_int_equal(value.type == QUERN_INT, qn_parse_int(text, &integer));
}

static void assert_refused(const char *text, qn_number_style style, const char *message)
{
    quern_error err;
    quern_number number;
    assert_status(qn_decimal_read(quern_text(text), style, &number, &err), QUERN_FAILED);
    assert_contains(err.message, message);
}

static void every_spelling_prints_in_one_way(void **state)
{
    static const char *const cases[][2] = {
        {"0", "0"},
        {"-0.00", "0"},
        {"0e999999999999999999999", "0"},
        {" +5\t", "5"},
        {".5", "0.5"},
        {"5.", "5"},
        {"-007.250", "-7.25"},
        {"\u22123\u00a0", "-3"},
        {"1.5E3", "1500"},
        {"12e-5", "0.00012"},
        {"-9223372036854775808", "-9223372036854775808"},
        {"9223372036854775808", "9223372036854775808"},
        {"1e20", "100000000000000000000"},
        {"1e-20", "0.00000000000000000001"},
        {"12345678901234567890.1234500", "12345678901234567890.12345"},
    };
    for (size_t i = 0; i < QN_COUNT_OF(cases); i++)
        assert_prints(parsed(cases[i][0], QN_DECIMAL_POINT), cases[i][1]);
}

static void other_text_is_no_number(void **state)
{
    static const char *const cases[] = {"",    " ",   "-",   ".",    "e5", "1e",  "1e+",  "--1",
                                        "- 1", "1 2", "nan", "0x10", "$5", "inf", "1.2.3"};
    for (size_t i = 0; i < QN_COUNT_OF(cases); i++)
        for (qn_number_style style = QN_DECIMAL_POINT; style <= QN_DECIMAL_COMMA; style++)
            assert_refused(cases[i], style, "is not a number");
}

static void separators_are_read_only_under_their_option(void **state)
{
    assert_refused("1,5", QN_DECIMAL_POINT, "give --decimal-comma");
    assert_refused("1,234.50", QN_DECIMAL_POINT, "give --thousands");
    assert_refused("1,234", QN_DECIMAL_POINT, "or --decimal-comma");
    assert_refused("1,5", QN_THOUSANDS, "give --decimal-comma");
    assert_refused("0,125", QN_THOUSANDS, "give --decimal-comma");
    assert_refused("1234,567", QN_THOUSANDS, "give --decimal-comma");
    assert_refused("1.5", QN_DECIMAL_COMMA, "under --decimal-comma");
    assert_refused("1.25", QN_DECIMAL_COMMA, "under --decimal-comma");
    assert_prints(parsed("-1,234.50", QN_THOUSANDS), "-1234.5");
    assert_prints(parsed("12,34,567", QN_THOUSANDS), "1234567");
    assert_prints(parsed("1'000 ", QN_THOUSANDS), "1000");
    assert_prints(parsed("1.234,5", QN_DECIMAL_COMMA), "1234.5");
    assert_prints(parsed("1\u202f234,5", QN_DECIMAL_COMMA), "1234.5");
    assert_prints(parsed("10.000.000.000.000.000.001", QN_DECIMAL_COMMA), "10000000000000000001");
}

/* No short cut takes a leading space. */
static void short_cuts_read_what_the_general_parser_reads(void **state)
{
    static const char alphabet[] = "0123456789009..,--/:\x80\xb5\xff";
    uint64_t seed = 1;
    for (int round = 0; round < 200000; round++) {
        char text[12] = " ";
        size_t size = 1 + random_below(&seed, 10);
        for (size_t i = 1; i <= size; i++)
            text[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        qn_number_style style = (qn_number_style)(round % 3);
        quern_number quick, general;
        qn_verdict verdict = qn_decimal_parse(qn_bytes(text, size + 1), style, &general);
        assert_int_equal(qn_decimal_parse(qn_bytes(text + 1, size), style, &quick), verdict);
        if (verdict == QN_NUMBER)
            assert_int_equal(quern_number_compare(&quick, &general), 0);
    }
}

static void batches_read_what_the_general_parser_reads(void **state)
{
    enum { COUNT = 11, ROOM = 32 };
    static const char alphabet[] = ".,--/:e \x80\xb5\xff";
    uint64_t seed = 2;
    for (int round = 0; round < 30000; round++) {
        char rooms[COUNT][ROOM];
        quern_bytes texts[COUNT];
        qn_number_style style = (qn_number_style)(round % 3);
        for (size_t i = 0; i < COUNT; i++) {
            size_t size = random_below(&seed, 20) ? 1 + random_below(&seed, round % 2 ? 8 : 16)
                                                  : (size_t)round % 24;
            for (size_t at = 0; at < ROOM; at++)
                rooms[i][at] = (char)(random_below(&seed, 40)
                                          ? '0' + (int)random_below(&seed, 10)
                                          : alphabet[random_below(&seed, sizeof alphabet - 1)]);
            rooms[i][random_below(&seed, 20)] = style == QN_DECIMAL_COMMA ? ',' : '.';
            rooms[i][random_below(&seed, 2) * (ROOM - 1)] = '-';
            texts[i] = qn_bytes(rooms[i], size);
        }
        quern_numbers numbers;
        quern_number wanted;
        size_t i = (size_t)round % 5 / 4,
               count = qn_decimal_parse_batch(texts, i, COUNT, style, &numbers);
        for (; i < COUNT && qn_decimal_parse(texts[i], style, &wanted) == QN_NUMBER &&
               !wanted.wide.size;
             i++)
            assert_true(i < count && numbers.digits[i] == wanted.digits &&
                        numbers.scales[i] == wanted.scale);
        assert_int_equal(count, i);
    }
}

static void width_has_a_limit(void **state)
{
    assert_int_equal(parsed("9e9999", QN_DECIMAL_POINT).scale, -9999);
    assert_int_equal(parsed("1e-10000", QN_DECIMAL_POINT).scale, 10000);
    assert_refused("1e10000", QN_DECIMAL_POINT, "over 10000 digits");
    assert_refused("1e-10001", QN_DECIMAL_POINT, "over 10000 digits");
    assert_refused("1e99999999999999999999999", QN_DECIMAL_POINT, "over 10000 digits");
}

static void numbers_compare_by_value(void **state)
{
    static const char *const ascending[] = {"-1e30",
                                            "-9223372036854775808",
                                            "-1.5",
                                            "-1e-30",
                                            "0",
                                            "1e-30",
                                            "0.000000000000000001",
                                            "1",
                                            "1.00000000000000000001",
                                            "1.1",
                                            "9223372036854775807",
                                            "1e19"};
    for (size_t i = 0; i < QN_COUNT_OF(ascending); i++)
        for (size_t j = 0; j < QN_COUNT_OF(ascending); j++) {
            quern_number a = parsed(ascending[i], QN_DECIMAL_POINT),
                         b = parsed(ascending[j], QN_DECIMAL_POINT);
            int order = quern_number_compare(&a, &b);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
}

static quern_total *add_up(quern_total *total, const char *const *texts)
{
    quern_total_clear(total);
    for (; *texts; texts++) {
        quern_number number = parsed(*texts, QN_DECIMAL_POINT);
        quern_total_add(total, &number);
    }
    return total;
}
#define TOTAL(...) add_up(&total, (const char *const[]){__VA_ARGS__, NULL})

static void sums_neither_wrap_nor_round(void **state)
{
    quern_total total;
    assert_prints(quern_total_sum(TOTAL("0.1", "0.2", "0.7")), "1");
    assert_prints(quern_total_sum(TOTAL("9223372036854775807", "9223372036854775807", "3")),
                  "18446744073709551617");
    assert_prints(quern_total_sum(TOTAL("9223372036854775807", "10", "-9223372036854775807")),
                  "10");
    assert_prints(quern_total_sum(TOTAL("-1e20", "0.01")), "-99999999999999999999.99");
    assert_prints(quern_total_sum(TOTAL("9e9999", "1e-10000", "-9e9999", "-1e-10000")), "0");
}

static void means_keep_17_digits_and_the_places_of_the_sum(void **state)
{
    quern_total total;
    assert_prints(quern_total_mean(TOTAL("0"), 3), "0");
    assert_prints(quern_total_mean(TOTAL("1", "2"), 2), "1.5");
    assert_prints(quern_total_mean(TOTAL("-2"), 3), "-0.66666666666666667");
    assert_prints(quern_total_mean(TOTAL("1e-20"), 8), "0.00000000000000000000125");
    assert_prints(quern_total_mean(TOTAL("1e20"), 3), "33333333333333333333");
    assert_prints(quern_total_mean(TOTAL("2.999999999999999999999"), 3), "1");
    assert_int_equal(quern_total_mean(TOTAL("1e-10000"), 3000000000000000U).scale, 10032);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_prints_in_one_way),
        cmocka_unit_test(other_text_is_no_number),
        cmocka_unit_test(separators_are_read_only_under_their_option),
        cmocka_unit_test(short_cuts_read_what_the_general_parser_reads),
        cmocka_unit_test(batches_read_what_the_general_parser_reads),
        cmocka_unit_test(width_has_a_limit),
        cmocka_unit_test(numbers_compare_by_value),
        cmocka_unit_test(sums_neither_wrap_nor_round),
        cmocka_unit_test(means_keep_17_digits_and_the_places_of_the_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
