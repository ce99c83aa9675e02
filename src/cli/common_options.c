#include "cli/options.h"

#define HEADING(text)                                                                              \
    {                                                                                              \
        QN_OPTION_HEADING, .help = (text)                                                          \
    }
#define OPTION(kind, name, letter, argument, member, help)                                         \
    {                                                                                              \
        QN_OPTION_##kind, name, letter, argument, help, QN_STORED_IN(member)                       \
    }

/* clang-format off */
const qn_option qn_common_options[] = {
    HEADING("Reading"),
    OPTION(TEXT, "format", 0, "FORMAT", options.format,
           "csv, tsv, jsonl, access-log, regex:PATTERN or lines"),
    OPTION(TEXT, "delimiter", 'd', "CHAR", options.delimiter,
           "what separates cells (default: what the header uses)"),
    OPTION(FLAG, "no-header", 0, NULL, options.no_header,
           "the first row is data, and the columns are 1, 2, ..."),
    OPTION(LIST, "where", 0, "TEST", options.where,
           "only rows that pass, as in 'status>=500' (= != < <= > >= ~ !~)"),
    OPTION(ESCAPED, "record-separator", 0, "BYTES", options.record_separator,
           "what ends a record, such as '\\0' (default: LF or CRLF)"),
    OPTION(TEXT, "encoding", 0, "NAME", options.encoding,
           "convert the input from this encoding to UTF-8"),
    OPTION(FLAG, "thousands", 0, NULL, options.thousands,
           "numbers are written like 1,234.5"),
    OPTION(FLAG, "decimal-comma", 0, NULL, options.decimal_comma,
           "numbers are written like 1,5 or 1.234,5"),
    OPTION(SIZE, "max-record", 0, "SIZE", options.max_record_bytes,
           "the longest record (default: 64M, or what the memory allows)"),
    OPTION(LIMIT, "skip-bad-records", 0, "N", options.skip_bad_records,
           "skip and list up to N bad records (default: 0)"),

    HEADING("Writing"),
    OPTION(TEXT, "output", 'o', "FILE", options.output,
           "write one file; .gz, .zst, .bz2 and .xz compress it"),
    OPTION(TEXT, "output-folder", 'O', "DIR", options.output_folder,
           "write part-00000, ... and _SUCCESS in a new or empty folder"),
    OPTION(FLAG, "replace", 0, NULL, options.replace,
           "replace the rows of --into, or a folder that quern has written"),
    OPTION(TEXT, "to", 0, "FORMAT", options.to,
           "the format of the results: csv, tsv, jsonl, text or pairs"),
    OPTION(COUNT, "partitions", 0, "N", options.partitions,
           "the number of parts"),
    OPTION(TEXT, "partitioner", 0, "NAME", options.partitioner,
           "deal keys to parts by range (default), mod, consistent or buckets"),
    OPTION(TEXT, "bucket-map", 0, "FILE", options.bucket_map,
           "deal them by this map, from `quern buckets`"),

    HEADING("Databases, named as sqlite:FILE or postgresql://HOST/NAME in an input or -o"),
    OPTION(TEXT, "table", 0, "NAME", options.table,
           "the table or view to read"),
    OPTION(TEXT, "query", 0, "SQL", options.query,
           "the query to read"),
    OPTION(TEXT, "into", 0, "NAME", options.into,
           "the table to write"),
    OPTION(FLAG, "append", 0, NULL, options.append,
           "add to that table if it exists"),

    HEADING("Running"),
    OPTION(COUNT, "workers", 0, "N", options.workers,
           "tasks at once (default: the CPUs that quern may use)"),
    OPTION(SIZE, "memory", 0, "SIZE", options.memory_bytes,
           "the memory budget (default: a quarter of what there is)"),
    OPTION(SIZE, "split-size", 0, "SIZE", options.split_bytes,
           "the input of one map task"),
    OPTION(TEXT, "on", 0, "KIND", options.on,
           "threads, processes, slurm, ssh:HOST,... or ssh:@FILE"),
    OPTION(TEXT, "work", 0, "DIR", options.work_folder,
           "keep finished work here, so that the same command resumes"),
    OPTION(SMALL, "attempts", 0, "N", options.attempts,
           "tries for each task (default: 4); with 1, none runs twice"),
    OPTION(SMALL, "task-timeout", 0, "SECONDS", options.task_timeout_seconds,
           "give up on an attempt that makes no progress (default: 600)"),

    HEADING("On a cluster, where --workers and --memory are for each machine"),
    OPTION(COUNT, "nodes", 0, "N", options.nodes,
           "machines to use (default: all that are named or allocated, else 1)"),
    OPTION(TEXT, "launcher", 0, "CMD", options.launcher,
           "start each worker through CMD, in place of ssh or srun"),
    OPTION(PASSED, "partition", 0, "NAME", options.slurm_options,
           "Slurm's partition"),
    OPTION(PASSED, "account", 0, "NAME", options.slurm_options,
           "Slurm's account"),
    OPTION(PASSED, "time", 0, "LIMIT", options.slurm_options,
           "Slurm's time limit for each worker"),
    OPTION(LIST, "srun", 0, "OPTION", options.slurm_options,
           "any other option of srun, as in --srun=--qos=long"),
    OPTION(TEXT, "phase", 0, "HALF", options.phase,
           "run only map or reduce, as a filter for Spark or Hadoop"),

    HEADING("Watching"),
    OPTION(TEXT, "stats", 0, "FILE", stats_path,
           "write counters and figures of the job as JSON"),
    OPTION(FLAG, "trace", 0, NULL, trace,
           "show the data at each stage of the job, on stderr"),
    OPTION(FLAG, "quiet", 'q', NULL, quiet,
           "print nothing on stderr but errors"),
    {0},
};
/* clang-format on */
