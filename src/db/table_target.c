#include "db/table_target.h"

#include "db/column_mapping.h"
#include "db/source.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct table_target {
    qn_target target;
    const qn_destination *destination;
    const quern_options *options;
    const atomic_bool *stop;
    qn_spool spool;

    /* During a transaction */
    qn_database *db;
    qn_relation table;
    qn_db_columns columns;
} table_target;

static quern_status named(const table_target *self, quern_status st, quern_error *err)
{
    return qn_error_wrap(err, st, "%s: table %s", self->options->output,
                         qn_excerpt_of(quern_text(self->options->into)).text);
}

static bool are_all_tables_of(const qn_listing *inputs, const qn_driver *driver)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (!inputs->inputs[i].rows || qn_source_of(&inputs->inputs[i])->driver != driver)
            return false;
    return inputs->count > 0;
}

static qn_column_mapping mapping_for(const table_target *self)
{
    const qn_listing *inputs = self->destination->inputs;
    const quern_job *job = self->destination->job;
    return (qn_column_mapping){
        .style = self->destination->style,
        .is_pairs = !job->columns,
        .has_own_names = job->columns && self->destination->style->has_header,
        .inputs = inputs,
        .is_copy = job->writes_records && are_all_tables_of(inputs, self->db->driver),
        .writing = self->db->driver->writing,
    };
}

static quern_status create_table(table_target *self, quern_error *err)
{
    qn_column_mapping mapping = mapping_for(self);
    QN_TRY(qn_map_to_new_table(&mapping, &self->spool, &self->columns, err));
    if (mapping.writing->create)
        return mapping.writing->create(self->db, &self->columns, &self->spool, err);
    qn_wire sql = {0};
    qn_wire_printf(&sql, "CREATE TABLE %s (", self->table.sql.data);
    for (size_t i = 0; i < self->columns.count; i++) {
        qn_sql_name(&sql, quern_text(self->columns.items[i].name));
        qn_wire_printf(&sql, " %s%s", self->columns.items[i].type,
                       i + 1 < self->columns.count ? ", " : ")");
    }
    return qn_db_run(self->db, &sql, err);
}

/* No input at all is what a command leaves that has failed before a pipe. */
static quern_status refuse_unless_empty(table_target *self, quern_error *err)
{
    QN_SCOPED(qn_wire) sql = {0};
    qn_unwire answer;
    qn_wire_printf(&sql, "SELECT 1 FROM %s LIMIT 1", self->table.sql.data);
    QN_TRY(qn_wire_check(&sql, err));
    QN_TRY(qn_db_ask(self->db, sql.data, NULL, &answer, err));
    if (answer.rest.size == 0)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED,
                    "there was no input at all, as when an earlier command has failed, so "
                    "--replace has left its rows alone");
}

/* DELETE, since TRUNCATE would block readers, and show the table empty to their snapshots. */
static quern_status clear_table(table_target *self, bool is_dry_run, quern_error *err)
{
    const qn_destination *destination = self->destination;
    const char *table = self->table.sql.data;
    QN_TRY(self->db->driver->writing->guard_clearing(self->db, table, !is_dry_run, err));
    if (!is_dry_run && destination->had_no_input)
        QN_TRY(refuse_unless_empty(self, err));
    if (!is_dry_run)
        QN_TRY(qn_own_source_check(&destination->own_source, self->db, &self->table, err));
    qn_wire sql = {0};
    qn_wire_printf(&sql, "DELETE FROM %s%s", table, is_dry_run ? " WHERE 0 = 1" : "");
    return qn_db_run(self->db, &sql, err);
}

static quern_status ready_table(table_target *self, bool is_dry_run, quern_error *err)
{
    const quern_options *options = self->options;
    QN_TRY(qn_db_describe_table(self->db, options->into, &self->table, err));
    if (!self->table.exists && self->destination->style->column_count == 0)
        return qn_error(err, QUERN_FAILED,
                        "the input is empty, so it has no columns to make it of");
    if (self->table.exists && !options->replace && !options->append)
        return qn_error(err, QUERN_FAILED, "it exists; give --replace or --append");
    qn_column_mapping mapping = mapping_for(self);
    if (mapping.writing->ready)
        QN_TRY(mapping.writing->ready(self->db, &self->table, options->work_folder && !is_dry_run,
                                      err));
    if (!self->table.exists)
        return create_table(self, err);
    QN_TRY(qn_map_to_old_table(&mapping, &self->spool, &self->table.columns, &self->columns, err));
    return options->replace ? clear_table(self, is_dry_run, err) : QUERN_OK;
}

static void blame_row(const table_target *self, quern_error *err)
{
    QN_SCOPED(qn_wire) row = {0};
    qn_spool_show_row(&self->spool, self->columns.count, &row);
    qn_error_prefix(err, "row %" PRIu64 " (%s)", self->spool.row_number, row.data ? row.data : "");
}

static bool reads_a_database(const qn_listing *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->inputs[i].rows)
            return true;
    return false;
}

/* Leaves the transaction open. The dry run is left out if reading takes the last connection. */
static quern_status write_table(table_target *self, bool is_dry_run, quern_error *err)
{
    const qn_destination *destination = self->destination;
    qn_db_access access = QN_DB_WRITE;
    if (is_dry_run)
        access = reads_a_database(destination->inputs) ? QN_DB_SPARE : QN_DB_TRY_WRITING;
    QN_TRY(qn_db_open(&self->db, destination->address, access, self->stop, err));
    if (!self->db)
        return QUERN_OK;
    const qn_driver *driver = self->db->driver;
    QN_TRY(driver->execute(self->db, driver->writing->begin, err));
    QN_TRY(ready_table(self, is_dry_run, err));
    if (self->columns.count == 0)
        return QUERN_OK;
    const char *dates = self->options->dates;
    for (size_t i = 0; dates && i < self->columns.count; i++)
        self->columns.items[i].date_order = *dates == 'd' ? QN_DAY_FIRST : QN_MONTH_FIRST;
    QN_TRY(qn_spool_rewind(&self->spool, err));
    quern_status st =
        driver->writing->load(self->db, &self->table, &self->columns, &self->spool, err);
    if (st == QUERN_FAILED && self->spool.row.data)
        blame_row(self, err);
    return st;
}

static void end_transaction(table_target *self)
{
    qn_db_close(self->db);
    self->db = NULL;
    qn_relation_release(&self->table);
    qn_db_columns_release(&self->columns);
}

static quern_status spool_rows(qn_target *target, quern_bytes bytes, quern_error *err)
{
    table_target *self = (table_target *)target;
    qn_writer *spool = &self->spool.object.writer;
    return spool->write(spool, bytes, err);
}

static quern_status prepare(qn_target *target, quern_error *err)
{
    table_target *self = (table_target *)target;
    qn_sources_end_reading(self->destination->inputs);
    return named(self, write_table(self, false, err), err);
}

static quern_status mark_transaction(qn_target *target, qn_wire *mark, quern_error *err)
{
    table_target *self = (table_target *)target;
    const qn_db_writing *writing = self->db->driver->writing;
    uint64_t transaction;
    QN_TRY(named(self, writing->mark(self->db, &transaction, err), err));
    qn_wire_number(mark, transaction);
    qn_wire_number(mark, writing->unmark != NULL);
    return QUERN_OK;
}

static quern_status commit(qn_target *target, quern_error *err)
{
    table_target *self = (table_target *)target;
    const qn_db_writing *writing = self->db->driver->writing;
    bool is_sent = writing->commit_is_sent;
    if (is_sent)
        self->db->stop = NULL;
    quern_status st = writing->commit ? writing->commit(self->db, err)
                                      : self->db->driver->execute(self->db, "COMMIT", err);
    target->is_in_doubt = st == QUERN_SYSTEM;
    if (target->is_in_doubt && is_sent)
        qn_error_prefix(err, "COMMIT got no answer, so it holds all of the results or none%s",
                        self->options->work_folder ? " (the same command will find out)" : "");
    return named(self, st, err);
}

static void close_target(qn_target *target)
{
    table_target *self = (table_target *)target;
    end_transaction(self);
    qn_spool_release(&self->spool);
    free(self);
}

quern_status qn_table_target_open(qn_target **target, const char *name,
                                  const qn_target_config *config, quern_error *err)
{
    static const qn_target_ops ops = {.write = spool_rows,
                                      .prepare = prepare,
                                      .mark = mark_transaction,
                                      .commit = commit,
                                      .close = close_target};
    (void)name; /* the destination has the whole address */
    table_target *self = malloc(sizeof *self);
    if (!self)
        return qn_error_oom(err);
    *self =
        (table_target){{.ops = &ops}, config->destination, config->options, .stop = config->stop};
    qn_spool_init(&self->spool, config->store, self->destination->spool);
    quern_status st = named(self, write_table(self, true, err), err);
    end_transaction(self);
    if (st == QUERN_OK)
        *target = &self->target;
    else
        close_target(&self->target);
    return st;
}
