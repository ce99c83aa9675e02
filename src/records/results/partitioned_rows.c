#include "records/results/partitioned_rows.h"

#include "base/missing.h"
#include "base/number.h"
#include "records/folders.h"
#include "records/json/json.h"

#include <limits.h>
#include <stdlib.h>

typedef struct partitioner {
    qn_writer writer; /* to `pair` */
    qn_rows inner;
    qn_region pair; /* the path, and then the row */
    size_t size;
    qn_json json;
    qn_wire objects;
    quern_value cells[]; /* that stay in the row */
} partitioner;

static quern_status append(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    partitioner *self = (partitioner *)writer;
    QN_TRY(qn_region_grow(&self->pair, self->size + bytes.size, err));
    qn_put(self->pair.data + self->size, bytes);
    self->size += bytes.size;
    return QUERN_OK;
}

static void free_partitioner(void *own)
{
    partitioner *self = own;
    qn_rows_release(&self->inner);
    qn_region_release(&self->pair);
    qn_region_release(&self->json.mirror);
    qn_wire_release(&self->objects);
    free(self);
}

static partitioner *partitioner_of(qn_rows *rows)
{
    if (rows->own || *rows->status != QUERN_OK)
        return rows->own;
    partitioner *self = calloc(1, sizeof *self + rows->style->column_count * sizeof(quern_value));
    if (!self) {
        *rows->status = qn_error_oom(rows->err);
        return NULL;
    }
    self->writer.write = append;
    self->pair.budget = self->json.mirror.budget = rows->buffer.budget;
    qn_rows_init(&self->inner, &rows->style->partitioning->files, &self->writer,
                 rows->buffer.budget, rows->status, rows->err);
    rows->free_own = free_partitioner;
    return rows->own = self;
}

static bool is_object(const qn_row_style *style, const quern_value *cells, size_t column)
{
    return !style->columns[column].name && cells[column].type == QUERN_JSON;
}

static quern_status find_value(partitioner *self, const qn_row_style *style,
                               const quern_value *cells, size_t field, quern_value *value)
{
    size_t column = style->partitioning->columns[field];
    qn_json_path path = {quern_text(style->partitioning->names[field]), value};
    *value = column == QUERN_NO_COLUMN ? QN_NULL_CELL : cells[column];
    for (size_t i = 0; column == QUERN_NO_COLUMN && i < style->column_count; i++)
        if (is_object(style, cells, i) && value->type == QUERN_NULL)
            QN_TRY(qn_json_pick(&self->json, cells[i].bytes, &path, 1, self->inner.err));
    return QUERN_OK;
}

static quern_status add_folder(partitioner *self, const char *field, const quern_value *value,
                               quern_error *err)
{
    char room[QN_NUMBER_TEXT_BYTES];
    quern_bytes name = quern_text(field), text = qn_value_text(value, room);
    /* CSV carries its nulls as they were written. */
    if (value->type == QUERN_NULL ||
        (self->inner.style->format->separator && qn_is_null_text(text)))
        text.size = 0;
    quern_bytes start = {text.data, qn_min(text.size, NAME_MAX)};
    QN_TRY(qn_region_grow(&self->pair, self->size + qn_folder_room(name, start), err));
    char *folder = self->pair.data + self->size, *end = qn_put_folder(folder, name, start);
    if (end - folder > NAME_MAX)
        return qn_error(err, QUERN_FAILED,
                        "--partition-by %s: \"%s\" is too long for a folder's name, which holds %d "
                        "bytes; make a shorter field with --let",
                        qn_excerpt_of(name).text, qn_excerpt_of(text).text, NAME_MAX);
    *end++ = '/';
    self->size += (size_t)(end - folder);
    return QUERN_OK;
}

static bool is_field(const qn_partitioning *plan, size_t column, quern_bytes member)
{
    for (size_t i = 0; i < plan->field_count; i++)
        if (plan->columns[i] == column &&
            (column != QUERN_NO_COLUMN || quern_equal(quern_text(plan->names[i]), member)))
            return true;
    return false;
}

/* Appends the object to `objects`, without the members that have become folders. */
static quern_status copy_object(partitioner *self, const qn_partitioning *plan, quern_bytes object,
                                quern_error *err)
{
    const char *at = qn_json_members(&self->json, object, err);
    size_t start = self->objects.size;
    qn_wire_raw(&self->objects, quern_text("{"));
    qn_json_member member;
    for (const char *before = at; qn_json_next_member(&self->json, &at, &member); before = at) {
        if (is_field(plan, QUERN_NO_COLUMN, member.name))
            continue;
        const char *name = memchr(before, '"', (size_t)(member.value_text.data - before));
        const char *end = member.value_text.data + member.value_text.size;
        qn_wire_raw(&self->objects, qn_bytes(",", self->objects.size > start + 1));
        qn_wire_raw(&self->objects, qn_bytes(name, (size_t)(end - name)));
    }
    qn_wire_raw(&self->objects, quern_text("}"));
    return self->json.status;
}

static quern_status keep_other_cells(partitioner *self, const qn_row_style *style,
                                     const quern_value *cells, quern_error *err)
{
    static const char slack[QN_SLACK];
    quern_value *kept = self->cells;
    self->objects.size = 0;
    for (size_t i = 0; i < style->column_count; i++) {
        if (is_field(style->partitioning, i, quern_text("")))
            continue;
        *kept = cells[i];
        if (is_object(style, cells, i)) {
            size_t start = self->objects.size;
            QN_TRY(copy_object(self, style->partitioning, cells[i].bytes, err));
            kept->bytes.size = self->objects.size - start;
        }
        kept++;
    }
    if (self->objects.size == 0)
        return qn_wire_check(&self->objects, err);
    qn_wire_raw(&self->objects, qn_bytes(slack, sizeof slack));
    QN_TRY(qn_wire_check(&self->objects, err));
    for (size_t i = 0, start = 0; i < self->inner.style->column_count; i++) {
        if (is_object(self->inner.style, self->cells, i)) {
            self->cells[i].bytes.data = self->objects.data + start;
            start += self->cells[i].bytes.size;
        }
    }
    return QUERN_OK;
}

static quern_status make_path(partitioner *self, const qn_row_style *style,
                              const quern_value *cells, quern_error *err)
{
    self->size = 0;
    for (size_t i = 0; i < style->partitioning->field_count; i++) {
        quern_value value;
        QN_TRY(find_value(self, style, cells, i, &value));
        QN_TRY(add_folder(self, style->partitioning->names[i], &value, err));
    }
    return keep_other_cells(self, style, cells, err);
}

static void write_row(qn_rows *rows, const quern_value *cells, size_t count)
{
    partitioner *self = partitioner_of(rows);
    if (*rows->status != QUERN_OK || !qn_rows_fit(rows, cells, &count) ||
        (*rows->status = make_path(self, rows->style, cells, rows->err)) != QUERN_OK)
        return;
    size_t path_bytes = self->size;
    const qn_row_style *files = self->inner.style;
    files->format->write(&self->inner, self->cells, files->column_count);
    qn_rows_flush(&self->inner);
    const char *path = self->pair.data;
    quern_value pair[] = {{QUERN_BYTES, {{path, path_bytes}}},
                          {QUERN_BYTES, {{path + path_bytes, self->size - path_bytes}}}};
    qn_pair_rows.write(rows, pair, QN_COUNT_OF(pair));
}

static void begin_pairs(qn_rows *rows)
{
    qn_pair_rows.begin(rows);
}

static void end_pairs(qn_rows *rows)
{
    qn_pair_rows.end(rows);
}

const qn_row_format qn_partitioned_pairs = {"partitioned", write_row, begin_pairs,
                                            .end = end_pairs};
const qn_row_format qn_partitioned_stretches = {"partitioned", .write = write_row};
