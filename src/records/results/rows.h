/* rows.h: writes a job's results in the output's format. This runs in attempts.
 *
 * Every result is a row of cells; a pair is a row of two. A row's bytes depend on nothing but the
 * row, so pieces from different attempts join into one output.
 *
 * To add a format, define a qn_row_format in a new file, and list it in formats.h. */
#ifndef QN_ROWS_H
#define QN_ROWS_H

#include "records/format.h"
#include "store/store.h"

typedef struct qn_rows qn_rows;
typedef struct qn_assembly qn_assembly;

struct qn_row_format {
    const char *name;
    void (*write)(qn_rows *rows, const quern_value *cells, size_t count);
    /* What a whole file has before and after its rows. May be NULL. */
    void (*begin)(qn_rows *rows);
    void (*end)(qn_rows *rows);

    bool is_text;       /* each row ends with the style's terminator */
    bool has_columns;   /* whose names it keeps */
    bool takes_objects; /* a column without a name holds one, and stands for its members */
    char separator;
    const qn_assembly *assembly; /* if its files are more than their rows; see assembler.h */
    /* `write` for several rows, where that is faster. May be NULL. */
    void (*write_each)(qn_rows *rows, const quern_value *cells, size_t count, size_t row_count);
};

typedef struct qn_row_style {
    const qn_row_format *format;
    const quern_column *columns;
    size_t column_count;
    quern_bytes terminator;
    qn_separator separator;
    bool has_header;
    bool quotes_empty; /* to tell it from NULL */
    bool names_may_clash;
    const qn_wanted_field *shared; /* names that need not be kept twice where they clash */
    size_t shared_count;
    bool is_pairs;                      /* the job has not named the columns */
    const qn_stored_type *stored_types; /* one for each column, or NULL; see column_types.h */
    const struct qn_partitioning *partitioning; /* see partitioned_rows.h */
} qn_row_style;

/* As ".csv"; empty if the format has none. */
quern_bytes qn_result_extension(const qn_row_format *format);

/* A file's header may leave a name out, and a query may repeat one. A table can do neither, so this
 * gives such a column a name like column_3 or id_2. */
typedef struct qn_name_room {
    char text[256];
} qn_name_room;
const char *qn_unique_name(const qn_row_style *style, size_t column, bool ignores_case,
                           qn_name_room *room);

/* The style of `job`'s results in the output called `name`. That may be NULL, and so may
 * `reading`, which tells how the first job of the chain reads. */
quern_status qn_row_style_choose(qn_row_style *style, const quern_job *job,
                                 const quern_options *options, const char *name,
                                 const qn_reading *reading, quern_error *err);
/* What --to or the output's name asks for, or NULL. */
const qn_row_format *qn_row_format_asked(const quern_options *options);
/* The style in which an input's own rows are written. */
qn_row_style qn_row_style_of_schema(const qn_schema *schema);
/* Whether such a file's records are rows of this style as they stand. */
bool qn_row_style_matches(const qn_row_style *style, const qn_description *input);

/* A failure sticks in `*status`, and later rows are dropped. Call order: init; begin, writes and
 * end; flush; release. */
struct qn_rows {
    char *at, *end; /* the room for more rows */
    char *start;    /* of those that are held: in `buffer`, or in memory that `object` has lent */
    const qn_row_style *style;
    qn_writer *out;
    const qn_object_writer
        *object;      /* the caller may set it, if `out` passes bytes to it as they are */
    bool has_written; /* anything to `out` */
    qn_region buffer;
    qn_region scratch; /* for the format to use within a row */
    quern_status *status;
    quern_error *err;
    void *own; /* what the format keeps from row to row, if anything */
    void (*free_own)(void *own);
};

void qn_rows_init(qn_rows *rows, const qn_row_style *style, qn_writer *out, qn_budget *budget,
                  quern_status *status, quern_error *err);
void qn_rows_begin(qn_rows *rows);
void qn_rows_end(qn_rows *rows);
void qn_rows_flush(qn_rows *rows);
void qn_rows_release(qn_rows *rows);

/* Writes what a file has before or after its rows: `edge` is qn_rows_begin or qn_rows_end. */
quern_status qn_write_edge(const qn_row_style *style, void (*edge)(qn_rows *), qn_writer *out,
                           quern_error *err);

/* What has been written since the last flush. */
static inline quern_bytes qn_rows_held(const qn_rows *rows)
{
    return rows->at ? qn_bytes(rows->start, (size_t)(rows->at - rows->start)) : quern_text("");
}

/* For formats. After `qn_rows_room`, `size` bytes and slack may be written at `rows->at`. */
bool qn_rows_make_room(qn_rows *rows, size_t size);

static inline bool qn_rows_room(qn_rows *rows, size_t size)
{
    return QN_LIKELY(size < (size_t)(rows->end - rows->at)) || qn_rows_make_room(rows, size);
}

/* Takes bytes of any length, without holding them. */
void qn_rows_put(qn_rows *rows, quern_bytes bytes);

static inline void qn_rows_end_line(qn_rows *rows)
{
    quern_bytes terminator = rows->style->terminator;
    if (terminator.size == 1 && qn_rows_room(rows, 1))
        *rows->at++ = *terminator.data;
    else
        qn_rows_put(rows, terminator);
}

void qn_rows_fail(qn_rows *rows, const char *format, ...) QUERN_PRINTF(2);

/* For a format with columns: fails unless there is a cell for each. A pair without a value fits
 * one.
 */
static inline bool qn_rows_fit(qn_rows *rows, const quern_value *cells, size_t *count)
{
    size_t columns = rows->style->column_count;
    if (QN_UNLIKELY(*count != columns) &&
        !(*count == 2 && columns == 1 && cells[1].type == QUERN_NULL)) {
        qn_rows_fail(rows, "the job has emitted a row of %zu cells, but has %zu `columns`", *count,
                     columns);
        return false;
    }
    *count = columns;
    return true;
}

#endif
