#include "task/attempt/partition_link.h"

#include "base/take.h"
#include "records/results/partitioned_rows.h"

#define STRETCH_BYTES (256 * QN_KIB)

/* ---- The job ---- */

static void map_pair(quern_task *task, quern_bytes path, const quern_value *row)
{
    quern_emit(task, path, row->bytes);
}

static void put_stretch(quern_task *task, quern_bytes bytes, bool is_path)
{
    char head[QN_STRETCH_HEAD_BYTES];
    qn_store32(head, (uint32_t)(2 * bytes.size + is_path));
    qn_rows_put(task->rows, qn_bytes(head, sizeof head));
    qn_rows_put(task->rows, bytes);
}

static void reduce(quern_task *task, quern_bytes path, quern_values *rows)
{
    quern_buffer *held = quern_state(task);
    put_stretch(task, path, true);
    for (quern_bytes row; quern_next_value(rows, &row); task->row_count++) {
        if (held->size + row.size > STRETCH_BYTES) {
            put_stretch(task, quern_buffer_bytes(held), false);
            held->size = 0;
        }
        if (row.size > STRETCH_BYTES)
            put_stretch(task, row, false);
        else
            quern_append(task, held, row);
    }
    put_stretch(task, quern_buffer_bytes(held), false);
    held->size = 0;
}

static const quern_job partition_job = {
    .map_pair = map_pair, .reduce = reduce, .state_size = sizeof(quern_buffer), .pure = true};

/* ---- The style ---- */

/* Returns false if there is no such column, and no whole object that might have the member. */
static bool find_column(const qn_row_style *style, const char *name, size_t *column)
{
    size_t alike = QUERN_NO_COLUMN;
    bool has_object = false;
    for (*column = 0; *column < style->column_count; ++*column) {
        const char *own = style->columns[*column].name;
        if (own && strcmp(own, name) == 0)
            return true;
        if (own && qn_names_are_alike(quern_text(own), quern_text(name)))
            alike = *column;
        has_object |= !own;
    }
    *column = alike;
    return alike != QUERN_NO_COLUMN || has_object;
}

static void refuse_field(quern_task *task, const qn_row_style *style, const char *name)
{
    QN_SCOPED(qn_wire) list = {0};
    qn_columns_list(
        &(qn_description){.count = style->column_count, .columns = (quern_column *)style->columns},
        &list);
    qn_attempt_fail(task->attempt, QUERN_USAGE,
                    "--partition-by: the results have no column '%s'; the columns are %s",
                    qn_excerpt_of(quern_text(name)).text, list.data ? list.data : "unknown");
}

static void add_field(quern_task *task, const qn_row_style *style, qn_partitioning *plan,
                      quern_bytes written)
{
    char *copy = quern_alloc(task, written.size + 1);
    size_t column;
    if (!copy)
        return;
    qn_put(copy, written);
    if (written.size == 0 || !find_column(style, copy, &column)) {
        if (style->column_count) /* else the input is empty, and there will be no rows */
            refuse_field(task, style, copy);
        return;
    }
    const char *name = column == QUERN_NO_COLUMN ? copy : style->columns[column].name;
    for (size_t i = 0; i < plan->field_count; i++)
        if (strcmp(plan->names[i], name) == 0)
            qn_attempt_fail(task->attempt, QUERN_USAGE, "--partition-by has '%s' twice",
                            qn_excerpt_of(written).text);
    if (plan->field_count == QN_MAX_PARTITION_FIELDS) {
        qn_attempt_fail(task->attempt, QUERN_USAGE, "--partition-by takes at most %d fields",
                        QN_MAX_PARTITION_FIELDS);
        return;
    }
    plan->names[plan->field_count] = name;
    plan->columns[plan->field_count++] = column;
}

/* Each item is a list with commas, unless a column has that very name. */
static void add_fields(quern_task *task, const qn_row_style *style, qn_partitioning *plan)
{
    for (const char *const *item = task->attempt->runtime->options.partition_by; *item; item++) {
        size_t column;
        bool is_one = find_column(style, *item, &column) && column != QUERN_NO_COLUMN;
        quern_bytes rest = quern_text(*item);
        do
            add_field(task, style, plan, qn_take_until(&rest, is_one ? '\0' : ','));
        while (rest.size);
    }
}

static void leave_out_fields(quern_task *task, const qn_row_style *style, qn_partitioning *plan)
{
    quern_column *columns = quern_alloc(task, (style->column_count + 1) * sizeof *columns);
    qn_stored_type *types = quern_alloc(task, (style->column_count + 1) * sizeof *types);
    size_t count = 0;
    for (size_t i = 0; columns && types && i < style->column_count; i++) {
        size_t field = 0;
        while (field < plan->field_count && plan->columns[field] != i)
            field++;
        if (field < plan->field_count)
            continue;
        types[count] = style->stored_types ? style->stored_types[i] : (qn_stored_type){0};
        columns[count++] = style->columns[i];
    }
    plan->files = *style;
    plan->files.columns = columns;
    plan->files.stored_types = types;
    plan->files.column_count = count;
    if (count == 0 && style->column_count)
        qn_attempt_fail(task->attempt, QUERN_USAGE,
                        "--partition-by takes every column, which leaves none for the files");
}

static const char *fault_in(const quern_options *options)
{
    if (!options->output_folder)
        return "--partition-by writes folders, so it needs -O DIR";
    if (options->partitions || options->partitioner || options->bucket_map || options->phase)
        return "--partition-by cannot go with --partitions, --partitioner, --bucket-map or --phase";
    return NULL;
}

void qn_partition_results(quern_task *task, qn_link *link)
{
    const quern_options *options = &task->attempt->runtime->options;
    if (link->job.then || !qn_list_length(options->partition_by))
        return;
    if (link->job.reduce == reduce) {
        link->style = link[-1].style;
        link->style.format = &qn_partitioned_stretches;
        link->whole_pieces = false;
        return;
    }
    qn_partitioning *plan = quern_alloc(task, sizeof *plan);
    if (fault_in(options))
        qn_attempt_fail(task->attempt, QUERN_USAGE, "%s", fault_in(options));
    if (quern_failed(task))
        return;
    add_fields(task, &link->style, plan);
    leave_out_fields(task, &link->style, plan);
    link->style.format = &qn_partitioned_pairs;
    link->style.partitioning = plan;
    link->codec = QN_PLAIN;
    link->job.then = &partition_job;
}
