#include "db/row_reader.h"

#include <stdlib.h>

typedef struct row_reader {
    qn_reader reader;
    size_t max_row_bytes;
    qn_database *db; /* until the last row */

    /* A row that did not fit the last read */
    qn_region overflow;
    quern_bytes unread;
} row_reader;

static void put_row(char *to, const qn_database *db, size_t size)
{
    qn_store32(to, (uint32_t)(size - QN_ROW_HEAD_BYTES));
    to += QN_ROW_HEAD_BYTES;
    for (size_t i = 0; i < db->cell_count; i++)
        to = qn_put_cell(to, db->cells[i]);
}

static quern_status fetch_row(row_reader *self, char **at, const char *end, quern_error *err)
{
    qn_database *db = self->db;
    bool found;
    QN_TRY(db->driver->reading->next_row(db, &found, err));
    if (!found) {
        qn_db_close(db); /* so that its locks go at once */
        self->db = NULL;
        return QUERN_OK;
    }
    size_t size = 0;
    for (size_t i = 0; i < db->cell_count; i++)
        size += db->cells[i].text.size;
    if (size > self->max_row_bytes)
        return qn_refuse_long_row(self->max_row_bytes, err);
    size += QN_ROW_HEAD_BYTES + db->cell_count * QN_CELL_HEAD_BYTES;
    if (size <= (size_t)(end - *at)) {
        put_row(*at, db, size);
        *at += size;
        return QUERN_OK;
    }
    QN_TRY(qn_region_grow(&self->overflow, size, err));
    put_row(self->overflow.data, db, size);
    self->unread = qn_bytes(self->overflow.data, size);
    return QUERN_OK;
}

static quern_status read_rows(qn_reader *reader, char *into, size_t size, size_t *got,
                              quern_error *err)
{
    row_reader *self = (row_reader *)reader;
    char *at = into, *end = into + size;
    while (at < end && (self->db || self->unread.size)) {
        if (self->unread.size) {
            quern_bytes part = {self->unread.data, qn_min(self->unread.size, (size_t)(end - at))};
            at = qn_put(at, part);
            self->unread = qn_skip(self->unread, part.size);
        } else {
            QN_TRY(fetch_row(self, &at, end, err));
        }
    }
    *got = (size_t)(at - into);
    return QUERN_OK;
}

static void close_reader(qn_reader *reader)
{
    row_reader *self = (row_reader *)reader;
    qn_db_close(self->db);
    qn_region_release(&self->overflow);
    free(self);
}

quern_status qn_row_reader_new(qn_reader **reader, qn_database *db, size_t max_row_bytes,
                               quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_rows, .close = close_reader};
    row_reader *self = malloc(sizeof *self);
    if (!self) {
        qn_db_close(db);
        return qn_error_oom(err);
    }
    *self = (row_reader){{&ops}, max_row_bytes, .db = db};
    *reader = &self->reader;
    return QUERN_OK;
}
