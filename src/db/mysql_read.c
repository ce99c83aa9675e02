/* Rows come from a prepared statement, in binary form: as text, the server gives a FLOAT only six
 * digits. No two connections can share a snapshot, so a table is read as one stream. */
#ifdef QN_HAVE_MYSQL
#include "base/calendar.h"
#include "base/take.h"
#include "db/mysql.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

/* Where the library puts one column of a row. */
typedef struct slot {
    enum enum_field_types type;
    qn_db_kind kind;
    bool is_unsigned;
    my_bool is_null;
    unsigned long size;
    union {
        uint64_t integer;
        float single;
        double real;
        char text[1024]; /* a longer one is fetched apart */
    } value;
} slot;

typedef struct qn_mysql_rows {
    const qn_selection *selection;
    MYSQL_BIND *binds;
    char *long_cells;
    size_t long_capacity;
    slot slots[];
} qn_mysql_rows;

void qn_mysql_release_rows(qn_mysql *self)
{
    if (self->rows) {
        free(self->rows->binds);
        free(self->rows->long_cells);
    }
    free(self->rows);
    self->rows = NULL;
}

/* ---- Selecting ---- */

/* A query runs as it was written, so it gives all of its columns. */
static size_t field_of(const qn_selection *selection, size_t cell)
{
    return selection->relation->is_query ? selection->places[cell] : cell;
}

/* A TIMESTAMP is asked for as seconds, since a local time does not tell which of two it is when the
 * clocks go back. */
static quern_status put_select(qn_mysql *self, const qn_selection *selection, qn_wire *sql,
                               quern_error *err)
{
    qn_wire_printf(sql, "SELECT %s", selection->count ? "" : "1");
    for (size_t i = 0; i < selection->count; i++) {
        const qn_db_column *column = &selection->relation->columns.items[selection->places[i]];
        bool is_moment = column->kind == QN_DB_ZONED_TIMESTAMP;
        qn_wire_printf(sql, "%s%s", i ? ", " : "", is_moment ? "CONCAT(UNIX_TIMESTAMP(" : "");
        qn_mysql_name(sql, quern_text(column->name));
        qn_wire_printf(sql, "%s", is_moment ? "))" : "");
    }
    qn_wire_printf(sql, " FROM ");
    return qn_mysql_put_scan(self, selection->relation->sql.data, sql, err);
}

static MYSQL_BIND bind_slot(slot *self, const MYSQL_FIELD *field, qn_db_kind kind)
{
    enum enum_field_types type = field->type;
    bool is_float = type == MYSQL_TYPE_FLOAT || type == MYSQL_TYPE_DOUBLE;
    bool is_integer = type == MYSQL_TYPE_TINY || type == MYSQL_TYPE_SHORT ||
                      type == MYSQL_TYPE_INT24 || type == MYSQL_TYPE_LONG ||
                      type == MYSQL_TYPE_LONGLONG || type == MYSQL_TYPE_YEAR;
    /* A BIT that an expression has given comes as digits already. */
    bool is_bits = type == MYSQL_TYPE_BIT && !(field->flags & BINARY_FLAG);
    self->type = is_integer ? MYSQL_TYPE_LONGLONG : is_float || is_bits ? type : MYSQL_TYPE_STRING;
    self->kind = kind;
    self->is_unsigned = is_bits || (field->flags & UNSIGNED_FLAG);
    return (MYSQL_BIND){.buffer_type = is_bits ? MYSQL_TYPE_STRING : self->type,
                        .buffer = &self->value,
                        .buffer_length = sizeof self->value,
                        .length = &self->size,
                        .is_null = &self->is_null,
                        .is_unsigned = (my_bool)self->is_unsigned};
}

static quern_status bind_slots(qn_mysql *self, const qn_selection *selection, quern_error *err)
{
    const qn_relation *relation = selection->relation;
    size_t count = self->lib.mysql_stmt_field_count(self->statement);
    if (relation->is_query && count != relation->columns.count)
        return qn_error(err, QUERN_FAILED, "the query's columns have changed; run the job again");
    qn_mysql_release_rows(self);
    qn_mysql_rows *rows = self->rows = calloc(1, sizeof *rows + selection->count * sizeof(slot));
    if (!rows || !(rows->binds = calloc(count + 1, sizeof *rows->binds)))
        return qn_error_oom(err);
    rows->selection = selection;
    for (size_t i = 0; i < count; i++)
        rows->binds[i].buffer_type = MYSQL_TYPE_NULL; /* not wanted */
    const MYSQL_FIELD *fields = self->lib.mariadb_stmt_fetch_fields(self->statement);
    for (size_t i = 0; i < selection->count; i++) {
        size_t field = field_of(selection, i);
        rows->binds[field] = bind_slot(&rows->slots[i], &fields[field],
                                       relation->columns.items[selection->places[i]].kind);
    }
    if (self->lib.mysql_stmt_bind_result(self->statement, rows->binds))
        return qn_mysql_statement_failure(self, err);
    return QUERN_OK;
}

static quern_status select_rows(qn_database *db, const qn_selection *selection, quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    const qn_relation *relation = selection->relation;
    QN_SCOPED(qn_wire) sql = {0};
    if (!relation->is_query) {
        QN_TRY(put_select(self, selection, &sql, err));
        /* The library holds a whole row, so it must refuse one that we would. */
        self->connection->net.max_packet_size = selection->max_row_bytes + QN_MIB;
    } else {
        self->connection->net.max_packet_size = QN_GIB;
    }
    QN_TRY(qn_mysql_prepare(self, relation->is_query ? &relation->sql : &sql, err));
    if (self->lib.mysql_stmt_execute(self->statement) != 0)
        return qn_mysql_statement_failure(self, err);
    QN_TRY(qn_db_expect_cells(db, selection->count, err));
    return bind_slots(self, selection, err);
}

/* ---- Cells ---- */

static quern_bytes integer_text(slot *self, uint64_t integer)
{
    char *text = self->value.text;
    if (self->is_unsigned && integer > INT64_MAX)
        (void)snprintf(text, sizeof self->value.text, "%llu", (unsigned long long)integer);
    else
        *qn_format_int(text, (int64_t)integer) = '\0';
    return quern_text(text);
}

static uint64_t integer_of_bits(quern_bytes bits)
{
    uint64_t integer = 0;
    for (size_t i = 0; i < bits.size; i++)
        integer = integer << 8 | (unsigned char)bits.data[i];
    return integer;
}

/* The double with the fewest digits that rounds to the float. */
static double shortest_for(float single)
{
    char text[QN_NUMBER_TEXT_BYTES];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, (double)single);
        double real = strtod(text, NULL);
        if ((float)real == single)
            return real;
    }
    return single;
}

static quern_bytes real_text(slot *self, double real)
{
    char *text = self->value.text;
    return qn_bytes(text, (size_t)(qn_format_double(text, real) - text));
}

/* As PostgreSQL prints one in UTC. Zero is no moment, but MySQL's "zero date". */
static quern_bytes moment_text(slot *self, quern_bytes seconds)
{
    enum { NANOSECOND_PLACES = 9 };
    quern_time time = {0};
    (void)qn_parse_int(qn_take_until(&seconds, '.'), &time.seconds);
    for (size_t i = 0; i < NANOSECOND_PLACES; i++)
        time.nanoseconds = time.nanoseconds * 10 + (i < seconds.size ? seconds.data[i] - '0' : 0);
    if (time.seconds == 0 && time.nanoseconds == 0)
        return quern_text("0000-00-00 00:00:00");
    char *text = self->value.text;
    size_t size = qn_time_format(time, 0, text).size - strlen("Z");
    text[strlen("2024-01-31")] = ' ';
    return qn_bytes(text, (size_t)(qn_put(text + size, quern_text("+00")) - text));
}

/* ZEROFILL pads a decimal. */
static quern_bytes unpadded(quern_bytes number)
{
    while (qn_starts_in_shape(number, "09"))
        number = qn_skip(number, 1);
    return number;
}

static qn_cell cell_of(slot *self, quern_bytes text)
{
    switch (self->type) {
    case MYSQL_TYPE_LONGLONG:
        return (qn_cell){QUERN_DECIMAL, integer_text(self, self->value.integer)};
    case MYSQL_TYPE_BIT:
        return (qn_cell){QUERN_DECIMAL, integer_text(self, integer_of_bits(text))};
    case MYSQL_TYPE_FLOAT:
        return qn_number_cell(real_text(self, shortest_for(self->value.single)));
    case MYSQL_TYPE_DOUBLE:
        return qn_number_cell(real_text(self, self->value.real));
    default:
        if (self->kind == QN_DB_ZONED_TIMESTAMP)
            return (qn_cell){QUERN_BYTES, moment_text(self, text)};
        if (self->kind == QN_DB_DECIMAL || self->kind == QN_DB_INTEGER)
            return qn_number_cell(unpadded(text));
        return (qn_cell){self->kind == QN_DB_JSON ? QUERN_JSON : QUERN_BYTES, text};
    }
}

static bool is_long(const slot *self)
{
    return !self->is_null && self->size > sizeof self->value;
}

static quern_status fetch_long_cells(qn_mysql *self, size_t bytes, quern_error *err)
{
    qn_mysql_rows *rows = self->rows;
    const qn_selection *selection = rows->selection;
    if (bytes > selection->max_row_bytes)
        return qn_refuse_long_row(selection->max_row_bytes, err);
    QN_TRY(qn_array_reserve(&rows->long_cells, &rows->long_capacity, bytes, 1, err));
    char *at = rows->long_cells;
    for (size_t i = 0; i < selection->count; i++) {
        if (!is_long(&rows->slots[i]))
            continue;
        unsigned long size = rows->slots[i].size;
        MYSQL_BIND bind = {.buffer_type = MYSQL_TYPE_BLOB, .buffer = at, .buffer_length = size};
        if (self->lib.mysql_stmt_fetch_column(self->statement, &bind,
                                              (unsigned)field_of(selection, i), 0) != 0)
            return qn_mysql_statement_failure(self, err);
        self->db.cells[i] = cell_of(&rows->slots[i], qn_bytes(at, size));
        at += size;
    }
    return QUERN_OK;
}

/* With these warnings the server has cut a value or the whole result short, and gone on. */
static quern_status end_rows(qn_mysql *self, int code, quern_error *err)
{
    enum { MARIADB_RESULT_INCOMPLETE = 1931 };
    const unsigned warnings[] = {ER_CUT_VALUE_GROUP_CONCAT, ER_WARN_ALLOWED_PACKET_OVERFLOWED,
                                 self->is_mariadb ? MARIADB_RESULT_INCOMPLETE : 0, 0};
    if (code == MYSQL_NO_DATA)
        return qn_mysql_refuse_warnings(self, warnings, err);
    quern_status st = qn_mysql_statement_failure(self, err);
    if (self->error == CR_NET_PACKET_TOO_LARGE)
        return qn_refuse_long_row(self->rows->selection->max_row_bytes, err);
    return st;
}

static quern_status next_row(qn_database *db, bool *found, quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    qn_mysql_enter(self);
    int code = self->lib.mysql_stmt_fetch(self->statement);
    *found = code == 0 || code == MYSQL_DATA_TRUNCATED;
    if (!*found)
        return end_rows(self, code, err);
    size_t long_bytes = 0;
    for (size_t i = 0; i < db->cell_count; i++) {
        slot *own = &self->rows->slots[i];
        if (is_long(own))
            long_bytes += own->size;
        else
            db->cells[i] =
                own->is_null ? (qn_cell){0} : cell_of(own, qn_bytes(own->value.text, own->size));
    }
    return long_bytes ? fetch_long_cells(self, long_bytes, err) : QUERN_OK;
}

/* The end of a UUID is drawn when the server starts, and tells apart copies of one container. Users
 * with other rights must not share a connection. */
static quern_status identify(qn_database *db, qn_wire *identity, quern_error *err)
{
    return db->driver->ask(
        db, "SELECT @@hostname, @@port, @@datadir, RIGHT(UUID(), 17), DATABASE(), CURRENT_USER()",
        NULL, identity, err);
}

const qn_db_reading qn_mysql_reading = {
    .begin = "START TRANSACTION READ ONLY",
    .begin_several = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
    .list_tables = "SELECT table_name FROM information_schema.tables "
                   "WHERE table_schema = DATABASE() ORDER BY 1",
    .describe = qn_mysql_describe,
    .list_used = qn_mysql_list_used,
    .identify = identify,
    .select = select_rows,
    .next_row = next_row,
};
#endif
