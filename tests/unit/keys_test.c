#include "base/bytes.h"
#include "testing.h"

#include <math.h>

/* Each list ascends. */
static const int64_t integers[] = {INT64_MIN, -256, -1, 0, 1, 255, 256, INT64_MAX};
static const double doubles[] = {-INFINITY, -1e300, -1.5, -5e-324, 0, 5e-324, 2, INFINITY, -NAN};
static const quern_time times[] = {{-5, 0}, {-5, 999999999}, {0, 0}, {0, 1}, {256, 0}};
static const quern_bytes texts[] = {{"", 0},  {"\0", 1},  {"\0\0", 2}, {"\1", 1}, {"\2", 1},
                                    {"a", 1}, {"a\0", 2}, {"a\1b", 3}, {"ab", 2}, {"\xff", 1}};
static const char *const numbers[] = {"-9e9999",
                                      "-100",
                                      "-99.5",
                                      "-1.001",
                                      "-1",
                                      "-1e-10000",
                                      "0",
                                      "1e-10000",
                                      "0.5",
                                      "1",
                                      "1.000000000000000000001",
                                      "1.001",
                                      "1.1",
                                      "9.99",
                                      "10",
                                      "9223372036854775808",
                                      "9e9999"};

typedef void encoder(quern_task *task, quern_buffer *key, size_t index, quern_order order);

static quern_bytes content(const quern_buffer *buffer)
{
    return qn_bytes(buffer->data, buffer->size);
}

static void encode_int(quern_task *task, quern_buffer *key, size_t index, quern_order order)
{
    assert_true(quern_key_int(task, key, integers[index], order));
    quern_bytes rest = content(key);
    int64_t value;
    assert_true(quern_key_take_int(&rest, order, &value));
    assert_int_equal(value, integers[index]);
    assert_false(quern_key_take_int(&rest, order, &value));
}

static void encode_double(quern_task *task, quern_buffer *key, size_t index, quern_order order)
{
    assert_true(quern_key_double(task, key, doubles[index], order));
    quern_bytes rest = content(key);
    double value;
    assert_true(quern_key_take_double(&rest, order, &value));
    assert_true(isnan(doubles[index]) ? isnan(value) : value == doubles[index]);
}

static void encode_time(quern_task *task, quern_buffer *key, size_t index, quern_order order)
{
    assert_true(quern_key_time(task, key, times[index], order));
}

static void encode_text(quern_task *task, quern_buffer *key, size_t index, quern_order order)
{
    assert_true(quern_key_text(task, key, texts[index], order));
    quern_bytes rest = content(key);
    quern_buffer text = {0};
    assert_true(quern_key_take_text(task, &rest, order, &text));
    assert_true(quern_equal(content(&text), texts[index]));
    assert_false(quern_key_take_text(task, &rest, order, &text));

    quern_buffer three = {0};
    quern_bytes taken[2];
    for (size_t i = 0; i < 3; i++)
        assert_true(
            quern_key_text(task, &three, texts[i == 1 ? index / 2 : index], QUERN_ASCENDING));
    rest = content(&three);
    assert_true(quern_key_take_texts(task, &rest, &text, taken, 2));
    assert_true(quern_equal(taken[0], texts[index]) && quern_equal(taken[1], texts[index / 2]));
    assert_int_equal(rest.size, key->size);
    assert_false(quern_key_take_texts(task, &rest, &text, taken, 2));
}

static void encode_number(quern_task *task, quern_buffer *key, size_t index, quern_order order)
{
    quern_number number;
    assert_true(quern_parse_number(quern_text(numbers[index]), &number));
    assert_true(quern_key_number(task, key, &number, order));
}

/* A field decides the order, whatever follows it. */
static void assert_ordered(quern_task *task, encoder *encode, size_t count)
{
    for (quern_order order = QUERN_ASCENDING; order <= QUERN_DESCENDING; order++)
        for (size_t i = 1; i < count; i++) {
            quern_buffer first = {0}, second = {0};
            encode(task, &first, order == QUERN_ASCENDING ? i - 1 : i, order);
            encode(task, &second, order == QUERN_ASCENDING ? i : i - 1, order);
            assert_true(quern_append(task, &first, qn_bytes("\xff\xff\xff", 3)));
            assert_true(quern_append(task, &second, qn_bytes("\0\0\0", 3)));
            assert_true(quern_compare(content(&first), content(&second)) < 0);
        }
}

static void check_orders(quern_task *task, quern_job *job)
{
    assert_ordered(task, encode_int, QN_COUNT_OF(integers));
    assert_ordered(task, encode_double, QN_COUNT_OF(doubles));
    assert_ordered(task, encode_time, QN_COUNT_OF(times));
    assert_ordered(task, encode_text, QN_COUNT_OF(texts));
    assert_ordered(task, encode_number, QN_COUNT_OF(numbers));
}

static void check_equals(quern_task *task, quern_job *job)
{
    quern_buffer first = {0}, second = {0};
    quern_key_double(task, &first, 0.0, QUERN_ASCENDING);
    quern_key_double(task, &second, -0.0, QUERN_ASCENDING);
    quern_key_number(task, &first, &(quern_number){.digits = 15, .scale = 1}, QUERN_ASCENDING);
    quern_key_number(task, &second, &(quern_number){.digits = 1500, .scale = 3}, QUERN_ASCENDING);
    assert_true(quern_equal(content(&first), content(&second)));
}

static void map_nothing(quern_task *task, quern_bytes record)
{
}

/* `prepare` has a task, and runs on the test's own thread. */
static void run_with_task(void (*check)(quern_task *, quern_job *))
{
    quern_error err;
    quern_results results = {0};
    quern_options options = {.records = texts, .record_count = 1, .sink = quern_collect(&results)};
    assert_ok(quern_run(&(quern_job){.prepare = check, .map = map_nothing}, &options, &err));
    quern_results_release(&results);
}

static void keys_sort_as_their_values_and_read_back(void **state)
{
    run_with_task(check_orders);
}

static void equal_values_have_one_key(void **state)
{
    run_with_task(check_equals);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_sort_as_their_values_and_read_back),
        cmocka_unit_test(equal_values_have_one_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
