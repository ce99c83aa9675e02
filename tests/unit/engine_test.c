/* The engine against a naive one, on random inputs, workers, budgets and split sizes.
 * QUERN_SEED and QUERN_ROUNDS replay one round or run many. */
#include "base/file.h"
#include "base/take.h"
#include "master/master.h"
#include "testing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_FILES = 4 };

/* ---- What the jobs make of a record ---- */

static quern_bytes key_of(quern_bytes record)
{
    const char *end = record.size ? memchr(record.data, ' ', record.size) : NULL;
    return qn_bytes(record.data, end ? (size_t)(end - record.data) : record.size);
}

static quern_bytes order_of(quern_bytes record)
{
    return qn_skip(record, record.size - qn_min(record.size, record.size % 3 * 9));
}

/* Large enough for a few of them to overflow. */
static int64_t amount_of(quern_bytes record)
{
    return (int64_t)qn_hash(record, 0) / (record.size % 2 ? 2 : INT64_C(1) << 40);
}

static void map_values(quern_task *task, quern_bytes record)
{
    quern_emit(task, key_of(record), record);
}

static void map_ordered(quern_task *task, quern_bytes record)
{
    quern_emit_ordered(task, key_of(record), order_of(record), record);
}

static void map_amounts(quern_task *task, quern_bytes record)
{
    quern_emit_int(task, key_of(record), amount_of(record));
}

static void map_words(quern_task *task, quern_bytes text)
{
    quern_bytes words[QUERN_WORD_BATCH];
    for (size_t count; (count = quern_next_words(&text, words));)
        quern_emit_int_each(task, words, count, 1);
}

static void reduce_wrapping(quern_task *task, quern_bytes key, quern_values *values)
{
    uint64_t sum = 0;
    for (int64_t part; quern_next_int(values, &part);)
        sum += (uint64_t)part;
    quern_emit_int(task, key, (int64_t)sum);
}

static void reduce_joining(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_buffer *joined = quern_state(task);
    joined->size = 0;
    quern_reserve(task, joined, 0);
    for (quern_bytes value; quern_next_value(values, &value);)
        quern_append(task, joined, value);
    quern_emit(task, key, qn_bytes(joined->data, joined->size));
}

/* A fold that shows any change of order, is often full, and declines long values. */
typedef struct text_state {
    int64_t size;
    char text[24];
} text_state;

static bool start_text(quern_task *task, void *state, const quern_value *value)
{
    (void)task;
    text_state *self = state;
    if (value->bytes.size > sizeof self->text / 2)
        return false;
    self->size = qn_put(self->text, value->bytes) - self->text;
    return true;
}

static bool merge_text(quern_task *task, void *state, const void *next)
{
    (void)task;
    text_state *self = state;
    const text_state *later = next;
    if (self->size + later->size > (int64_t)sizeof self->text)
        return false;
    memcpy(self->text + self->size, later->text, (size_t)later->size);
    self->size += later->size;
    return true;
}

static void reduce_text(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_buffer *joined = quern_state(task);
    joined->size = 0;
    quern_reserve(task, joined, 0);
    const void *state;
    for (quern_value value; quern_next_state(values, &state, &value);) {
        const text_state *folded = state;
        quern_append(task, joined,
                     folded ? qn_bytes(folded->text, (size_t)folded->size) : value.bytes);
    }
    quern_emit(task, key, qn_bytes(joined->data, joined->size));
}

static const quern_fold text_fold = {sizeof(text_state), start_text, merge_text, reduce_text};

typedef enum answer { IN_INPUT_ORDER, BY_KEY, BY_ORDER_KEY, JOINED, SUMMED, WORDS } answer;

static const struct {
    answer answer;
    quern_job job;
} jobs[] = {
    {IN_INPUT_ORDER, {.map = map_values}},
    {BY_KEY, {.map = map_values, .reduce = quern_identity}},
    {BY_ORDER_KEY, {.map = map_ordered, .reduce = quern_identity}},
    {BY_ORDER_KEY, {.map = map_ordered, .combine = quern_identity, .reduce = quern_identity}},
    {JOINED, {.map = map_values, .combine = reduce_joining, .reduce = reduce_joining}},
    {JOINED, {.map = map_values, .fold = &text_fold}},
    {SUMMED, {.map = map_amounts, .fold = &quern_sum, .reduce = reduce_wrapping}},
    {WORDS, {.map = map_words, .fold = &quern_sum, .records = QUERN_LINE_BLOCKS, .cut_at = " \n"}},
};

/* ---- The naive engine ---- */

typedef struct pair {
    quern_bytes key, order, record;
    size_t arrival;
} pair;

typedef struct pair_list {
    pair *items;
    size_t count, capacity;
} pair_list;

static void add_pair(pair_list *pairs, pair item)
{
    quern_error err;
    assert_ok(
        qn_array_reserve(&pairs->items, &pairs->capacity, pairs->count + 1, sizeof item, &err));
    item.arrival = pairs->count;
    pairs->items[pairs->count++] = item;
}

static void naive_map(pair_list *pairs, answer kind, quern_bytes record)
{
    if (kind != WORDS) {
        add_pair(pairs,
                 (pair){key_of(record), kind == BY_ORDER_KEY ? order_of(record) : qn_bytes("", 0),
                        record, 0});
        return;
    }
    for (size_t start = 0, i = 0; i <= record.size; i++) {
        if (i < record.size && !qn_is_space(record.data[i]))
            continue;
        if (i > start)
            add_pair(pairs, (pair){.key = {record.data + start, i - start}});
        start = i + 1;
    }
}

static bool has_only_returns(quern_bytes text)
{
    return text.size && !memchr(text.data, '\n', qn_min(text.size, 64 * QN_KIB)) &&
           memchr(text.data, '\r', qn_min(text.size, 64 * QN_KIB - 1));
}

static quern_bytes convert_returns(char *room, quern_bytes text)
{
    size_t size = 0;
    while (text.size) {
        bool ends = qn_take(&text, "\r\n") || qn_take(&text, "\r");
        room[size++] = (char)(ends ? '\n' : *text.data);
        text = qn_skip(text, !ends);
    }
    return qn_bytes(room, size);
}

static void naive_read(pair_list *pairs, answer kind, quern_bytes text, quern_bytes separator)
{
    quern_bytes end = separator.size ? separator : quern_text("\n");
    if (!separator.size && has_only_returns(text))
        text = convert_returns((char *)text.data, text);
    while (text.size) {
        const char *found = memmem(text.data, text.size, end.data, end.size);
        quern_bytes record = {text.data, found ? (size_t)(found - text.data) : text.size};
        text = qn_skip(text, record.size + (found ? end.size : 0));
        record.size -= found && !separator.size && qn_ends_with(record, quern_text("\r"));
        naive_map(pairs, kind, record);
    }
}

static int compare_pairs(const void *a, const void *b)
{
    const pair *first = a, *second = b;
    int order = quern_compare(first->key, second->key);
    if (order == 0)
        order = quern_compare(first->order, second->order);
    return order ? order : first->arrival < second->arrival ? -1 : 1;
}

static void naive_reduce(pair_list *pairs, answer kind, qn_wire *out)
{
    if (kind != IN_INPUT_ORDER && pairs->count)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, compare_pairs);
    for (size_t i = 0; i < pairs->count;) {
        quern_bytes key = pairs->items[i].key;
        qn_wire_raw(out, key);
        qn_wire_printf(out, "\t");
        uint64_t sum = 0;
        do {
            sum += kind == WORDS ? 1 : (uint64_t)amount_of(pairs->items[i].record);
            if (kind < SUMMED)
                qn_wire_raw(out, pairs->items[i].record);
        } while (++i < pairs->count && kind >= JOINED && quern_equal(key, pairs->items[i].key));
        if (kind >= SUMMED)
            qn_wire_printf(out, "%" PRId64, (int64_t)sum);
        qn_wire_printf(out, "\n");
    }
}

/* ---- Random rounds ---- */

#define PICK(seed, ...)                                                                            \
    ((size_t[]){__VA_ARGS__})[random_below(seed, QN_COUNT_OF(((size_t[]){__VA_ARGS__})))]

static void add_random_bytes(qn_wire *text, uint64_t *seed, size_t count, size_t variety)
{
    static const char alphabet[] = {'a',  '\0', 'b',  '\xff', '\x80', '-',
                                    '\r', '\n', '\t', 'c',    '='};
    for (; count; count--)
        qn_wire_raw(text, qn_bytes(&alphabet[random_below(seed, variety)], 1));
}

/* Keys repeat, share long starts, and differ in length by trailing NULs; a few lines are very long.
 */
static void make_text(qn_wire *text, uint64_t *seed, quern_bytes separator)
{
    size_t size = PICK(seed, 0, 30, 3000, 40000, 150000), variety = PICK(seed, 2, 5, 11);
    size_t shared = PICK(seed, 0, 0, 6, 14, 40, 600), spread = PICK(seed, 1, 4, 12, 20);
    size_t giant_odds = PICK(seed, 100, 100000, 100000);
    while (text->size < size) {
        add_random_bytes(text, seed, shared, 1);
        add_random_bytes(text, seed, random_below(seed, spread), variety);
        size_t words =
            random_below(seed, giant_odds) ? random_below(seed, 3) : PICK(seed, 300, 70000);
        for (; words; words--) {
            qn_wire_raw(text, quern_text(" "));
            add_random_bytes(text, seed, random_below(seed, 6), qn_min(variety, 6));
        }
        if (text->size < size || random_below(seed, 2))
            qn_wire_raw(text, separator.size ? separator
                                             : quern_text(random_below(seed, 4) ? "\n" : "\r\n"));
    }
}

typedef struct round_log {
    size_t merge_stages;
    bool merge_has_ended;
} round_log;

static void note_merges(const quern_event *event, void *context)
{
    round_log *log = context;
    if (event->phase != QUERN_MERGE)
        return;
    if (event->kind == QUERN_EVENT_TASK) {
        log->merge_stages += log->merge_has_ended || log->merge_stages == 0;
        log->merge_has_ended = false;
    }
    log->merge_has_ended |= event->kind == QUERN_EVENT_ACCEPTED;
}

/* Returns how many merge passes the job took. */
static size_t run_round(uint64_t round)
{
    static const char *const names[MAX_FILES] = {"a", "b", "c", "d"};
    static const quern_bytes separators[] = {{0},       {0},         {0},       {"", 1},
                                             {"-=", 2}, {"\n\n", 2}, {"aba", 3}};
    uint64_t seed = round;
    size_t which = random_below(&seed, QN_COUNT_OF(jobs)),
           file_count = 1 + random_below(&seed, MAX_FILES);
    quern_job job = jobs[which].job;
    job.state_size = sizeof(quern_buffer);
    const char *inputs[MAX_FILES + 1] = {0};
    round_log log = {0};
    quern_options options = {
        inputs,
        .output = "out",
        .workers = PICK(&seed, 1, 2, 3, 7),
        .memory_bytes = PICK(&seed, 32, 100, 2000) * QN_MIB,
        .split_bytes = PICK(&seed, 0, 900, 5000, 70000),
        .record_separator = separators[random_below(&seed, QN_COUNT_OF(separators))],
        .work_folder = random_below(&seed, 4) ? NULL : "work",
        .on_event = note_merges,
        .event_context = &log,
    };
    qn_tuning tuning = {PICK(&seed, 0, 1, 60000, 200000), PICK(&seed, 0, 300, 2000),
                        PICK(&seed, 0, 3, 7), .wide_ranges = round % 4 ? 0 : 1 + round % 5};

    qn_wire texts[MAX_FILES] = {0}, expected = {0};
    pair_list pairs = {0};
    for (size_t i = 0; i < file_count; i++) {
        make_text(&texts[i], &seed, options.record_separator);
        write_file(inputs[i] = names[i], qn_wire_content(&texts[i]));
        naive_read(&pairs, jobs[which].answer, qn_wire_content(&texts[i]),
                   options.record_separator);
    }
    naive_reduce(&pairs, jobs[which].answer, &expected);

    quern_error err;
    qn_wire found = {0};
    assert_ok(qn_run_job(&job, &options, &tuning, &err));
    assert_ok(qn_read_file("out", &found, &err));
    if (!quern_equal(qn_wire_content(&found), qn_wire_content(&expected)))
        fail_msg("job %zu differs from the naive engine; replay with QUERN_SEED=%" PRIu64, which,
                 round);

    for (size_t i = 0; i < file_count; i++) {
        qn_wire_release(&texts[i]);
        assert_int_equal(unlink(names[i]), 0);
    }
    assert_int_equal(count_entries("."), 1);
    qn_wire_release(&found);
    qn_wire_release(&expected);
    free(pairs.items);
    return log.merge_stages;
}

static void results_equal_the_naive_engines(void **state)
{
    uint64_t first = number_from_environment("QUERN_SEED", 0);
    uint64_t usual = is_sanitized() ? 25 : 200;
    uint64_t rounds = number_from_environment("QUERN_ROUNDS", getenv("QUERN_SEED") ? 1 : usual);
    size_t with_several_passes = 0;
    for (uint64_t round = first; round < first + rounds; round++)
        with_several_passes += run_round(round) > 1;
    assert_true(with_several_passes >= rounds / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {test_in_folder(results_equal_the_naive_engines)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
