/* The reducer of `quern group`: adds up a group's states at any width, and writes its row. */
#include "jobs/group.h"

static void add_extremes(quern_task *task, qn_numbers *numbers, quern_number least,
                         quern_number greatest)
{
    if (numbers->count == 0 || quern_number_compare(&least, &numbers->least.number) < 0)
        qn_keep_number(task, &numbers->least, least);
    if (numbers->count == 0 || quern_number_compare(&greatest, &numbers->greatest.number) > 0)
        qn_keep_number(task, &numbers->greatest, greatest);
}

static quern_number number_at(const int64_t *measure, size_t word)
{
    return (quern_number){measure[word], (int)(measure[HEAD] & SCALE_MASK), {NULL, 0}};
}

/* Where there are many groups, most have a single state, whose sum is the group's. */
static inline void add_to_sum(quern_task *task, qn_numbers *numbers, quern_number number)
{
    numbers->places = number.scale > numbers->places ? number.scale : numbers->places;
    if (numbers->addends++ == 0) {
        qn_keep_number(task, &numbers->sum, number);
        return;
    }
    if (numbers->addends == 2) {
        quern_total_clear(numbers->total);
        quern_total_add(numbers->total, &numbers->sum.number);
    }
    const quern_number addend = number;
    quern_total_add(numbers->total, &addend);
}

static void add_measure(quern_task *task, qn_numbers *numbers, const int64_t *measure,
                        bool extremes)
{
    if (measure[HEAD] == 0)
        return;
    add_to_sum(task, numbers, number_at(measure, SUM));
    if (extremes)
        add_extremes(task, numbers, number_at(measure, LEAST), number_at(measure, GREATEST));
    numbers->count += (uint64_t)measure[HEAD] >> SCALE_BITS;
}

/* Only JSON can bypass this fold. So the text goes in a string, behind its target. The target, and
 * each byte that is not plain, is two letters from A to P; the latter follow a %. */
static char *put_letters(char *out, unsigned char byte)
{
    *out++ = (char)('A' + byte / 16);
    *out++ = (char)('A' + byte % 16);
    return out;
}

static unsigned char byte_of_letters(const char *letters)
{
    return (unsigned char)((letters[0] - 'A') * 16 + letters[1] - 'A');
}

void qn_group_send(quern_task *task, quern_bytes key, size_t target, quern_bytes text)
{
    quern_buffer *json = &((qn_group_task *)quern_state(task))->text;
    bool is_plain = target < QN_GROUP_MAX_FIELDS;
    if (!quern_reserve(task, json, (is_plain ? 1 : 3) * text.size + sizeof "[\"AA\"]"))
        return;
    char *out = put_letters(stpcpy(json->data, "[\""), (unsigned char)target);
    if (is_plain)
        out = (char *)memcpy(out, text.data, text.size) + text.size;
    for (const char *at = text.data; !is_plain && at < text.data + text.size; at++)
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\' || *at == '%')
            out = put_letters(stpcpy(out, "%"), (unsigned char)*at);
        else
            *out++ = *at;
    out = stpcpy(out, "\"]");
    quern_emit_value(task, key,
                     &(quern_value){QUERN_JSON, {{json->data, (size_t)(out - json->data)}}});
}

/* The text's first byte is a digit for its type. */
static void receive_text(quern_task *task, const qn_group_column *column, qn_summary *summary,
                         quern_bytes text)
{
    if ((column->aggregate->needs & QN_NEEDS_FIRST && summary->value.type != QUERN_NULL) ||
        !quern_reserve(task, &summary->room, text.size))
        return;
    char *start = summary->room.data, *out = start;
    for (const char *at = text.data + 1; at < text.data + text.size; at += *at == '%' ? 3 : 1)
        *out++ = (char)(*at == '%' ? byte_of_letters(at + 1) : *at);
    summary->value =
        (quern_value){(quern_type)(*text.data - '0'), {{start, (size_t)(out - start)}}};
}

static void receive(quern_task *task, const qn_group_plan *plan, qn_group_task *own,
                    quern_bytes json)
{
    size_t target = byte_of_letters(json.data + strlen("[\""));
    quern_bytes text = {json.data + strlen("[\"AA"), json.size - strlen("[\"AA\"]")};
    if (target >= QN_GROUP_MAX_FIELDS) {
        target -= QN_GROUP_MAX_FIELDS;
        receive_text(task, &plan->aggregates[target], &own->summaries[target], text);
        return;
    }
    qn_numbers *numbers = &own->numbers[target];
    if (numbers->ranking)
        qn_ranking_add(numbers->ranking, text);
    quern_number wide;
    if (qn_are_packed(text) || !quern_parse_number(text, &wide))
        return;
    add_to_sum(task, numbers, wide);
    add_extremes(task, numbers, wide, wide);
    numbers->count++;
    for (size_t i = 0; i < plan->aggregate_count; i++)
        if (plan->aggregates[i].aggregate->take_wide && plan->aggregates[i].measure == target)
            plan->aggregates[i].aggregate->take_wide(&own->summaries[i], &wide);
}

/* Copies member by member, as the value was just written. One wide load would have to wait for
 * those stores to reach the cache. */
static void set_cell(quern_value *cell, quern_value value)
{
    cell->type = value.type;
    cell->bytes.data = value.bytes.data;
    cell->bytes.size = value.bytes.size;
}

/* Takes the key fields off the front of `key`. A byte that tells a null passes as part of a text.
 */
static bool decode_key(quern_task *task, const qn_group_plan *plan, quern_bytes *key,
                       quern_buffer *room, quern_value *cells)
{
    quern_bytes texts[QN_GROUP_MAX_FIELDS];
    if (!quern_key_take_texts(task, key, room, texts, plan->key_count))
        return false;
    for (size_t i = 0, mark = plan->keeps_nulls; i < plan->key_count; i++)
        set_cell(&cells[i], (quern_value){mark && *texts[i].data == '0' ? QUERN_NULL : QUERN_BYTES,
                                          {{texts[i].data + mark, texts[i].size - mark}}});
    return true;
}

static void emit_group(quern_task *task, const qn_group_plan *plan, qn_group_task *own,
                       quern_bytes key)
{
    quern_value cells[2 * QN_GROUP_MAX_FIELDS];
    if (plan->bag_count && quern_failed(task)) /* the bags may be incomplete */
        return;
    if (plan->bare_key)
        set_cell(&cells[0], (quern_value){QUERN_BYTES, {key}});
    else if (!decode_key(task, plan, &key, &own->key_cells, cells))
        return;
    for (qn_numbers *numbers = own->numbers; numbers < own->numbers + plan->shape.measures;
         numbers++)
        if (numbers->addends != 1)
            qn_keep_number(task, &numbers->sum,
                           numbers->addends ? quern_total_sum(numbers->total) : (quern_number){0});
    size_t count = plan->key_count;
    for (size_t i = 0; i < plan->aggregate_count; i++)
        set_cell(&cells[count++], plan->aggregates[i].aggregate->result(task, &own->summaries[i]));
    if (plan->top.limit)
        qn_top_offer(task, &plan->top, &own->offers, cells);
    else
        quern_emit_row(task, cells, count);
    own->any_group = true;
}

static void set_up(quern_task *task)
{
    const qn_group_plan *plan = quern_context(task);
    qn_group_task *own = quern_state(task);
    own->numbers = quern_alloc(task, (plan->shape.measures + 1) * sizeof *own->numbers);
    own->summaries = quern_alloc(task, plan->aggregate_count * sizeof *own->summaries);
    if (!own->numbers || !own->summaries)
        return;
    for (size_t i = 0; i < plan->shape.measures; i++)
        own->numbers[i].total = quern_total_new(task);
    for (size_t i = 0; i < plan->number_bag_count; i++)
        own->numbers[plan->bag_targets[i]].ranking = qn_ranking_new(task);
    bool takes_batches = !plan->top.limit;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const qn_group_column *c = &plan->aggregates[i];
        size_t state_size = c->aggregate->state_size;
        own->summaries[i] =
            (qn_summary){&c->field,
                         c->percent,
                         &own->rows,
                         &own->numbers[c->measure],
                         own->words + c->words_at,
                         .state = state_size ? quern_alloc(task, state_size) : NULL};
        takes_batches &= c->aggregate->result_each != NULL;
    }
    size_t row_bytes = (plan->key_count + plan->aggregate_count) * sizeof *own->lone_cells;
    own->lone_cells = takes_batches ? quern_alloc(task, QUERN_SINGLE_BATCH * row_bytes) : NULL;
}

static inline void clear_group(const qn_group_plan *plan, qn_group_task *own)
{
    const qn_group_shape *shape = &plan->shape;
    own->rows = 0;
    for (size_t i = 0; i < shape->own_words + shape->distincts; i++)
        own->words[qn_group_measure_at(*shape, shape->measures) + i] = 0;
    for (size_t i = 0; i < shape->measures; i++) {
        own->numbers[i].count = own->numbers[i].addends = 0;
        own->numbers[i].places = 0;
    }
    for (size_t i = 0; i < plan->bag_count; i++)
        if (i < plan->number_bag_count)
            qn_ranking_clear(own->numbers[plan->bag_targets[i]].ranking);
        else
            own->summaries[plan->bag_targets[i] - QN_GROUP_MAX_FIELDS].value = (quern_value){0};
}

static inline int64_t rows_in(qn_group_shape shape, const int64_t *words)
{
    return shape.rows ? words[qn_group_words(shape) - 1] : words[HEAD] >> SCALE_BITS;
}

static inline void add_state(quern_task *task, const qn_group_plan *plan, qn_group_task *own,
                             const int64_t *words)
{
    const qn_group_shape *shape = &plan->shape;
    size_t counters_at = qn_group_counters_at(*shape),
           counters_end = counters_at + shape->distincts;
    own->rows += rows_in(*shape, words);
    for (size_t i = 0; i < shape->measures; i++)
        add_measure(task, &own->numbers[i], words + qn_group_measure_at(*shape, i),
                    shape->extremes);
    if (shape->own_words)
        qn_group_merge_own_words(plan, own->words, words);
    for (size_t at = counters_at; at < counters_end; at++)
        own->words[at] += words[at];
}

/* emit_group for each of a batch, a column at a time. */
static void emit_lone_groups(quern_task *task, const qn_group_plan *plan, qn_group_task *own,
                             quern_bytes *keys, const quern_value *states, size_t count)
{
    const qn_group_shape shape = plan->shape;
    size_t width = plan->key_count + plan->aggregate_count, first = 0;
    quern_value *cells = own->lone_cells;
    qn_lone_groups groups;
    groups.count = count;
    groups.step = width;
    for (size_t i = 0; i < count; i++) {
        groups.states[i] = (const void *)states[i].bytes.data;
        groups.rows[i] = rows_in(shape, groups.states[i]);
    }
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const qn_group_column *c = &plan->aggregates[i];
        c->aggregate->result_each(task, &groups, qn_group_measure_at(shape, c->measure),
                                  &own->summaries[i].room, cells + plan->key_count + i);
    }
    if (quern_failed(task))
        return;
    for (size_t i = 0; plan->bare_key && i < count; i++)
        cells[i * width] = (quern_value){QUERN_BYTES, {keys[i]}};
    for (size_t i = 0; !plan->bare_key && i < count; i++) {
        own->key_cells.size = 0;
        if (!decode_key(task, plan, &keys[i], &own->key_cells, cells + i * width))
            return;
        if (own->key_cells.size) { /* the next key may need that room */
            quern_emit_row_each(task, cells + first * width, width, i + 1 - first);
            first = i + 1;
        }
    }
    quern_emit_row_each(task, cells + first * width, width, count - first);
}

static void reduce(quern_task *task, quern_bytes key, quern_values *values)
{
    const qn_group_plan *plan = quern_context(task);
    qn_group_task *own = quern_state(task);
    clear_group(plan, own);
    const void *state;
    for (quern_value value; quern_next_state(values, &state, &value);)
        if (state)
            add_state(task, plan, own, state);
        else
            receive(task, plan, own, value.bytes);
    emit_group(task, plan, own, key);

    quern_bytes keys[QUERN_SINGLE_BATCH];
    quern_value states[QUERN_SINGLE_BATCH];
    for (size_t count; (count = quern_next_singles(values, keys, states));) {
        if (own->lone_cells)
            emit_lone_groups(task, plan, own, keys, states, count);
        for (size_t i = 0; !own->lone_cells && i < count; i++) {
            clear_group(plan, own);
            add_state(task, plan, own, (const void *)states[i].bytes.data);
            emit_group(task, plan, own, keys[i]);
        }
    }
}

/* Without keys there is always one row, also for no input. */
static void emit_empty_total(quern_task *task)
{
    qn_group_task *own = quern_state(task);
    if (!own->any_group && !quern_failed(task))
        emit_group(task, quern_context(task), own, quern_text(""));
}

/* ---- With --distinct: the first job's reducer ---- */

static void flush_distinct_counts(quern_task *task)
{
    const qn_group_plan *plan = quern_context(task);
    qn_group_task *own = quern_state(task);
    if (own->any_group)
        quern_emit(task, quern_buffer_bytes(&own->key),
                   (quern_bytes){(const char *)own->words, plan->fold.state_size});
    memset(own->words, 0, plan->fold.state_size);
    own->any_group = false;
}

/* No group's key is a prefix of another's. */
static bool is_in_current_group(const qn_group_task *own, quern_bytes key)
{
    return own->any_group && key.size >= own->key.size &&
           quern_equal((quern_bytes){key.data, own->key.size}, quern_buffer_bytes(&own->key));
}

static void start_group(quern_task *task, const qn_group_plan *plan, qn_group_task *own,
                        quern_bytes key)
{
    quern_value cells[QN_GROUP_MAX_FIELDS];
    quern_bytes rest = key;
    decode_key(task, plan, &rest, &own->key_cells, cells);
    flush_distinct_counts(task);
    own->key.size = 0;
    own->any_group = quern_append(task, &own->key, (quern_bytes){key.data, key.size - rest.size});
}

/* A key that is longer than its group's stands for one distinct value. A group's keys follow one
 * another, so they are counted in one state. Other pairs pass through. */
static void reduce_distinct(quern_task *task, quern_bytes key, quern_values *values)
{
    const qn_group_plan *plan = quern_context(task);
    qn_group_task *own = quern_state(task);
    if (!is_in_current_group(own, key))
        start_group(task, plan, own, key);
    if (key.size > own->key.size) {
        size_t which = plan->shape.distincts > 1 ? (size_t)key.data[key.size - 1] : 0;
        own->words[qn_group_counters_at(plan->shape) + which]++;
        return;
    }
    const void *state;
    for (quern_value value; quern_next_state(values, &state, &value);)
        if (state)
            quern_emit(task, key, (quern_bytes){state, plan->fold.state_size});
        else
            quern_emit_value(task, key, &value);
}

void qn_group_plan_reduce(quern_task *task, quern_job *job, qn_group_plan *plan)
{
    if (plan->shape.distincts) {
        quern_job *second = quern_alloc(task, sizeof *second);
        if (!second)
            return;
        *second = *job;
        second->prepare = NULL;
        second->map = NULL;
        second->map_teardown = NULL;
        second->map_pair = quern_emit_value;
        job->reduce = reduce_distinct;
        job->reduce_teardown = flush_distinct_counts;
        job->teardown_only_flushes = true;
        job->then = second;
        job = second;
    }
    job->reduce_setup = set_up;
    job->reduce = reduce;
    job->reduce_teardown = plan->key_count == 0 ? emit_empty_total : NULL;
    qn_top_follow(task, job, plan->key_count, &plan->top);
}
