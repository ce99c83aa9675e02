#include "task/api/values.h"

#include "base/number.h"
#include "shuffle/slices.h"

struct quern_values {
    qn_cursor *cursor;
    quern_task *task;
    qn_attempt *attempt;
    const quern_fold *fold;
    quern_bytes key; /* a copy, if the cursor's would not outlive its next moves */
    /* Where the cursor is. It moves only when asked for more, so a value stays valid until then. */
    enum { TAKEN, IN_KEY, NEXT_KEY, AT_END } position;
    uint64_t pair_count, key_count;
    qn_reducer *reducer;

    int64_t state[QUERN_MAX_STATE_SIZE / 8];
    char text[QUERN_MAX_STATE_SIZE / 8 * QN_PACKED_BYTES + QN_SLACK];
};

static QN_NOINLINE void stop(quern_values *values)
{
    values->position = AT_END;
    if (values->cursor->status != QUERN_OK)
        qn_attempt_fail(values->attempt, values->cursor->status, "%s",
                        values->cursor->err->message);
}

/* Whether the cursor is at a value of this key that has not been taken. */
QN_INLINE bool peek(quern_values *values)
{
    if (values->position == TAKEN) {
        qn_cursor *cursor = values->cursor;
        if (QN_LIKELY(qn_attempt_is_on(values->attempt) && cursor->next(cursor))) {
            values->position = cursor->repeats_key || qn_equal_wide(cursor->pair.key, values->key)
                                   ? IN_KEY
                                   : NEXT_KEY;
            atomic_store_explicit(&values->attempt->progress->beats, ++values->pair_count,
                                  memory_order_relaxed);
        } else {
            stop(values);
        }
    }
    return values->position == IN_KEY;
}

static inline bool take_key(quern_values *values, qn_region *copy)
{
    const qn_pair *pair = &values->cursor->pair;
    quern_bytes key = {pair->key.data, pair->key.size};
    values->position = IN_KEY;
    if (QN_LIKELY(values->cursor->key_stays)) {
        values->key = key;
        return true;
    }
    if (QN_UNLIKELY(key.size >= copy->capacity)) {
        quern_error err;
        quern_status st = qn_region_reserve(copy, qn_max(key.size + 1, 4 * QN_KIB), &err);
        if (st != QUERN_OK) {
            qn_attempt_fail(values->attempt, st, "a key of %zu bytes: %s", key.size, err.message);
            return false;
        }
    }
    qn_put_wide(copy->data, key);
    values->key = qn_bytes(copy->data, key.size);
    return true;
}

qn_reduced qn_reduce_each_key(quern_task *task, qn_cursor *pairs, qn_reducer *reducer)
{
    qn_attempt *attempt = task->attempt;
    size_t prefix_bytes = qn_link_prefix_bytes(attempt->link);
    qn_region key_copy = {.budget = &attempt->budget};
    quern_values values = {
        pairs, task, attempt, attempt->link->job.fold, .position = TAKEN, .reducer = reducer};
    values.key.data = values.text;
    for (peek(&values); values.position != AT_END && take_key(&values, &key_copy);
         values.key_count++) {
        reducer(task, qn_skip(values.key, prefix_bytes), &values);
        while (peek(&values))
            values.position = TAKEN;
    }
    qn_region_release(&key_copy);
    return (qn_reduced){values.key_count, values.pair_count};
}

size_t quern_next_singles(quern_values *values, quern_bytes keys[QUERN_SINGLE_BATCH],
                          quern_value singles[QUERN_SINGLE_BATCH])
{
    while (peek(values))
        values->position = TAKEN;
    qn_cursor *cursor = values->cursor;
    size_t count =
        values->position == NEXT_KEY && cursor->next_singles && qn_attempt_is_on(values->attempt)
            ? cursor->next_singles(cursor, keys, singles)
            : 0;
    if (!count)
        return 0;
    values->key = keys[count - 1];
    values->position = TAKEN;
    values->key_count += count;
    values->pair_count += count - 1;
    for (size_t i = 0, prefix_bytes = qn_link_prefix_bytes(values->attempt->link);
         prefix_bytes && i < count; i++)
        keys[i] = qn_skip(keys[i], prefix_bytes);
    return count;
}

bool qn_is_the_reducer(const quern_values *values, qn_reducer *reducer)
{
    return values->reducer == reducer;
}

/* Takes the state under the cursor, and as many of those after it as will merge. */
QN_INLINE void take_states(quern_values *values)
{
    const quern_fold *fold = values->fold;
    const qn_pair *pair = &values->cursor->pair;
    qn_copy_words(values->state, pair->value.data, fold->state_size);
    for (values->position = TAKEN; peek(values) && pair->type == QN_STATE;
         values->position = TAKEN) {
        if (!fold->merge(values->task, values->state, pair->value.data))
            break;
    }
}

QN_INLINE bool next_state(quern_values *values, const void **state, quern_value *value)
{
    if (!peek(values) || values->attempt->status != QUERN_OK)
        return false;
    if (values->cursor->pair.type == QN_STATE && values->fold) {
        take_states(values);
        *state = values->state;
    } else {
        qn_value_unpack(&values->cursor->pair, value);
        values->position = TAKEN;
        *state = NULL;
    }
    return true;
}

bool quern_next_state(quern_values *values, const void **state, quern_value *value)
{
    quern_value unwanted;
    return next_state(values, state, value ? value : &unwanted);
}

bool qn_next_pair(quern_values *values, qn_pair *pair)
{
    if (!peek(values))
        return false;
    *pair = values->cursor->pair;
    pair->key = values->key;
    values->position = TAKEN;
    if (pair->type == QN_STATE && values->fold) {
        take_states(values);
        pair->value = qn_pack_state(values->text, values->state, values->fold->state_size);
    }
    return true;
}

static inline bool next_typed(quern_values *values, quern_value *value)
{
    const void *state;
    if (!next_state(values, &state, value))
        return false;
    if (!state)
        return true;
    quern_type type = values->fold->state_type;
    if (type == QUERN_INT || type == QUERN_DOUBLE)
        *value = (quern_value){type, .integer = values->state[0]};
    else
        *value = (quern_value){QUERN_BYTES, .bytes = {state, values->fold->state_size}};
    return true;
}

bool quern_next_typed(quern_values *values, quern_value *value)
{
    return next_typed(values, value);
}

static QN_HOT bool next_value(quern_values *values, quern_bytes *value)
{
    const qn_pair *pair = &values->cursor->pair;
    if (peek(values) && pair->type == QUERN_BYTES && values->attempt->status == QUERN_OK) {
        values->position = TAKEN;
        *value = qn_bytes(pair->value.data, pair->value.size);
        return true;
    }
    quern_value typed = {0};
    if (!next_typed(values, &typed))
        return false;
    *value = qn_value_text(&typed, values->text);
    return true;
}

bool quern_next_value(quern_values *values, quern_bytes *value)
{
    return next_value(values, value);
}

static bool refuse(quern_values *values, quern_bytes text, const char *wanted)
{
    size_t prefix_bytes = qn_link_prefix_bytes(values->attempt->link);
    quern_fail(values->task, "the value \"%s\" of the key \"%s\" is not %s",
               qn_excerpt_of(text).text, qn_excerpt_of(qn_skip(values->key, prefix_bytes)).text,
               wanted);
    return false;
}

bool quern_next_int(quern_values *values, int64_t *value)
{
    quern_value typed = {0};
    if (!next_typed(values, &typed))
        return false;
    if (QN_LIKELY(typed.type == QUERN_INT)) {
        *value = typed.integer;
        return true;
    }
    quern_bytes text = qn_value_text(&typed, values->text);
    return qn_parse_int(text, value) || refuse(values, text, "a 64-bit integer");
}

bool quern_next_double(quern_values *values, double *value)
{
    quern_value typed = {0};
    if (!next_typed(values, &typed))
        return false;
    if (typed.type != QUERN_INT && typed.type != QUERN_DOUBLE)
        return qn_parse_double(typed.bytes, value) || refuse(values, typed.bytes, "a number");
    *value = typed.type == QUERN_INT ? (double)typed.integer : typed.real;
    return true;
}

quern_bytes quern_value_order(const quern_values *values)
{
    return values->position == TAKEN ? values->cursor->pair.order : quern_text("");
}

void quern_identity(quern_task *task, quern_bytes key, quern_values *values)
{
    for (quern_value value; next_typed(values, &value);) {
        quern_bytes order = quern_value_order(values);
        if (task->spill && order.size)
            quern_emit_ordered(task, key, order, value.bytes);
        else
            quern_emit_value(task, key, &value);
    }
    if (values->fold || !qn_is_the_reducer(values, quern_identity))
        return;
    quern_bytes keys[QUERN_SINGLE_BATCH];
    quern_value singles[QUERN_SINGLE_BATCH];
    for (size_t count; (count = quern_next_singles(values, keys, singles));)
        qn_emit_values(task, keys, singles, count);
}

static bool keep_apart(quern_task *task, void *state, const void *next)
{
    (void)task, (void)state, (void)next;
    return false;
}

qn_reduced qn_reduce_range(quern_task *task, qn_reducer *reducer)
{
    qn_attempt *attempt = task->attempt;
    const qn_task_spec *spec = attempt->spec;
    const quern_fold *fold = attempt->link->job.fold;
    /* A trace shows each state that has come from a map task. */
    const quern_fold traced_fold = {fold ? fold->state_size : 0, .merge = keep_apart};
    const qn_slices_input input = {attempt->runtime->store,
                                   spec->runs,
                                   spec->run_count,
                                   spec->range,
                                   fold && task->is_traced ? &traced_fold : fold,
                                   task,
                                   attempt->runtime->limits.block_bytes,
                                   attempt->runtime->limits.open_files,
                                   &attempt->budget,
                                   &attempt->progress->done_bytes,
                                   attempt->runtime->limits.packs_runs};
    qn_slices slices;
    qn_traced_cursor traced;
    quern_error err;
    qn_reduced totals = {0};
    quern_status st = qn_slices_open(&slices, &input, &err);
    qn_cursor *pairs = &slices.cursor;
    if (st == QUERN_OK && spec->phase == QUERN_REDUCE)
        pairs = qn_attempt_trace_pairs(attempt, QUERN_STEP_GROUPED, pairs, &traced);
    if (st == QUERN_OK)
        totals = qn_reduce_each_key(task, pairs, reducer);
    else
        qn_attempt_fail(attempt, st, "reading %zu runs: %s", spec->run_count, err.message);
    if (attempt->status == QUERN_DAMAGED)
        attempt->outcome.lost_input = slices.failed_run;
    totals.pairs = slices.pair_count;
    qn_slices_release(&slices);
    return totals;
}
