/* format.h: how bytes become records: the seam between reading an input and each format.
 *
 * An input's *layout* is its saved description (description.h), and then any detail that is its
 * format's own. The layout travels with every split of the input, and a parser is made from it. A
 * parser is called once for each window of bytes, and gives each record to a feed (feed.h).
 *
 * To add a format, define a qn_format in a new file, and list it in formats.h. If it has one row on
 * each line, line_rows.h does most of the work; w3c_log.c is a short example. */
#ifndef QN_FORMAT_H
#define QN_FORMAT_H

#include "records/description.h"
#include "records/feed.h"
#include "records/formats.h"
#include "records/window.h"
#include "store/input.h"

#define QN_NULL_CELL ((quern_value){QUERN_NULL, .bytes = {"", 0}})

typedef struct qn_wanted_field {
    const char *name;
    size_t input;
    /* For a field that --let computes: which one does, from 1, and in which input. Its `input` is
     * then QN_COMPUTED, so that no parser looks for it. */
    size_t let, let_input;
} qn_wanted_field;
#define QN_COMPUTED (QUERN_ALL_INPUTS - 1)

static inline bool qn_input_is_among(size_t input, size_t wanted)
{
    return wanted == QUERN_ALL_INPUTS || wanted == input;
}

/* The format and the columns of an input's first file. */
typedef struct qn_schema {
    quern_schema shown;
    qn_description description;
    size_t own_count; /* of its columns; the others are those of the input's folders */
    size_t input;
    bool is_carried;    /* the job wants that input's records whole */
    bool is_one_object; /* and each as one cell of JSON */
    struct qn_schema *next;
} qn_schema;

/* The schema borrows from the layout. Release its description after a failure too. */
quern_status qn_schema_load(qn_schema *schema, quern_bytes layout, quern_error *err);

/* How one job reads, the same in master and workers. */
typedef struct qn_reading {
    const quern_options *options;
    const quern_job *job;
    size_t max_record_bytes;

    bool as_rows;
    bool counts_inputs;            /* `prepare` has asked how many there are */
    bool flattens;                 /* JSON objects are to become columns */
    bool carries_cells;            /* whole records are wanted, and not as JSON */
    const qn_wanted_field *fields; /* the job's own, one for each --where, and those --let reads */
    size_t field_count, own_field_count;
    quern_buffer field_memory;
    const quern_column *computed; /* one for each --let */
    size_t computed_count;
    bool wants_random;
    qn_schema *schemas;            /* the first gives the results their format */
    const struct qn_survey *likes; /* if the inputs are fragments of files: see fragments.h */
} qn_reading;

typedef struct qn_parser qn_parser;

/* Takes the ranges of a file in order. Each goes from the last one's end to its own. */
typedef struct qn_range_list {
    quern_status (*add)(void *context, uint64_t end, quern_bytes request, quern_error *err);
    void *context;
} qn_range_list;

/* Messages need not name the file. */
typedef struct qn_parser_ops {
    /* Feeds and consumes the window's whole records that start before the offset `stop`. The window
     * starts at a record. With `at_end`, the last record may lack its end; it may be called with no
     * bytes. */
    quern_status (*parse)(qn_parser *parser, qn_window *window, uint64_t stop, qn_feed *feed,
                          quern_error *err);
    /* How many of `bytes`, which start at a record and have slack after them, surely are whole
     * records. */
    size_t (*whole)(qn_parser *parser, quern_bytes bytes);
    /* Consumes up to the first record that starts at or after `from`; or to `give_up` or further,
     * if none starts before that. The window is anywhere in a record, `look_behind` bytes before
     * `from`. */
    quern_status (*find_start)(qn_parser *parser, qn_window *window, uint64_t from,
                               uint64_t give_up, quern_error *err);
    void (*close)(qn_parser *parser);
} qn_parser_ops;

/* A format with `describe_file` has these, and of the others only `close`. */
typedef struct qn_file_ops {
    /* Cuts a file into ranges of about `range_bytes`. */
    quern_status (*cut_file)(qn_parser *parser, qn_input_file file, uint64_t range_bytes,
                             const qn_range_list *ranges, quern_error *err);
    /* Feeds the records of the range that has this request or, given NULL, all records. */
    quern_status (*read_file)(qn_parser *parser, qn_input_file file, const quern_bytes *request,
                              qn_feed *feed, _Atomic uint64_t *done_bytes, quern_error *err);
} qn_file_ops;

typedef enum qn_seeking {
    QN_SEEK_NEVER,   /* an input cannot be cut at all */
    QN_SEEK_BY_SCAN, /* only reading from the start shows where records are */
    QN_SEEK_GUESSES, /* find_start may be wrong */
    QN_SEEK_EXACTLY,
} qn_seeking;

struct qn_parser {
    const qn_parser_ops *ops;
    qn_seeking seeking;
    bool may_cut; /* find_start may land inside a record, so a split must end just there */
    size_t look_behind;
    size_t framing_bytes;        /* that a record may have beyond the limit, such as its line end */
    const qn_file_ops *file_ops; /* may be NULL */
    bool checks_end; /* so it must be taken to the end of the input, with a `stop` of UINT64_MAX */
};

/* An input that has been opened at its start, and read up to its first record. */
typedef struct qn_opening {
    qn_description description; /* as far as it is known; it lacks the columns */
    qn_wire layout;
    uint64_t head_lines;
    bool is_plain; /* offsets in the window are offsets in the file */
    bool is_stream;
    bool shows_no_rows;    /* though its format has columns; so another file tells them better */
    bool has_typed_header; /* known only of a file that might have been plain text */
} qn_opening;

/* Starts the layout with the description, which must be complete. */
void qn_opening_save(qn_opening *opening);

struct qn_format {
    const char *name;
    bool binary; /* no byte-order mark or encoding applies */
    /* The format's part in describing an input. It consumes what precedes the records, counts that
     * in `head_lines`, and completes the description. A format with columns saves it, and them, and
     * any detail that `open` will need. May be NULL. */
    quern_status (*describe)(const qn_reading *reading, qn_window *window, qn_opening *opening,
                             quern_error *err);
    /* The same for a format whose files are not read from start to end, and so need no window. */
    quern_status (*describe_file)(const qn_reading *reading, qn_input_file file, qn_budget *budget,
                                  qn_opening *opening, quern_error *err);
    /* `reading` and `layout` outlive the parser. */
    quern_status (*open)(qn_parser **parser, const qn_reading *reading, quern_bytes layout,
                         qn_budget *budget, quern_error *err);

    /* For a format of rows (see binding.h) */
    /* Whether an input whose name says nothing is surely of this format. May be NULL. */
    bool (*recognizes)(bool wants_table, quern_bytes first_bytes);
    const qn_row_format *writes; /* results, unless another format is asked for */
    bool is_as_written;          /* its records are rows of `writes` as they stand */
    bool is_separated;           /* CSV or TSV, whose dialect and header describe/table.h finds */
    bool has_nulls;
    bool has_paths;         /* a field may be a path into a column, as in user.name */
    const char *shown_name; /* in a quern_schema, if not `name` */
    bool pads_fractions; /* as a server logs 0.250 s: the zeros are not places to keep in a sum */
};

/* The one column of plain text that is read as rows. */
#define QN_LINE_COLUMN "line"

/* Whether the options make any job read rows. */
bool qn_options_ask_for_rows(const quern_options *options);
/* QUERN_USAGE if the job and the options do not fit together. */
quern_status qn_reading_check(const qn_reading *reading, quern_error *err);

/* What the job reads, unless it reads rows. */
const qn_format *qn_format_of_job(const quern_job *job);

quern_status qn_parser_open(qn_parser **parser, const qn_reading *reading, quern_bytes layout,
                            qn_budget *budget, quern_error *err);
void qn_parser_close(qn_parser *parser);

/* For a format's `open`: a zeroed parser of `size` bytes, which starts with a copy of `base`. With
 * no `close` among its ops, it is just freed. */
quern_status qn_parser_new(qn_parser **parser, size_t size, qn_parser base, quern_error *err);

/* Adds to a window whose bytes hold no whole record, or refuses that record as too long. */
quern_status qn_window_extend(qn_window *window, const qn_parser *parser, const qn_reading *reading,
                              quern_error *err);
quern_status qn_refuse_long_record(const qn_reading *reading, uint64_t offset, quern_error *err);

#endif
