/* The quern_emit family: each call ends in the task's spill or its rows. */
#include "task/api/spill.h"

#include <stdlib.h>

static inline void emit_row(quern_task *task, const quern_value *cells, size_t count)
{
    if (QN_UNLIKELY(!task->rows)) {
        quern_fail(task, task->spill
                             ? "only the results of a job can be rows; this code emits pairs"
                             : "nothing can be emitted here");
        return;
    }
    if (QN_UNLIKELY(task->is_traced))
        qn_trace_row(&task->attempt->trace, QUERN_STEP_RESULT, cells, count);
    task->row_count++;
    task->rows->style->format->write(task->rows, cells, count);
}

static inline void emit(quern_task *task, quern_bytes key, quern_bytes order,
                        const quern_value *value)
{
    if (task->spill) {
        if (QN_UNLIKELY(task->interceptor))
            task->interceptor(task, key, order, value);
        else
            qn_spill_add(task->spill, task, key, order, value);
        return;
    }
    /* The value has just been written, and one wide load would wait for those stores. */
    const quern_value cells[] = {{QUERN_BYTES, .bytes = key},
                                 {value->type, .bytes = {value->bytes.data, value->bytes.size}}};
    emit_row(task, cells, QN_COUNT_OF(cells));
}

static void add_to_spill(quern_task *task, quern_bytes key, quern_bytes order,
                         const quern_value *value)
{
    qn_spill_add(task->spill, task, key, order, value);
}

qn_emitter *qn_intercept_pairs(quern_task *task, qn_emitter *interceptor)
{
    qn_emitter *next = task->interceptor ? task->interceptor : add_to_spill;
    task->interceptor = interceptor;
    task->sums = task->states = task->values = NULL;
    return next;
}

void qn_flush_pairs(quern_task *task)
{
    qn_spill_flush(task->spill);
}

static inline quern_value value_of(quern_bytes bytes)
{
    return (quern_value){bytes.data ? QUERN_BYTES : QUERN_NULL, .bytes = bytes};
}

void quern_emit_value(quern_task *task, quern_bytes key, const quern_value *value)
{
    emit(task, key, (quern_bytes){0}, value);
}

static QN_NOINLINE void emit_any_bytes(quern_task *task, quern_bytes key, quern_bytes value)
{
    const quern_value typed = value_of(value);
    emit(task, key, (quern_bytes){0}, &typed);
}

static QN_NOINLINE QN_HOT void emit_bytes(quern_task *task, quern_bytes key, quern_bytes value)
{
    qn_buffer *values = task->values;
    const qn_pair pair = {key, .value = {value.data, value.data ? value.size : 0},
                          .type = value_of(value).type};
    if (values && QN_LIKELY(qn_buffer_fits(values, qn_value_entry_bytes(&pair))))
        qn_buffer_add_value(values, &pair);
    else
        emit_any_bytes(task, key, value);
}

/* Whether a state can go into the fold table by the way that has no call on it. */
QN_INLINE bool goes_straight_in(const qn_buffer *buffer, quern_bytes key, size_t state_size)
{
    return QN_LIKELY(qn_is_short_key(key) &&
                     qn_buffer_fits(buffer, qn_state_entry_bytes(16, state_size)));
}

void quern_emit(quern_task *task, quern_bytes key, quern_bytes value)
{
    qn_buffer *states = task->states;
    if (!states || value.size != states->state_size || !goes_straight_in(states, key, value.size)) {
        emit_bytes(task, key, value);
        return;
    }
    qn_copy_words(qn_buffer_add_state(states, key, value.size), value.data, value.size);
}

void quern_emit_each(quern_task *task, const quern_bytes *keys, size_t count, const void *values,
                     size_t value_size)
{
    if (task->states && value_size == task->states->state_size) {
        qn_spill_add_states(task->spill, keys, count, values, value_size);
        return;
    }
    for (size_t i = 0; i < count; i++)
        emit_bytes(task, keys[i], qn_bytes((const char *)values + i * value_size, value_size));
}

void quern_emit_double(quern_task *task, quern_bytes key, double value)
{
    emit(task, key, (quern_bytes){0}, &(quern_value){QUERN_DOUBLE, .real = value});
}

void quern_emit_ordered(quern_task *task, quern_bytes key, quern_bytes order, quern_bytes value)
{
    quern_value typed = value_of(value);
    if (task->spill && task->spill->fold)
        quern_fail(task, "a job with a fold cannot order its values");
    else
        emit(task, key, order, &typed);
}

void quern_emit_row(quern_task *task, const quern_value *cells, size_t count)
{
    emit_row(task, cells, count);
}

void quern_emit_row_each(quern_task *task, const quern_value *cells, size_t count, size_t row_count)
{
    if (row_count && task->rows && !task->is_traced && task->rows->style->format->write_each) {
        task->row_count += row_count;
        task->rows->style->format->write_each(task->rows, cells, count, row_count);
        return;
    }
    for (size_t row = 0; row < row_count; row++)
        emit_row(task, cells + row * count, count);
}

void qn_emit_values(quern_task *task, const quern_bytes *keys, const quern_value *values,
                    size_t count)
{
    if (task->spill) {
        for (size_t i = 0; i < count; i++)
            quern_emit_value(task, keys[i], &values[i]);
        return;
    }
    quern_value cells[2 * QUERN_SINGLE_BATCH];
    for (size_t i = 0; i < count; i++) {
        cells[2 * i].type = QUERN_BYTES;
        cells[2 * i].bytes = keys[i];
        cells[2 * i + 1] = values[i];
    }
    quern_emit_row_each(task, cells, 2, count);
}

static QN_NOINLINE void emit_any_int(quern_task *task, quern_bytes key, int64_t value)
{
    qn_buffer *sums = task->sums;
    size_t entry_bytes = qn_state_entry_bytes(key.size, sizeof value);
    if (sums && (qn_buffer_fits(sums, entry_bytes) || qn_spill_make_room(task->spill, entry_bytes)))
        *qn_buffer_add_state(sums, key, sizeof value) = value;
    else
        emit(task, key, (quern_bytes){0}, &(quern_value){QUERN_INT, .integer = value});
}

/* Counting is the commonest job, so a short key's way into the fold table has no call on it. */
void quern_emit_int(quern_task *task, quern_bytes key, int64_t value)
{
    qn_buffer *sums = task->sums;
    if (QN_LIKELY(sums && goes_straight_in(sums, key, sizeof value)))
        *qn_buffer_add_state(sums, key, sizeof value) = value;
    else
        emit_any_int(task, key, value);
}

void quern_emit_int_each(quern_task *task, const quern_bytes *keys, size_t count, int64_t value)
{
    if (task->sums) {
        qn_spill_add_states(task->spill, keys, count, (const char *)&value, 0);
        return;
    }
    for (size_t i = 0; i < count; i++)
        emit_any_int(task, keys[i], value);
}

static qn_rows *side_rows(quern_task *task, const char *name)
{
    qn_attempt *attempt = task->attempt;
    const qn_runtime *runtime = attempt->runtime;
    size_t i = 0, count = runtime->side_output_count;
    while (i < count && !quern_equal(runtime->side_outputs[i].name, quern_text(name)))
        i++;
    if (i == count)
        qn_attempt_fail(attempt, QUERN_USAGE, "the job needs --side-output %s=PATH", name);
    else if (attempt->is_preparing)
        quern_fail(task, "nothing can be emitted here");
    else if (!attempt->side_pieces &&
             !(attempt->side_pieces = calloc(count, sizeof *attempt->side_pieces)))
        qn_attempt_fail(attempt, QUERN_SYSTEM, "out of memory");
    else if (attempt->side_pieces[i] || (attempt->side_pieces[i] = qn_side_piece_open(attempt, i)))
        return &attempt->side_pieces[i]->rows;
    return NULL;
}

void quern_emit_to(quern_task *task, const char *name, quern_bytes key, quern_bytes value)
{
    const quern_value cells[] = {{QUERN_BYTES, .bytes = key}, value_of(value)};
    qn_rows *rows = side_rows(task, name);
    qn_trace_row(&task->attempt->trace, QUERN_STEP_SIDE_RESULT, cells, QN_COUNT_OF(cells));
    if (rows)
        rows->style->format->write(rows, cells, QN_COUNT_OF(cells));
}
