#ifdef QN_HAVE_MYSQL
#include "base/take.h"
#include "db/mysql.h"

#include <strings.h>

/* ---- Names ---- */

/* Takes a name in quotes, and appends it without them to `name`, unless that is NULL. */
static void take_name(quern_bytes *sql, qn_wire *name)
{
    while (qn_take(sql, "`")) {
        quern_bytes part = qn_take_until(sql, '`');
        if (name)
            qn_wire_printf(name, "%.*s%s", (int)part.size, part.data,
                           qn_starts_with(*sql, quern_text("`")) ? "`" : "");
    }
}

quern_bytes qn_mysql_schema_of(const char *table)
{
    quern_bytes rest = quern_text(table);
    take_name(&rest, NULL);
    return qn_bytes(table, (size_t)(rest.data - table));
}

void qn_mysql_table(qn_wire *sql, quern_bytes schema, quern_bytes name)
{
    qn_mysql_name(sql, schema);
    qn_wire_printf(sql, ".");
    qn_mysql_name(sql, name);
}

/* Only with constants does the server look at one table, and not at all of them. */
quern_status qn_mysql_ask_about(qn_mysql *self, const char *table, const char *query,
                                qn_unwire *answer, quern_error *err)
{
    QN_SCOPED(qn_wire) schema = {0};
    QN_SCOPED(qn_wire) name = {0};
    QN_SCOPED(qn_wire) sql = {0};
    quern_bytes rest = quern_text(table);
    take_name(&rest, &schema);
    qn_take(&rest, ".");
    take_name(&rest, &name);
    for (rest = quern_text(query); rest.size;) {
        qn_wire_raw(&sql, qn_take_until(&rest, '@'));
        if (qn_take(&rest, "schema"))
            qn_mysql_text(&sql, qn_wire_content(&schema));
        else if (qn_take(&rest, "name"))
            qn_mysql_text(&sql, qn_wire_content(&name));
    }
    sql.failed |= schema.failed || name.failed;
    QN_TRY(qn_wire_check(&sql, err));
    return qn_db_ask(&self->db, sql.data, NULL, answer, err);
}

static quern_status look_for(qn_mysql *self, quern_bytes schema, quern_bytes name,
                             qn_relation *table, quern_error *err)
{
    table->sql.size = 0;
    qn_mysql_table(&table->sql, schema, name);
    QN_TRY(qn_wire_check(&table->sql, err));
    quern_status st = qn_mysql_run(self, err, "SHOW COLUMNS FROM %s", table->sql.data);
    table->exists = st == QUERN_OK;
    return self->error == ER_NO_SUCH_TABLE ? QUERN_OK : st;
}

/* A name is taken as it is; else as DATABASE.TABLE. */
quern_status qn_mysql_find_table(qn_database *db, const char *name, qn_relation *table,
                                 quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    qn_unwire answer;
    QN_TRY(qn_db_ask(db, "SELECT DATABASE()", NULL, &answer, err));
    quern_bytes current = quern_text(qn_answer_next(&answer)), own = quern_text(name);
    quern_status st =
        current.size ? look_for(self, current, own, table, err)
                     : qn_error(err, QUERN_FAILED, "the URL names no database; end it with /NAME");
    if (table->exists || self->is_broken || !strchr(name, '.'))
        return st;
    quern_bytes schema = qn_take_until(&own, '.');
    return look_for(self, schema, own, table, err);
}

/* Without the hint, the server reads any index that holds the columns, in that index's order. */
quern_status qn_mysql_put_scan(qn_mysql *self, const char *table, qn_wire *sql, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_mysql_ask_about(self, table,
                              "SELECT table_type FROM information_schema.tables "
                              "WHERE table_schema = @schema AND table_name = @name",
                              &answer, err));
    qn_wire_printf(sql, "%s%s", table,
                   strstr(qn_answer_next(&answer), "VIEW") ? "" : " USE INDEX ()");
    return qn_wire_check(sql, err);
}

/* ---- Columns ---- */

/* MariaDB's JSON is longtext with a constraint, and only a statement's columns tell it. */
static bool is_json(const qn_mysql *self, const MYSQL_FIELD *field)
{
    MARIADB_CONST_STRING format = {0};
    self->lib.mariadb_field_attr(&format, field, MARIADB_FIELD_ATTR_FORMAT_NAME);
    return field->type == MYSQL_TYPE_JSON ||
           quern_equal(qn_bytes(format.str, format.length), quern_text("json"));
}

/* A TIMESTAMP comes in the session's time zone, without an offset. */
static qn_db_kind kind_of(const qn_mysql *self, const MYSQL_FIELD *field)
{
    enum { BINARY_CHARSET = 63 };
    switch (field->type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
    case MYSQL_TYPE_BIT:
        return QN_DB_INTEGER;
    case MYSQL_TYPE_NEWDECIMAL:
        return QN_DB_DECIMAL;
    case MYSQL_TYPE_FLOAT:
    case MYSQL_TYPE_DOUBLE:
        return QN_DB_REAL;
    case MYSQL_TYPE_DATE:
        return QN_DB_DATE;
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
        return QN_DB_TIMESTAMP;
    case MYSQL_TYPE_TIME:
    case MYSQL_TYPE_NULL:
        return QN_DB_TEXT;
    default:
        if (is_json(self, field))
            return QN_DB_JSON;
        return field->charsetnr == BINARY_CHARSET ? QN_DB_BLOB : QN_DB_TEXT;
    }
}

static quern_status describe_query(qn_mysql *self, qn_relation *query, quern_error *err)
{
    QN_TRY(qn_mysql_prepare(self, &query->sql, err));
    unsigned count = self->lib.mysql_stmt_field_count(self->statement);
    if (count == 0)
        return qn_error(err, QUERN_FAILED, "--query must give rows and change nothing");
    if (self->lib.mysql_stmt_param_count(self->statement))
        return qn_error(err, QUERN_FAILED, "--query has a ?, for which there is no value");
    const MYSQL_FIELD *fields = self->lib.mariadb_stmt_fetch_fields(self->statement);
    for (unsigned i = 0; i < count; i++) {
        qn_db_column column = {fields[i].name, "", .kind = kind_of(self, &fields[i])};
        QN_TRY(qn_db_columns_add(&query->columns, column, err));
    }
    return QUERN_OK;
}

/* This needs the right to read the columns, which a job that only writes can do without. */
static quern_status find_json(qn_mysql *self, qn_relation *table, quern_error *err)
{
    for (size_t i = 0; self->is_mariadb && i < table->columns.count; i++) {
        qn_db_column *column = &table->columns.items[i];
        if (strcmp(column->type, "longtext") != 0)
            continue;
        QN_SCOPED(qn_wire) sql = {0};
        qn_wire_printf(&sql, "SELECT ");
        qn_mysql_name(&sql, quern_text(column->name));
        qn_wire_printf(&sql, " FROM %s", table->sql.data);
        quern_status st = qn_mysql_prepare(self, &sql, err);
        if (st != QUERN_OK && st != QUERN_FAILED)
            return st;
        if (st == QUERN_OK && is_json(self, self->lib.mariadb_stmt_fetch_fields(self->statement))) {
            QN_TRY(qn_db_column_set_type(column, "json", err));
            qn_mysql_classify(column);
        }
    }
    return QUERN_OK;
}

/* A key that the server hides and fills by itself is left out, as it is by SELECT *. */
static quern_status add_column(qn_unwire *answer, qn_db_columns *columns, quern_error *err)
{
    enum { NAME, TYPE, COLLATION, TAKES_NULL, KEY, DEFAULT, EXTRA, RIGHTS, COMMENT, COUNT };
    const char *facts[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        facts[i] = qn_answer_next(answer);
    if (strstr(facts[EXTRA], "INVISIBLE") && strstr(facts[EXTRA], "auto_increment"))
        return QUERN_OK;
    QN_SCOPED(qn_wire) type = {0};
    qn_wire_printf(&type, "%s", facts[TYPE]);
    int charset_size = (int)strcspn(facts[COLLATION], "_");
    if (charset_size && !qn_starts_with(quern_text(facts[COLLATION]), quern_text("utf8mb4_")))
        qn_wire_printf(&type, " CHARACTER SET %.*s", charset_size, facts[COLLATION]);
    QN_TRY(qn_wire_check(&type, err));
    qn_db_column column = {facts[NAME], type.data,
                           .is_generated = strstr(facts[EXTRA], " GENERATED") != NULL,
                           .refuses_null = *facts[TAKES_NULL] == 'N'};
    qn_mysql_classify(&column);
    return qn_db_columns_add(columns, column, err);
}

/* SHOW, unlike SELECT *, needs no right to read every column. */
quern_status qn_mysql_describe(qn_database *db, qn_relation *relation, quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    if (relation->is_query)
        return describe_query(self, relation, err);
    qn_unwire answer;
    QN_TRY(qn_mysql_ask(self, &answer, err, "SHOW FULL COLUMNS FROM %s", relation->sql.data));
    while (answer.rest.size)
        QN_TRY(add_column(&answer, &relation->columns, err));
    return find_json(self, relation, err);
}

/* ---- The tables under a query or a view ---- */

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$';
}

static bool mentions(const char *sql, const char *name)
{
    if (strpbrk(name, "`\"")) /* which SQL doubles */
        return true;
    for (const char *at = sql; *name && (at = strcasestr(at, name)); at++)
        if ((at == sql || !is_in_word(at[-1])) && !is_in_word(at[strlen(name)]))
            return true;
    return false;
}

/* Adds nothing unless the table is a view. */
static quern_status add_definition(qn_mysql *self, const char *table, qn_wire *definitions,
                                   quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_mysql_ask_about(self, table,
                              "SELECT view_definition FROM information_schema.views "
                              "WHERE table_schema = @schema AND table_name = @name",
                              &answer, err));
    qn_wire_raw(definitions, answer.rest);
    return qn_wire_check(definitions, err);
}

/* Adds the tables whose names `sql` holds, and the definitions of those that are views. A
 * definition that we may not see is empty, and stands for every table. */
static quern_status add_mentioned(qn_mysql *self, const char *sql, qn_wire *tables,
                                  qn_wire *definitions, quern_error *err)
{
    QN_SCOPED(qn_wire) found = {0};
    QN_TRY(self->db.driver->ask(
        &self->db,
        "SELECT table_schema, table_name, table_schema = DATABASE() FROM information_schema.tables "
        "WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')",
        NULL, &found, err));
    QN_TRY(qn_wire_check(&found, err));
    for (qn_unwire rest = {qn_wire_content(&found), false}; rest.rest.size;) {
        const char *schema = qn_answer_next(&rest), *name = qn_answer_next(&rest);
        bool is_current = *qn_answer_next(&rest) == '1';
        if (*sql && !(mentions(sql, name) && (is_current || mentions(sql, schema))))
            continue;
        QN_SCOPED(qn_wire) table = {0};
        qn_mysql_table(&table, quern_text(schema), quern_text(name));
        QN_TRY(qn_wire_check(&table, err));
        if (qn_answer_has(tables, table.data))
            continue;
        qn_wire_text(tables, table.data);
        if (*sql)
            QN_TRY(add_definition(self, table.data, definitions, err));
    }
    return QUERN_OK;
}

/* The server does not say what a query reads, so we go by the names in its text. */
quern_status qn_mysql_list_used(qn_database *db, const qn_relation *relation, qn_wire *ids,
                                quern_error *err)
{
    QN_SCOPED(qn_wire) tables = {0};
    QN_SCOPED(qn_wire) pending = {0};
    if (relation->is_query) {
        qn_wire_text(&pending, relation->sql.data);
    } else {
        qn_wire_text(&tables, relation->sql.data);
        QN_TRY(add_definition((qn_mysql *)db, relation->sql.data, &pending, err));
    }
    while (pending.size) {
        QN_TRY(qn_wire_check(&pending, err));
        QN_SCOPED(qn_wire) texts = pending;
        pending = (qn_wire){0};
        for (qn_unwire rest = {qn_wire_content(&texts), false}; rest.rest.size;)
            QN_TRY(add_mentioned((qn_mysql *)db, qn_answer_next(&rest), &tables, &pending, err));
    }
    qn_wire_raw(ids, qn_wire_content(&tables));
    ids->failed |= tables.failed || pending.failed;
    return QUERN_OK;
}
#endif
