/* group.h: what the files of `quern group` share. group.c plans the job, group_map.c makes a state
 * of each row, group_codes.c adds up the rows of a few groups without that, group_state.c merges
 * states, group_bags.c gathers what fits no state, and group_reduce.c makes the results. None of
 * them knows a particular aggregate; those are in aggregates/.
 *
 * A state is an array of 64-bit words:
 *
 *     a measure for each field that is read as a number | the aggregates' own words |
 *     a counter for each field whose distinct values are counted | the number of rows
 *
 * A number that is too wide for a measure bypasses the fold and goes to the reducer, and so does a
 * state that is full. The result is therefore exact, however the rows were gathered into states. */
#ifndef QN_GROUP_H
#define QN_GROUP_H

#include "jobs/aggregates/aggregate.h"
#include "jobs/top.h"

typedef struct qn_group_shape {
    size_t measures, own_words, distincts;
    bool extremes; /* measures have a LEAST and a GREATEST */
    /* With millions of groups, a smaller state is a faster one. So the number of rows is left out
     * if nobody needs it, or if all measures are only sums. In that case a missing number counts as
     * a 0, and a measure's count is the number of rows. */
    bool rows, only_sums;
} qn_group_shape;

enum { QN_GROUP_MAX_WORDS = QUERN_MAX_STATE_SIZE / sizeof(int64_t) };

/* Where each part of a state starts, in words. */
static inline size_t qn_group_measure_at(qn_group_shape shape, size_t measure)
{
    return measure * (shape.extremes ? GREATEST + 1 : SUM + 1);
}

static inline size_t qn_group_counters_at(qn_group_shape shape)
{
    return qn_group_measure_at(shape, shape.measures) + shape.own_words;
}

static inline size_t qn_group_words(qn_group_shape shape)
{
    return qn_group_counters_at(shape) + shape.distincts + shape.rows;
}

/* `scale` is QUERN_NULL_SCALE for a missing number. */
static inline void qn_group_start_measure(qn_group_shape shape, int64_t *measure, int64_t digits,
                                          int scale)
{
    measure[HEAD] = scale >= 0 ? 1 << SCALE_BITS | scale : shape.only_sums << SCALE_BITS;
    measure[SUM] = digits;
    if (shape.extremes)
        measure[LEAST] = measure[GREATEST] = digits;
}

/* One aggregate of one field, which makes a column of the results. */
typedef struct qn_group_column {
    const qn_aggregate_kind *aggregate;
    const char *name; /* of its option */
    qn_field field;
    quern_number percent;
    size_t measure;  /* if it needs numbers */
    size_t words_at; /* where a state has its own words, or its counter */
} qn_group_column;

enum { QN_GROUP_MAX_FIELDS = 64 };

typedef struct qn_group_plan {
    qn_group_shape shape;
    size_t key_count, aggregate_count;
    /* If set, a pair's key is the text of the only key field. Otherwise it is built from all the
     * key fields with quern_key_text. */
    bool bare_key;
    bool keeps_nulls; /* a byte before each key field tells a null from empty text */
    bool adds_codes;  /* see group_codes.c */
    bool calls_start; /* some aggregate has `start` */
    /* A group's bags: those of numbers, then those of text. Targets are as in qn_group_send. */
    size_t bag_count, number_bag_count, bag_targets[QN_GROUP_MAX_FIELDS];
    size_t merger_count;
    const qn_group_column
        *mergers[QN_GROUP_MAX_FIELDS]; /* the aggregates with words of their own */
    qn_field keys[QN_GROUP_MAX_FIELDS], measures[QN_GROUP_MAX_FIELDS],
        distincts[QN_GROUP_MAX_FIELDS];
    qn_group_column aggregates[QN_GROUP_MAX_FIELDS];
    quern_column columns[2 * QN_GROUP_MAX_FIELDS];
    quern_fold fold;
    qn_top_plan top;
} qn_group_plan;

/* The fold for the plan's shape. The plan must be the job's context. */
quern_fold qn_group_fold(qn_group_shape shape);
/* Returns false, with `measure` unchanged, if it is full. */
bool qn_group_add_measure(int64_t *measure, const int64_t *next, bool extremes);
/* Merges the aggregates' own words of one state into those of another. */
void qn_group_merge_own_words(const qn_group_plan *plan, int64_t *state, const int64_t *next);

/* Sends text past the fold, to the reducer. `target` is the index of a measure, for a wide number
 * or packed ones, or else QN_GROUP_MAX_FIELDS plus the index of the aggregate that the text is for.
 */
void qn_group_send(quern_task *task, quern_bytes key, size_t target, quern_bytes text);

typedef struct qn_group_bags {
    quern_buffer arena, slots, spare_slots;
    size_t group_count;
} qn_group_bags;

/* In map: puts the numbers of up to QUERN_ROW_BATCH rows in their groups' bags; or the texts of the
 * current record. The last call, map's tear-down, empties the bags. */
void qn_group_bag_numbers(quern_task *task, const qn_group_plan *plan, const quern_bytes *keys,
                          const int64_t *states, size_t count);
void qn_group_bag_texts(quern_task *task, const qn_group_plan *plan, quern_bytes key);
void qn_group_send_bags(quern_task *task);

/* In map: each adds up the rows by their keys' codes, and returns how many it has taken, or
 * QN_NOT_CODED. The second gets `numbers` for each measure. The last, map's tear-down, emits what
 * they hold. */
#define QN_NOT_CODED SIZE_MAX
enum { QN_MAX_BATCHED_MEASURES = 16 };
size_t qn_group_add_vectors(quern_task *task, const qn_group_plan *plan, size_t count);
size_t qn_group_add_texts(quern_task *task, const qn_group_plan *plan, const quern_bytes *keys,
                          const quern_numbers *numbers, size_t count);
void qn_group_send_coded(quern_task *task);

void qn_group_map(quern_task *task, quern_bytes row);
/* Chooses the form of the keys, and the faster maps that suit the input's `format`. */
void qn_group_plan_map(quern_job *job, qn_group_plan *plan, const char *format);
/* Adds the reducer to `job`, and the jobs that must follow it. */
void qn_group_plan_reduce(quern_task *task, quern_job *job, qn_group_plan *plan);

/* What a task keeps. Map needs only the members before `numbers`. */
typedef struct qn_group_task {
    quern_buffer key, text, digits;
    quern_buffer key_cells;
    qn_group_bags bags;
    struct qn_coded_groups *coded;                       /* made when first needed */
    struct qn_time_keys *time_keys[QN_GROUP_MAX_FIELDS]; /* made when first needed */
    qn_numbers *numbers;                                 /* one for each measure */
    qn_summary *summaries;                               /* one for each aggregate */
    int64_t rows, words[QN_GROUP_MAX_WORDS]; /* of the current group; measures are in `numbers` */
    quern_value *lone_cells; /* for a batch of lone groups, if all aggregates have `result_each` */
    qn_top_offers offers;
    bool any_group;
} qn_group_task;

#endif
