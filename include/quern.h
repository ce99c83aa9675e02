/* quern.h: MapReduce in C. This page has what a first job needs.
 *
 * A complete job, for `quern run wordcount.c books/`:
 *
 *     #include <quern.h>
 *
 *     static void map(quern_task *task, quern_bytes line)
 *     {
 *         for (quern_bytes word; quern_next_word(&line, &word);)
 *             quern_emit_int(task, word, 1);
 *     }
 *
 *     QUERN_JOB(.map = map, .fold = &quern_sum);
 *
 * Map turns each record into pairs of a key and a value. quern groups the pairs by key, and calls
 * reduce once for each key. Keys arrive in byte order, and a key's values in input order.
 *
 * Bytes that quern passes to you are valid until your function returns or asks for the next ones.
 * Bytes that you pass to quern are copied. Each task runs on one thread, but many tasks run at
 * once. A task may run more than once; the pairs and counters of only one attempt are used.
 *
 * This header includes the rest of the API, so you need no other:
 *
 *     quern/text.h   buffers, words, regular expressions, exact numbers, times and sort keys
 *     quern/rows.h   the named fields of CSV, JSON Lines, logs and tables
 *     quern/run.h    more calls for tasks; your own folds, sources and sinks; running a job from
 *                    your own program, and watching it */
#ifndef QUERN_H
#define QUERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define QUERN_VERSION "0.1.0"
#define QUERN_ABI_VERSION 2
#define QUERN_PRINTF(at) __attribute__((format(printf, (at), (at) + 1)))

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Bytes and values ---- */

/* Any bytes, with no terminating NUL. */
typedef struct quern_bytes {
    const char *data;
    size_t size;
} quern_bytes;

static inline quern_bytes quern_text(const char *text)
{
    quern_bytes bytes = {text, strlen(text)};
    return bytes;
}

static inline bool quern_equal(quern_bytes a, quern_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Takes the next word off the front of `text`. Words are separated by ASCII whitespace. */
bool quern_next_word(quern_bytes *text, quern_bytes *word);

/* Pair files store these numbers, so they never change. */
typedef enum quern_type {
    QUERN_NULL = 0,
    QUERN_BYTES = 1,
    QUERN_INT = 2,
    QUERN_DOUBLE = 3,
    QUERN_DECIMAL = 4, /* an exact number of any width, as text: -?digits[.digits] */
    QUERN_JSON = 5,    /* JSON text that is neither a string nor null, kept as it was written */
    /* A SQLite blob. It occurs only in a job that `writes_records` into a table. Files, including
     * pair files, store it as QUERN_BYTES. */
    QUERN_BLOB = 6,
} quern_type;

typedef struct quern_value {
    quern_type type;
    union {
        quern_bytes bytes; /* for BYTES, DECIMAL, JSON and BLOB; empty for NULL */
        int64_t integer;
        double real;
    };
} quern_value;

/* ---- Map and reduce ---- */

typedef struct quern_task quern_task;
typedef struct quern_values quern_values;

/* Emits a pair. In reduce, or in the map of a map-only job, the pair is a result, and is printed as
 * `key TAB value`. If the value's `data` is NULL, only the key is printed. */
void quern_emit(quern_task *task, quern_bytes key, quern_bytes value);
void quern_emit_int(quern_task *task, quern_bytes key, int64_t value);
void quern_emit_double(quern_task *task, quern_bytes key, double value);
void quern_emit_value(quern_task *task, quern_bytes key, const quern_value *value);

/* In reduce: each takes the key's next value, or returns false if none is left. Values are
 * streamed, so they need not fit in memory, and can be read only once. Numbers and text are
 * converted to the type that you ask for; text that is not such a number fails the task. */
bool quern_next_value(quern_values *values, quern_bytes *value);
bool quern_next_int(quern_values *values, int64_t *value);
bool quern_next_double(quern_values *values, double *value);
bool quern_next_typed(quern_values *values, quern_value *value);

/* A reducer that emits every pair unchanged. A job that uses it sorts its pairs. */
void quern_identity(quern_task *task, quern_bytes key, quern_values *values);

/* A fold combines a key's values as map emits them, and serves as the reducer too. It is the
 * fastest way through quern. quern/run.h shows how to write your own.
 *
 * These four take integers, doubles, and text that is a decimal number. A sum is exact: it never
 * overflows or rounds. A mean is rounded to 17 significant digits, or to the sum's decimal places
 * if that keeps more. Missing values (see quern_is_missing) are skipped; if a key has no others,
 * its sum is 0 and the other results are empty. */
typedef struct quern_fold quern_fold;
extern const quern_fold quern_sum, quern_min, quern_max, quern_mean;
/* Counts a key's values, whatever they are. */
extern const quern_fold quern_tally;

/* ---- Inside a task ---- */

/* Fails the job, without a retry. The call returns, but later emits do nothing and no more values
 * arrive. In map, the record's file and line are added to the message. */
void quern_fail(quern_task *task, const char *format, ...) QUERN_PRINTF(2);

/* Reports that map's record is bad. Call it before you emit anything for the record. The job fails,
 * unless `skip_bad_records` allows the record to be skipped, counted and listed. */
void quern_reject(quern_task *task, const char *format, ...) QUERN_PRINTF(2);

/* Whether the task has failed or been cancelled. Check it in long loops of your own. */
bool quern_failed(const quern_task *task);

/* The last value given by `--set NAME=VALUE`, or NULL. */
const char *quern_param(const quern_task *task, const char *name);
/* The same as an integer. A value that is not an integer fails the task. */
int64_t quern_param_int(quern_task *task, const char *name, int64_t otherwise);

/* Adds to a named counter. A job may have 1,000 counters. */
void quern_count(quern_task *task, const char *name, int64_t amount);

/* The task's own `state_size` bytes, and the job's shared `context`. */
void *quern_state(const quern_task *task);
void *quern_context(const quern_task *task);

/* Returns zeroed memory, which counts against the memory budget. It is freed when the task ends or,
 * if `prepare` asked for it, when the job ends. If there is none, it fails the task and returns
 * NULL. */
void *quern_alloc(quern_task *task, size_t size);

/* ---- The job ---- */

/* What map gets as one record. */
typedef enum quern_records {
    QUERN_LINES,       /* a line without its end; or a row, if the job wants fields */
    QUERN_LINE_BLOCKS, /* many whole lines at once, with their ends, for a job that scans */
    QUERN_WHOLE_FILES, /* a whole file, decompressed, up to the limit on a record's size */
    QUERN_FIXED_SIZE,  /* `record_size` bytes */
    QUERN_ROWS,        /* a row of CSV, JSON Lines or a log, for quern_field */
} quern_records;

typedef struct quern_column quern_column; /* in quern/rows.h */
typedef struct quern_batch quern_batch;
typedef struct quern_source quern_source; /* in quern/run.h */
typedef struct quern_sink quern_sink;
typedef struct quern_sizes quern_sizes;

/* Most jobs set only `map`, and `fold` or `reduce`. A job with neither of those two is map-only:
 * nothing is sorted, and the results are in input order. */
typedef struct quern_job {
    void (*map)(quern_task *task, quern_bytes record);
    const quern_fold *fold;
    void (*reduce)(quern_task *task, quern_bytes key, quern_values *values);

    /* Shrinks a map task's pairs before the shuffle, for work that does not fit a fold. It may see
     * a value any number of times, or never, so the results must not depend on whether it ran. */
    void (*combine)(quern_task *task, quern_bytes key, quern_values *values);

    /* The next job of a chain, which maps over this job's results. That job has `map_pair` instead
     * of `map`, and so does a job that reads pair files. */
    const struct quern_job *then;
    void (*map_pair)(quern_task *task, quern_bytes key, const quern_value *value);

    /* Each task gets `state_size` zeroed bytes; see quern_state. Set-up runs before the task's
     * first record or key. Tear-down runs after the last, even if the task has failed. Both may
     * emit. Each pass of a combiner counts as a task of its own.
     *
     * A job with `reduce_teardown` can keep state from key to key. So it gets exactly one reduce
     * task, even on empty input, unless the option `partitions` is set. */
    size_t state_size;
    void (*map_setup)(quern_task *task);
    void (*map_teardown)(quern_task *task);
    void (*combine_setup)(quern_task *task);
    void (*combine_teardown)(quern_task *task);
    void (*reduce_setup)(quern_task *task);
    void (*reduce_teardown)(quern_task *task);

    /* Runs once in each process, before any task. It gets a copy of the job, which it may change.
     * Use it to read parameters and side files into `context`. It must do the same in every
     * process. */
    void (*prepare)(quern_task *task, struct quern_job *job);
    void *context; /* see quern_context; all tasks share it, so they must only read it */
    /* Runs once, after `prepare` and before any task, in the process that called quern_run. Use it
     * to put files in quern_work_folder. */
    void (*stage)(quern_task *task);

    /* Your own partitioner: returns the key's partition, a number below `partitions`. */
    size_t (*partition)(quern_task *task, quern_bytes key, size_t partitions);

    /* Input and output. */
    quern_records records;
    size_t record_size;
    const char *cut_at; /* a line over 64 KiB may be cut into records after any of these bytes */
    bool keeps_files_apart;     /* each map task reads one file, which its set-up can ask for */
    const quern_source *source; /* your own input, instead of files */
    const quern_sink *sink;     /* your own output, for a chain's last job, unless one is named */

    /* The results' columns, for outputs that name them. The default is `key` and `value`. */
    const quern_column *columns;
    size_t column_count;
    /* Set this if the results are input records. They then end with the input's separator. */
    bool writes_records;

    /* Set this if map, combine and reduce have no side effects, cannot crash on malformed input,
     * and give results that depend only on the input, the parameters, the side files and
     * `depends_on`. quern can then start a split before it knows exactly where the first record
     * begins, run a backup of a slow task, resume without being asked, and use a cache. Set it in
     * each job of a chain. */
    bool pure;
    /* Set this if map reads only quern_fields, and never its record. A database then sends only
     * those columns. */
    bool reads_only_fields;
    /* Set this if `reduce_teardown` only emits what reduce has held back, and the next job's
     * results do not depend on where that happens. The job may then have many reduce tasks. */
    bool teardown_only_flushes;
    /* A faster form of a pure `map`, which quern may use on CSV and TSV. It gets a batch for each
     * wanted field, does what `map` would do for as many of the first rows as it can, and returns
     * their number. The other rows go to `map`. It must stop at a row that `map` would reject. */
    size_t (*map_rows)(quern_task *task, const quern_batch *fields, size_t row_count);

    /* Returns a line of advice for the user, or NULL. It runs when all tasks are done, in the
     * process that called quern_run, and can read their notes (see quern_note). In a chain, only
     * the first job's is called. */
    const char *(*advise)(quern_task *task);

    const quern_sizes *sizes; /* quern sets this itself */

    /* As `map_rows`, for Parquet. It asks for each field in the form that it needs, with the
     * quern_vector_* calls. */
    size_t (*map_vectors)(quern_task *task, size_t row_count);
} quern_job;

/* Makes a source file a job for `quern run`. Its arguments are members of quern_job. */
#define QUERN_JOB(...)                                                                             \
    const int quern_job_abi = QUERN_ABI_VERSION;                                                   \
    const quern_sizes quern_job_sizes = QUERN_SIZES;                                               \
    const quern_job quern_job_entry = {__VA_ARGS__}
extern const int quern_job_abi;
extern const quern_sizes quern_job_sizes;
extern const quern_job quern_job_entry;

/* Each part needs the ones before it. */
#include "quern/text.h"

#include "quern/rows.h"

#include "quern/run.h"

#include "quern/session.h"

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
