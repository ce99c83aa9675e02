/* The fold of `quern group`. group.h describes its state. */
#include "jobs/group.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define USUAL(condition) __builtin_expect(!!(condition), 1)

ALWAYS_INLINE bool add_alike(int64_t *measure, const int64_t *next, bool extremes)
{
    int64_t sum;
    if (__builtin_add_overflow(measure[SUM], next[SUM], &sum))
        return false;
    measure[HEAD] += next[HEAD] & ~(int64_t)SCALE_MASK;
    measure[SUM] = sum;
    if (extremes) {
        measure[LEAST] = next[LEAST] < measure[LEAST] ? next[LEAST] : measure[LEAST];
        measure[GREATEST] = next[GREATEST] > measure[GREATEST] ? next[GREATEST] : measure[GREATEST];
    }
    return true;
}

ALWAYS_INLINE bool copy_at_scale(int64_t *copy, const int64_t *measure, int64_t scale, size_t words)
{
    int places = (int)(scale - (measure[HEAD] & SCALE_MASK));
    copy[HEAD] = measure[HEAD] + places;
    for (size_t i = SUM; i < words; i++) {
        copy[i] = measure[i];
        if (!quern_shift_digits(&copy[i], places))
            return false;
    }
    return true;
}

/* For measures of different scales, or without a number. */
static __attribute__((noinline)) bool add_unlike(int64_t *measure, const int64_t *next,
                                                 bool extremes)
{
    size_t words = extremes ? GREATEST + 1 : SUM + 1;
    int64_t first[GREATEST + 1] = {0}, second[GREATEST + 1] = {0};
    int64_t scale = measure[HEAD] & SCALE_MASK, next_scale = next[HEAD] & SCALE_MASK;
    scale = next_scale > scale ? next_scale : scale;
    if (!copy_at_scale(first, measure, scale, words) ||
        !copy_at_scale(second, next, scale, words) ||
        (measure[HEAD] && next[HEAD] && !add_alike(first, second, extremes)))
        return false;
    const int64_t *result = measure[HEAD] ? first : second;
    for (size_t i = 0; i < words; i++)
        measure[i] = result[i];
    return true;
}

ALWAYS_INLINE bool are_alike(const int64_t *measure, const int64_t *next)
{
    return USUAL(((measure[HEAD] ^ next[HEAD]) & SCALE_MASK) == 0) && USUAL(measure[HEAD]) &&
           USUAL(next[HEAD]);
}

/* Returns false, with `measure` unchanged, if it is full. */
ALWAYS_INLINE bool add_measure(int64_t *measure, const int64_t *next, bool extremes)
{
    if (are_alike(measure, next))
        return add_alike(measure, next, extremes);
    return add_unlike(measure, next, extremes);
}

bool qn_group_add_measure(int64_t *measure, const int64_t *next, bool extremes)
{
    return add_measure(measure, next, extremes);
}

void qn_group_merge_own_words(const qn_group_plan *plan, int64_t *state, const int64_t *next)
{
    for (size_t i = 0; i < plan->merger_count; i++) {
        const qn_group_column *c = plan->mergers[i];
        c->aggregate->merge(state + c->words_at, next + c->words_at);
    }
}

static __attribute__((noinline)) bool add_any_measures(int64_t *state, const int64_t *next,
                                                       size_t count, bool extremes)
{
    /* If one measure is full, none may change. So they are added in a copy. */
    int64_t sums[QN_GROUP_MAX_WORDS];
    size_t step = extremes ? GREATEST + 1 : SUM + 1;
    memcpy(sums, state, count * step * sizeof *sums);
    for (size_t at = 0; at < count * step; at += step)
        if (!add_measure(sums + at, next + at, extremes))
            return false;
    memcpy(state, sums, count * step * sizeof *sums);
    return true;
}

ALWAYS_INLINE bool merge_shaped(int64_t *state, const int64_t *next, qn_group_shape shape)
{
    size_t step = qn_group_measure_at(shape, 1), end = qn_group_measure_at(shape, shape.measures);
    bool is_usual = true;
#pragma GCC unroll 4
    for (size_t at = 0; at < end; at += step) {
        int64_t sum;
        is_usual = is_usual && are_alike(state + at, next + at) &&
                   !__builtin_add_overflow(state[at + SUM], next[at + SUM], &sum);
    }
    if (USUAL(is_usual)) {
#pragma GCC unroll 4
        for (size_t at = 0; at < end; at += step)
            add_alike(state + at, next + at, shape.extremes);
    } else if (!(shape.measures == 1
                     ? add_unlike(state, next, shape.extremes)
                     : add_any_measures(state, next, shape.measures, shape.extremes))) {
        return false;
    }
    for (size_t at = qn_group_counters_at(shape); at < qn_group_words(shape); at++)
        state[at] += next[at];
    return true;
}

static bool merge_any(quern_task *task, void *state, const void *next)
{
    const qn_group_plan *plan = quern_context(task);
    if (!merge_shaped(state, next, plan->shape))
        return false;
    if (plan->shape.own_words)
        qn_group_merge_own_words(plan, state, next);
    return true;
}

/* The usual shapes get a function each, in which the compiler drops the loops.
 * X(measures, extremes, rows) */
#define USUAL_SHAPES(X)                                                                            \
    X(1, 0, 0)                                                                                     \
    X(1, 0, 1) X(1, 1, 0) X(1, 1, 1) X(2, 0, 0) X(2, 0, 1) X(2, 1, 0) X(3, 0, 0) X(3, 0, 1)

#define DEFINE_MERGE(m, e, r)                                                                      \
    static bool merge_##m##e##r(quern_task *task, void *state, const void *next)                   \
    {                                                                                              \
        (void)task;                                                                                \
        return merge_shaped(state, next, (qn_group_shape){m, .extremes = (e), .rows = (r)});       \
    }
USUAL_SHAPES(DEFINE_MERGE)

#define LIST_MERGE(m, e, r) {{m, .extremes = (e), .rows = (r)}, merge_##m##e##r},
static const struct usual_shape {
    qn_group_shape shape;
    bool (*merge)(quern_task *task, void *state, const void *next);
} usual_shapes[] = {USUAL_SHAPES(LIST_MERGE){.merge = NULL}};

quern_fold qn_group_fold(qn_group_shape shape)
{
    quern_fold fold = {.state_size = qn_group_words(shape) * sizeof(int64_t), .merge = merge_any};
    for (const struct usual_shape *usual = usual_shapes; usual->merge; usual++)
        if (usual->shape.measures == shape.measures && usual->shape.extremes == shape.extremes &&
            usual->shape.rows == shape.rows && !shape.own_words && !shape.distincts)
            fold.merge = usual->merge;
    if (qn_group_words(shape) == 1 && !shape.own_words) {
        fold.merge = quern_sum.merge;
        fold.traits = quern_sum.traits;
    }
    return fold;
}
