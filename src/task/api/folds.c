/* The stock folds. A state holds what fits machine words; any other value is declined and reaches
 * the reducer as it is, which finishes at any width. So no result depends on which values happened
 * to share a state. */
#include "base/bytes.h"
#include "base/total.h"
#include "task/api/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* A program that links libquern may hold its own copy of a stock fold, of the size that the symbol
 * had when the program was linked. So each symbol has spare room, for quern_fold to grow into. */
#define STOCK_FOLD(name, ...)                                                                      \
    static const union {                                                                           \
        quern_fold fold;                                                                           \
        char room[256];                                                                            \
    } name##_storage = {{__VA_ARGS__}};                                                            \
    extern const quern_fold name __attribute__((alias(#name "_storage")))

/* A pair with no value at all is more likely a mistake in map, so that stays an error. */
static bool is_missing(const quern_value *value)
{
    return value->type == QUERN_BYTES && quern_is_missing(value->bytes);
}

/* Fails the task for a value that is neither a number nor missing. A double counts as its shortest
 * decimal text. `number` may borrow from `value` and `room`. */
static bool number_of(quern_task *task, const quern_value *value, char room[QN_NUMBER_TEXT_BYTES],
                      quern_number *number)
{
    if (value->type == QUERN_INT) {
        *number = (quern_number){.digits = value->integer};
        return true;
    }
    quern_bytes text = qn_value_text(value, room);
    qn_verdict verdict = qn_decimal_parse(text, QN_DECIMAL_POINT, number);
    if (verdict == QN_TOO_WIDE)
        quern_fail(task, "the value '%s' has over %d digits before or after its point",
                   qn_excerpt_of(text).text, QN_MAX_PLACES);
    else if (verdict == QN_NOT_A_NUMBER && !is_missing(value))
        quern_fail(task, "the value '%s' is not a number", qn_excerpt_of(text).text);
    return verdict == QN_NUMBER;
}

static void emit_number(quern_task *task, quern_bytes key, quern_number number)
{
    char room[QN_TOTAL_TEXT_BYTES];
    quern_value value = qn_decimal_value(&number, 0, room);
    quern_emit_value(task, key, &value);
}

/* ---- Folds whose state is one integer ---- */

static bool start_integer(quern_task *task, void *state, const quern_value *value)
{
    /* Printing a double is dear, and reduce will have to. */
    if (value->type == QUERN_DOUBLE && isfinite(value->real) && value->real != trunc(value->real))
        return false;
    char room[QN_NUMBER_TEXT_BYTES];
    quern_number number;
    if (!number_of(task, value, room, &number) || number.wide.size || number.scale)
        return false;
    *(int64_t *)state = number.digits;
    return true;
}

static inline bool next_number(quern_task *task, quern_values *values,
                               char room[QN_NUMBER_TEXT_BYTES], quern_number *number)
{
    const void *state;
    quern_value value;
    do {
        if (!quern_next_state(values, &state, &value))
            return false;
    } while (!state && is_missing(&value));
    if (!state)
        return number_of(task, &value, room, number);
    *number = (quern_number){.digits = *(const int64_t *)state};
    return true;
}

static bool merge_sum(quern_task *task, void *state, const void *next)
{
    (void)task;
    int64_t sum;
    if (__builtin_add_overflow(*(int64_t *)state, *(const int64_t *)next, &sum))
        return false;
    *(int64_t *)state = sum;
    return true;
}

static void sum_one_key(quern_task *task, quern_bytes key, quern_values *values)
{
    char room[QN_NUMBER_TEXT_BYTES];
    quern_number number = {0};
    bool more = next_number(task, values, room, &number);
    int64_t first = 0;
    if (more && !number.scale && !number.wide.size) {
        first = number.digits;
        more = next_number(task, values, room, &number);
    }
    if (!more) {
        quern_emit_int(task, key, first);
        return;
    }
    quern_total total;
    quern_total_clear(&total);
    quern_total_add(&total, &(quern_number){.digits = first});
    do
        quern_total_add(&total, &number);
    while (next_number(task, values, room, &number));
    emit_number(task, key, quern_total_sum(&total));
}

static void reduce_sum(quern_task *task, quern_bytes key, quern_values *values)
{
    sum_one_key(task, key, values);
    const quern_fold *fold = task->attempt->link->job.fold;
    if (!qn_traits_of(fold)->adds || !qn_is_the_reducer(values, reduce_sum))
        return;
    quern_bytes keys[QUERN_SINGLE_BATCH];
    quern_value states[QUERN_SINGLE_BATCH];
    for (size_t count; (count = quern_next_singles(values, keys, states));) {
        for (size_t i = 0; i < count; i++) {
            states[i].integer = (int64_t)qn_load64(states[i].bytes.data);
            states[i].type = QUERN_INT;
        }
        qn_emit_values(task, keys, states, count);
    }
}

static const qn_fold_traits sum_traits = {merge_sum, .adds = true, .start_from_int = start_integer};
STOCK_FOLD(quern_sum, sizeof(int64_t), start_integer, merge_sum, reduce_sum, QUERN_INT,
           &sum_traits);

static bool start_tally(quern_task *task, void *state, const quern_value *value)
{
    (void)task, (void)value;
    *(int64_t *)state = 1;
    return true;
}

STOCK_FOLD(quern_tally, sizeof(int64_t), start_tally, merge_sum, reduce_sum, QUERN_INT,
           &sum_traits);

/* `direction` is 1 for the greatest and -1 for the least. */
static void reduce_extreme(quern_task *task, quern_bytes key, quern_values *values, int direction)
{
    /* The next value ends a wide number's loan, and the sum of one number is a copy of it. */
    quern_total copy;
    quern_number best = {0};
    bool any = false;
    char room[QN_NUMBER_TEXT_BYTES];
    for (quern_number number; next_number(task, values, room, &number); any = true) {
        if (any && quern_number_compare(&number, &best) * direction <= 0)
            continue;
        quern_total_clear(&copy);
        quern_total_add(&copy, &number);
        best = quern_total_sum(&copy);
    }
    if (any)
        emit_number(task, key, best);
    else
        quern_emit(task, key, quern_text(""));
}

static bool merge_min(quern_task *task, void *state, const void *next)
{
    (void)task;
    int64_t *least = state, other = *(const int64_t *)next;
    *least = other < *least ? other : *least;
    return true;
}

static void reduce_min(quern_task *task, quern_bytes key, quern_values *values)
{
    reduce_extreme(task, key, values, -1);
}

STOCK_FOLD(quern_min, sizeof(int64_t), start_integer, merge_min, reduce_min, QUERN_INT, NULL);

static bool merge_max(quern_task *task, void *state, const void *next)
{
    (void)task;
    int64_t *greatest = state, other = *(const int64_t *)next;
    *greatest = other > *greatest ? other : *greatest;
    return true;
}

static void reduce_max(quern_task *task, quern_bytes key, quern_values *values)
{
    reduce_extreme(task, key, values, 1);
}

STOCK_FOLD(quern_max, sizeof(int64_t), start_integer, merge_max, reduce_max, QUERN_INT, NULL);

/* ---- The mean: a sum and a count, since a mean of means is wrong ---- */

typedef struct mean_state {
    int64_t digits, scale;
    uint64_t count;
} mean_state;

static quern_number sum_in(const mean_state *mean)
{
    return (quern_number){.digits = mean->digits, .scale = (int)mean->scale};
}

/* Such as "12.5/2" */
static quern_bytes show_mean(const void *state, char room[QN_STATE_TEXT_BYTES])
{
    const mean_state *mean = state;
    char digits[QN_TOTAL_TEXT_BYTES], integer[QN_NUMBER_TEXT_BYTES];
    quern_number sum = sum_in(mean);
    quern_value value = qn_decimal_value(&sum, 0, digits);
    quern_bytes text = qn_value_text(&value, integer);
    (void)snprintf(room, QN_STATE_TEXT_BYTES, "%.*s/%" PRIu64, (int)text.size, text.data,
                   mean->count);
    return quern_text(room);
}

static bool start_mean(quern_task *task, void *state, const quern_value *value)
{
    char room[QN_NUMBER_TEXT_BYTES];
    quern_number number;
    if (!number_of(task, value, room, &number) || number.wide.size)
        return false;
    *(mean_state *)state = (mean_state){number.digits, number.scale, 1};
    return true;
}

static bool merge_mean(quern_task *task, void *state, const void *next)
{
    (void)task;
    mean_state *mean = state;
    const mean_state *other = next;
    quern_number sum = sum_in(mean);
    const quern_number more = sum_in(other);
    if (!qn_narrow_add(&sum, &more))
        return false;
    *mean = (mean_state){sum.digits, sum.scale, mean->count + other->count};
    return true;
}

static void reduce_mean(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_total total;
    quern_total_clear(&total);
    uint64_t count = 0;
    const void *state;
    for (quern_value value; quern_next_state(values, &state, &value);) {
        const mean_state *mean = state;
        char room[QN_NUMBER_TEXT_BYTES];
        quern_number number;
        if (mean)
            number = sum_in(mean);
        else if (!number_of(task, &value, room, &number))
            continue;
        quern_total_add(&total, &number);
        count += mean ? mean->count : 1;
    }
    if (count)
        emit_number(task, key, quern_total_mean(&total, count));
    else
        quern_emit(task, key, quern_text(""));
}

static const qn_fold_traits mean_traits = {merge_mean, .show = show_mean};
STOCK_FOLD(quern_mean, sizeof(mean_state), start_mean, merge_mean, reduce_mean, QUERN_BYTES,
           &mean_traits);
