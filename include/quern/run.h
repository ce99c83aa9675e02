/* quern/run.h: more calls for tasks; your own folds, sources and sinks; and how a program runs a
 * job and watches it. See docs/c-jobs.md and docs/library.md. */
#ifndef QUERN_H
#include "../quern.h" /* which includes this file in its turn */
#elif !defined(QUERN_RUN_H)
#define QUERN_RUN_H

/* ---- More ways to emit ---- */

/* Each emits `count` pairs, faster than a loop would. The first gives every key the same `value`.
 * The second takes each key's value from an array. */
void quern_emit_int_each(quern_task *task, const quern_bytes *keys, size_t count, int64_t value);
void quern_emit_each(quern_task *task, const quern_bytes *keys, size_t count, const void *values,
                     size_t value_size);

/* Secondary sort: reduce gets the key's values sorted by `order` (see "Sort keys" in text.h), and
 * then in input order. A job with a fold cannot use it. */
void quern_emit_ordered(quern_task *task, quern_bytes key, quern_bytes order, quern_bytes value);
/* In reduce: the `order` of the value that was taken last. */
quern_bytes quern_value_order(const quern_values *values);

/* Writes a result to the file given by `--side-output NAME=PATH`. Map's results come first, in
 * input order, then reduce's. The file appears together with the main output, and holds nothing
 * from attempts that failed. */
void quern_emit_to(quern_task *task, const char *name, quern_bytes key, quern_bytes value);

/* ---- More calls for tasks ---- */

/* Fails only this attempt, for a cause that may go away. The task runs again, up to `attempts`. */
void quern_retry(quern_task *task, const char *format, ...) QUERN_PRINTF(2);

/* Tells quern that a slow task is still working. Taking a record or a value does that too. */
void quern_progress(quern_task *task);

/* The bytes that this task may use in all. quern's own buffers take most of them, so a cache of
 * yours should stay below a sixteenth. No result should depend on this. */
size_t quern_memory_share(const quern_task *task);

/* Every parameter, as NAME=VALUE, in the order given. NULL ends the list. */
const char *const *quern_params(const quern_task *task);

/* The content of the file given by `--side-file NAME=PATH`, followed by a NUL. It is valid until
 * the job ends. An unknown name fails the task. */
quern_bytes quern_side_file(quern_task *task, const char *name);

/* A folder that every task can reach, on any machine. Start the name of each file that you put
 * there with "job-"; they are deleted when the job ends or resumes. Do not call this in `prepare`.
 * If it returns NULL, the task has failed. */
const char *quern_work_folder(quern_task *task);

/* Arranges for `release(object)` to be called just before the memory of quern_alloc is freed. If
 * that cannot be arranged, it calls `release` at once and returns false. */
bool quern_defer(quern_task *task, void (*release)(void *), void *object);

/* A stash holds values that you must read more than once, such as one side of a join. It moves to
 * disk when it grows large, and is freed as memory from quern_alloc is. Add the values, then rewind
 * before each pass over them. Clear it to use it again. */
typedef struct quern_stash quern_stash;
quern_stash *quern_stash_new(quern_task *task);
void quern_stash_add(quern_stash *stash, quern_bytes value);
void quern_stash_rewind(quern_stash *stash);
bool quern_stash_next(quern_stash *stash, quern_bytes *value);
void quern_stash_clear(quern_stash *stash);

/* Leaves a note of up to 200 bytes for the job's `advise`. Of several notes with one name, the
 * first in input order is kept. */
void quern_note(quern_task *task, const char *name, quern_bytes text);
/* In `advise`: the note of this name. `data` is NULL if no task left one. */
quern_bytes quern_noted(const quern_task *task, const char *name);

/* Where map's current record comes from: the name of its file, the index of the input that led to
 * the file, and the offset of its first byte after decompression and decoding. */
const char *quern_input_file(const quern_task *task);
size_t quern_input_index(const quern_task *task);
uint64_t quern_input_offset(const quern_task *task);

/* Ids that help to make side effects safe to repeat. Each is 32 hexadecimal digits, and is the same
 * in every attempt and after a resume. A record's id depends on its file, offset and content. */
typedef struct quern_id {
    char text[33];
} quern_id;
quern_id quern_task_id(const quern_task *task);
quern_id quern_record_id(const quern_task *task);

/* In map: a random number for the record. It depends on the seed and the input, and not on the
 * names of files or on how the work is divided. Call quern_want_random in `prepare` first. */
void quern_want_random(quern_task *task);
uint64_t quern_record_random(const quern_task *task, uint64_t seed);

/* In the `prepare` of a map-only job: stops reading at the record that brings the results to
 * `count`. The splits are then read one at a time. */
void quern_limit_results(quern_task *task, uint64_t count);

/* The number of a map task, or of the part that a reduce task writes, from 0. */
size_t quern_task_number(const quern_task *task);
/* How many attempts at this task were started before this one. */
unsigned quern_attempt_number(const quern_task *task);

/* ---- Your own fold ---- */

#define QUERN_MAX_STATE_SIZE 1024

/* A fold is a combiner with a small state of fixed size. quern keeps one state for each key in a
 * hash table, and merges each value into it as map emits it. A state is plain data, aligned to 8
 * bytes, and holds no pointers. */
struct quern_fold {
    size_t state_size; /* a multiple of 8, up to QUERN_MAX_STATE_SIZE */

    /* Turns one emitted value into a state; `state` is zeroed beforehand. Return false if the value
     * does not fit a state, and reduce will get the value itself.
     *
     * If this is NULL, map must emit states, as values of `state_size` bytes. It may also emit
     * QUERN_JSON values, which reduce gets as they are. */
    bool (*start)(quern_task *task, void *state, const quern_value *value);

    /* Merges `next`, which is later in the input, into `state`. It must be associative, but need
     * not be commutative. If the result would not fit, leave `state` unchanged and return false;
     * reduce will get both states. */
    bool (*merge)(quern_task *task, void *state, const void *next);

    /* The reducer, unless the job has its own. It reads with quern_next_state. */
    void (*reduce)(quern_task *task, quern_bytes key, quern_values *values);

    /* How quern_next_value and the like read a state: as one QUERN_INT or QUERN_DOUBLE, or else as
     * bytes. */
    quern_type state_type;

    /* Lets quern take short cuts with its own folds. Leave it NULL, or copy it with their `merge`.
     */
    const struct quern_fold_traits *traits;
};

/* In reduce: takes the key's next state. There is only one, unless `start` or `merge` returned
 * false. For a value that did not fit a state, `*state` is NULL and `*value` holds the value. */
bool quern_next_state(quern_values *values, const void **state, quern_value *value);

/* A faster way for a reducer with many keys. It ends the current key, takes some of the next keys
 * that have just one value each, and returns their number, which may be 0. Reduce is not called for
 * them, so the caller must do for each what it would have done. In a job with a fold, each value is
 * the bytes of a state. Keys and values last until the next call. */
enum { QUERN_SINGLE_BATCH = 64 };
size_t quern_next_singles(quern_values *values, quern_bytes keys[QUERN_SINGLE_BATCH],
                          quern_value singles[QUERN_SINGLE_BATCH]);

/* ---- Your own input and output ---- */

struct quern_source {
    size_t split_count;
    /* Passes each record of one split to quern_feed. It runs in a map task, so it may run for
     * several splits at once, and again for the same split. It must give the same records each
     * time. */
    void (*read)(quern_task *task, size_t split, void *context);
    void *context;
    /* Optional. Returns a name for the split, for messages, and sets its rough size in bytes. */
    const char *(*describe)(size_t split, uint64_t *bytes, void *context);
};

/* Maps one record. Returns false when the source should stop. */
bool quern_feed(quern_task *task, quern_bytes record);

typedef struct quern_error {
    char message[4096];
} quern_error;

/* A sink runs in the process that called quern_run, on one thread at a time. `write` gets each
 * result once, in order. Then `commit` is called if the job has succeeded. `abort` is called if the
 * job or `commit` has failed. Those two may be NULL. To fail, fill `error->message` and return
 * false. */
struct quern_sink {
    bool (*write)(void *context, quern_bytes key, const quern_value *value, quern_error *error);
    bool (*commit)(void *context, quern_error *error);
    void (*abort)(void *context);
    void *context;
};

/* A ready-made sink that collects the results in memory, outside the memory budget. Start from {0},
 * and pass what quern_collect returns as the option `sink`. A NUL follows each key, and each value
 * that is text. */
typedef struct quern_pair {
    quern_bytes key;
    quern_value value;
} quern_pair;

typedef struct quern_results {
    quern_pair *pairs;
    size_t count, capacity;
    quern_sink sink;
} quern_results;

const quern_sink *quern_collect(quern_results *results);
void quern_results_release(quern_results *results);

/* ---- Watching a job: the events that the option `on_event` gets ---- */

/* QUERN_MEASURE comes before reduce, and finds the bounds of `partitions` ranges of equal size. */
typedef enum quern_phase { QUERN_MAP, QUERN_MERGE, QUERN_REDUCE, QUERN_MEASURE } quern_phase;

typedef enum quern_event_kind {
    QUERN_EVENT_TICK,      /* many times a second; `bytes` is the input's size, or 0 if unknown */
    QUERN_EVENT_WORKER,    /* a worker on the host `text` has `value` slots; 0 means it has left */
    QUERN_EVENT_TASK,      /* a task was planned, with `bytes` of input, described by `text` */
    QUERN_EVENT_STARTED,   /* an attempt began */
    QUERN_EVENT_PROGRESS,  /* the attempt has read `bytes` of its input */
    QUERN_EVENT_FINISHED,  /* the attempt ran to its end */
    QUERN_EVENT_FAILED,    /* the attempt failed; `text` says why */
    QUERN_EVENT_CANCELLED, /* the attempt was stopped, or another finished first */
    QUERN_EVENT_RESUMED,   /* the task's result was found in the journal */
    QUERN_EVENT_ACCEPTED,  /* the task's result will be used, and is `bytes` long */
    QUERN_EVENT_TALLY,     /* that result adds `value` to the counter `text` */
    QUERN_EVENT_HEAVY_KEY, /* its map emitted `key` about `value` times; `data` is the key's hash */
    QUERN_EVENT_RESULTS,   /* from now on, results may appear on an output that is a stream */
    QUERN_EVENT_SKIPPED,   /* a bad record was skipped; `text` says where and why */
    QUERN_EVENT_NOTICE,    /* `text` is something that the user should know */
    QUERN_EVENT_OUTPUT,    /* `text` is what user code in a process worker printed */
    QUERN_EVENT_TRACE,     /* `key` and `data` passed a `step`; `value` is a hash of the two */
    QUERN_EVENT_TRACE_CUT, /* `value` more items passed that step, and are not shown */
    QUERN_EVENT_COUNTER,   /* at the end of the job: the counter `text` came to `value` */
    QUERN_EVENT_INPUT,     /* `value` files, the first named `key`, were read as JSON `data` says */
    QUERN_EVENT_JOB,       /* in a session: the job titled `text` starts, with this first `link` */
    QUERN_EVENT_JOB_INPUT, /* it reads the results of the job whose first link is `value` */
    QUERN_EVENT_PREVIEW,   /* `data` is all of the task's results, in the style of JSON `key` */
} quern_event_kind;

/* With the option `census`, a task whose results take at most this many bytes sends a preview. */
#define QUERN_PREVIEW_SIZE 100000

/* With the option `trace`, the first few tasks of each phase report the data that passed through
 * them, as shortened text. These events come just before the task is accepted. */
#define QUERN_TRACED_TASKS 16
typedef enum quern_step {
    QUERN_STEP_RECORD,   /* a record that map got */
    QUERN_STEP_MAPPED,   /* a pair that map emitted */
    QUERN_STEP_COMBINED, /* what a fold or a combiner made of those pairs */
    QUERN_STEP_GROUPED,  /* a value that reduce got */
    QUERN_STEP_RESULT,
    QUERN_STEP_SIDE_RESULT,
} quern_step;

typedef struct quern_event {
    quern_event_kind kind;
    uint64_t time_ms; /* since the job began */
    unsigned link;    /* which job of a chain */
    quern_phase phase;
    /* Each is numbered from 0 within the job. If a task is planned with the number of an earlier
     * one, it replaces that task and all later ones. */
    size_t task, attempt, worker;
    size_t stage; /* of a planned task: one job's map tasks, one pass of merges, or its reduces */
    bool backup;
    bool awaits_input, awaits_output; /* in a tick: more splits may come; the output is behind */
    uint64_t bytes;
    int64_t value;
    const char *text;
    quern_step step;
    quern_bytes key, data;
} quern_event;

/* ---- Running a job ---- */

typedef enum quern_status {
    QUERN_OK,
    QUERN_FAILED,    /* bad data or quern_fail: it would happen again */
    QUERN_USAGE,     /* the job or the options make no sense */
    QUERN_SYSTEM,    /* a system call failed, a task crashed, or quern_retry */
    QUERN_NO_MEMORY, /* something does not fit the memory budget */
    QUERN_DAMAGED,   /* one of quern's own files is missing or fails its checksum */
    QUERN_CANCELLED,
    QUERN_CLOSED, /* the reader of the output pipe has gone */
} quern_status;

/* Stops a job, from another thread or a signal handler. Start from {0}. */
typedef struct quern_canceller {
    bool requested;
} quern_canceller;
void quern_cancel(quern_canceller *canceller);

/* A count for which 0 differs from the default, as in `.footer = {true, 0}`. */
typedef struct quern_optional_count {
    bool given;
    size_t count;
} quern_optional_count;

typedef struct quern_dataset quern_dataset; /* in quern/session.h */

/* The members match the options of the command line; see docs/command-line.md. Zero or NULL always
 * means the default, and NULL ends each list. */
typedef struct quern_options {
    /* Input and output. */
    const char *const *inputs;  /* files, folders, "-"; default: standard input */
    const quern_bytes *records; /* records in memory, instead of `inputs` */
    size_t record_count;
    const char *output;        /* -o; default: the sink, else standard output */
    const char *output_folder; /* -O */
    const quern_sink *sink;    /* instead of the job's; see quern_collect */
    bool replace;
    const char *part_suffix; /* ".gz" or the like, or ""; default: the end of the folder's name */
    bool omit_empty_parts;

    /* What the job's functions can ask for. */
    const char *const *params;       /* NAME=VALUE */
    const char *const *side_files;   /* NAME=PATH */
    const char *const *side_outputs; /* NAME=PATH */

    /* How the work is divided. */
    size_t workers;
    size_t memory_bytes;
    size_t split_bytes;
    size_t partitions;
    const char *partitioner; /* "range", "mod", "consistent" or "buckets" */
    const char *bucket_map;  /* a file from `quern buckets`, which implies "buckets" */

    /* Formats. More of these are at the end. */
    const char *format;
    const char *delimiter;
    bool no_header;
    quern_bytes record_separator;
    size_t max_record_bytes;
    const char *encoding;
    bool thousands, decimal_comma;
    const char *const *where;
    const char *to; /* "pairs" writes a binary pair file */

    /* Databases. */
    const char *const *tables;  /* one for all the databases among `inputs`, or one for each */
    const char *const *queries; /* likewise, instead of `tables` */
    const char *into;
    bool append;

    /* Failures. */
    const char *work_folder;
    unsigned attempts;
    unsigned task_timeout_seconds;
    size_t skip_bad_records;
    /* Files that the job's behaviour depends on. A resume starts afresh if one has changed, or if a
     * side file, this program or a shared library that it has loaded has changed. */
    const char *const *depends_on;

    /* Where tasks run: "threads" (the default), "processes", "slurm", "spark", "ssh:HOST,..." or
     * "ssh:@FILE". Except with threads, each worker is started as `worker_command`: a program and
     * its arguments. That program must call quern_serve with the same job. On a cluster, a file
     * that is both an argument and in `depends_on` is copied by way of the work folder. */
    const char *on;
    const char *const *worker_command;
    size_t nodes;
    const char *launcher;             /* a shell command; the worker's command is appended to it */
    const char *const *slurm_options; /* for srun, such as "--partition=short" */
    const char *phase;       /* "map" or "reduce": run only that half, with pairs as lines */
    const char *const *like; /* with `phase`: files that `prepare` sees instead of the inputs */

    /* Stopping and watching. */
    quern_canceller *canceller;
    /* Called on the thread that called quern_run. */
    void (*on_event)(const quern_event *event, void *context);
    void *event_context;
    size_t trace; /* for QUERN_EVENT_TRACE: how many items of each step a task reports */
    bool census;  /* sample the keys, for QUERN_EVENT_HEAVY_KEY; and send previews */
    /* Files that you write about the job, such as a report. They are not read as input, even if
     * they are in an input folder. */
    const char *const *own_files;
    /* Set this only if the process exits when quern_run returns. quern_run then does not wait for a
     * function of the job that hangs on a thread. */
    bool exits_afterwards;

    /* Running tasks again. If `work_folder` holds finished tasks, `resume` uses them and `restart`
     * discards them. With neither set, a job that is not `pure` fails when it finds any. */
    bool resume, restart;
    /* Allow a backup of a slow task although the job is not `pure`: in any phase, or in one. */
    bool backups, map_backups, reduce_backups;

    /* The layout of the input files. */
    bool header, backslash;
    quern_optional_count skip_lines, footer;
    const char *explode;
    const char *const *encodings; /* instead of `encoding`: one for all inputs, or one for each */

    /* How values are written in them; see docs/values.md. */
    const char *const *nulls;
    const char *currency;
    const char *dates; /* "dmy" or "mdy" */
    const char *zone;

    /* For a job in a session; see quern/session.h. */
    quern_dataset *const *datasets;    /* the first inputs, before `inputs` */
    quern_dataset *const *side_tables; /* for quern_side_table */
    quern_bytes job_name;              /* by which a worker process finds the job */
    const char *title;                 /* for messages and events; default: "step N" */

    /* Results for people to read. */
    bool chart;
    size_t terminal_columns; /* the output is a terminal this wide, so rows default to a table */

    const char *const *lets; /* NAME=EXPRESSION; see docs/expressions.md */

    /* Keeps each input's map result here, for a `pure` job; see docs/cache.md. */
    const char *cache_folder;
    size_t cache_bytes;
    const char *const *spark_options; /* for spark-submit, such as "--master=yarn" */

    const char *const *partition_by; /* the columns whose values name folders in `output_folder` */
} quern_options;

/* You never fill this in: quern_run, quern_serve and QUERN_JOB pass it for you. It tells the
 * library how large these structs were in the header that you compiled with. A later library can
 * then add members to them, and treats the members that you lack as zero. The other public structs
 * are plain values, which never grow. */
struct quern_sizes {
    size_t sizes, job, fold, source, sink, options, word_rules, schema, event;
};
#define QUERN_SIZES                                                                                \
    {                                                                                              \
        sizeof(quern_sizes), sizeof(quern_job), sizeof(quern_fold), sizeof(quern_source),          \
            sizeof(quern_sink), sizeof(quern_options), sizeof(quern_word_rules),                   \
            sizeof(quern_schema), sizeof(quern_event)                                              \
    }
quern_status quern_run_sized(const quern_job *job, const quern_options *options,
                             const quern_sizes *sizes, quern_error *error);
quern_status quern_serve_sized(const quern_job *job, const quern_sizes *sizes, quern_error *error);

/* Runs the job to its end. It never exits, prints or installs a signal handler, and several jobs
 * may run at once. On failure `error` says why, and no named output has changed. It returns only
 * when every function of the job has returned, so a slow one should check quern_failed. */
static inline quern_status quern_run(const quern_job *job, const quern_options *options,
                                     quern_error *error)
{
    static const quern_sizes sizes = QUERN_SIZES;
    return quern_run_sized(job, options, &sizes, error);
}

/* Makes this process a worker for the master that started it, until the job ends. Call it before
 * you start any thread or read standard input. */
static inline quern_status quern_serve(const quern_job *job, quern_error *error)
{
    static const quern_sizes sizes = QUERN_SIZES;
    return quern_serve_sized(job, &sizes, error);
}

#endif
