/* The same bytes as a database's address, a row that PostgreSQL has sent, MySQL's options, a value
 * for it, and rows of our own. */
#include "base/take.h"
#include "db/address.h"
#include "db/mysql_settings.h"
#include "records/results/table_rows.h"

#include <assert.h>

static bool lies_within(qn_cell cell, quern_bytes whole)
{
    return cell.text.size == 0 || (cell.text.data >= whole.data &&
                                   cell.text.data + cell.text.size <= whole.data + whole.size);
}

#ifdef QN_HAVE_POSTGRES
#include "db/postgres.h"

/* As libpq itself reads the address. */
static bool holds_password(const char *address)
{
    static const char *const names[] = {QN_POSTGRES_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    static qn_postgres client;
    quern_error err;
    if (!client.lib.PQconninfoParse) {
        quern_status st = qn_library_load("libpq.so.5", names, &client.lib, &err);
        assert(st == QUERN_OK);
    }
    bool found = false;
    PQconninfoOption *settings = client.lib.PQconninfoParse(address, NULL);
    for (const PQconninfoOption *each = settings; each && each->keyword; each++)
        found |= strstr(each->keyword, "password") && each->val && *each->val;
    client.lib.PQconninfoFree(settings);
    return found;
}

static void read_as_address(quern_bytes text)
{
    qn_wire address = {0}, name = {0};
    qn_wire_printf(&address, QN_POSTGRES_SCHEME);
    qn_wire_raw(&address, text);
    quern_error err;
    if (qn_database_name(address.data, &name, &err) == QUERN_OK) {
        assert(!holds_password(name.data));
        assert(qn_address_has_secret(address.data) || !holds_password(address.data));
    }
    qn_wire_release(&address);
    qn_wire_release(&name);
}

static void read_as_copy_row(quern_bytes row)
{
    static const char kinds[] = {QN_DB_TEXT, QN_DB_DECIMAL, QN_DB_BOOLEAN};
    qn_cell cells[sizeof kinds];
    quern_error err;
    if (qn_postgres_cut_row(row, qn_bytes(kinds, sizeof kinds), cells, &err) != QUERN_OK)
        return;
    for (size_t i = 0; i < sizeof kinds; i++) {
        assert(lies_within(cells[i], row));
        (void)qn_fits_machine_number(cells[i].text);
        (void)qn_fits_double(cells[i].text);
        (void)qn_fits_float(cells[i].text);
    }
}
#endif

static void read_as_mysql_settings(quern_bytes text)
{
    QN_SCOPED(qn_mysql_settings) given = {0};
    QN_SCOPED(qn_mysql_settings) shown = {0};
    QN_SCOPED(qn_wire) address = {0};
    QN_SCOPED(qn_wire) name = {0};
    qn_wire_printf(&address, QN_MYSQL_SCHEME);
    qn_wire_raw(&address, text);
    quern_error err;
    if (qn_database_name(address.data, &name, &err) == QUERN_OK &&
        qn_mysql_settings_read_url(&given, address.data, &err) == QUERN_OK) {
        (void)qn_mysql_settings_read_url(&shown, name.data, &err);
        assert(!shown.values[QN_MYSQL_PASSWORD].size);
        assert(qn_address_has_secret(address.data) || !given.values[QN_MYSQL_PASSWORD].size);
    }
    qn_mysql_settings_read_text(&given, text);
}

#ifdef QN_HAVE_MYSQL
#include "db/mysql.h"

/* The first line is a column's type, and the rest a value, which must not get out of its quotes. */
static void spell_for_mysql(quern_bytes text)
{
    static const qn_mysql client;
    QN_SCOPED(qn_wire) type = {0};
    QN_SCOPED(qn_wire) sql = {0};
    quern_bytes line = qn_take_until(&text, '\n');
    qn_wire_printf(&type, "%.*s", (int)line.size, line.data);
    qn_db_column column = {"c", .type = type.data};
    qn_mysql_classify(&column);
    qn_mysql_column typed = qn_mysql_column_of(&client, &column);
    quern_error err;
    if (qn_mysql_put_value(&sql, &typed, (qn_cell){QUERN_BYTES, text}, &err) != QUERN_OK)
        return;
    bool is_quoted = false;
    for (size_t i = 0; i < sql.size; i++) {
        assert(is_quoted || !strchr(";#\\\"`/", sql.data[i]));
        is_quoted ^= sql.data[i] == '\'';
        i += sql.data[i] == '\\';
    }
    assert(!is_quoted);
}
#endif

static void read_as_table_rows(quern_bytes rows)
{
    for (size_t size; (size = qn_table_row_size(rows)); rows = qn_skip(rows, size)) {
        quern_bytes row = qn_skip(qn_bytes(rows.data, size), QN_ROW_HEAD_BYTES), cells = row;
        while (cells.size >= QN_CELL_HEAD_BYTES) {
            qn_cell cell = qn_take_cell(&cells);
            assert(lies_within(cell, row));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#ifdef QN_HAVE_POSTGRES
    read_as_address(qn_bytes(data, size));
    read_as_copy_row(qn_bytes(data, size));
#endif
#ifdef QN_HAVE_MYSQL
    spell_for_mysql(qn_bytes(data, size));
#endif
    read_as_mysql_settings(qn_bytes(data, size));
    read_as_table_rows(qn_bytes(data, size));
    return 0;
}
