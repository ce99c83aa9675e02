/* CREATE TABLE ends a transaction, and the server keeps no record of its transactions. Two tables
 * of our own make up for that. Both are made before any row is written.
 *
 *     quern_new_ID      A new table is filled under this name. Its commit is the RENAME.
 *     quern_commit_ID   The mark is a row in it, which is committed with the results.
 *
 * So the results are in place if the marker has its row and there is no staging table. A connection
 * holds a lock with its ID for as long as it lasts, by which later jobs know what a killed one has
 * left. They drop that, unless it is the record of a commit. */
#ifdef QN_HAVE_MYSQL
#include "base/take.h"
#include "db/mysql.h"

#include <inttypes.h>
#include <stdlib.h>

#define STAGING "quern_new_%016" PRIx64
#define MARKER "quern_commit_%016" PRIx64
#define IN_SCHEMA(name) "%.*s." name

enum { NO_MARK = 0 };

/* ---- What earlier jobs have left ---- */

/* The marker goes first: with its row, and no staging table, it would tell of a commit. */
void qn_mysql_drop_own_tables(qn_mysql *self, quern_bytes schema, uint64_t id)
{
    quern_error unused;
    int size = (int)schema.size;
    (void)qn_mysql_run(self, &unused, "ROLLBACK");
    if (qn_mysql_run(self, &unused, "DROP TABLE IF EXISTS " IN_SCHEMA(MARKER), size, schema.data,
                     id) == QUERN_OK)
        (void)qn_mysql_run(self, &unused, "DROP TABLE IF EXISTS " IN_SCHEMA(STAGING), size,
                           schema.data, id);
}

/* Appends the schema in quotes, if the table is anywhere. */
static quern_status find_own_table(qn_mysql *self, const char *start, uint64_t id, qn_wire *schema,
                                   quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_mysql_ask(self, &answer, err,
                        "SELECT table_schema FROM information_schema.tables "
                        "WHERE table_name = '%s%016" PRIx64 "'",
                        start, id));
    if (answer.rest.size)
        qn_mysql_name(schema, quern_text(qn_answer_next(&answer)));
    return qn_wire_check(schema, err);
}

/* Call it with the lock of that id. */
static quern_status has_committed(qn_mysql *self, uint64_t id, bool *committed, quern_error *err)
{
    QN_SCOPED(qn_wire) of_marker = {0};
    QN_SCOPED(qn_wire) of_staging = {0};
    qn_unwire answer = {0};
    QN_TRY(find_own_table(self, "quern_commit_", id, &of_marker, err));
    QN_TRY(find_own_table(self, "quern_new_", id, &of_staging, err));
    if (of_marker.size && !of_staging.size)
        QN_TRY(qn_mysql_ask(self, &answer, err, "SELECT 1 FROM %s." MARKER " LOCK IN SHARE MODE",
                            of_marker.data, id));
    *committed = answer.rest.size > 0;
    return qn_mysql_run(self, err, "ROLLBACK");
}

static quern_status sweep(qn_mysql *self, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(
        qn_mysql_ask_about(self, self->target.data,
                           "SELECT DISTINCT RIGHT(table_name, 16) FROM information_schema.tables "
                           "WHERE table_schema = @schema "
                           "AND table_name REGEXP '^quern_(new|commit)_[0-9a-f]{16}$'",
                           &answer, err));
    QN_SCOPED(qn_wire) ids = {0};
    qn_wire_raw(&ids, answer.rest);
    for (qn_unwire rest = {qn_wire_content(&ids), false}; rest.rest.size;) {
        uint64_t id = strtoull(qn_answer_next(&rest), NULL, 16);
        QN_TRY(qn_mysql_ask(self, &answer, err, "SELECT GET_LOCK(" QN_MYSQL_LOCK ", 0)", id));
        if (*qn_answer_next(&answer) != '1')
            continue;
        bool committed;
        if (has_committed(self, id, &committed, err) == QUERN_OK && !committed)
            qn_mysql_drop_own_tables(self, qn_mysql_schema_of(self->target.data), id);
        QN_TRY(qn_mysql_run(self, err, "DO RELEASE_LOCK(" QN_MYSQL_LOCK ")", id));
    }
    return QUERN_OK;
}

/* ---- Before the transaction ---- */

static bool was_denied(const qn_mysql *self)
{
    return self->error == ER_TABLEACCESS_DENIED_ERROR || self->error == ER_DBACCESS_DENIED_ERROR;
}

/* The server checks rights before it looks for the table, so we try all that we will need on one
 * that is not there yet. A user who lacks one of them goes without a mark. */
static quern_status make_marker(qn_mysql *self, quern_error *err)
{
    static const char *const trials[][2] = {{"DROP TABLE IF EXISTS", ""},
                                            {"SELECT 1 FROM", ""},
                                            {"INSERT INTO", "VALUES (1)"},
                                            {"CREATE TABLE", "(id int PRIMARY KEY) ENGINE InnoDB"}};
    quern_bytes schema = qn_mysql_schema_of(self->target.data);
    qn_wire_printf(&self->marker, IN_SCHEMA(MARKER), (int)schema.size, schema.data, self->id);
    QN_TRY(qn_wire_check(&self->marker, err));
    for (size_t i = 0; i < QN_COUNT_OF(trials) && self->marker.size; i++) {
        quern_status st =
            qn_mysql_run(self, err, "%s %s %s", trials[i][0], self->marker.data, trials[i][1]);
        if (was_denied(self))
            self->marker.size = 0;
        else if (self->error != ER_NO_SUCH_TABLE)
            QN_TRY(st);
    }
    return QUERN_OK;
}

quern_status qn_mysql_ready(qn_database *db, const qn_relation *table, bool will_be_marked,
                            quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    qn_wire_raw(&self->target, qn_wire_content(&table->sql));
    QN_TRY(qn_wire_check(&self->target, err));
    if (table->exists)
        QN_TRY(qn_mysql_refuse_engine(self, table, err));
    QN_TRY(sweep(self, err));
    return will_be_marked ? make_marker(self, err) : QUERN_OK;
}

/* ---- New tables ---- */

/* What a column's values need of a type whose room is limited. */
typedef struct needs {
    long whole_digits, places;
    bool has_values, needs_text;
} needs;

static bool is_unfitted(const qn_db_column *column)
{
    return strcmp(column->type, "decimal") == 0 ||
           (column->kind == QN_DB_ZONED_TIMESTAMP && !column->has_source_type);
}

static void note(needs *self, const qn_db_column *column, quern_bytes text)
{
    long whole_digits = 0, places = 0, unused;
    self->has_values = true;
    self->needs_text |= column->kind == QN_DB_ZONED_TIMESTAMP
                            ? !qn_mysql_fits_timestamp(text)
                            : !qn_mysql_measure(text, &whole_digits, &places, &unused);
    self->whole_digits = whole_digits > self->whole_digits ? whole_digits : self->whole_digits;
    self->places = places > self->places ? places : self->places;
}

static quern_status fit_type(qn_db_column *column, const needs *found, quern_error *err)
{
    enum { MOST_DIGITS = 65, MOST_PLACES = 30 };
    long places = found->has_values ? found->places : MOST_PLACES;
    if (found->needs_text || places > MOST_PLACES || found->whole_digits + places > MOST_DIGITS)
        return qn_db_column_set_type(column, "longtext", err);
    if (column->kind == QN_DB_ZONED_TIMESTAMP)
        return QUERN_OK;
    QN_SCOPED(qn_wire) type = {0};
    qn_wire_printf(&type, "decimal(%d,%ld)", MOST_DIGITS, places);
    QN_TRY(qn_wire_check(&type, err));
    return qn_db_column_set_type(column, type.data, err);
}

static quern_status fit_types(qn_db_columns *columns, qn_spool *rows, quern_error *err)
{
    size_t count = columns->count;
    while (count && !is_unfitted(&columns->items[count - 1]))
        count--;
    needs *found = calloc(count + 1, sizeof *found);
    if (!found)
        return qn_error_oom(err);
    quern_status st = qn_spool_rewind(rows, err);
    while (count && qn_spool_next(rows, &st, err)) {
        quern_bytes cells = rows->row;
        for (size_t i = 0; i < count; i++) {
            qn_cell cell = qn_take_cell(&cells);
            if (cell.type != QUERN_NULL && is_unfitted(&columns->items[i]))
                note(&found[i], &columns->items[i], cell.text);
        }
    }
    for (size_t i = 0; i < count && st == QUERN_OK; i++)
        if (is_unfitted(&columns->items[i]))
            st = fit_type(&columns->items[i], &found[i], err);
    free(found);
    return st;
}

/* Under these collations, texts are equal only if their bytes are. Others take `Slow` for `slow`,
 * and "a " for "a". */
static const char *exact_collation(const qn_mysql *self)
{
    if (self->is_mariadb)
        return "utf8mb4_nopad_bin";
    return self->lib.mysql_get_server_version(self->connection) >= 80017 ? "utf8mb4_0900_bin"
                                                                         : "utf8mb4_bin";
}

static quern_status create_staging(qn_mysql *self, const qn_db_columns *columns, const char *key,
                                   quern_error *err)
{
    qn_wire sql = {0};
    qn_wire_printf(&sql, "CREATE TABLE %s (%s", self->staging.data, key);
    for (size_t i = 0; i < columns->count; i++) {
        qn_mysql_name(&sql, quern_text(columns->items[i].name));
        qn_wire_printf(&sql, " %s NULL%s", columns->items[i].type,
                       i + 1 < columns->count ? ", " : ")");
    }
    qn_wire_printf(&sql, " ENGINE InnoDB CHARACTER SET utf8mb4 COLLATE %s", exact_collation(self));
    return qn_db_run(&self->db, &sql, err);
}

/* As in make_marker. Without these rights, we could not even drop the staging table again. */
static quern_status try_renaming(qn_mysql *self, quern_error *err)
{
    quern_status st =
        qn_mysql_run(self, err, "RENAME TABLE %s TO %s", self->staging.data, self->target.data);
    if (!was_denied(self))
        return st == QUERN_FAILED ? QUERN_OK : st;
    self->staging.size = 0;
    return qn_error(err, st,
                    "a new table is filled under another name first, which needs the privileges "
                    "CREATE, INSERT, ALTER and DROP on its database; or create it yourself, and "
                    "give --append");
}

quern_status qn_mysql_create(qn_database *db, qn_db_columns *columns, qn_spool *rows,
                             quern_error *err)
{
    enum { MYSQL_REQUIRES_PRIMARY_KEY = 3750 };
    qn_mysql *self = (qn_mysql *)db;
    quern_bytes schema = qn_mysql_schema_of(self->target.data);
    qn_wire_printf(&self->staging, IN_SCHEMA(STAGING), (int)schema.size, schema.data, self->id);
    QN_TRY(qn_wire_check(&self->staging, err));
    QN_TRY(try_renaming(self, err));
    QN_TRY(fit_types(columns, rows, err));
    quern_status st = create_staging(self, columns, "", err);
    if (self->error == ER_REQUIRES_PRIMARY_KEY || self->error == MYSQL_REQUIRES_PRIMARY_KEY)
        st = create_staging(self, columns,
                            "quern_row bigint AUTO_INCREMENT PRIMARY KEY INVISIBLE, ", err);
    return st;
}

/* ---- Committing ---- */

/* Once the last statement is sent, the tables are no longer ours to drop, unless it is refused. */
quern_status qn_mysql_commit(qn_database *db, quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    quern_status st = qn_mysql_run(self, err, "COMMIT");
    if (st == QUERN_OK && self->staging.size)
        st =
            qn_mysql_run(self, err, "RENAME TABLE %s TO %s", self->staging.data, self->target.data);
    if (st != QUERN_FAILED)
        self->staging.size = self->marker.size = 0;
    return st;
}

quern_status qn_mysql_mark(qn_database *db, uint64_t *mark, quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    *mark = self->marker.size ? self->id : NO_MARK;
    return *mark ? qn_mysql_run(self, err, "INSERT INTO %s VALUES (1)", self->marker.data)
                 : QUERN_OK;
}

/* The server may still be carrying out the COMMIT of a master that has died. */
quern_status qn_mysql_was_committed(qn_database *db, uint64_t mark, bool *committed,
                                    quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    if (mark == NO_MARK)
        return qn_error(err, QUERN_FAILED,
                        "it could not mark its commit, which needs the privileges CREATE, INSERT, "
                        "SELECT and DROP on the database");
    for (qn_unwire answer = {0}; *qn_answer_next(&answer) != '1';)
        QN_TRY(qn_mysql_ask(self, &answer, err, "SELECT GET_LOCK(" QN_MYSQL_LOCK ", 1)", mark));
    QN_TRY(has_committed(self, mark, committed, err));
    return qn_mysql_run(self, err, "DO RELEASE_LOCK(" QN_MYSQL_LOCK ")", mark);
}

quern_status qn_mysql_unmark(qn_database *db, uint64_t mark, quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    QN_SCOPED(qn_wire) schema = {0};
    QN_TRY(find_own_table(self, "quern_commit_", mark, &schema, err));
    return schema.size
               ? qn_mysql_run(self, err, "DROP TABLE IF EXISTS %s." MARKER, schema.data, mark)
               : QUERN_OK;
}
#endif
