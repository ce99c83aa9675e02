/* `quern group` on keys that have codes: places in a dictionary of the file's, or of the task's.
 *
 * Where the dictionaries are small, a row's codes pick its group from an array, and its numbers are
 * added there. No state is built for the row. A group is emitted once for each generation of the
 * dictionaries, and the fold does the rest. */
#include "jobs/group.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* With more, a row group has too few rows for each. */
enum { MAX_COMBINATIONS = 16384 };

#define OF_TEXTS UINT64_MAX

typedef struct coded_group {
    uint32_t combination, key_start;
} coded_group;

typedef struct qn_coded_groups {
    uint64_t generation; /* or OF_TEXTS */
    size_t count;
    int64_t spared_pairs; /* the rows that have been added, less the states that have left alone */
    quern_buffer states, keys, groups;
    uint16_t numbers[MAX_COMBINATIONS]; /* of each combination's group, from 1; or 0 */
} qn_coded_groups;

static coded_group *group_at(const qn_coded_groups *coded, size_t index)
{
    return (coded_group *)(void *)coded->groups.data + index;
}

static quern_bytes key_at(const qn_coded_groups *coded, size_t index)
{
    size_t start = group_at(coded, index)->key_start;
    size_t end =
        index + 1 < coded->count ? group_at(coded, index + 1)->key_start : coded->keys.size;
    return (quern_bytes){quern_buffer_bytes(&coded->keys).data + start, end - start};
}

void qn_group_send_coded(quern_task *task)
{
    const qn_group_plan *plan = quern_context(task);
    qn_coded_groups *coded = ((qn_group_task *)quern_state(task))->coded;
    if (!coded)
        return;
    for (size_t first = 0, count; first < coded->count; first += count) {
        quern_bytes keys[QUERN_ROW_BATCH];
        for (count = 0; count < QUERN_ROW_BATCH && first + count < coded->count; count++) {
            keys[count] = key_at(coded, first + count);
            coded->numbers[group_at(coded, first + count)->combination] = 0;
        }
        quern_emit_each(task, keys, count, coded->states.data + first * plan->fold.state_size,
                        plan->fold.state_size);
    }
    /* A row counts as a pair, as it does when the fold adds it. */
    quern_count(task, "quern.map_output_pairs", coded->spared_pairs - (int64_t)coded->count);
    coded->spared_pairs = 0;
    coded->count = coded->states.size = coded->keys.size = coded->groups.size = 0;
}

/* ---- Finding each row's group ---- */

/* Returns false if some key has no codes, or there are too many combinations. */
static bool combine_codes(quern_task *task, const qn_group_plan *plan, uint32_t *combinations,
                          uint64_t *generation)
{
    uint64_t limit = 1;
    memset(combinations, 0, QUERN_ROW_BATCH * sizeof *combinations);
    for (size_t i = 0; i < plan->key_count; i++) {
        quern_codes key;
        if (!quern_vector_codes(task, plan->keys[i].index, &key) ||
            (limit *= key.limit) > MAX_COMBINATIONS)
            return false;
        uint32_t codes[QUERN_ROW_BATCH]; /* a copy, so that the compiler uses vectors */
        memcpy(codes, key.codes, sizeof codes);
        for (size_t row = 0; row < QUERN_ROW_BATCH; row++)
            combinations[row] = combinations[row] * key.limit + codes[row];
        *generation = key.generation;
    }
    return true;
}

static bool add_group(quern_task *task, const qn_group_plan *plan, qn_coded_groups *coded,
                      uint32_t combination, quern_bytes key)
{
    coded_group group = {combination, (uint32_t)coded->keys.size};
    if (!quern_reserve(task, &coded->states, plan->fold.state_size) ||
        !quern_append(task, &coded->keys, key) ||
        !quern_append(task, &coded->groups, (quern_bytes){(const char *)&group, sizeof group}))
        return false;
    memset(coded->states.data + coded->states.size, 0, plan->fold.state_size);
    coded->states.size += plan->fold.state_size;
    coded->numbers[combination] = (uint16_t)++coded->count;
    return true;
}

/* Gives a group to each row that lacks one. Returns false if the task has failed. */
static bool add_groups(quern_task *task, const qn_group_plan *plan, qn_coded_groups *coded,
                       const uint32_t *combinations, const quern_bytes *keys, size_t count)
{
    for (size_t row = 0; row < count; row++)
        if (!coded->numbers[combinations[row]] &&
            !add_group(task, plan, coded, combinations[row], keys[row]))
            return false;
    return true;
}

static bool make_keys(quern_task *task, const qn_group_plan *plan, size_t count, quern_bytes *keys)
{
    const quern_batch *chosen[QN_GROUP_MAX_FIELDS];
    for (size_t i = 0; i < plan->key_count; i++)
        if (!(chosen[i] = quern_vector_texts(task, plan->keys[i].index)))
            return false;
    return quern_key_marked_texts(task, &((qn_group_task *)quern_state(task))->key, chosen,
                                  plan->key_count, plan->key_count, keys, count);
}

/* Sets where each row's state starts, in words. Returns false if some row has no group. */
static bool find_groups(const qn_coded_groups *coded, const uint32_t *combinations, size_t count,
                        uint32_t words, uint32_t *starts)
{
    uint32_t all = 0;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        uint32_t index = coded->numbers[combinations[row]] - 1U;
        starts[row] = index * words;
        all |= index;
    }
    return all != UINT32_MAX;
}

/* ---- Adding ---- */

/* A measure that is full leaves alone, in a state of its own. */
static __attribute__((noinline)) void add_slowly(quern_task *task, size_t start, size_t at,
                                                 int64_t digits, int scale)
{
    const qn_group_plan *plan = quern_context(task);
    qn_coded_groups *coded = ((qn_group_task *)quern_state(task))->coded;
    int64_t *measure = (int64_t *)(void *)coded->states.data + start + at, next[GREATEST + 1];
    size_t size = qn_group_measure_at(plan->shape, 1) * sizeof *measure;
    qn_group_start_measure(plan->shape, next, digits, scale);
    if (measure[HEAD] && qn_group_add_measure(measure, next, plan->shape.extremes))
        return;
    if (measure[HEAD]) {
        int64_t full[QN_GROUP_MAX_WORDS];
        memset(full, 0, plan->fold.state_size);
        memcpy(full + at, measure, size);
        coded->spared_pairs--;
        quern_emit(task, key_at(coded, start / qn_group_words(plan->shape)),
                   (quern_bytes){(const char *)full, plan->fold.state_size});
    }
    memcpy(measure, next, size);
}

ALWAYS_INLINE void add_numbers(quern_task *task, int64_t *states, size_t at, const uint32_t *starts,
                               const quern_numbers *numbers, size_t count, bool extremes)
{
    enum { FEW_PLACES = 8 };
    static const int64_t powers[FEW_PLACES] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    for (size_t row = 0; row < count; row++) {
        int64_t *measure = states + starts[row] + at, head = measure[HEAD], digits, sum;
        /* A null's scale, and one above the measure's, make this too large. */
        uint64_t places = (uint64_t)(head & SCALE_MASK) - (uint8_t)numbers->scales[row];
        if (RARELY(places >= FEW_PLACES) || RARELY(extremes && !head) ||
            RARELY(__builtin_mul_overflow(numbers->digits[row], powers[places], &digits)) ||
            RARELY(__builtin_add_overflow(measure[SUM], digits, &sum))) {
            add_slowly(task, starts[row], at, numbers->digits[row], (int)numbers->scales[row]);
            continue;
        }
        measure[HEAD] = head + (1 << SCALE_BITS);
        measure[SUM] = sum;
        if (extremes) {
            measure[LEAST] = digits < measure[LEAST] ? digits : measure[LEAST];
            measure[GREATEST] = digits > measure[GREATEST] ? digits : measure[GREATEST];
        }
    }
}

static void add_rows(quern_task *task, const qn_group_shape shape, qn_coded_groups *coded,
                     const uint32_t *starts, const quern_numbers *numbers, size_t measures,
                     size_t count)
{
    int64_t *states = (int64_t *)(void *)coded->states.data;
    for (size_t i = 0; i < measures; i++)
        if (shape.extremes)
            add_numbers(task, states, qn_group_measure_at(shape, i), starts, &numbers[i], count,
                        true);
        else
            add_numbers(task, states, qn_group_measure_at(shape, i), starts, &numbers[i], count,
                        false);
    for (size_t row = 0, last = qn_group_words(shape) - 1; shape.rows && row < count; row++)
        states[starts[row] + last]++;
    coded->spared_pairs += (int64_t)count;
}

/* Returns NULL if the task has failed. */
static qn_coded_groups *groups_of(quern_task *task, uint64_t generation)
{
    enum { MOST_KEY_BYTES = 1 << 20 };
    qn_group_task *own = quern_state(task);
    if (!own->coded && !(own->coded = quern_alloc(task, sizeof *own->coded)))
        return NULL;
    if (own->coded->generation != generation || own->coded->keys.size > MOST_KEY_BYTES)
        qn_group_send_coded(task);
    own->coded->generation = generation;
    return own->coded;
}

size_t qn_group_add_vectors(quern_task *task, const qn_group_plan *plan, size_t count)
{
    uint32_t combinations[QUERN_ROW_BATCH], starts[QUERN_ROW_BATCH];
    uint64_t generation = 0;
    if (!combine_codes(task, plan, combinations, &generation))
        return QN_NOT_CODED;
    qn_coded_groups *coded = groups_of(task, generation);
    if (!coded)
        return 0;
    quern_numbers numbers[QN_MAX_BATCHED_MEASURES];
    size_t measures = 0;
    for (; measures < plan->shape.measures; measures++) {
        size_t read =
            quern_vector_numbers(task, plan->measures[measures].index, &numbers[measures]);
        count = read < count ? read : count;
    }
    quern_bytes keys[QUERN_ROW_BATCH];
    while (!find_groups(coded, combinations, count, (uint32_t)qn_group_words(plan->shape), starts))
        if (!make_keys(task, plan, count, keys) ||
            !add_groups(task, plan, coded, combinations, keys, count))
            return 0;
    add_rows(task, plan->shape, coded, starts, numbers, measures, count);
    return count;
}

size_t qn_group_add_texts(quern_task *task, const qn_group_plan *plan, const quern_bytes *keys,
                          const quern_numbers *numbers, size_t count)
{
    quern_codes key;
    uint32_t starts[QUERN_ROW_BATCH];
    if (!quern_text_codes(task, keys, count, &key) || key.limit > MAX_COMBINATIONS)
        return QN_NOT_CODED;
    qn_coded_groups *coded = groups_of(task, OF_TEXTS);
    if (!coded)
        return 0;
    while (!find_groups(coded, key.codes, count, (uint32_t)qn_group_words(plan->shape), starts))
        if (!add_groups(task, plan, coded, key.codes, keys, count))
            return 0;
    add_rows(task, plan->shape, coded, starts, numbers, plan->shape.measures, count);
    return count;
}
