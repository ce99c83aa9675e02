/* quern/session.h: several jobs that work on one another's results. See docs/pipelines.md.
 *
 *     quern_session_open(&session, &(quern_options){.workers = 8}, &error);
 *     quern_session_run(session, &count, &(quern_options){.inputs = files}, &counts, &error);
 *     quern_session_run(session, &rank, &(quern_options){.datasets = QUERN_DATASETS(counts),
 *                                                        .output = "ranks.tsv"}, NULL, &error);
 *     quern_session_close(session);
 *
 * Use a session, and its datasets, from one thread at a time. */
#ifndef QUERN_H
#include "../quern.h" /* which includes this file in its turn */
#elif !defined(QUERN_SESSION_H)
#define QUERN_SESSION_H

/* ---- Sessions ---- */

/* A session holds the workers, the work folder and the memory budget of all its jobs. */
typedef struct quern_session quern_session;

quern_status quern_session_open_sized(quern_session **session, const quern_options *options,
                                      const quern_sizes *sizes, quern_error *error);

/* The session takes the options that say where and how tasks run: `workers`, `memory_bytes`, `on`,
 * `worker_command`, `nodes`, `launcher`, `slurm_options`, `spark_options`, `work_folder`, `resume`,
 * `restart`, `attempts`, `task_timeout_seconds`, the three for backups, and those for stopping and
 * watching. Its jobs' options cannot change them. Its `split_bytes`, `depends_on` and cache serve
 * for jobs that give none. What the options point at must outlive the session. */
static inline quern_status quern_session_open(quern_session **session, const quern_options *options,
                                              quern_error *error)
{
    static const quern_sizes sizes = QUERN_SIZES;
    return quern_session_open_sized(session, options, &sizes, error);
}

/* Frees the session and all its datasets. If its last job failed, `work_folder` keeps the finished
 * work, and a program that runs the same jobs again resumes. `session` may be NULL. */
void quern_session_close(quern_session *session);

/* Runs a job to its end, as quern_run does. It reads the options `datasets` and then `inputs`; with
 * neither, standard input. If `results` is NULL, the results go to the output that the options
 * name. Otherwise they become a dataset, and the options may name no main output. After a failure
 * `*results` is NULL, and the session can run further jobs. */
quern_status quern_session_run(quern_session *session, const quern_job *job,
                               const quern_options *options, quern_dataset **results,
                               quern_error *error);

/* The same, but the job is only checked and prepared. It runs when its results are first needed.
 * So a mistake in a later job shows before any work is done, and quern can leave out work that the
 * later job would not notice. Its side outputs appear with that job's outputs. In return, only one
 * job may read these results. The job, and what its options point at, must last until this dataset
 * is released, and also the one that reads it. */
quern_status quern_session_plan(quern_session *session, const quern_job *job,
                                const quern_options *options, quern_dataset **results,
                                quern_error *error);

/* ---- Datasets ---- */

/* A dataset is a job's results, in their order: rows if the job has `columns`, and otherwise pairs,
 * which are rows of `key` and `value`. Cells keep their types. With the option `to` as "text", it
 * is the lines that would be printed. It stays in memory while the budget allows, and is in the
 * work folder otherwise.
 *
 * A job with `map_pair` can read pairs, and rows of one or two columns. A job with `map` can read
 * any dataset, as it would read a database's table. */

/* A list for the option `datasets`. */
#define QUERN_DATASETS(...) ((quern_dataset *const[]){__VA_ARGS__, NULL})

/* Jobs that are planned to read the dataset can still do so. `dataset` may be NULL. */
void quern_dataset_release(quern_dataset *dataset);

/* A counter of the job that made the dataset, or 0. The second call lists them, and returns NULL
 * past the last. A job that has not run yet has none. */
int64_t quern_dataset_counter(const quern_dataset *dataset, const char *name);
const char *quern_dataset_counter_at(const quern_dataset *dataset, size_t index, int64_t *value);

/* The columns. Results that are whole lines or whole JSON objects have one, called `line`. */
const quern_column *quern_dataset_columns(const quern_dataset *dataset, size_t *count);

/* Makes an empty dataset, for rows from your own memory; or for pairs, if `columns` is NULL. Add
 * all rows before you first use it. Each has a cell for every column, and is copied. */
quern_status quern_dataset_new(quern_session *session, const quern_column *columns,
                               size_t column_count, quern_dataset **dataset, quern_error *error);
quern_status quern_dataset_add(quern_dataset *dataset, const quern_value *cells,
                               quern_error *error);

/* Reads a dataset's rows in order. `*cells` is NULL past the last row, and is valid until the next
 * call. Other jobs may run meanwhile. Close every reader before its session. */
typedef struct quern_reader quern_reader;
quern_status quern_reader_open(quern_reader **reader, quern_dataset *dataset, quern_error *error);
quern_status quern_reader_next(quern_reader *reader, const quern_value **cells, quern_error *error);
void quern_reader_close(quern_reader *reader);

/* ---- Side tables ---- */

/* A side table is a dataset in which every task can look up keys. A row's key is its first cell, as
 * text. Each worker process holds the table in memory, within the budget. */
typedef struct quern_table quern_table;

/* In a task, but not in `prepare`: the dataset at this index of the option `side_tables`. If there
 * is none, it fails the task and returns NULL. */
const quern_table *quern_side_table(quern_task *task, size_t index);

/* Fills `cells` with the first `count` cells after the key, from the first row that has this key.
 * Returns false if no row has it. The bytes are valid until the job ends. */
bool quern_look_up(const quern_table *table, quern_bytes key, quern_value *cells, size_t count);
/* The same cells, all of them, for quern_unpack_cells. `data` is NULL if no row has the key. */
quern_bytes quern_look_up_packed(const quern_table *table, quern_bytes key);
/* The same for `count` keys. In a table that is larger than the cache, it is several times as fast.
 */
void quern_look_up_each(const quern_table *table, const quern_bytes *keys, size_t count,
                        quern_bytes *packed);

/* The number of distinct keys, and each of them in the dataset's order. */
size_t quern_table_size(const quern_table *table);
quern_bytes quern_table_key(const quern_table *table, size_t index);

/* In `prepare`, with or without a session: offers one of the job's inputs to be held as a table. If
 * it is small beside the others, quern runs this `map` on it before any task, and sets `*table`. A
 * key's cells are then all the values that were emitted for it. Otherwise `*table` is NULL, and the
 * job must give the same results without it. At most one input is held, and the job's own map gets
 * its records all the same. */
void quern_want_table(quern_task *task, size_t input, void (*map)(quern_task *, quern_bytes),
                      const quern_table **table);

/* ---- Worker processes ---- */

/* Returns the job that the master runs under this `job_name`; or fills `error` and returns NULL.
 * The name is any bytes, so it can hold the job's code. It and the job must stay as they are until
 * the next call; or, since planned jobs may run inside one another, for the last eight calls. */
typedef const quern_job *quern_job_finder(quern_bytes job_name, void *context, quern_error *error);

quern_status quern_serve_jobs_sized(quern_job_finder *find, void *context, const quern_sizes *sizes,
                                    quern_error *error);

/* Like quern_serve, for a session. The process serves one job after another until the session is
 * closed, and calls `find` once for each, before that job's `prepare`. */
static inline quern_status quern_serve_jobs(quern_job_finder *find, void *context,
                                            quern_error *error)
{
    static const quern_sizes sizes = QUERN_SIZES;
    return quern_serve_jobs_sized(find, context, &sizes, error);
}

#endif
