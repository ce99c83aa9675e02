/* aggregate.h: the aggregates of `quern group`, such as --sum and --max.
 *
 * To add one, define `const qn_aggregate_kind qn_NAME_aggregate` in a new file of this folder, and
 * add a line to QN_AGGREGATES. It says what it needs to know of a group, and computes its cell from
 * that. `group` gathers the usual facts (`needs`); for others it has words of its own (`merge`). */
#ifndef QN_AGGREGATE_H
#define QN_AGGREGATE_H

#include "jobs/aggregates/ranking.h"
#include "jobs/field.h"

/* X(name, argument, help): the option --NAME, whose column is NAME_FIELD. */
#define QN_AGGREGATES(X)                                                                           \
    X(count, NULL, "the number of rows (the default)")                                             \
    X(sum, "F", "the exact sum of a field")                                                        \
    X(min, "F", "its least number; with F:time, its earliest time")                                \
    X(max, "F", "its greatest number, or its latest time")                                         \
    X(mean, "F", "its mean")                                                                       \
    X(median, "F", "its exact median")                                                             \
    X(percentile, "F:P", "its exact percentile P, as in took:95")                                  \
    X(stddev, "F", "its standard deviation, as of a sample")                                       \
    X(first, "F", "its first value that is not empty")                                             \
    X(last, "F", "its last such value")                                                            \
    X(distinct, "F", "how many different values it has")

/* Facts that `group` gathers itself. Aggregates of the same field share the work. */
enum {
    QN_NEEDS_ROWS = 1,
    QN_NEEDS_SUM = 2,      /* `sum` and `places` of qn_numbers */
    QN_NEEDS_COUNT = 4,    /* its `count` */
    QN_NEEDS_EXTREMES = 8, /* its `count`, `least` and `greatest` */
    QN_NEEDS_RANKS = 16,   /* its `ranking` */
    QN_NEEDS_NUMBERS = QN_NEEDS_SUM | QN_NEEDS_COUNT | QN_NEEDS_EXTREMES | QN_NEEDS_RANKS,
    /* Each of these goes with no other. */
    QN_NEEDS_DISTINCT = 32, /* the number of different values, in words[0] */
    QN_NEEDS_FIRST = 64,    /* `value` of qn_summary */
    QN_NEEDS_LAST = 128,    /* likewise */
};

/* A number with its own copy of its digits. */
typedef struct qn_kept_number {
    quern_number number;
    quern_buffer digits;
} qn_kept_number;

static inline void qn_keep_number(quern_task *task, qn_kept_number *kept, quern_number number)
{
    if (number.wide.size) {
        kept->digits.size = 0;
        quern_append(task, &kept->digits, number.wide);
        number.wide = (quern_bytes){kept->digits.data, kept->digits.size};
    }
    kept->number.digits = number.digits;
    kept->number.scale = number.scale;
    kept->number.wide = number.wide;
}

/* A measure is the words of a state that sum up one field. HEAD holds the count of its numbers, and
 * in its low bits their scale. */
enum { HEAD, SUM, LEAST, GREATEST };
enum { SCALE_BITS = 5, SCALE_MASK = (1 << SCALE_BITS) - 1 };

/* The numbers in one field of a group, without the missing ones. */
typedef struct qn_numbers {
    uint64_t count;
    int places; /* the most decimal places that any of them has */
    qn_kept_number sum, least, greatest;
    size_t addends;     /* of `sum`; from the second on, they go into `total` */
    quern_total *total; /* `result` may use it as scratch space */
    qn_ranking *ranking;
} qn_numbers;

/* What one aggregate knows of the current group, in a reduce task. */
typedef struct qn_summary {
    const qn_field *field;
    quern_number percent;
    const int64_t *rows;
    qn_numbers *numbers;
    const int64_t *words;
    quern_value value;
    void *state;       /* zeroed once for each task, so `result` must reset it for the next group */
    quern_buffer room; /* for the text of the cell */
} qn_summary;

/* Several groups that have just one state each, as most do where there are many. */
typedef struct qn_lone_groups {
    size_t count;
    int64_t rows[QUERN_SINGLE_BATCH];
    const int64_t *states[QUERN_SINGLE_BATCH];
    size_t step; /* from a cell to that of the next group */
} qn_lone_groups;

typedef struct qn_aggregate_kind {
    quern_type type; /* of its column; QUERN_NULL for that of its field */
    quern_value (*result)(quern_task *task, qn_summary *group);
    unsigned needs;

    /* Its own words in the fold's state, where all zeros stand for no rows. In map, `start` fills
     * the zeroed words from one row, or rejects the row and returns false. `merge` adds the words
     * of later rows, and must be associative. */
    size_t words;
    bool (*start)(quern_task *task, const qn_field *field, int64_t *words);
    void (*merge)(int64_t *words, const int64_t *next);

    /* Instead of `start`, for one that needs numbers: fills the words of `count` rows from their
     * measures. The rows are `step` words apart. A measure holds 0 for a number that is missing or
     * wide. In reduce, `take_wide` gets the wide ones. */
    void (*start_each)(const int64_t *measure, int64_t *words, size_t step, size_t count);
    void (*take_wide)(qn_summary *group, const quern_number *number);

    size_t state_size; /* of `group->state` */

    /* A faster `result` for lone groups, in whose states its measure is at `measure_at`. May be
     * NULL. */
    void (*result_each)(quern_task *task, const qn_lone_groups *groups, size_t measure_at,
                        quern_buffer *room, quern_value *cells);

    /* If set, the field may be written F:time, and that aggregate is then used instead. */
    const struct qn_aggregate_kind *for_times;
    bool takes_percent; /* the field is written F:P, and the column is pP_F */
} qn_aggregate_kind;

#define QN_DECLARE_AGGREGATE(name, argument, help)                                                 \
    extern const qn_aggregate_kind qn_##name##_aggregate;
QN_AGGREGATES(QN_DECLARE_AGGREGATE)

#endif
