/* What must hold of a table that is written, beyond its columns' types: transactions, foreign keys
 * and generated columns. */
#ifdef QN_HAVE_MYSQL
#include "base/hash.h"
#include "base/take.h"
#include "db/mysql.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- Engines ---- */

quern_status qn_mysql_refuse_engine(qn_mysql *self, const qn_relation *table, quern_error *err)
{
    QN_SCOPED(qn_wire) used = {0};
    QN_TRY(qn_mysql_list_used(&self->db, table, &used, err));
    QN_TRY(qn_wire_check(&used, err));
    for (qn_unwire rest = {qn_wire_content(&used), false}, answer; rest.rest.size;) {
        const char *name = qn_answer_next(&rest);
        QN_TRY(qn_mysql_ask_about(
            self, name,
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines "
            "USING (engine) WHERE table_schema = @schema AND table_name = @name "
            "AND transactions <> 'YES'",
            &answer, err));
        if (answer.rest.size)
            return qn_error(err, QUERN_FAILED,
                            "the engine %s has no transactions, so a failure would leave half of "
                            "the results; run ALTER TABLE %s ENGINE = InnoDB, or write a new table",
                            qn_answer_next(&answer), qn_excerpt_of(quern_text(name)).text);
    }
    return QUERN_OK;
}

/* ---- Foreign keys ---- */

#define KEY_COLUMNS "information_schema.key_column_usage"
#define IS_FROM_TABLE "table_schema = @schema AND table_name = @name"
#define IS_TO_TABLE "referenced_table_schema = @schema AND referenced_table_name = @name"

/* MariaDB hides the rule from a user who may only read the table that has it. */
static quern_status may_cascade(qn_mysql *self, const char *table, const char *key, bool *cascades,
                                quern_error *err)
{
    qn_unwire answer;
    quern_status st = qn_mysql_ask(self, &answer, err, "SHOW CREATE TABLE %s", table);
    *cascades = true;
    if (st != QUERN_OK)
        return st == QUERN_FAILED ? QUERN_OK : st;
    QN_SCOPED(qn_wire) start = {0};
    qn_wire_printf(&start, "  CONSTRAINT ");
    qn_mysql_name(&start, quern_text(key));
    QN_TRY(qn_wire_check(&start, err));
    qn_answer_next(&answer);
    for (quern_bytes text = quern_text(qn_answer_next(&answer)); text.size;) {
        quern_bytes line = qn_take_until(&text, '\n');
        quern_bytes rules = qn_skip(line, qn_through_last(line, ')'));
        if (qn_starts_with(line, qn_wire_content(&start)))
            *cascades = qn_take(&rules, " ON DELETE CASCADE") || qn_take(&rules, " ON DELETE SET");
    }
    return QUERN_OK;
}

/* Sets `*is_referred_to` if another table has a foreign key to it. */
static quern_status refuse_cascades(qn_mysql *self, const char *table, bool *is_referred_to,
                                    quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_mysql_ask_about(self, table,
                              "SELECT DISTINCT table_schema, table_name, constraint_name "
                              "FROM " KEY_COLUMNS " WHERE " IS_TO_TABLE,
                              &answer, err));
    QN_SCOPED(qn_wire) keys = {0};
    qn_wire_raw(&keys, answer.rest);
    QN_TRY(qn_wire_check(&keys, err));
    for (qn_unwire rest = {qn_wire_content(&keys), false}; rest.rest.size;) {
        const char *schema = qn_answer_next(&rest), *name = qn_answer_next(&rest);
        const char *key = qn_answer_next(&rest);
        QN_SCOPED(qn_wire) other = {0};
        qn_mysql_table(&other, quern_text(schema), quern_text(name));
        QN_TRY(qn_wire_check(&other, err));
        if (strcmp(other.data, table) == 0)
            continue;
        bool cascades;
        *is_referred_to = true;
        QN_TRY(may_cascade(self, other.data, key, &cascades, err));
        if (cascades)
            return qn_refuse_cascade(name, err);
    }
    return QUERN_OK;
}

/* The server checks each row at once, so in a tree a child could not come before its parent, nor a
 * parent go before its child. We check such a table at the end instead, unless it has a trigger,
 * whose changes would go unchecked. */
quern_status qn_mysql_defer_keys(qn_mysql *self, const char *table, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_mysql_ask_about(
        self, table,
        "SELECT 1 FROM " KEY_COLUMNS " WHERE " IS_FROM_TABLE " AND " IS_TO_TABLE " AND NOT EXISTS "
        "(SELECT 1 FROM information_schema.triggers "
        " WHERE event_object_schema = @schema AND event_object_table = @name)",
        &answer, err));
    self->checks_own_keys = answer.rest.size > 0;
    return self->checks_own_keys ? qn_mysql_run(self, err, "SET foreign_key_checks = 0") : QUERN_OK;
}

#define QUOTED(name) "CONCAT('`', REPLACE(" name ", '`', '``'), '`')"

/* Each lock keeps a parent in place until the commit. */
quern_status qn_mysql_check_keys(qn_mysql *self, const char *table, quern_error *err)
{
    if (!self->checks_own_keys)
        return QUERN_OK;
    qn_unwire answer;
    QN_TRY(qn_mysql_ask_about(
        self, table,
        "SELECT constraint_name, "
        "  GROUP_CONCAT('c.', " QUOTED(
            "column_name") ", ' IS NOT NULL' SEPARATOR ' AND '), "
                           "  MIN(CONCAT(" QUOTED("referenced_table_schema") ", '.', " QUOTED(
                               "referenced_table_name") ")), "
                                                        "  GROUP_CONCAT('c.', " QUOTED(
                                                            "column_"
                                                            "name") ", ' = p.', " QUOTED("reference"
                                                                                         "d_column_"
                                                                                         "name") " "
                                                                                                 "S"
                                                                                                 "E"
                                                                                                 "P"
                                                                                                 "A"
                                                                                                 "R"
                                                                                                 "A"
                                                                                                 "T"
                                                                                                 "O"
                                                                                                 "R"
                                                                                                 " "
                                                                                                 "'"
                                                                                                 " "
                                                                                                 "A"
                                                                                                 "N"
                                                                                                 "D"
                                                                                                 " "
                                                                                                 "'"
                                                                                                 ")"
                                                                                                 " "
                                                                                                 "F"
                                                                                                 "R"
                                                                                                 "O"
                                                                                                 "M"
                                                                                                 " " KEY_COLUMNS
                                                                                                 " "
                                                                                                 "W"
                                                                                                 "H"
                                                                                                 "E"
                                                                                                 "R"
                                                                                                 "E"
                                                                                                 " " IS_FROM_TABLE
                                                                                                 " "
                                                                                                 "A"
                                                                                                 "N"
                                                                                                 "D"
                                                                                                 " "
                                                                                                 "r"
                                                                                                 "e"
                                                                                                 "f"
                                                                                                 "e"
                                                                                                 "r"
                                                                                                 "e"
                                                                                                 "n"
                                                                                                 "c"
                                                                                                 "e"
                                                                                                 "d"
                                                                                                 "_"
                                                                                                 "t"
                                                                                                 "a"
                                                                                                 "b"
                                                                                                 "l"
                                                                                                 "e"
                                                                                                 "_"
                                                                                                 "n"
                                                                                                 "a"
                                                                                                 "m"
                                                                                                 "e"
                                                                                                 " "
                                                                                                 "I"
                                                                                                 "S"
                                                                                                 " "
                                                                                                 "N"
                                                                                                 "O"
                                                                                                 "T"
                                                                                                 " "
                                                                                                 "N"
                                                                                                 "U"
                                                                                                 "L"
                                                                                                 "L"
                                                                                                 " "
                                                                                                 "G"
                                                                                                 "R"
                                                                                                 "O"
                                                                                                 "U"
                                                                                                 "P"
                                                                                                 " "
                                                                                                 "B"
                                                                                                 "Y"
                                                                                                 " "
                                                                                                 "c"
                                                                                                 "o"
                                                                                                 "n"
                                                                                                 "s"
                                                                                                 "t"
                                                                                                 "r"
                                                                                                 "a"
                                                                                                 "i"
                                                                                                 "n"
                                                                                                 "t"
                                                                                                 "_"
                                                                                                 "n"
                                                                                                 "a"
                                                                                                 "m"
                                                                                                 "e",
        &answer, err));
    QN_SCOPED(qn_wire) keys = {0};
    qn_wire_raw(&keys, answer.rest);
    QN_TRY(qn_wire_check(&keys, err));
    for (qn_unwire rest = {qn_wire_content(&keys), false}; rest.rest.size;) {
        const char *key = qn_answer_next(&rest), *is_given = qn_answer_next(&rest);
        const char *parent = qn_answer_next(&rest), *matches = qn_answer_next(&rest);
        QN_TRY(qn_mysql_ask(self, &answer, err,
                            "SELECT 1 FROM %s AS c WHERE %s AND NOT EXISTS "
                            "(SELECT 1 FROM %s AS p WHERE %s LOCK IN SHARE MODE) LIMIT 1",
                            table, is_given, parent, matches));
        if (answer.rest.size)
            return qn_error(err, QUERN_FAILED,
                            "the foreign key constraint %s fails: a row refers to one that is "
                            "not there",
                            qn_excerpt_of(quern_text(key)).text);
    }
    return QUERN_OK;
}

/* ---- Emptying ---- */

/* LOCK TABLES would need a right of its own, so the rows and the gaps between them are locked. Two
 * jobs could both lock the gap of an empty table, and so they first take turns. Nothing is written
 * yet: the COMMIT only makes sure that our view of the rows dates from after the lock. */
static quern_status lock_rows(qn_mysql *self, const char *table, quern_error *err)
{
    QN_TRY(qn_mysql_run(self, err, "DO GET_LOCK('quern_table_%016" PRIx64 "', 2147483)",
                        qn_hash(quern_text(table), 0)));
    QN_SCOPED(qn_wire) scan = {0};
    QN_TRY(qn_mysql_put_scan(self, table, &scan, err));
    QN_TRY(qn_mysql_run(self, err, "COMMIT"));
    quern_status st = qn_mysql_run(self, err, "SELECT COUNT(*) FROM %s FOR UPDATE", scan.data);
    /* A user who cannot read the table has not read it either, and DELETE takes the same locks. */
    return self->error == ER_TABLEACCESS_DENIED_ERROR ? QUERN_OK : st;
}

quern_status qn_mysql_guard_clearing(qn_database *db, const char *table, bool lock,
                                     quern_error *err)
{
    qn_mysql *self = (qn_mysql *)db;
    if (lock)
        QN_TRY(lock_rows(self, table, err));
    QN_SCOPED(qn_relation) emptied = {0};
    QN_SCOPED(qn_wire) used = {0};
    qn_wire_printf(&emptied.sql, "%s", table);
    QN_TRY(qn_wire_check(&emptied.sql, err));
    QN_TRY(qn_mysql_list_used(db, &emptied, &used, err));
    QN_TRY(qn_wire_check(&used, err));
    bool is_referred_to = false;
    for (qn_unwire rest = {qn_wire_content(&used), false}; rest.rest.size;)
        QN_TRY(refuse_cascades(self, qn_answer_next(&rest), &is_referred_to, err));
    return is_referred_to ? QUERN_OK : qn_mysql_defer_keys(self, table, err);
}

/* ---- Generated columns ---- */

/* The server computes each column's expression for a batch of rows, and gives the first row whose
 * own value is another. */
typedef struct checker {
    qn_mysql *mysql;
    const qn_mysql_column *columns;
    size_t count;
    qn_spool *rows;
    qn_wire batch; /* SELECT ... UNION ALL SELECT ... */
    qn_wire tests; /* for each generated column, its place and a condition */
} checker;

/* MySQL shows the expression with its quotes and backslashes escaped. */
static void put_expression(qn_wire *sql, const qn_mysql *mysql, quern_bytes expression)
{
    while (!mysql->is_mariadb && expression.size) {
        qn_wire_raw(sql, qn_take_until(&expression, '\\'));
        qn_wire_raw(sql, qn_bytes(expression.data, qn_min(expression.size, 1)));
        expression = qn_skip(expression, qn_min(expression.size, 1));
    }
    qn_wire_raw(sql, expression);
}

/* Converts the expression before it as storing it would. */
static void put_conversion(qn_wire *sql, const qn_mysql_column *column)
{
    qn_db_kind kind = column->column->kind;
    if (kind == QN_DB_INTEGER || kind == QN_DB_DECIMAL)
        qn_wire_printf(sql, "DECIMAL(65, %d)", column->places < 0 ? 0 : column->places);
    else if (kind == QN_DB_REAL)
        qn_wire_printf(sql, "%s", *column->column->type == 'f' ? "FLOAT" : "DOUBLE");
    else if (kind == QN_DB_DATE)
        qn_wire_printf(sql, "DATE");
    else if (kind == QN_DB_TIMESTAMP || kind == QN_DB_ZONED_TIMESTAMP)
        qn_wire_printf(sql, "DATETIME(%d)", column->length < 0 ? 0 : column->length);
    else
        qn_wire_printf(sql, "BINARY");
}

static void add_test(checker *self, size_t place, const char *expression)
{
    const qn_mysql_column *column = &self->columns[place];
    QN_SCOPED(qn_wire) test = {0};
    qn_mysql_name(&test, quern_text(column->column->name));
    qn_wire_printf(&test, " IS NOT NULL AND NOT (CAST(");
    qn_mysql_name(&test, quern_text(column->column->name));
    qn_wire_printf(&test, " AS ");
    put_conversion(&test, column);
    qn_wire_printf(&test, ") <=> CAST((");
    put_expression(&test, self->mysql, quern_text(expression));
    qn_wire_printf(&test, ") AS ");
    put_conversion(&test, column);
    qn_wire_printf(&test, "))");
    qn_wire_number(&self->tests, place);
    qn_wire_bytes(&self->tests, qn_wire_content(&test));
    self->tests.failed |= test.failed;
}

static quern_status plan_tests(checker *self, const char *table, quern_error *err)
{
    qn_unwire answer;
    QN_TRY(qn_mysql_ask_about(self->mysql, table,
                              "SELECT column_name, generation_expression "
                              "FROM information_schema.columns WHERE " IS_FROM_TABLE,
                              &answer, err));
    while (answer.rest.size) {
        const char *name = qn_answer_next(&answer), *expression = qn_answer_next(&answer);
        for (size_t i = 0; i < self->count; i++)
            if (self->columns[i].column->is_generated &&
                strcmp(self->columns[i].column->name, name) == 0)
                add_test(self, i, expression);
    }
    return qn_wire_check(&self->tests, err);
}

static quern_status add_to_batch(checker *self, quern_error *err)
{
    qn_wire *sql = &self->batch;
    bool is_first = sql->size == 0;
    qn_wire_printf(sql, "%s %" PRIu64 "%s", is_first ? "SELECT" : " UNION ALL SELECT",
                   self->rows->row_number, is_first ? " AS quern_row_number" : "");
    quern_bytes cells = self->rows->row;
    for (size_t i = 0; i < self->count; i++) {
        const qn_db_column *column = self->columns[i].column;
        qn_cell cell = qn_take_cell_for(column, &cells);
        bool is_real = column->kind == QN_DB_REAL;
        qn_wire_printf(sql, ", %s", is_real ? "CAST(" : "");
        QN_TRY(qn_mysql_put_value(sql, &self->columns[i], cell, err));
        qn_wire_printf(sql, "%s ", is_real ? " AS DOUBLE)" : "");
        if (is_first)
            qn_mysql_name(sql, quern_text(column->name));
    }
    return qn_wire_check(sql, err);
}

/* A generated column may rest on one that the results lack. Its values then cannot be checked. */
static quern_status check_batch(checker *self, quern_error *err)
{
    for (qn_unwire tests = {qn_wire_content(&self->tests), false}; tests.rest.size;) {
        const qn_db_column *column = self->columns[qn_unwire_number(&tests)].column;
        QN_SCOPED(qn_wire) sql = {0};
        qn_wire_printf(&sql, "SET @quern_row = (SELECT MIN(quern_row_number) FROM (");
        qn_wire_raw(&sql, qn_wire_content(&self->batch));
        qn_wire_printf(&sql, ") AS given WHERE ");
        qn_wire_raw(&sql, qn_unwire_bytes(&tests));
        qn_wire_printf(&sql, ")");
        QN_TRY(qn_wire_check(&sql, err));
        quern_status st = qn_mysql_send(self->mysql, qn_wire_content(&sql), err);
        if (self->mysql->error == ER_BAD_FIELD_ERROR)
            continue;
        if (st != QUERN_OK) {
            qn_spool_go_to(self->rows, 0);
            return qn_error_wrap(err, st, "cannot check the generated column %s",
                                 qn_excerpt_of(quern_text(column->name)).text);
        }
        qn_unwire answer;
        QN_TRY(qn_db_ask(&self->mysql->db, "SELECT @quern_row", NULL, &answer, err));
        uint64_t row = strtoull(qn_answer_next(&answer), NULL, 10);
        if (row) {
            qn_spool_go_to(self->rows, row);
            return qn_refuse_generated(column, err);
        }
    }
    self->batch.size = 0;
    return QUERN_OK;
}

quern_status qn_mysql_check_generated(qn_mysql *self, const char *table,
                                      const qn_mysql_column *columns, size_t count, qn_spool *rows,
                                      quern_error *err)
{
    enum { BATCH_BYTES = 8192 }; /* the server is slow with a long UNION */
    bool has_generated = false;
    for (size_t i = 0; i < count; i++)
        has_generated |= columns[i].column->is_generated;
    if (!has_generated)
        return QUERN_OK;
    checker all = {self, columns, count, .rows = rows};
    quern_status st = plan_tests(&all, table, err);
    while (qn_spool_next(rows, &st, err)) {
        st = add_to_batch(&all, err);
        if (st == QUERN_OK && all.batch.size > BATCH_BYTES)
            st = check_batch(&all, err);
    }
    if (st == QUERN_OK && all.batch.size)
        st = check_batch(&all, err);
    qn_wire_release(&all.batch);
    qn_wire_release(&all.tests);
    return st;
}
#endif
