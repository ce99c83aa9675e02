/* runtime.h: a job after `prepare`, with everything that the master and all attempts must agree on.
 *
 * The master makes one from the caller's options (attempt/prepare.h). It saves the options in the
 * work folder, so that worker processes can make the same. Once the job runs, a runtime is only
 * read. */
#ifndef QN_RUNTIME_H
#define QN_RUNTIME_H

#include "base/time_text.h"
#include "records/format.h"
#include "records/results/assembler.h"
#include "records/splits/survey.h"
#include "shuffle/partition.h"
#include "store/codec.h"
#include "store/store.h"
#include "task/job/given_files.h"

#define QN_SETTINGS_NAME "settings"
#define QN_STEP_FOLDER "%s/step-%u"    /* of the settings of a session's later jobs */
#define QN_UPSTREAM_PREFIX "upstream-" /* of the files of the step that runs inside it */
enum { QN_MAX_LINKS = 64, QN_MAX_SIDE_OUTPUTS = 200 };

/* What becomes of a job's results in a session. */
typedef struct qn_keeping {
    uint64_t unread_columns; /* a bit for each of the first 64 that the next job does not read */
    bool is_kept;            /* as a dataset */
    bool is_unordered;       /* the next job ignores their order */
} qn_keeping;

/* What the master has decided beyond the options. */
typedef struct qn_limits {
    size_t slots; /* attempts at once on a machine */
    size_t max_record_bytes;
    size_t buffer_bytes; /* for the pairs of a map attempt */
    size_t block_bytes;  /* of a run */
    size_t open_files;   /* that one merge may keep */
    bool sends_parts;    /* attempts upload their own parts of the output folder */
    bool traces_all_tasks;
    bool packs_runs;      /* they cross a network */
    size_t dataset_count; /* among the inputs, of which they are the first */
    qn_keeping keeping;
} qn_limits;

/* One job of a chain. */
typedef struct qn_link {
    quern_job job;
    qn_reading reading;
    quern_options reading_options;   /* those that apply to this link's input */
    struct qn_condition *conditions; /* of --where */
    const struct qn_lets *lets;
    bool limits_results;
    uint64_t result_limit;
    struct qn_table_request *table_requests; /* from quern_want_table */
    bool ignores_order, offers_any_order;
    void (*drop_order)(quern_task *task, quern_job *job);
    qn_row_style style;
    const qn_row_format *shown_format; /* of a dataset: what its results would be printed in */
    bool whole_pieces; /* each piece is a file: a part of a folder, or input to the next link */
    qn_codec codec;    /* of such a piece */
    struct qn_derived_column *derived; /* see api/column_types.h */

    size_t partitions; /* 0: as many ranges as suit the data */
    bool hashes_keys;  /* so they start with their partition */
    qn_partitioner partitioner;
} qn_link;

typedef struct qn_side_output {
    quern_bytes name;
    const char *path;
    qn_row_style style;
} qn_side_output;

typedef struct qn_runtime {
    quern_options options;
    qn_limits limits;
    qn_time_style times;
    qn_store *store;
    qn_survey *survey;
    qn_link *links;
    size_t link_count;
    qn_side_output *side_outputs;
    size_t side_output_count;
    qn_given_files given;
    quern_bytes table_list; /* see api/stored_tables.h */
    quern_table **tables;
    size_t table_count;
    qn_partitioner partitioner; /* links borrow its bucket map */

    /* The step that runs inside this one, or NULL; see attempt/upstream.h. */
    struct qn_runtime *upstream;
    const char *upstream_name; /* of its results */
    quern_bytes upstream_layout;

    struct qn_preparation *preparation; /* owns what `prepare` allocated */
    struct qn_saved_settings *saved;    /* in a worker: owns the options and the store */
} qn_runtime;

static inline bool qn_link_is_map_only(const qn_link *link)
{
    return !link->job.reduce;
}

/* Whether its pieces are the output's parts as they stand. */
static inline bool qn_link_writes_files(const qn_link *link)
{
    const qn_assembly *assembly = link->style.format->assembly;
    return link->whole_pieces && !link->job.then &&
           !(assembly && assembly->needs_survey(&link->style));
}

static inline bool qn_only_maps(const qn_runtime *runtime)
{
    return runtime->link_count == 1 && qn_link_is_map_only(runtime->links);
}

/* Of a step and those that run inside it: the one that reads the splits. */
static inline const qn_runtime *qn_first_runtime(const qn_runtime *runtime)
{
    while (runtime->upstream)
        runtime = runtime->upstream;
    return runtime;
}

/* The one whose stages they all run in: that with a shuffle, or else the last. */
static inline const qn_runtime *qn_main_runtime(const qn_runtime *last)
{
    const qn_runtime *runtime = last;
    while (runtime && qn_only_maps(runtime))
        runtime = runtime->upstream;
    return runtime ? runtime : last;
}

/* How many steps run inside this one. */
static inline size_t qn_depth_of(const qn_runtime *runtime)
{
    return runtime->upstream ? 1 + qn_depth_of(runtime->upstream) : 0;
}

/* How much of each key in the shuffle is its partition. */
static inline size_t qn_link_prefix_bytes(const qn_link *link)
{
    return link->hashes_keys ? QN_PARTITION_BYTES : 0;
}

/* Splits NAME=VALUE. Returns NULL if there is no `=`. */
static inline const char *qn_split_setting(const char *setting, quern_bytes *name)
{
    *name = qn_bytes(setting, strcspn(setting, "="));
    return setting[name->size] && name->size ? setting + name->size + 1 : NULL;
}

#endif
