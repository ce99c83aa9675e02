/* formats.h: the tables of formats. A new format is a new file, and one line here.
 *
 * The tables are macros so that the declarations, the look-ups, the help and the messages are all
 * made from them. Each line gives the format's object, its name for the user, and the extensions of
 * files that have it. */
#ifndef QN_FORMATS_H
#define QN_FORMATS_H

#include <quern.h>

/* Inputs with fields, for --format: each is a qn_format (format.h). A colon in a name starts an
 * argument, which is optional if it is in brackets. */
#define QN_INPUT_FORMATS(X)                                                                        \
    X(qn_csv_format, "csv", ".csv")                                                                \
    X(qn_tsv_format, "tsv", ".tsv .tab")                                                           \
    X(qn_jsonl_format, "jsonl", ".jsonl .ndjson")                                                  \
    X(qn_jsonl_format, "json", ".json")                                                            \
    X(qn_parquet_format, "parquet", ".parquet .parq")                                              \
    X(qn_markdown_format, "markdown", "")                                                          \
    X(qn_aligned_format, "aligned", "")                                                            \
    X(qn_w3c_format, "w3c", "")                                                                    \
    X(qn_access_log_format, "access-log[:NAME,...]", "")                                           \
    X(qn_regex_format, "regex:PATTERN", "")                                                        \
    X(qn_text_format, "lines", "")

/* Results, for --to: each is a qn_row_format (rows.h). */
#define QN_RESULT_FORMATS(X)                                                                       \
    X(qn_csv_rows, "csv", ".csv")                                                                  \
    X(qn_tsv_rows, "tsv", ".tsv .tab")                                                             \
    X(qn_json_rows, "jsonl", ".jsonl .ndjson .json")                                               \
    X(qn_parquet_rows, "parquet", ".parquet .parq .pq")                                            \
    X(qn_aligned_rows, "table", "")                                                                \
    X(qn_text_rows, "text", "")                                                                    \
    X(qn_pair_rows, "pairs", "")

typedef struct qn_format qn_format;
typedef struct qn_row_format qn_row_format;

#define QN_DECLARE_INPUT_FORMAT(object, name, extensions) extern const qn_format object;
#define QN_DECLARE_RESULT_FORMAT(object, name, extensions) extern const qn_row_format object;
QN_INPUT_FORMATS(QN_DECLARE_INPUT_FORMAT)
QN_RESULT_FORMATS(QN_DECLARE_RESULT_FORMAT)

/* Formats that follow from the job or the kind of input, so that the user does not name them. */
extern const qn_format qn_lines_format, qn_whole_file_format, qn_fixed_size_format, qn_pairs_format,
    qn_database_format;

/* A table's names as one constant string: "csv, tsv, ...". */
#define QN_COMMA_AND_NAME(object, name, extensions) ", " name
#define QN_FORMAT_NAMES(TABLE) (&TABLE(QN_COMMA_AND_NAME)[2])

/* Each of these returns NULL if there is no such format. */
const qn_format *qn_format_of_option(const char *argument);
const qn_format *qn_format_of_file(const char *path);
const qn_format *qn_format_of_content(bool wants_table, quern_bytes first_bytes);
/* By the `name` in its qn_format, as a layout has it. */
const qn_format *qn_format_named(const char *name);

const qn_row_format *qn_result_format_of_option(const char *argument);
const qn_row_format *qn_result_format_of_file(const char *path);

#endif
