#include "task/api/spill.h"

#include "task/api/values.h"

void qn_spill_init(qn_spill *spill, quern_task *task, size_t limit_bytes, qn_spill *combined,
                   qn_run_writer *runs)
{
    qn_attempt *attempt = task->attempt;
    const qn_link *link = attempt->link;
    *spill = (qn_spill){.attempt = attempt,
                        .fold = link->job.fold,
                        .hashes_keys = link->hashes_keys,
                        .key = {.budget = &attempt->budget},
                        .combined = combined,
                        .runs = runs};
    qn_buffer_init(&spill->buffer, spill->fold, task, limit_bytes, &attempt->budget);
    spill->buffer.done_bytes = &attempt->progress->done_bytes;
    spill->buffer.input_bytes = attempt->spec->input_bytes;
    bool combines = (spill->fold && !qn_fold_counts_repeats(spill->fold)) || link->job.combine;
    if (!combined && !(combines && attempt->trace.limit))
        qn_dealer_init(&spill->dealer, &spill->buffer, runs, &attempt->runs, limit_bytes,
                       attempt->runtime->limits.packs_runs);
    runs->counts_repeats = qn_fold_counts_repeats(spill->fold);
    task->spill = spill;
    const qn_fold_traits *traits = qn_traits_of(spill->fold);
    bool takes_ints = spill->fold && traits->start_from_int &&
                      traits->start_from_int == spill->fold->start &&
                      spill->fold->state_size == sizeof(int64_t);
    task->sums = takes_ints && !spill->hashes_keys ? &spill->buffer : NULL;
    task->values = !spill->fold && !spill->hashes_keys ? &spill->buffer : NULL;
    task->states =
        spill->fold && !spill->fold->start && !spill->hashes_keys ? &spill->buffer : NULL;
}

static void release_buffers(qn_spill *spill)
{
    qn_buffer_release(&spill->buffer);
    if (spill->buffer.is_dealt)
        qn_dealer_release(&spill->dealer);
}

void qn_spill_release(qn_spill *spill)
{
    release_buffers(spill);
    qn_region_release(&spill->key);
}

/* A trace shows what combining has left in order of key, and sorted pairs are a run too. */
static void write_traced(qn_spill *spill, qn_cursor *pairs)
{
    qn_attempt *attempt = spill->attempt;
    qn_traced_cursor traced;
    pairs = qn_attempt_trace_pairs(attempt, QUERN_STEP_COMBINED, pairs, &traced);
    quern_error err;
    quern_status st = qn_write_sorted(pairs, spill->runs, &err);
    if (st == QUERN_OK)
        st = qn_run_writer_finish(spill->runs, &attempt->runs, &err);
    if (st != QUERN_OK)
        qn_attempt_fail(attempt, st, "%s", err.message);
}

static void combine(qn_spill *spill, qn_cursor *pairs)
{
    qn_attempt *attempt = spill->attempt;
    const quern_job *job = &attempt->link->job;
    /* The record that filled the buffer is not to blame for what the combiner does. */
    qn_aside aside = qn_set_record_aside(attempt);
    quern_task task;
    qn_task_init(&task, attempt);
    task.spill = spill->combined;
    qn_task_begin(&task, job->combine_setup);
    qn_reduced totals = qn_reduce_each_key(&task, pairs, job->combine);
    qn_task_end(&task, job->combine_teardown);
    qn_attempt_count(attempt, "quern.combine_input_pairs", totals.pairs);
    qn_take_record_back(attempt, aside);
}

static void pass_on(qn_spill *spill, bool ends_run)
{
    qn_buffer *buffer = &spill->buffer;
    if (spill->key_counts)
        qn_key_counts_take(spill->key_counts, buffer);
    if (buffer->is_dealt && qn_attempt_is_on(spill->attempt)) {
        quern_error err;
        quern_status st = qn_deal(&spill->dealer, ends_run, &err);
        if (st == QUERN_OK)
            return;
        qn_attempt_fail(spill->attempt, st, "%s", err.message);
    }
    if (!qn_buffer_is_empty(buffer) && qn_attempt_is_on(spill->attempt)) {
        qn_cursor *pairs = qn_buffer_sort(buffer, qn_buffer_list(buffer, 0));
        (spill->combined ? combine : write_traced)(spill, pairs);
    }
    qn_buffer_clear(buffer);
    qn_buffer_count_run(buffer);
}

void qn_spill_flush(qn_spill *spill)
{
    pass_on(spill, true);
}

static bool is_too_large(const qn_spill *spill, size_t entry_bytes)
{
    return entry_bytes > qn_clamp(spill->buffer.limit_bytes / 4, 4 * QN_KIB, 16 * QN_MIB);
}

bool qn_spill_make_room(qn_spill *spill, size_t entry_bytes)
{
    if (is_too_large(spill, entry_bytes) || !qn_attempt_is_on(spill->attempt))
        return false;
    if (spill->key_counts)
        qn_key_counts_take(spill->key_counts, &spill->buffer);
    quern_error err;
    quern_status st = qn_buffer_make_room(&spill->buffer, entry_bytes, &err);
    while (st == QUERN_NO_MEMORY && !qn_buffer_is_empty(&spill->buffer)) {
        pass_on(spill, false);
        st = qn_buffer_make_room(&spill->buffer, entry_bytes, &err);
    }
    if (st != QUERN_OK)
        qn_attempt_fail(spill->attempt, st, "the buffer for pairs: %s", err.message);
    return spill->attempt->status == QUERN_OK;
}

/* A pair that is large beside the buffer is a run of its own, after those of the earlier pairs. The
 * buffers make way for its copy. */
static void write_alone(qn_spill *spill, const qn_pair *pair)
{
    qn_attempt *attempt = spill->attempt;
    if (qn_pair_body_bytes(pair) > QN_MAX_PAIR_BYTES)
        qn_attempt_fail(attempt, QUERN_FAILED, "a pair of %zu bytes is over the limit of 2 GB",
                        qn_pair_body_bytes(pair));
    for (qn_spill *each = spill; each; each = each->combined) {
        qn_spill_flush(each);
        release_buffers(each);
    }
    spill->buffer.earlier_pairs++;
    if (attempt->status == QUERN_OK)
        attempt->status = qn_run_writer_add(spill->runs, pair, &attempt->error);
    if (attempt->status == QUERN_OK)
        attempt->status = qn_run_writer_finish(spill->runs, &attempt->runs, &attempt->error);
}

static inline bool fits(qn_spill *spill, size_t entry_bytes)
{
    return QN_LIKELY(qn_buffer_fits(&spill->buffer, entry_bytes)) ||
           qn_spill_make_room(spill, entry_bytes);
}

static QN_NOINLINE void write_state_alone(qn_spill *spill, quern_bytes key, const char *state)
{
    int64_t words[QUERN_MAX_STATE_SIZE / 8];
    char packed[sizeof words / 8 * QN_PACKED_BYTES];
    memcpy(words, state, spill->fold->state_size);
    write_alone(spill,
                &(qn_pair){key, .value = qn_pack_state(packed, words, spill->fold->state_size),
                           .type = QN_STATE});
}

static inline void add_state(qn_spill *spill, quern_bytes key, const char *state)
{
    size_t size = spill->fold->state_size;
    if (!fits(spill, qn_state_entry_bytes(key.size, size))) {
        write_state_alone(spill, key, state);
        return;
    }
    qn_copy_words(qn_buffer_add_state(&spill->buffer, key, size), state, size);
}

void qn_spill_add_states(qn_spill *spill, const quern_bytes *keys, size_t count, const char *states,
                         size_t step)
{
    for (size_t taken; count; count -= taken, keys += taken, states += taken * step) {
        qn_key_places left_out;
        taken = qn_buffer_add_states(&spill->buffer, keys, count, states, step, &left_out);
        for (size_t i = 0; i < left_out.count; i++)
            add_state(spill, keys[left_out.places[i]], states + left_out.places[i] * step);
    }
}

static inline void add_value(qn_spill *spill, const qn_pair *pair)
{
    if (fits(spill, qn_value_entry_bytes(pair)))
        qn_buffer_add_value(&spill->buffer, pair);
    else
        write_alone(spill, pair);
}

/* Returns false if the value is no state, and must travel as it is. */
static QN_NOINLINE bool start_state(qn_spill *spill, quern_task *task, quern_bytes key,
                                    const quern_value *value)
{
    const quern_fold *fold = spill->fold;
    int64_t state[QUERN_MAX_STATE_SIZE / 8];
    memset(state, 0, fold->state_size);
    if (fold->start) {
        if (!fold->start(task, state, value))
            return false;
    } else if (value->type == fold->state_type && fold->state_size == sizeof *state &&
               (value->type == QUERN_INT || value->type == QUERN_DOUBLE)) {
        *state = value->integer;
    } else if (value->type == QUERN_JSON) {
        return false;
    } else {
        quern_fail(task, "a fold with no `start` takes values of %zu bytes", fold->state_size);
        return true;
    }
    add_state(spill, key, (const char *)state);
    return true;
}

static QN_NOINLINE quern_bytes with_partition(qn_spill *spill, quern_task *task, quern_bytes key)
{
    qn_attempt *attempt = spill->attempt;
    const qn_link *link = attempt->link;
    size_t partition = link->job.partition ? link->job.partition(task, key, link->partitions)
                                           : qn_partition_of(&link->partitioner, key);
    if (partition >= link->partitions)
        quern_fail(task,
                   "the job's partition function chose part %zu for the key \"%s\", of 0 to %zu",
                   partition, qn_excerpt_of(key).text, link->partitions - 1);
    if (attempt->status == QUERN_OK)
        attempt->status =
            qn_region_grow(&spill->key, QN_PARTITION_BYTES + key.size, &attempt->error);
    if (attempt->status != QUERN_OK)
        return key;
    qn_partition_prefix(spill->key.data, partition);
    qn_put(spill->key.data + QN_PARTITION_BYTES, key);
    return qn_bytes(spill->key.data, QN_PARTITION_BYTES + key.size);
}

void qn_spill_add(qn_spill *spill, quern_task *task, quern_bytes key, quern_bytes order,
                  const quern_value *value)
{
    if (spill->hashes_keys)
        key = with_partition(spill, task, key);
    const quern_fold *fold = spill->fold;
    if (fold && !fold->start && value->type == QUERN_BYTES &&
        value->bytes.size == fold->state_size) {
        add_state(spill, key, value->bytes.data);
        return;
    }
    if (fold && start_state(spill, task, key, value))
        return;
    char room[QN_PACKED_BYTES];
    add_value(spill, &(qn_pair){key, order, qn_value_pack(value, room), value->type});
}

void qn_spill_add_pair(qn_spill *spill, quern_task *task, qn_pair pair)
{
    if (spill->hashes_keys)
        pair.key = with_partition(spill, task, pair.key);
    if (pair.type != QN_STATE) {
        add_value(spill, &pair);
        return;
    }
    int64_t state[QUERN_MAX_STATE_SIZE / 8];
    qn_unpack_state(pair.value, state, spill->fold->state_size);
    add_state(spill, pair.key, (const char *)state);
}
