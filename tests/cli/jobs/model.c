/* A small job for each part of the programming model. `--set job=NAME` chooses one. */
#include <quern.h>

#include <inttypes.h>
#include <stdio.h>

static const quern_bytes no_value;

/* A line is a key, a blank and a value. */
static void map_key_and_value(quern_task *task, quern_bytes line)
{
    quern_bytes key;
    quern_next_item(&line, ' ', &key);
    quern_emit(task, key, line);
}

static void map_words(quern_task *task, quern_bytes line)
{
    for (quern_bytes word; quern_next_word(&line, &word);)
        quern_emit_int(task, word, 1);
}

static quern_buffer *empty_buffer(quern_task *task)
{
    quern_buffer *buffer = quern_state(task);
    buffer->size = 0;
    return buffer;
}

static void join_values(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_buffer *list = empty_buffer(task);
    for (quern_bytes value; quern_next_value(values, &value);) {
        quern_append(task, list, quern_text(list->size ? "," : ""));
        quern_append(task, list, value);
    }
    quern_emit(task, key, quern_buffer_bytes(list));
}

/* ---- Records ---- */

static void map_to_place(quern_task *task, quern_bytes record)
{
    quern_bytes place = quern_append_format(task, empty_buffer(task), "%s@%" PRIu64,
                                            quern_input_file(task), quern_input_offset(task));
    quern_emit(task, place, record);
}

static void map_to_size(quern_task *task, quern_bytes record)
{
    quern_emit_int(task, quern_text(quern_input_file(task)), (int64_t)record.size);
}

static bool print_result(void *context, quern_bytes key, const quern_value *value, quern_error *err)
{
    if (quern_equal(key, quern_text("poison"))) {
        (void)snprintf(err->message, sizeof err->message, "the sink cannot take that");
        return false;
    }
    return printf("%.*s=%" PRId64 "\n", (int)key.size, key.data, value->integer) > 0;
}

static bool print_commit(void *context, quern_error *err)
{
    return puts("commit") >= 0;
}

static void print_abort(void *context)
{
    (void)puts("abort");
}

static const quern_sink printer = {print_result, print_commit, print_abort, NULL};

/* ---- Combining ---- */

/* Its merge is not commutative, and is full at three values. */
typedef struct span {
    int64_t first, last, count;
} span;

static bool start_span(quern_task *task, void *state, const quern_value *value)
{
    int64_t number;
    if (!quern_parse_int(value->bytes, &number))
        return false;
    *(span *)state = (span){number, number, 1};
    return true;
}

static bool merge_spans(quern_task *task, void *state, const void *next)
{
    span *earlier = state;
    const span *later = next;
    if (earlier->count + later->count > 3)
        return false;
    *earlier = (span){earlier->first, later->last, earlier->count + later->count};
    return true;
}

static void reduce_spans(quern_task *task, quern_bytes key, quern_values *values)
{
    span all = {0};
    int others = 0;
    const void *state;
    for (quern_value other; quern_next_state(values, &state, &other);) {
        const span *next = state;
        if (next)
            all = (span){all.count ? all.first : next->first, next->last, all.count + next->count};
        others += !next;
    }
    quern_emit(task, key,
               quern_append_format(task, empty_buffer(task),
                                   "%" PRId64 " from %" PRId64 " to %" PRId64 ", %d other",
                                   all.count, all.first, all.last, others));
}

static const quern_fold spans = {sizeof(span), start_span, merge_spans, reduce_spans, QUERN_BYTES};

static void add_up(quern_task *task, quern_bytes key, quern_values *values)
{
    int64_t sum = 0;
    for (int64_t value; quern_next_int(values, &value);)
        sum += value;
    quern_emit_int(task, key, sum);
}

/* ---- Many values ---- */

enum { VALUES_PER_LINE = 1000, VALUE_WORDS = 128 };

/* Line N gives a megabyte of values, numbered from 1000 N. */
static void map_to_many(quern_task *task, quern_bytes line)
{
    int64_t value[VALUE_WORDS] = {0};
    quern_parse_int(line, &value[0]);
    value[0] *= VALUES_PER_LINE;
    for (int i = 0; i < VALUES_PER_LINE; i++, value[0]++)
        quern_emit(task, quern_text("key"), (quern_bytes){(char *)value, sizeof value});
}

static void count_in_order(quern_task *task, quern_bytes key, quern_values *values)
{
    int64_t count = 0;
    for (quern_bytes value; quern_next_value(values, &value); count++)
        if (value.size != VALUE_WORDS * sizeof count ||
            memcmp(value.data, &count, sizeof count) != 0)
            quern_fail(task, "value %" PRId64 " is out of place", count);
    quern_emit_int(task, key, count);
}

static void take_first(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_bytes value;
    if (quern_next_value(values, &value))
        quern_emit(task, key, value);
}

/* ---- A task's state ---- */

static void start_at_100(quern_task *task)
{
    *(int64_t *)quern_state(task) += 100;
}

static void count_record(quern_task *task, quern_bytes record)
{
    ++*(int64_t *)quern_state(task);
}

static void count_key(quern_task *task, quern_bytes key, quern_values *values)
{
    count_record(task, key);
}

static void emit_state(quern_task *task)
{
    quern_emit_int(task, quern_text("state"), *(int64_t *)quern_state(task));
}

/* ---- Secondary sort ---- */

/* A line is a key, an integer, a double and a word. */
static void map_ordered(quern_task *task, quern_bytes line)
{
    quern_bytes key, rest, fields[3];
    quern_next_item(&line, ' ', &key);
    rest = line;
    for (int i = 0; i < 3; i++)
        quern_next_word(&rest, &fields[i]);
    int64_t integer;
    double real;
    if (!quern_parse_int(fields[0], &integer) || !quern_parse_double(fields[1], &real)) {
        quern_reject(task, "no numbers here");
        return;
    }
    quern_buffer *order = empty_buffer(task);
    quern_key_int(task, order, integer, QUERN_ASCENDING);
    quern_key_double(task, order, real, QUERN_DESCENDING);
    quern_key_text(task, order, fields[2], QUERN_DESCENDING);
    quern_emit_ordered(task, key, quern_buffer_bytes(order), line);
}

/* ---- What a task is given, and gives ---- */

static void map_given(quern_task *task, quern_bytes line)
{
    const char *colour = quern_param(task, "colour");
    quern_emit(task, line,
               quern_append_format(task, empty_buffer(task), "%s %" PRId64,
                                   colour ? colour : "plain", quern_param_int(task, "size", 7)));
}

static void map_side_file(quern_task *task, quern_bytes line)
{
    quern_emit(task, line, quern_side_file(task, "table"));
}

/* The first attempt of every task does all its work, and then fails. */
static void spoil_first_attempt(quern_task *task)
{
    if (quern_attempt_number(task) == 0)
        quern_retry(task, "the first attempt");
}

static void map_aside(quern_task *task, quern_bytes line)
{
    quern_count(task, "lines", 1);
    quern_count(task, "bytes", (int64_t)line.size);
    quern_emit_to(task, "log", quern_text("map"), line);
    quern_emit(task, line, no_value);
}

static void reduce_aside(quern_task *task, quern_bytes key, quern_values *values)
{
    quern_count(task, "keys", 1);
    quern_emit_to(task, "log", quern_text("reduce"), key);
    if (quern_equal(key, quern_text("poison")))
        quern_fail(task, "a poisoned key");
    quern_emit(task, key, no_value);
}

/* ---- Chains and pair files ---- */

/* The key ends with bytes that a line of text could not carry. */
static void map_to_binary(quern_task *task, quern_bytes word, const quern_value *count)
{
    quern_buffer *key = empty_buffer(task);
    quern_key_int(task, key, count->integer, QUERN_DESCENDING);
    quern_append(task, key, (quern_bytes){"\0\n\t", 3});
    quern_emit(task, quern_buffer_bytes(key), word);
}

static void map_from_binary(quern_task *task, quern_bytes key, const quern_value *words)
{
    int64_t count;
    if (quern_key_take_int(&key, QUERN_DESCENDING, &count) &&
        quern_equal(key, (quern_bytes){"\0\n\t", 3}))
        quern_emit_int(task, words->bytes, count);
}

static const quern_job from_binary = {.map_pair = map_from_binary};
static const quern_job to_binary = {.map_pair = map_to_binary,
                                    .reduce = join_values,
                                    .state_size = sizeof(quern_buffer),
                                    .then = &from_binary};

static void map_to_each_type(quern_task *task, quern_bytes line)
{
    quern_emit(task, quern_text("n"), no_value);
    quern_emit(task, quern_text("b"), line);
    quern_emit_int(task, quern_text("i"), -300);
    quern_emit_int(task, quern_text("w"), INT64_MIN);
    quern_emit_double(task, quern_text("d"), 1.5);
    quern_emit_value(task, quern_text("x"), &(quern_value){QUERN_DECIMAL, .bytes = {"0.1", 3}});
    quern_emit_value(task, quern_text("j"), &(quern_value){QUERN_JSON, .bytes = {"[]", 2}});
}

static void map_with_type(quern_task *task, quern_bytes key, const quern_value *value)
{
    quern_buffer *both = empty_buffer(task);
    quern_append(task, both, key);
    quern_emit_value(task, quern_append_format(task, both, ":%d", value->type), value);
}

/* ---- Partitioning ---- */

static size_t by_length(quern_task *task, quern_bytes key, size_t partitions)
{
    return key.size - 1;
}

static const struct {
    const char *name;
    quern_job job;
} jobs[] = {
    {"places", {.map = map_to_place}},
    {"files", {.map = map_to_size, .records = QUERN_WHOLE_FILES}},
    {"fixed", {.map = map_to_place, .records = QUERN_FIXED_SIZE, .record_size = 3}},
    {"late-source", {.map = map_words, .source = &(const quern_source){0}}},
    {"sink", {.map = map_words, .fold = &quern_sum, .sink = &printer}},
    {"sum", {.map = map_key_and_value, .fold = &quern_sum}},
    {"min", {.map = map_key_and_value, .fold = &quern_min}},
    {"max", {.map = map_key_and_value, .fold = &quern_max}},
    {"mean", {.map = map_key_and_value, .fold = &quern_mean}},
    {"spans", {.map = map_key_and_value, .fold = &spans}},
    {"combine", {.map = map_words, .combine = add_up, .reduce = add_up}},
    {"many", {.map = map_to_many, .reduce = count_in_order}},
    {"join", {.map = map_key_and_value, .reduce = join_values}},
    {"first", {.map = map_key_and_value, .reduce = take_first}},
    {"map-only", {.map = map_key_and_value}},
    {"map-state", {.map = count_record, .map_setup = start_at_100, .map_teardown = emit_state}},
    {"reduce-state",
     {.map = map_words,
      .reduce = count_key,
      .reduce_setup = start_at_100,
      .reduce_teardown = emit_state}},
    {"ordered", {.map = map_ordered, .reduce = quern_identity}},
    {"params", {.map = map_given}},
    {"side-file", {.map = map_side_file}},
    {"aside",
     {.map = map_aside,
      .reduce = reduce_aside,
      .map_teardown = spoil_first_attempt,
      .reduce_teardown = spoil_first_attempt}},
    {"chain", {.map = map_words, .fold = &quern_sum, .then = &to_binary}},
    {"types", {.map = map_to_each_type}},
    {"read-pairs", {.map_pair = map_with_type}},
    {"by-length", {.map = map_words, .fold = &quern_sum, .partition = by_length}},
};

static void choose_job(quern_task *task, quern_job *job)
{
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        if (strcmp(jobs[i].name, quern_param(task, "job")) == 0)
            *job = jobs[i].job;
    job->state_size = sizeof(quern_buffer);
}

QUERN_JOB(.prepare = choose_job);
