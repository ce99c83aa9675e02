/* The map of `quern group`.
 *
 * It turns a row into a state, which the engine merges into the state of the row's group.
 *
 * Distinct values may not fit in memory, so the engine counts them. Map emits each value as a key,
 * appended to its group's key, and the shuffle removes the repeats. The reducer counts the keys
 * that remain, and a second job adds up the counts of each group. */
#include "jobs/group.h"

enum { MAX_BATCHED_WORDS = QN_MAX_BATCHED_MEASURES * (SUM + 1), KNOWN_DATE_BITS = 12 };

static quern_bytes bucket_of(quern_task *task, const qn_field *field, quern_time time,
                             char room[QUERN_BUCKET_SIZE])
{
    time = quern_local_time(task, time);
    if (field->unit_count > 1)
        time = quern_time_floor(time, field->unit, field->unit_count);
    return quern_time_bucket(time, field->unit, room);
}

static bool encode_key(quern_task *task, const qn_group_plan *plan, const quern_value *fields,
                       quern_bytes *key)
{
    quern_buffer *encoded = &((qn_group_task *)quern_state(task))->key;
    encoded->size = 0;
    for (const qn_field *field = plan->keys; field < plan->keys + plan->key_count; field++) {
        quern_bytes text = fields[field->index].bytes;
        char room[QUERN_BUCKET_SIZE];
        if (field->kind == QN_AS_TIME && qn_is_missing(text)) {
            text.size = 0;
        } else if (field->kind == QN_AS_TIME) {
            quern_time time;
            if (!quern_read_time(task, field->name, text, &time))
                return false;
            text = bucket_of(task, field, time, room);
        }
        if (plan->keeps_nulls)
            quern_append(task, encoded,
                         quern_text(fields[field->index].type == QUERN_NULL ? "0" : "1"));
        if (!quern_key_text(task, encoded, text, QUERN_ASCENDING))
            return false;
    }
    *key = quern_buffer_bytes(encoded);
    return true;
}

static void emit_wide_numbers(quern_task *task, const qn_group_plan *plan, quern_bytes key)
{
    qn_group_task *own = quern_state(task);
    for (size_t i = 0; i < plan->shape.measures; i++) {
        const quern_value *field = &quern_fields(task)[plan->measures[i].index];
        quern_number number;
        if (qn_is_missing(field->bytes) ||
            !quern_read_number(task, plan->measures[i].name, field, &number) || !number.wide.size)
            continue;
        qn_group_send(task, key, i, quern_number_value(task, &number, 0, &own->digits).bytes);
    }
}

/* The states have their measures, from which some aggregates take what they need. */
static void emit_states(quern_task *task, const qn_group_plan *plan, const quern_bytes *keys,
                        int64_t *states, size_t count)
{
    for (size_t i = 0; i < plan->merger_count; i++) {
        const qn_group_column *c = plan->mergers[i];
        if (c->aggregate->start_each)
            c->aggregate->start_each(states + qn_group_measure_at(plan->shape, c->measure),
                                     states + c->words_at, qn_group_words(plan->shape), count);
    }
    if (count == 1)
        quern_emit(task, *keys, (quern_bytes){(const char *)states, plan->fold.state_size});
    else
        quern_emit_each(task, keys, count, states, plan->fold.state_size);
    if (plan->number_bag_count)
        qn_group_bag_numbers(task, plan, keys, states, count);
}

static const int64_t empty_states[QUERN_ROW_BATCH * MAX_BATCHED_WORDS];
_Static_assert(sizeof empty_states >= QUERN_MAX_STATE_SIZE, "it holds any one state");

/* A distinct value follows its group's key, as one more field. Its closing 0 is not needed. If
 * there are several counts, that byte says which of them it is for. An empty value leaves just the
 * group's key. Returns the key's new size. */
static size_t end_distinct_key(const qn_group_plan *plan, char *key, size_t size, quern_bytes value,
                               size_t which)
{
    if (plan->shape.distincts == 1 || value.size == 0)
        return size - 1;
    key[size - 1] = (char)which;
    return size;
}

static void emit_distinct_values(quern_task *task, const qn_group_plan *plan)
{
    quern_buffer *key = &((qn_group_task *)quern_state(task))->key;
    size_t group_size = key->size;
    for (size_t i = 0; i < plan->shape.distincts; i++) {
        quern_bytes value = quern_fields(task)[plan->distincts[i].index].bytes;
        key->size = group_size;
        if (!value.size || !quern_key_text(task, key, value, QUERN_ASCENDING))
            continue;
        key->size = end_distinct_key(plan, key->data, key->size, value, i);
        quern_emit(task, quern_buffer_bytes(key),
                   (quern_bytes){(const char *)empty_states, plan->fold.state_size});
    }
}

static inline void start_measure(qn_group_shape shape, int64_t *measure, const quern_number *number)
{
    qn_group_start_measure(shape, measure, number ? number->digits : 0,
                           number ? number->scale : QUERN_NULL_SCALE);
}

static bool start_own_words(quern_task *task, const qn_group_plan *plan, int64_t *state)
{
    memset(state + qn_group_measure_at(plan->shape, plan->shape.measures), 0,
           plan->shape.own_words * sizeof *state);
    for (const qn_group_column *c = plan->aggregates; c < plan->aggregates + plan->aggregate_count;
         c++)
        if (c->aggregate->start && !c->aggregate->start(task, &c->field, state + c->words_at))
            return false;
    return true;
}

void qn_group_map(quern_task *task, quern_bytes row)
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
        bool present = !qn_is_missing(field->bytes);
        if (present && !quern_read_number(task, plan->measures[i].name, field, &number))
            return;
        any_wide |= number.wide.size != 0;
        start_measure(plan->shape, state + qn_group_measure_at(plan->shape, i),
                      present && !number.wide.size ? &number : NULL);
    }
    if (plan->calls_start && !start_own_words(task, plan, state))
        return;
    int64_t *counter = state + qn_group_counters_at(plan->shape);
    for (size_t i = 0; i < plan->shape.distincts; i++)
        *counter++ = 0;
    *counter = 1; /* the rows; past the end, if the shape lacks them */
    emit_states(task, plan, &key, state, 1);
    if (any_wide)
        emit_wide_numbers(task, plan, key);
    if (plan->bag_count > plan->number_bag_count)
        qn_group_bag_texts(task, plan, key);
    if (plan->shape.distincts)
        emit_distinct_values(task, plan);
}

static void start_measures(qn_group_shape shape, const quern_numbers *numbers, size_t count,
                           int64_t *measure)
{
    size_t words = qn_group_words(shape);
    const qn_group_shape lean = {.only_sums = shape.only_sums};
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++)
        qn_group_start_measure(lean, measure + row * words, numbers->digits[row],
                               (int)numbers->scales[row]);
    for (size_t row = 0; shape.extremes && row < count; row++)
        measure[row * words + LEAST] = measure[row * words + GREATEST] = numbers->digits[row];
}

/* In what follows, `fields` is NULL for a batch of vectors. Returns NULL if the task has failed. */
static const quern_batch *texts_of(quern_task *task, const quern_batch *fields, size_t field)
{
    return fields ? &fields[field] : quern_vector_texts(task, field);
}

/* A date, known by its size and by its first and last eight bytes, and its bucket. */
typedef struct known_date {
    uint64_t start, end;
    uint16_t size, bucket_size;
    char bucket[QUERN_BUCKET_SIZE];
} known_date;

/* The keys of one field of times, in a batch. */
typedef struct qn_time_keys {
    quern_batch batch;
    char rooms[QUERN_ROW_BATCH + 1][QUERN_BUCKET_SIZE]; /* the last is slack */
    known_date dates[1 << KNOWN_DATE_BITS];             /* since a table has few distinct ones */
} qn_time_keys;

/* Returns false if the text is no time. */
static inline bool find_bucket(quern_task *task, const qn_field *field, quern_bytes text,
                               char room[QUERN_BUCKET_SIZE], size_t *size)
{
    quern_time time;
    *size = 0;
    if (qn_is_missing(text))
        return true;
    if (!quern_read_time(task, NULL, text, &time))
        return false;
    *size = bucket_of(task, field, time, room).size;
    return true;
}

static inline bool recall_bucket(quern_task *task, const qn_field *field, quern_bytes text,
                                 known_date *dates, char room[QUERN_BUCKET_SIZE], size_t *size)
{
    uint64_t start, end;
    memcpy(&start, text.data, sizeof start);
    memcpy(&end, text.data + text.size - sizeof end, sizeof end);
    uint64_t hash = (start * 0x9e3779b97f4a7c15U ^ end ^ end >> 32) * 0xd6e8feb86659fd93U;
    known_date *date = &dates[hash >> (64 - KNOWN_DATE_BITS)];
    if (date->start != start || date->end != end || date->size != text.size) {
        if (!find_bucket(task, field, text, date->bucket, size))
            return false;
        date->start = start;
        date->end = end;
        date->size = (uint16_t)text.size;
        date->bucket_size = (uint16_t)*size;
    }
    memcpy(room, date->bucket, QUERN_BUCKET_SIZE);
    *size = date->bucket_size;
    return true;
}

/* Stops at a text that is no time, and returns how many it has done. */
static size_t bucket_times(quern_task *task, const qn_field *field, const quern_bytes *texts,
                           size_t count, qn_time_keys *keys)
{
    for (size_t row = 0, size; row < count; row++) {
        char *room = keys->rooms[row];
        bool is_short = texts[row].size >= 8 && texts[row].size <= 16;
        if (!(is_short ? recall_bucket(task, field, texts[row], keys->dates, room, &size)
                       : find_bucket(task, field, texts[row], room, &size)))
            return row;
        keys->batch.texts[row] =
            (quern_bytes){texts[row].size || texts[row].data ? room : NULL, size};
    }
    return count;
}

/* Finds the text of each key field, and returns for how many of the rows it could. */
static size_t choose_keys(quern_task *task, const qn_group_plan *plan, const quern_batch *fields,
                          size_t count, const quern_batch **chosen)
{
    qn_time_keys **times = ((qn_group_task *)quern_state(task))->time_keys;
    for (size_t i = 0; i < plan->key_count; i++) {
        if (!(chosen[i] = texts_of(task, fields, plan->keys[i].index)))
            return 0;
        if (plan->keys[i].kind != QN_AS_TIME)
            continue;
        if (!times[i] && !(times[i] = quern_alloc(task, sizeof *times[i])))
            return 0;
        count = bucket_times(task, &plan->keys[i], chosen[i]->texts, count, times[i]);
        chosen[i] = &times[i]->batch;
    }
    return count;
}

/* The keys of the rows' groups. With a `distinct` below the shape's count of them, each is followed
 * by that field's value. Returns false if the task has failed. */
static bool encode_keys(quern_task *task, const qn_group_plan *plan, const quern_batch *fields,
                        const quern_batch **chosen, size_t count, size_t distinct,
                        quern_bytes *keys)
{
    quern_buffer *encoded = &((qn_group_task *)quern_state(task))->key;
    bool has_value = distinct < plan->shape.distincts;
    const quern_batch *values = chosen[plan->key_count] =
        has_value ? texts_of(task, fields, plan->distincts[distinct].index) : NULL;
    size_t parts = plan->key_count + has_value;
    if ((has_value && !values) ||
        !(plan->keeps_nulls
              ? quern_key_marked_texts(task, encoded, chosen, parts, plan->key_count, keys, count)
              : quern_key_texts(task, encoded, chosen, parts, keys, count)))
        return false;
    for (size_t row = 0; has_value && row < count; row++)
        keys[row].size = end_distinct_key(plan, (char *)keys[row].data, keys[row].size,
                                          values->texts[row], distinct);
    return true;
}

/* The map, a column at a time: short loops of one kind of work overlap far better. */
static size_t map_rows(quern_task *task, const quern_batch *fields, size_t count)
{
    const qn_group_plan *plan = quern_context(task);
    const qn_group_shape shape = plan->shape;
    size_t words = qn_group_words(shape), state_size = plan->fold.state_size;
    quern_numbers numbers[QN_MAX_BATCHED_MEASURES];
    quern_bytes encoded[QUERN_ROW_BATCH];
    const quern_batch *chosen[QN_GROUP_MAX_FIELDS + 1];
    if (!(count = choose_keys(task, plan, fields, count, chosen)))
        return 0;
    for (size_t i = 0; i < shape.measures; i++) {
        size_t field = plan->measures[i].index;
        size_t read = fields ? quern_batch_numbers(task, &fields[field], count, &numbers[i])
                             : quern_vector_numbers(task, field, &numbers[i]);
        count = read < count ? read : count;
    }

    /* A row without a value gives an empty state to its group, which adds nothing. So where there
     * are only distinct counts, these keys alone make every group appear. */
    for (size_t i = 0; i < shape.distincts; i++)
        if (encode_keys(task, plan, fields, chosen, count, i, encoded))
            quern_emit_each(task, encoded, count, empty_states, state_size);
    const quern_bytes *keys =
        plan->bare_key && fields ? fields[plan->keys[0].index].texts : encoded;
    if (words == shape.distincts ||
        (keys == encoded && !encode_keys(task, plan, fields, chosen, count, SIZE_MAX, encoded)))
        return count;
    if (fields && plan->adds_codes &&
        qn_group_add_texts(task, plan, keys, numbers, count) != QN_NOT_CODED)
        return count;

    int64_t states[QUERN_ROW_BATCH * MAX_BATCHED_WORDS];
    if (shape.distincts)
        memset(states, 0, count * state_size);
    for (size_t i = 0; i < shape.measures; i++)
        start_measures(shape, &numbers[i], count, states + qn_group_measure_at(shape, i));
    for (size_t row = 0; shape.rows && row < count; row++)
        states[row * words + words - 1] = 1;
    emit_states(task, plan, keys, states, count);
    return count;
}

static bool has_text_keys(const qn_group_plan *plan)
{
    for (size_t i = 0; i < plan->key_count; i++)
        if (!qn_field_is_text(&plan->keys[i]))
            return false;
    return true;
}

static size_t map_vectors(quern_task *task, size_t count)
{
    const qn_group_plan *plan = quern_context(task);
    size_t taken = plan->adds_codes && has_text_keys(plan) ? qn_group_add_vectors(task, plan, count)
                                                           : QN_NOT_CODED;
    return taken == QN_NOT_CODED ? map_rows(task, NULL, count) : taken;
}

void qn_group_plan_map(quern_job *job, qn_group_plan *plan, const char *format)
{
    const qn_group_shape shape = plan->shape;
    bool is_parquet = strcmp(format, "parquet") == 0;
    plan->keeps_nulls = is_parquet || strcmp(format, "database") == 0;
    plan->bare_key =
        plan->key_count == 1 && has_text_keys(plan) && !plan->keeps_nulls && !shape.distincts;
    job->map_teardown = plan->bag_count ? qn_group_send_bags : NULL;
    if (plan->calls_start || plan->bag_count > plan->number_bag_count ||
        qn_group_words(shape) > MAX_BATCHED_WORDS)
        return;
    job->map_rows = plan->keeps_nulls ? NULL : map_rows;
    job->map_vectors = is_parquet ? map_vectors : NULL;
    plan->adds_codes = !plan->bag_count && !shape.own_words && !shape.distincts;
    if (plan->adds_codes)
        job->map_teardown = qn_group_send_coded;
}
