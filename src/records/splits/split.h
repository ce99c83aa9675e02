/* split.h: what one map task reads: a list of extents, each a stretch of one input.
 *
 * A split is its extents, saved one after another. It is either one range of a large input, or a
 * bundle of whole small ones. */
#ifndef QN_SPLIT_H
#define QN_SPLIT_H

#include "records/parsers/row_source.h"
#include "store/input.h"
#include "store/store.h"

typedef enum qn_extent_kind {
    QN_WHOLE_FILE,   /* not yet opened: the task decodes it and learns its layout */
    QN_FILE_RANGE,   /* the records of a plain file that start from `begin` to before `end` */
    QN_STREAM_CHUNK, /* whole records from `begin` to `end` of a stream, kept in `object` */
    QN_WHOLE_OBJECT, /* the `end` bytes of results of the job before this one in a chain */
    QN_SOURCE_SPLIT, /* split number `begin` of the job's own source */
    QN_RECORD_RANGE, /* the records in memory from `begin` to before `end` */
    QN_TABLE_RANGE,  /* the rows that `request` asks a database for */
    QN_STORED_PIECE, /* the typed rows from `begin` to `end` of a dataset, kept in `object` */
} qn_extent_kind;

typedef struct qn_extent {
    qn_extent_kind kind;
    qn_input input;
    uint64_t file_number; /* among all inputs, if the job wants random numbers */
    uint64_t begin, end;
    qn_object_id object;
    uint64_t checksum; /* of the object, if it is a file */
    quern_bytes layout, request;
    uint64_t head_lines; /* before `begin`, in an input's first extent */
    bool continues;      /* it is not its input's first extent */
    bool is_last;
    bool begin_is_exact, end_is_exact; /* a record starts there; else it must be looked for */
} qn_extent;

void qn_extent_save(const qn_extent *extent, qn_wire *out);
/* The extent borrows from the message. */
qn_extent qn_extent_load(qn_unwire *in);
/* Returns false if the split has no such extent. */
bool qn_split_extent(quern_bytes split, size_t index, qn_extent *extent);

/* Adds the split to a digest, without the path of a scratch file, which differs in each run. */
quern_status qn_split_digest(qn_digest *digest, quern_bytes split, quern_error *err);
/* Appends "FILE, bytes A to B" or the like. */
void qn_split_describe(quern_bytes split, qn_wire *text);

/* Reads the extents that hold bytes, one after another, reusing its memory. Start from all but the
 * last four members. */
typedef struct qn_extent_reader {
    const qn_reading *reading;
    qn_store *store;
    qn_budget *budget;
    qn_feed *feed;
    _Atomic uint64_t *done_bytes;
    qn_access access;
    qn_range_opener *open_table_range;
    /* Whether no row in the file's folders is wanted. It gets the feed's context. May be NULL. */
    bool (*skips_folders)(quern_task *context, const qn_description *file);

    uint64_t begin, end; /* where the last extent's records really began and ended */
    qn_window window;
    qn_opening opening;
} qn_extent_reader;

/* Returns QUERN_OK also when the feed has closed. */
quern_status qn_extent_read(qn_extent_reader *reader, const qn_extent *extent, quern_error *err);
void qn_extent_reader_release(qn_extent_reader *reader);

#endif
