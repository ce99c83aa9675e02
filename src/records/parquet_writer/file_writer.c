/* Results as Parquet.
 *
 * A job's pieces vary with its workers and its memory, and the file must not. So attempts write
 * plain typed rows, and this assembler cuts those into row groups by their size alone. Each full
 * group goes to a thread of its own, while the next is filled; the encoded groups are then written
 * in order. Cutting where a row's hash says so would let attempts encode a single file too, but a
 * sum's scale is known only after the last row, and most rows would lie between two pieces. */
#include "base/thread.h"
#include "records/parquet_writer/footer_writer.h"
#include "records/parquet_writer/row_group.h"
#include "records/parsers/dataset.h"
#include "records/results/assembler.h"

#include <stdlib.h>

/* A group's rows, and what encoding them takes; and, on a thread, its encoded bytes. */
#define GROUP_COST_BYTES (14 * QN_MIB)
#define THREAD_COST_BYTES (GROUP_COST_BYTES + QN_PQ_GROUP_BYTES)
#define MAX_ROW_BYTES QN_GIB

/* ---- In attempts ---- */

/* An integer is stored as its text, so that a row has one size however the job came by it. */
static void write_row(qn_rows *rows, const quern_value *cells, size_t count)
{
    if (!qn_rows_fit(rows, cells, &count))
        return;
    size_t most = QN_STORED_ROW_HEAD_BYTES;
    for (size_t i = 0; i < count; i++)
        most += qn_stored_cell_room(&cells[i]) + QN_NUMBER_TEXT_BYTES;
    if (QN_UNLIKELY(most > MAX_ROW_BYTES)) {
        qn_rows_fail(rows, "a row of %zu bytes is over the limit of 1 GiB for Parquet", most);
    } else if (qn_rows_room(rows, most)) {
        char *first = rows->at + QN_STORED_ROW_HEAD_BYTES, *at = first, room[QN_NUMBER_TEXT_BYTES];
        for (const quern_value *cell = cells; cell < cells + count; cell++)
            at = qn_put_stored_cell(at,
                                    cell->type == QUERN_INT
                                        ? &(quern_value){QUERN_DECIMAL, {qn_value_text(cell, room)}}
                                        : cell);
        qn_store32(rows->at, (uint32_t)(at - first));
        rows->at = at;
    }
}

/* ---- The assembler ---- */

typedef struct slot {
    qn_writer writer; /* to `encoded` */
    qn_pq_row_group group;
    bool surveys, is_running;
    pthread_t thread;
    qn_region encoded;
    size_t encoded_bytes;
    quern_status status;
    quern_error error;
} slot;

typedef struct file_writer {
    qn_assembler assembler;
    const qn_row_style *style;
    qn_writer *out;
    qn_pq_columns columns;
    qn_pq_footer_writer footer;
    bool surveys, has_begun;
    uint64_t row_count;
    size_t filling, slot_count; /* the slots after that one have the oldest groups */
    slot slots[];
} file_writer;

static quern_status keep_encoded(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    slot *self = (slot *)writer;
    QN_TRY(qn_region_grow(&self->encoded, self->encoded_bytes + bytes.size, err));
    qn_put(self->encoded.data + self->encoded_bytes, bytes);
    self->encoded_bytes += bytes.size;
    return QUERN_OK;
}

static void *work(void *argument)
{
    slot *self = argument;
    self->status = self->surveys ? qn_pq_group_survey(&self->group, &self->error)
                                 : qn_pq_group_encode(&self->group, &self->writer, &self->error);
    return NULL;
}

static quern_status begin_file(file_writer *self, quern_error *err)
{
    bool had_begun = self->has_begun;
    self->has_begun = true;
    return had_begun ? QUERN_OK : self->out->write(self->out, quern_text(QN_PQ_MAGIC), err);
}

static void end_group(file_writer *self, qn_pq_row_group *group)
{
    if (!self->surveys)
        qn_pq_footer_add_group(&self->footer, &self->columns, group->facts, group->row_count);
    qn_pq_group_clear(group);
}

static quern_status collect(file_writer *self, slot *done, quern_error *err)
{
    if (!done->is_running)
        return QUERN_OK;
    pthread_join(done->thread, NULL);
    done->is_running = false;
    if (done->status != QUERN_OK) {
        *err = done->error;
        return done->status;
    }
    if (!self->surveys) {
        QN_TRY(begin_file(self, err));
        QN_TRY(self->out->write(self->out, qn_bytes(done->encoded.data, done->encoded_bytes), err));
    }
    done->encoded_bytes = 0;
    end_group(self, &done->group);
    return QUERN_OK;
}

/* Hands the group that was being filled to a thread. */
static quern_status start(file_writer *self, quern_error *err)
{
    slot *full = &self->slots[self->filling];
    full->surveys = self->surveys;
    QN_TRY(qn_thread_start(&full->thread, work, full, err));
    full->is_running = true;
    self->filling = (self->filling + 1) % self->slot_count;
    return collect(self, &self->slots[self->filling], err);
}

static quern_status work_here(file_writer *self, qn_pq_row_group *group, quern_error *err)
{
    if (self->surveys) {
        QN_TRY(qn_pq_group_survey(group, err));
    } else {
        QN_TRY(begin_file(self, err));
        QN_TRY(qn_pq_group_encode(group, self->out, err));
    }
    end_group(self, group);
    return QUERN_OK;
}

static quern_status send_off(file_writer *self, bool on_thread, quern_error *err)
{
    qn_pq_row_group *group = &self->slots[self->filling].group;
    group->rows_before = self->row_count;
    self->row_count += group->row_count;
    if (group->row_count == 0)
        return QUERN_OK;
    return on_thread ? start(self, err) : work_here(self, group, err);
}

static quern_status take_rows(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    file_writer *self = (file_writer *)writer;
    while (bytes.size) {
        qn_pq_row_group *group = &self->slots[self->filling].group;
        QN_TRY(qn_pq_group_fill(group, &bytes, err));
        if (qn_pq_group_is_full(group))
            QN_TRY(send_off(self, self->slot_count > 1, err));
    }
    return QUERN_OK;
}

/* A file of one group starts no thread. */
static quern_status drain(file_writer *self, quern_error *err)
{
    size_t before = (self->filling + self->slot_count - 1) % self->slot_count;
    QN_TRY(send_off(self, self->slots[before].is_running, err));
    for (size_t i = 1; i < self->slot_count; i++)
        QN_TRY(collect(self, &self->slots[(self->filling + i) % self->slot_count], err));
    return QUERN_OK;
}

static quern_status end_survey(qn_assembler *assembler, quern_error *err)
{
    file_writer *self = (file_writer *)assembler;
    QN_TRY(drain(self, err));
    for (const slot *one = self->slots; one < self->slots + self->slot_count; one++)
        for (size_t i = 0; one->group.surveys && i < self->columns.count; i++)
            qn_pq_survey_merge(&self->columns.items[i].survey, &one->group.surveys[i]);
    self->surveys = false;
    self->row_count = 0;
    return qn_pq_columns_decide(&self->columns, self->style, err);
}

static quern_status end_file(qn_assembler *assembler, quern_error *err)
{
    file_writer *self = (file_writer *)assembler;
    QN_TRY(drain(self, err));
    QN_TRY(begin_file(self, err));
    self->has_begun = false;
    return qn_pq_footer_finish(&self->footer, &self->columns, self->out, err);
}

static void free_writer(qn_assembler *assembler)
{
    file_writer *self = (file_writer *)assembler;
    for (slot *one = self->slots; one < self->slots + self->slot_count; one++) {
        if (one->is_running)
            pthread_join(one->thread, NULL);
        qn_pq_group_release(&one->group);
        qn_region_release(&one->encoded);
    }
    qn_pq_footer_writer_release(&self->footer);
    qn_pq_columns_release(&self->columns);
    free(self);
}

static size_t cost(size_t threads)
{
    return threads ? (threads + 1) * THREAD_COST_BYTES : GROUP_COST_BYTES;
}

static const qn_assembly assembly;

static quern_status open_writer(qn_assembler **assembler, const qn_row_style *style, qn_writer *out,
                                size_t threads, quern_error *err)
{
    file_writer *self = calloc(1, sizeof *self + (threads + 1) * sizeof(slot));
    if (!self)
        return qn_error_oom(err);
    *self = (file_writer){{{take_rows}, &assembly},
                          style,
                          out,
                          .surveys = qn_pq_needs_survey(style),
                          .slot_count = threads + 1};
    *assembler = &self->assembler;
    for (size_t i = 0; i < self->slot_count; i++) {
        self->slots[i].writer.write = keep_encoded;
        self->slots[i].group.columns = &self->columns;
    }
    QN_TRY(qn_pq_columns_init(&self->columns, style, err));
    return self->surveys ? QUERN_OK : qn_pq_columns_decide(&self->columns, style, err);
}

static const qn_assembly assembly = {qn_pq_needs_survey, cost,     open_writer,
                                     end_survey,         end_file, free_writer};

const qn_row_format qn_parquet_rows = {"parquet", write_row, .has_columns = true,
                                       .assembly = &assembly};
