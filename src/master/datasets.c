/* A dataset's life, and the calls that put rows into one or take them out. */
#include "master/session.h"
#include "master/step.h"

#include <stdlib.h>

/* A piece is the least that a map task reads. */
#define ADDED_PIECE_BYTES (256 * QN_KIB)

static const quern_column pair_columns[] = {{"key", QUERN_BYTES}, {"value", QUERN_BYTES}};
static const quern_column line_column = {QN_LINE_COLUMN, QUERN_BYTES};

typedef struct qn_row_adder {
    qn_writer writer;
    qn_wire piece;
    qn_row_style style;
    qn_rows rows;
    quern_status status;
    quern_error error;
} qn_row_adder;

static void save_description(qn_description description, const quern_column *columns, qn_wire *out)
{
    qn_description_save(&description, out);
    for (size_t i = 0; i < description.count; i++)
        qn_typed_column_save(
            quern_text(columns[i].name), columns[i].type,
            description.stored_types ? description.stored_types[i] : (qn_stored_type){0}, out);
}

void qn_dataset_save_layout(const quern_dataset *dataset, size_t index, qn_wire *layout)
{
    qn_description description = dataset->description;
    description.input = index;
    save_description(description, description.columns, layout);
}

quern_status qn_dataset_new(quern_dataset **dataset, quern_session *session, const char *name,
                            const qn_row_style *style, bool is_text, bool has_decimal_commas,
                            quern_error *err)
{
    quern_dataset *self = *dataset = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self = (quern_dataset){session, session->datasets, &session->datasets, .users = 1};
    if (self->next)
        self->next->link = &self->next;
    session->datasets = self;
    quern_bytes end = style->terminator;
    self->rows = (qn_stored_rows){.column_count = is_text ? 1 : style->column_count,
                                  .is_text = is_text,
                                  .line_end = end.data[end.size - 1]};
    qn_description description = {.format = qn_dataset_format_for(style),
                                  .dialect = {.separator = style->separator},
                                  .is_numbered = !style->has_header,
                                  .shows_decimal_comma = has_decimal_commas,
                                  .count = self->rows.column_count,
                                  .stored_types =
                                      is_text ? NULL : (qn_stored_type *)style->stored_types};
    save_description(description, is_text ? &line_column : style->columns,
                     &self->saved_description);
    if (!(self->name = strdup(name)) || self->saved_description.failed)
        return qn_error_oom(err);
    return qn_description_load(&self->description,
                               &(qn_unwire){qn_wire_content(&self->saved_description), false}, err);
}

quern_status qn_dataset_add_piece(quern_dataset *dataset, qn_stored_piece piece, quern_error *err)
{
    qn_stored_rows *rows = &dataset->rows;
    QN_TRY(qn_array_reserve(&rows->pieces, &rows->capacity, rows->count + 1, sizeof piece, err));
    rows->pieces[rows->count++] = piece;
    rows->bytes += piece.size;
    return QUERN_OK;
}

qn_digest qn_digest_add_dataset(qn_digest digest, const quern_dataset *dataset)
{
    digest = qn_digest_add(digest, qn_wire_content(&dataset->saved_description));
    for (size_t i = 0; i < dataset->rows.count; i++) {
        const uint64_t facts[] = {dataset->rows.pieces[i].size, dataset->rows.pieces[i].checksum};
        digest = qn_digest_add(digest, qn_bytes(facts, sizeof facts));
    }
    return digest;
}

static void free_adder(quern_dataset *dataset)
{
    if (dataset->adder) {
        qn_rows_release(&dataset->adder->rows);
        qn_wire_release(&dataset->adder->piece);
    }
    free(dataset->adder);
    dataset->adder = NULL;
}

/* With a work folder the pieces stay, or a resume would have to make each one again. */
static void drop_rows(quern_dataset *dataset)
{
    quern_session *session = dataset->session;
    for (size_t i = 0; !session->options.work_folder && i < dataset->rows.count; i++)
        qn_store_delete(session->store, dataset->rows.pieces[i].object);
    dataset->rows.count = 0;
}

void qn_dataset_drop_if_read(quern_dataset *dataset)
{
    if (dataset->is_taken && !dataset->session->is_stuck)
        drop_rows(dataset);
}

void quern_dataset_release(quern_dataset *dataset)
{
    if (!dataset || --dataset->users || dataset->session->is_stuck)
        return;
    qn_step_free(dataset->step);
    drop_rows(dataset);
    if ((*dataset->link = dataset->next))
        dataset->next->link = dataset->link;
    free_adder(dataset);
    qn_counters_release(&dataset->counters);
    qn_description_release(&dataset->description);
    qn_wire_release(&dataset->saved_description);
    free(dataset->rows.pieces);
    free(dataset->name);
    free(dataset);
}

/* The newest is first, and no step of an older one uses it. */
void qn_datasets_free(quern_session *session)
{
    while (session->datasets) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the release unlinks it, through `link` */
        session->datasets->users = 1;
        quern_dataset_release(session->datasets);
    }
}

const char *quern_dataset_counter_at(const quern_dataset *dataset, size_t index, int64_t *value)
{
    if (index >= dataset->counters.count)
        return NULL;
    *value = dataset->counters.items[index].value;
    return dataset->counters.items[index].name;
}

int64_t quern_dataset_counter(const quern_dataset *dataset, const char *name)
{
    for (size_t i = 0; i < dataset->counters.count; i++)
        if (strcmp(dataset->counters.items[i].name, name) == 0)
            return dataset->counters.items[i].value;
    return 0;
}

const quern_column *quern_dataset_columns(const quern_dataset *dataset, size_t *count)
{
    *count = dataset->description.count;
    return dataset->description.columns;
}

/* ---- Rows from the caller ---- */

static quern_status add_to_piece(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_wire *piece = &((qn_row_adder *)writer)->piece;
    qn_wire_raw(piece, bytes);
    return qn_wire_check(piece, err);
}

static quern_status store_piece(quern_dataset *dataset, quern_error *err)
{
    qn_row_adder *adder = dataset->adder;
    qn_rows_flush(&adder->rows);
    quern_bytes bytes = qn_wire_content(&adder->piece);
    if (adder->status != QUERN_OK)
        *err = adder->error;
    if (adder->status != QUERN_OK || bytes.size == 0)
        return adder->status;
    qn_stored_piece piece = {dataset->session->next_callers_object++, bytes.size,
                             qn_hash(bytes, 0)};
    QN_SCOPED(qn_object_writer) object;
    qn_object_writer_init(&object, dataset->session->store, piece.object, bytes.size);
    QN_TRY(object.writer.write(&object.writer, bytes, err));
    QN_TRY(qn_object_writer_finish(&object, err));
    adder->piece.size = 0;
    return qn_dataset_add_piece(dataset, piece, err);
}

static quern_status begin_adding(quern_dataset *dataset, quern_error *err)
{
    qn_row_adder *adder = dataset->adder = calloc(1, sizeof *adder);
    if (!adder)
        return qn_error_oom(err);
    adder->writer.write = add_to_piece;
    adder->style = (qn_row_style){&qn_dataset_rows, dataset->description.columns,
                                  .column_count = dataset->description.count};
    qn_rows_init(&adder->rows, &adder->style, &adder->writer, NULL, &adder->status, &adder->error);
    return qn_session_open_store_early(dataset->session, err);
}

quern_status quern_dataset_new(quern_session *session, const quern_column *columns,
                               size_t column_count, quern_dataset **dataset, quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    qn_row_style style = {columns ? &qn_csv_rows : &qn_text_rows,
                          columns ? columns : pair_columns,
                          columns ? column_count : QN_COUNT_OF(pair_columns),
                          quern_text("\n"),
                          .has_header = true,
                          .quotes_empty = true};
    *dataset = NULL;
    for (size_t i = 0; i < style.column_count; i++)
        if (!style.columns[i].name)
            return qn_error(err, QUERN_USAGE, "each column of a dataset needs a name");
    quern_status st =
        qn_dataset_new(dataset, session, "rows from memory", &style, false, false, err);
    if (st == QUERN_OK)
        st = begin_adding(*dataset, err);
    if (st != QUERN_OK) {
        quern_dataset_release(*dataset);
        *dataset = NULL;
    }
    return st;
}

quern_status quern_dataset_add(quern_dataset *dataset, const quern_value *cells, quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    qn_row_adder *adder = dataset->adder;
    if (!adder)
        return qn_error(err, QUERN_USAGE,
                        "rows can be added only to a new dataset, before its use");
    qn_dataset_rows.write(&adder->rows, cells, adder->style.column_count);
    bool goes_on = adder->status == QUERN_OK && adder->piece.size < ADDED_PIECE_BYTES;
    return goes_on ? QUERN_OK : store_piece(dataset, err);
}

quern_status qn_dataset_complete(quern_dataset *dataset, quern_error *err)
{
    if (dataset->is_complete)
        return QUERN_OK;
    QN_TRY(dataset->adder ? store_piece(dataset, err) : qn_step_run(dataset->step, err));
    free_adder(dataset);
    dataset->is_complete = true;
    return QUERN_OK;
}

/* ---- Rows for the caller ---- */

struct quern_reader {
    quern_dataset *dataset;
    qn_window window;
    quern_value cells[];
};

quern_status quern_reader_open(quern_reader **reader, quern_dataset *dataset, quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    *reader = NULL;
    if (dataset->is_taken)
        return qn_refuse_second_reader(dataset, err);
    quern_status st = qn_dataset_complete(dataset, err);
    dataset->session->has_failed |= st != QUERN_OK;
    QN_TRY(st);
    qn_reader *pieces;
    QN_TRY(qn_stored_rows_reader(&pieces, dataset->session->store, &dataset->rows, err));
    *reader = calloc(1, sizeof **reader + (dataset->rows.column_count + 1) * sizeof(quern_value));
    if (!*reader) {
        qn_reader_close(pieces);
        return qn_error_oom(err);
    }
    (*reader)->dataset = dataset;
    dataset->is_taken = dataset->step != NULL;
    dataset->users++;
    qn_window_reset(&(*reader)->window, pieces, 0);
    return QUERN_OK;
}

quern_status quern_reader_next(quern_reader *reader, const quern_value **cells, quern_error *error)
{
    quern_error unwanted, *err = error ? error : &unwanted;
    bool found = false;
    quern_status st =
        qn_next_stored_row(&reader->window, &reader->dataset->rows, reader->cells, &found, err);
    *cells = st == QUERN_OK && found ? reader->cells : NULL;
    return qn_error_wrap(err, st, "%s", reader->dataset->name);
}

void quern_reader_close(quern_reader *reader)
{
    if (!reader)
        return;
    qn_window_release(&reader->window);
    quern_dataset_release(reader->dataset);
    free(reader);
}
