/* quern/rows.h: records with named fields, from CSV, JSON Lines, logs and tables.
 *
 * A job reads rows if it sets `.records = QUERN_ROWS`, if it calls a quern_want_* function, or if
 * an option such as `format` or `where` asks for it. Map then gets no header and no empty row. If
 * the job has `columns`, its results are written in the input's format. See docs/records.md. */
#ifndef QUERN_H
#include "../quern.h" /* which includes this file in its turn */
#elif !defined(QUERN_ROWS_H)
#define QUERN_ROWS_H

/* ---- Fields ---- */

/* In the map of a job with QUERN_ROWS: returns the record's field of this name. `data` is NULL for
 * a null, or for a member that a JSON object lacks. If no column has the name, the job fails. */
quern_bytes quern_field(quern_task *task, const char *name);

/* A faster way. In `prepare`, ask for each field that map needs; the result is the field's index in
 * quern_fields, from 0. The second call asks for a field of one input only; in the other inputs,
 * that field is NULL. */
size_t quern_want_field(quern_task *task, const char *name);
size_t quern_want_field_of(quern_task *task, size_t input, const char *name);

/* In map: the wanted fields of the current record. Each is NULL, BYTES, DECIMAL or JSON, so `bytes`
 * always holds its text. A cell of CSV is NULL only if it is \N, or listed in the option `nulls`.
 */
const quern_value *quern_fields(const quern_task *task);

/* In `prepare`: the fields that the option `lets` computes, in its order. Each is wanted by its
 * name, as any other field is. It hides a column of that name, but is no part of the whole record.
 */
const struct quern_schema *quern_computed_fields(quern_task *task);

/* One field of several rows, for the job's `map_rows`. */
#define QUERN_ROW_BATCH 128
struct quern_batch {
    quern_bytes texts[QUERN_ROW_BATCH];
};

/* In `map_rows`: a flag for each row of the batch, all false. Set it for a row that you leave to
 * `map`, but that cannot change the results; quern may then skip that row. */
bool *quern_skip_rows(quern_task *task);

/* In `map_vectors`: a wanted field of the batch's rows, as text. A null's `data` is NULL. If this
 * returns NULL, the task has failed. */
const quern_batch *quern_vector_texts(quern_task *task, size_t field);

/* The same as numbers, without a detour through text: each is `digits` / 10^`scale`. It stops at a
 * value that is not stored as a number or is a wide one, and returns how many it has done. */
#define QUERN_NULL_SCALE (-1)
typedef struct quern_numbers {
    int64_t digits[QUERN_ROW_BATCH];
    int8_t scales[QUERN_ROW_BATCH];
} quern_numbers;
size_t quern_vector_numbers(quern_task *task, size_t field, quern_numbers *numbers);
/* In `map_rows`: quern_read_numbers into that form, in which a missing number is a null. */
size_t quern_batch_numbers(quern_task *task, const quern_batch *field, size_t count,
                           quern_numbers *numbers);

/* The same as places in a dictionary; returns false if the values are not stored so. Each code is
 * below `limit`. In batches of one `generation`, equal codes stand for equal values. */
typedef struct quern_codes {
    const uint32_t *codes; /* QUERN_ROW_BATCH of them, whatever the number of rows */
    uint32_t limit;
    uint64_t generation;
} quern_codes;
bool quern_vector_codes(quern_task *task, size_t field, quern_codes *codes);

/* In `map_rows`: gives codes to up to a batch of texts, from one dictionary that lasts as long as
 * the task. The next call overwrites the array of codes. It returns false if a text has over 31
 * bytes, or once it has seen too many different ones, which may be a few thousand. So have another
 * way for such a batch. */
bool quern_text_codes(quern_task *task, const quern_bytes *texts, size_t count, quern_codes *codes);

/* ---- Results ---- */

struct quern_column {
    const char *name;
    quern_type type;
};

/* In `prepare`: a column of the results called `name`, whose cells come from `source`, a column of
 * an input's schema. A Parquet output then keeps the type that the source has there, such as a
 * date. Unless the cells are copies, it does so only if they all fit. A column that you copy whole,
 * with its name, needs no such call. */
quern_column quern_column_like(quern_task *task, const quern_column *source, const char *name,
                               bool is_copy);

/* Emits a result that has one cell for each of the job's `columns`. */
void quern_emit_row(quern_task *task, const quern_value *cells, size_t count);
/* Emits `row_count` such results, faster than a loop would. Their cells follow one another. */
void quern_emit_row_each(quern_task *task, const quern_value *cells, size_t count,
                         size_t row_count);
/* Makes a cell of each of `count` numbers, as quern_number_value does with all their places. The
 * cells lie `step` apart. A null gives a NULL cell. Their texts replace the content of `room`.
 * Returns false if the task has failed. */
bool quern_number_cells(quern_task *task, const quern_numbers *numbers, size_t count,
                        quern_buffer *room, quern_value *cells, size_t step);

/* To send cells through the shuffle, pack them into a key or a value. Packing appends to `packed`,
 * and equal cells give equal bytes. Unpack only bytes that came from quern or from a quern_buffer.
 * If they hold too few cells, the rest are NULL; if too many, the unused bytes are returned. */
bool quern_pack_cells(quern_task *task, quern_buffer *packed, const quern_value *cells,
                      size_t count);
quern_bytes quern_unpack_cells(quern_bytes packed, quern_value *cells, size_t count);

/* ---- The input's columns ---- */

/* The format and columns of an input's first file. A file with no rows may have no columns. */
typedef struct quern_schema {
    const char *format; /* "csv", "jsonl" or another name of --format; "text", or "database" */
    const quern_column *columns;
    size_t column_count;
} quern_schema;

/* Call this in `prepare`, after you have asked for the fields, since their names help quern to find
 * the header. `input` counts the job's inputs from 0, or is QUERN_ALL_INPUTS. If it returns NULL,
 * the task has failed. */
#define QUERN_ALL_INPUTS SIZE_MAX
const quern_schema *quern_input_schema(quern_task *task, size_t input);
size_t quern_input_count(const quern_task *task);

/* The index of the column that a field of this name refers to, or QUERN_NO_COLUMN. */
#define QUERN_NO_COLUMN SIZE_MAX
size_t quern_column_index(const quern_schema *schema, const char *name);

/* In `prepare`, after quern_input_schema: if the input's first file has a column called `name`,
 * makes the wanted `field` refer to it instead, and returns true. This lets `item:desc` mean a
 * column of that name if there is one, and otherwise `item` with a suffix. */
bool quern_prefer_field(quern_task *task, size_t field, const char *name);

/* For a job that can take lines or rows: whether the file names or the options call for rows. */
bool quern_input_has_rows(const quern_task *task);

/* The option `record_separator`. It is empty if records are lines. */
quern_bytes quern_record_separator(const quern_task *task);

/* ---- Leaving out a sort between two jobs of a session ---- */

/* In `prepare`: says that the job's results do not depend on the order of its records. */
void quern_ignore_order(quern_task *task);
/* In `prepare`: says that only the order of its results does. If the job is planned, and no later
 * job can see that order, quern calls `drop_order` in each process before any task. That may change
 * the job to give its results in any order, as by setting `reduce` to NULL. It may be NULL. */
void quern_offer_any_order(quern_task *task, void (*drop_order)(quern_task *, quern_job *));

/* ---- Whole records ---- */

/* Like quern_input_schema, and also tells quern that map needs whole records. The columns of every
 * file are then put in the schema's order, and a file that does not fit the schema is an error.
 *
 * If both input and output are JSON Lines, the schema has one column, without a name. Its cell is
 * the whole object, and in a result that cell is written as the object's members. */
const quern_schema *quern_want_records(quern_task *task, size_t input);

/* In map: the record, as one cell for each column of that schema. */
const quern_value *quern_record_cells(quern_task *task);
/* In map: the record as a line in the schema's format, without its end. The bytes are valid until
 * the next call of this function or of quern_encode_record. */
quern_bytes quern_record_text(quern_task *task);

/* The fastest way to pass records through a job whose `columns` are the schema's. In map, the first
 * call writes the record in the output's format. The second emits such bytes as a result. */
quern_bytes quern_encode_record(quern_task *task);
void quern_emit_encoded(quern_task *task, quern_bytes row);

/* The fastest way to make results from parts of records. In map, the first call packs `count` of
 * the record's cells, from the column `first` on. It is like quern_pack_cells, but equal cells need
 * not give equal bytes, and they must be unpacked in one call. The second emits the packed cells of
 * `front` and then those of `back` as one row; it adds nulls or leaves out cells at the end, to fit
 * the job's `columns`. */
bool quern_pack_record(quern_task *task, quern_buffer *packed, size_t first, size_t count);
void quern_emit_packed(quern_task *task, quern_bytes front, quern_bytes back);

/* Takes the next member off the front of a JSON object, such as a whole record's one cell. `name`
 * is valid until the next call. The other two are JSON, as it was written. */
typedef struct quern_member {
    quern_bytes name, written_name, value;
} quern_member;
bool quern_next_member(quern_task *task, quern_bytes *object, quern_member *member);

/* For an outer join. Call the first in `prepare`, after the schemas. It returns whether a row of
 * nulls would pass those tests of the option `where` that concern only this input. If so, map also
 * gets the input's rows that fail those tests, and quern_row_passes returns false for them. */
bool quern_want_failing_rows(quern_task *task, size_t input);
bool quern_row_passes(const quern_task *task);

#endif
