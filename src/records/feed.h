/* feed.h: where a parser delivers its records, and its errors.
 *
 * A parser knows nothing of who consumes them. It calls the qn_feed_ functions below, and returns
 * as soon as one of them says that the feed has closed. */
#ifndef QN_FEED_H
#define QN_FEED_H

#include <quern.h>

#include <stdatomic.h>

/* A batch of rows from a format that stores typed columns. The ops are quern_vector_*. */
typedef struct qn_vectors qn_vectors;
typedef struct qn_vector_ops {
    quern_status (*texts)(qn_vectors *vectors, size_t field, const quern_batch **texts,
                          quern_error *err);
    size_t (*numbers)(qn_vectors *vectors, size_t field, quern_numbers *numbers);
    bool (*codes)(qn_vectors *vectors, size_t field, quern_codes *codes);
} qn_vector_ops;

struct qn_vectors {
    const qn_vector_ops *ops;
    size_t row_count;
};

/* What is known of a field in some rows, without reading them. */
typedef enum qn_bounds_kind {
    QN_NO_BOUNDS,
    QN_BOUNDS_OF_TEXT,
    QN_BOUNDS_OF_NUMBERS,
    QN_BOUNDS_OF_TIMES,
} qn_bounds_kind;

typedef struct qn_bounds {
    qn_bounds_kind kind;
    quern_bytes least, greatest; /* as text; they need not occur, and may have been cut short */
    bool lacks_nulls, is_all_null;
    bool may_have_nan; /* which the bounds leave out */
} qn_bounds;

typedef struct qn_feed {
    /* The consumer. These have the types of a job's own functions, so that a record reaches map in
     * one call. `context` is only ever passed back to them. */
    void (*map)(quern_task *context, quern_bytes record);
    size_t (*map_rows)(quern_task *context, const quern_batch *fields, size_t count); /* or NULL */
    /* For a parser that sets `vectors`. Each may be NULL. The second lists the rows of the batch
     * that pass --where, or returns false if each must be tested by `map`. Where there is a `sift`,
     * `map_vectors` may get only rows that it has listed. */
    size_t (*map_vectors)(quern_task *context, size_t count);
    bool (*sift)(quern_task *context, uint8_t *places, size_t *count);
    /* Whether no row within the bounds can pass --where. May be NULL. */
    bool (*rules_out)(quern_task *context, size_t field, const qn_bounds *bounds);
    void (*on_bad_record)(quern_task *context, const char *format, ...) QUERN_PRINTF(2);
    void (*on_bad_input)(quern_task *context, const char *format, ...) QUERN_PRINTF(2);
    void (*on_count)(quern_task *context, const char *counter, int64_t amount);
    quern_task *context;
    const quern_status *status; /* the feed closes when this is not QUERN_OK */
    const atomic_bool *cancelled;
    _Atomic uint64_t *shown_offset;

    /* The current record */
    quern_bytes record;
    uint64_t offset;
    uint64_t line; /* lines before it, in this extent; the parser keeps count */
    const quern_value *fields;
    struct qn_binding *binding; /* if it is a row */
    uint64_t count;

    qn_vectors *vectors;
    uint64_t generation; /* of their dictionaries */

    /* The rows of the last batch that map need not get, if `has_skips` */
    bool has_skips, skips[QUERN_ROW_BATCH];
} qn_feed;

/* Makes `record` the current one, to which messages refer. */
static inline void qn_feed_locate(qn_feed *feed, quern_bytes record, uint64_t offset)
{
    feed->record = record;
    feed->offset = offset;
    atomic_store_explicit(feed->shown_offset, offset, memory_order_relaxed);
}

static inline bool qn_feed_is_open(const qn_feed *feed)
{
    return *feed->status == QUERN_OK &&
           !atomic_load_explicit(feed->cancelled, memory_order_relaxed);
}

/* Returns false if the parser must return at once, leaving `line` as it is. */
static inline bool qn_feed_record(qn_feed *feed, quern_bytes record, uint64_t offset)
{
    qn_feed_locate(feed, record, offset);
    feed->count++;
    feed->map(feed->context, record);
    return qn_feed_is_open(feed);
}

/* Offers many rows at once to a feed that has `map_rows`. Returns how many it took. */
static inline size_t qn_feed_batch(qn_feed *feed, const quern_batch *fields, size_t count)
{
    size_t taken = feed->map_rows(feed->context, fields, count);
    taken = taken < count ? taken : count;
    feed->count += taken;
    feed->line += taken;
    return taken;
}

/* Reports a bad record, which the consumer may skip. Returns as qn_feed_record does. */
static inline bool qn_feed_reject(qn_feed *feed, quern_bytes record, uint64_t offset,
                                  const quern_error *cause)
{
    qn_feed_locate(feed, record, offset);
    feed->on_bad_record(feed->context, "%s", cause->message);
    return qn_feed_is_open(feed);
}

/* Reports that nothing can be read from this record on. The feed closes. */
static inline void qn_feed_fail(qn_feed *feed, quern_bytes record, uint64_t offset,
                                const quern_error *cause)
{
    qn_feed_locate(feed, record, offset);
    feed->on_bad_input(feed->context, "%s", cause->message);
}

static inline void qn_feed_count(qn_feed *feed, const char *counter, int64_t amount)
{
    feed->on_count(feed->context, counter, amount);
}

#endif
