/* quern group: counts, sums and more for each value of some fields.
 *
 * Map turns a row into one state, which the engine folds into its group's. A value of a --distinct
 * field is emitted as a key, after its group's, so the engine drops its repeats and the values may
 * exceed memory; a second job then adds each key that is left to its group's state. */
#include "jobs/group.h"

#include "jobs/jobs.h"
#include "jobs/params.h"

#include <stdio.h>

enum { MAX_BATCHED_WORDS = 32 };

/* ---- Map ---- */

static quern_bytes content(const quern_buffer *buffer)
{
    return (quern_bytes){buffer->data, buffer->size};
}

static bool encode_key(quern_task *task, const qn_group_plan *plan, const quern_value *fields,
                       quern_bytes *key)
{
    quern_buffer *encoded = &((qn_group_task *)quern_state(task))->key;
    encoded->size = 0;
    for (const qn_group_field *field = plan->keys; field < plan->keys + plan->key_count; field++) {
        quern_bytes text = fields[field->index].bytes;
        char room[QUERN_BUCKET_SIZE];
        if (field->is_time && text.size) {
            quern_time time;
            if (!quern_read_time(task, field->name, text, &time))
                return false;
            text = quern_time_bucket(time, field->unit, room);
        }
        if (plan->keeps_nulls)
            quern_append(task, encoded,
                         quern_text(fields[field->index].type == QUERN_NULL ? "0" : "1"));
        if (!quern_key_text(task, encoded, text, QUERN_ASCENDING))
            return false;
    }
    *key = content(encoded);
    return true;
}

/* Blank, or a null as databases export it. */
static bool spells_nothing(quern_bytes text)
{
    quern_bytes word, more;
    return !quern_next_word(&text, &word) ||
           (!quern_next_word(&text, &more) &&
            (quern_equal(word, quern_text("null")) || quern_equal(word, quern_text("NULL")) ||
             quern_equal(word, quern_text("\\N"))));
}

static inline bool starts_as_number(quern_bytes text)
{
    return text.size && text.data[0] >= '-' && text.data[0] <= '9';
}

static inline bool adds_nothing(quern_bytes text)
{
    return !starts_as_number(text) && spells_nothing(text);
}

/* Each goes past the fold, as the JSON text [MEASURE,NUMBER]. */
static void emit_wide_numbers(quern_task *task, const qn_group_plan *plan, quern_bytes key)
{
    qn_group_task *own = quern_state(task);
    for (size_t i = 0; i < plan->shape.measures; i++) {
        const quern_value *field = &quern_fields(task)[plan->measures[i].index];
        quern_number number;
        if (adds_nothing(field->bytes) ||
            !quern_read_number(task, plan->measures[i].name, field, &number) || !number.wide.size)
            continue;
        char opening[32];
        (void)snprintf(opening, sizeof opening, "[%zu,", i);
        quern_value digits = quern_number_value(task, &number, 0, &own->digits);
        own->text.size = 0;
        quern_append(task, &own->text, quern_text(opening));
        quern_append(task, &own->text, digits.bytes);
        quern_append(task, &own->text, quern_text("]"));
        quern_emit_value(task, key, &(quern_value){QUERN_JSON, {content(&own->text)}});
    }
}

/* The group's key is followed by the value and by one byte that says which count it is for. */
static void emit_distinct_values(quern_task *task, const qn_group_plan *plan)
{
    static const int64_t empty_state[QN_GROUP_MAX_WORDS];
    quern_buffer *key = &((qn_group_task *)quern_state(task))->key;
    size_t group_size = key->size;
    for (size_t i = 0; i < plan->shape.distincts; i++) {
        quern_bytes value = quern_fields(task)[plan->distincts[i].index].bytes;
        char which = (char)i;
        key->size = group_size;
        if (value.size && quern_append(task, key, value) &&
            quern_append(task, key, (quern_bytes){&which, 1}))
            quern_emit(task, content(key),
                       (quern_bytes){(const char *)empty_state, plan->fold.state_size});
    }
}

static inline void start_measure(qn_group_shape shape, int64_t *measure, const quern_number *number)
{
    int64_t digits = number ? number->digits : 0;
    measure[HEAD] = number ? 1 << SCALE_BITS | number->scale : shape.only_sums << SCALE_BITS;
    measure[SUM] = digits;
    if (shape.extremes)
        measure[LEAST] = measure[GREATEST] = digits;
}

static void map(quern_task *task, quern_bytes row)
{
    (void)row;
    const qn_group_plan *plan = quern_context(task);
    const quern_value *fields = quern_fields(task);
    quern_bytes key;
    if (plan->bare_key)
        key = fields[plan->keys[0].index].bytes;
    else if (!encode_key(task, plan, fields, &key))
        return;

    int64_t state[QN_GROUP_MAX_WORDS + 1];
    bool any_wide = false;
    for (size_t i = 0; i < plan->shape.measures; i++) {
        const quern_value *field = &fields[plan->measures[i].index];
        quern_number number = {0};
        bool present = !adds_nothing(field->bytes);
        if (present && !quern_read_number(task, plan->measures[i].name, field, &number))
            return;
        any_wide |= number.wide.size != 0;
        start_measure(plan->shape, state + qn_group_measure_at(plan->shape, i),
                      present && !number.wide.size ? &number : NULL);
    }
    int64_t *counter = state + qn_group_measure_at(plan->shape, plan->shape.measures);
    for (size_t i = 0; i < plan->shape.distincts; i++)
        *counter++ = 0;
    *counter = 1; /* the rows; past the end, if the shape lacks them */
    quern_emit(task, key, (quern_bytes){(const char *)state, plan->fold.state_size});
    if (any_wide)
        emit_wide_numbers(task, plan, key);
    if (plan->shape.distincts)
        emit_distinct_values(task, plan);
}

/* Starts one measure in each of the states. Returns how many texts were narrow numbers or nothing.
 */
static size_t start_measures(quern_task *task, qn_group_shape shape, const quern_bytes *texts,
                             size_t count, int64_t *measure)
{
    quern_number numbers[QUERN_ROW_BATCH];
    size_t words = qn_group_words(shape);
    for (size_t row = 0;; row++) {
        size_t read = quern_read_numbers(task, texts + row, count - row, numbers);
        for (size_t i = 0; i < read; i++, row++)
            start_measure(shape, measure + row * words, &numbers[i]);
        if (row == count || !spells_nothing(texts[row]))
            return row;
        start_measure(shape, measure + row * words, NULL);
    }
}

/* `map` for a bare key, a column at a time: short loops of one kind of work overlap far better. */
static size_t map_rows(quern_task *task, const quern_batch *fields, size_t count)
{
    const qn_group_plan *plan = quern_context(task);
    const qn_group_shape shape = plan->shape;
    size_t words = qn_group_words(shape);
    int64_t states[QUERN_ROW_BATCH * MAX_BATCHED_WORDS];
    for (size_t i = 0; i < shape.measures; i++)
        count = start_measures(task, shape, fields[plan->measures[i].index].texts, count,
                               states + qn_group_measure_at(shape, i));
    for (size_t row = 0; shape.rows && row < count; row++)
        states[row * words + words - 1] = 1;
    quern_emit_each(task, fields[plan->keys[0].index].texts, count, states, plan->fold.state_size);
    return count;
}

/* ---- The plan ---- */

static const char *const function_names[] = {"count", "sum", "min", "max", "mean", "distinct"};
static const char *const unit_names[] = {"year", "month", "day", "hour", "minute"};

static const char *joined(quern_task *task, const char *first, const char *second)
{
    size_t size = strlen(first) + strlen(second) + 2;
    char *name = quern_alloc(task, size);
    if (name)
        (void)snprintf(name, size, "%s_%s", first, second);
    return name;
}

static bool has_room(quern_task *task, size_t count, const char *what)
{
    if (count == QN_GROUP_MAX_FIELDS)
        quern_fail(task, "group takes at most %d %s", QN_GROUP_MAX_FIELDS, what);
    return count < QN_GROUP_MAX_FIELDS;
}

static void add_key(quern_task *task, qn_group_plan *plan, char *name)
{
    qn_group_field key = {.name = name};
    char *colon = strrchr(name, ':');
    for (quern_time_unit unit = QUERN_YEAR; colon && unit <= QUERN_MINUTE; unit++)
        if (strcmp(colon + 1, unit_names[unit]) == 0) {
            *colon = '\0';
            key.is_time = true;
            key.unit = unit;
        }
    key.index = quern_want_field(task, name);

    const char *column = name;
    for (size_t i = 0; i < plan->key_count && key.is_time; i++)
        if (strcmp(plan->keys[i].name, name) == 0)
            column = joined(task, name, unit_names[key.unit]);
    plan->columns[plan->key_count] = (quern_column){column, QUERN_BYTES};
    plan->keys[plan->key_count++] = key;
}

/* Aggregates of one field share its place in the state. */
static size_t place_of(quern_task *task, qn_group_field *fields, size_t *count, const char *name)
{
    size_t place = 0;
    while (place < *count && strcmp(fields[place].name, name) != 0)
        place++;
    if (place == *count)
        fields[(*count)++] = (qn_group_field){.name = name, .index = quern_want_field(task, name)};
    return place;
}

static void add_aggregate(quern_task *task, qn_group_plan *plan, qn_group_function function,
                          const char *field)
{
    qn_group_aggregate aggregate = {function, 0};
    quern_column column = {function_names[function], QUERN_INT};
    if (function != QN_GROUP_COUNT)
        column.name = joined(task, column.name, field);
    if (function == QN_GROUP_DISTINCT) {
        aggregate.source = place_of(task, plan->distincts, &plan->shape.distincts, field);
    } else if (function != QN_GROUP_COUNT) {
        aggregate.source = place_of(task, plan->measures, &plan->shape.measures, field);
        column.type = function == QN_GROUP_MEAN ? QUERN_DOUBLE : QUERN_DECIMAL;
    }
    plan->columns[plan->key_count + plan->aggregate_count] = column;
    plan->aggregates[plan->aggregate_count++] = aggregate;
}

static void add_aggregates(quern_task *task, qn_group_plan *plan)
{
    for (const char *const *param = quern_params(task); *param; param++)
        for (qn_group_function function = QN_GROUP_COUNT; function <= QN_GROUP_DISTINCT;
             function++) {
            const char *field = qn_param_value(*param, function_names[function]);
            if (field && has_room(task, plan->aggregate_count, "aggregates"))
                add_aggregate(task, plan, function, field);
        }
    if (plan->aggregate_count == 0)
        add_aggregate(task, plan, QN_GROUP_COUNT, NULL);
}

static void finish_shape(qn_group_plan *plan)
{
    bool asked[QN_GROUP_DISTINCT + 1] = {false};
    for (size_t i = 0; i < plan->aggregate_count; i++)
        asked[plan->aggregates[i].function] = true;
    qn_group_shape *shape = &plan->shape;
    shape->extremes = asked[QN_GROUP_MIN] || asked[QN_GROUP_MAX];
    shape->only_sums = asked[QN_GROUP_SUM] && !asked[QN_GROUP_MEAN] && !shape->extremes;
    shape->rows = asked[QN_GROUP_COUNT] && !shape->only_sums;
}

static void prepare(quern_task *task, quern_job *job)
{
    qn_group_plan *plan = quern_alloc(task, sizeof *plan);
    char **keys = qn_param_list(task, "by");
    if (!plan || !keys)
        return;
    for (; *keys && has_room(task, plan->key_count, "keys"); keys++)
        add_key(task, plan, *keys);
    add_aggregates(task, plan);
    finish_shape(plan);
    if (qn_group_words(plan->shape) > QN_GROUP_MAX_WORDS) {
        quern_fail(task, "too many fields: with --min or --max, group takes about %d",
                   QN_GROUP_MAX_WORDS / (GREATEST + 1));
        return;
    }
    const quern_schema *schema = quern_input_schema(task, QUERN_ALL_INPUTS);
    plan->keeps_nulls = schema && strcmp(schema->format, "database") == 0;
    plan->bare_key = plan->key_count == 1 && !plan->keeps_nulls && !plan->keys[0].is_time &&
                     !plan->shape.distincts;
    plan->fold = qn_group_fold(plan->shape);
    if (plan->bare_key && qn_group_words(plan->shape) <= MAX_BATCHED_WORDS)
        job->map_rows = map_rows;
    job->context = plan;
    job->fold = &plan->fold;
    job->columns = plan->columns;
    job->column_count = plan->key_count + plan->aggregate_count;
    qn_group_plan_reduce(task, job, plan);
}

const quern_job qn_group_job = {
    .prepare = prepare,
    .map = map,
    .records = QUERN_ROWS,
    .state_size = sizeof(qn_group_task),
    .pure = true,
    .reads_only_fields = true,
};
