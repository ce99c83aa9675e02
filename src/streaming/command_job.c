/* A line is a key, and a value if it has a tab. A line without one is a key with no value, which is
 * not the same as an empty one, so every line comes out as it went in. */
#include "streaming/command_job.h"

#include "base/number.h"
#include "jobs/jobs.h"
#include "jobs/ordering.h"
#include "jobs/params.h"
#include "jobs/whole_rows.h"
#include "streaming/line_cutter.h"
#include "streaming/record_search.h"
#include "streaming/shipped_paths.h"
#include "streaming/task_string_list.h"
#include "task/api/repeats.h"

/* The context of a job with --by. */
typedef struct grouping {
    qn_ordering *by, *order_by;
    size_t field_count; /* of `by`, which are the first that are wanted */
    quern_bytes header;
} grouping;

typedef struct state {
    qn_pump pump;
    qn_record_search *search; /* which then takes the lines, and runs the pump */
    quern_buffer key, order;
    qn_order_sample sample;
} state;

static const char *option(const quern_task *task, const char *name)
{
    char param[32];
    stpcpy(stpcpy(param, QN_COMMAND_PREFIX), name);
    return quern_param(task, param);
}

/* ---- Lines from a command ---- */

static void emit_line(quern_task *task, quern_bytes line)
{
    quern_bytes key;
    bool has_value = qn_cut_at(&line, '\t', &key);
    quern_emit(task, key, has_value ? line : (quern_bytes){0});
}

static void fold_line(quern_task *task, quern_bytes line)
{
    emit_line(task, line);
    if (QN_UNLIKELY(task->attempt->status == QUERN_FAILED))
        qn_error_prefix(&task->attempt->error,
                        "--fold needs KEY TAB NUMBER, but the map command wrote \"%s\"",
                        qn_excerpt_of(line).text);
}

/* ---- Starting and ending one ---- */

static void describe_task(quern_task *task, bool knows_file, qn_string_list *environment)
{
    for (const char *const *param = quern_params(task); *param; param++)
        if (!qn_starts_with(quern_text(*param), quern_text(QN_COMMAND_PREFIX)))
            qn_string_list_add(environment, "%s", qn_follow_shipped_paths(task, *param));
    qn_string_list_add(environment, "QUERN_TASK=%zu", quern_task_number(task));
    qn_string_list_add(environment, "QUERN_TASK_ID=%s", quern_task_id(task).text);
    qn_string_list_add(environment, "QUERN_ATTEMPT=%u", quern_attempt_number(task));
    const grouping *rows = quern_context(task);
    if (rows && rows->header.size)
        qn_string_list_add(environment, "QUERN_HEADER=%.*s", (int)rows->header.size,
                           rows->header.data);
    if (knows_file)
        qn_string_list_add(environment, QN_INPUT_FILE_VARIABLE "=%s", quern_input_file(task));
}

/* A command may use the task's id to write something once, and a trial's output is not the task's.
 */
static void start_search(quern_task *task, const qn_pump_spec *spec)
{
    state *own = quern_state(task);
    qn_string_list *environment = qn_task_string_list_new(task);
    if (!environment)
        return;
    qn_string_list_add_all(environment, spec->environment);
    qn_string_list_add(environment, "QUERN_TASK_ID=%s-trial", quern_task_id(task).text);
    if (qn_task_string_list_is_whole(task, environment))
        own->search =
            qn_record_search_new(task, &own->pump, spec, qn_string_list_items(environment));
}

static void start(quern_task *task, qn_pump_spec spec, bool knows_file, bool searches)
{
    qn_string_list *environment = qn_task_string_list_new(task);
    if (!environment)
        return;
    describe_task(task, knows_file, environment);
    spec.environment = qn_string_list_items(environment);
    spec.shell_command = qn_follow_shipped_paths(task, spec.shell_command);
    if (!qn_task_string_list_is_whole(task, environment))
        return;
    if (searches)
        start_search(task, &spec);
    else
        qn_pump_start(&((state *)quern_state(task))->pump, task, &spec);
}

static void start_map(quern_task *task)
{
    const qn_pump_spec spec = {"map command", option(task, "map"),
                               .take_line = option(task, "fold") ? fold_line : emit_line};
    start(task, spec, option(task, "each-file"), qn_record_search_is_due(task));
}

static void start_combine(quern_task *task)
{
    const qn_pump_spec spec = {"combine command", option(task, "combine"), .take_line = emit_line};
    start(task, spec, false, false);
}

static void start_reduce(quern_task *task)
{
    const qn_pump_spec spec = {"reduce command", option(task, "reduce"), .take_line = emit_line};
    start(task, spec, false, qn_record_search_is_due(task));
}

static void finish(quern_task *task)
{
    state *own = quern_state(task);
    if (own->search)
        qn_record_search_finish(own->search);
    else
        qn_pump_finish(&own->pump);
}

/* ---- Lines to a command ---- */

static void send_record(quern_task *task, quern_bytes record)
{
    state *own = quern_state(task);
    if (QN_UNLIKELY(own->search)) {
        qn_record_search_add(own->search, record, (quern_bytes){0});
        return;
    }
    qn_pump_write(&own->pump, record);
    qn_pump_write(&own->pump, quern_text("\n"));
}

static void send_pairs(quern_task *task, quern_bytes key, quern_values *values)
{
    state *own = quern_state(task);
    if (QN_LIKELY(!own->search)) {
        qn_pump_write_values(&own->pump, key, quern_text("\t"), values);
        return;
    }
    quern_bytes value;
    for (uint64_t count; (count = qn_next_repeated(task, values, &value));)
        for (; count && !quern_failed(task); count--)
            qn_record_search_add(own->search, key, value);
}

/* ---- Whole rows, for --by ---- */

static void emit_grouped(quern_task *task, quern_bytes row)
{
    const grouping *rows = quern_context(task);
    state *own = quern_state(task);
    own->key.size = own->order.size = 0;
    qn_ordering_sample(task, rows->order_by, &own->sample);
    if (!qn_ordering_key(task, rows->by, &own->key) ||
        !qn_ordering_key(task, rows->order_by, &own->order))
        return;
    /* Null and empty sort alike, but a command would see two groups. */
    for (size_t i = 0; i < rows->field_count; i++)
        if (quern_fields(task)[i].type == QUERN_NULL)
            quern_key_int(task, &own->key, (int64_t)i, QUERN_ASCENDING);
    quern_emit_ordered(task, qn_bytes(own->key.data, own->key.size),
                       qn_bytes(own->order.data, own->order.size), row);
}

static void group_in_one_layout(quern_task *task, quern_bytes record)
{
    (void)record;
    emit_grouped(task, quern_record_text(task));
}

static void group_for_output(quern_task *task, quern_bytes record)
{
    (void)record;
    emit_grouped(task, quern_encode_record(task));
}

static void send_rows(quern_task *task, quern_bytes key, quern_values *rows)
{
    (void)key;
    for (quern_bytes row; quern_next_value(rows, &row);)
        send_record(task, row);
}

/* JSON objects need no common columns. Other rows are put in the layout of the first file. */
static void prepare_rows_for_command(quern_task *task, quern_job *job, grouping *rows)
{
    const quern_schema *schema = quern_input_schema(task, QUERN_ALL_INPUTS);
    job->reduce = send_rows;
    job->map = emit_grouped;
    if (!schema || strcmp(schema->format, "jsonl") == 0)
        return;
    job->map = group_in_one_layout;
    schema = quern_want_records(task, QUERN_ALL_INPUTS);
    if (schema)
        rows->header = ((const qn_schema *)schema)->description.header;
}

static const char *advise(quern_task *task)
{
    return qn_ordering_advice(task, ((const grouping *)quern_context(task))->order_by);
}

static void prepare_grouping(quern_task *task, quern_job *job)
{
    grouping *rows = job->context = quern_alloc(task, sizeof *rows);
    if (!rows)
        return;
    rows->by = qn_ordering_new(task, QN_COMMAND_PREFIX "by");
    rows->field_count = qn_param_count(qn_param_list(task, QN_COMMAND_PREFIX "by"));
    rows->order_by = qn_ordering_new(task, QN_COMMAND_PREFIX "order-by");
    if (option(task, "reduce")) {
        prepare_rows_for_command(task, job, rows);
    } else {
        job->map = group_for_output;
        job->reduce = qn_emit_rows;
        qn_want_whole_rows(task, job);
    }
    qn_ordering_settle(task, rows->by);
    qn_ordering_settle(task, rows->order_by);
    job->advise = advise;
}

/* ---- The job ---- */

static const quern_fold *fold_named(quern_task *task, const char *name)
{
    static const struct {
        const char *name;
        const quern_fold *fold;
    } folds[] = {{"sum", &quern_sum},
                 {"count", &quern_tally},
                 {"min", &quern_min},
                 {"max", &quern_max},
                 {"mean", &quern_mean}};
    for (size_t i = 0; i < QN_COUNT_OF(folds); i++)
        if (strcmp(name, folds[i].name) == 0)
            return folds[i].fold;
    quern_fail(task, "--fold %s: choose sum, count, min, max or mean", name);
    return NULL;
}

static void prepare(quern_task *task, quern_job *job)
{
    if (option(task, "by") && option(task, "fold")) {
        *job = qn_group_job;
        job->prepare(task, job);
        return;
    }
    if (option(task, "map")) {
        job->map_setup = start_map;
        job->map = send_record;
        job->map_teardown = finish;
        job->keeps_files_apart = option(task, "each-file");
    }
    /* A combiner need never run. A fold leaves it nothing to do, and its lines are no rows. A line
     * that it fails on can be skipped only by the reducer. */
    if (option(task, "combine") && !option(task, "fold") && !option(task, "by") &&
        !task->attempt->runtime->options.skip_bad_records) {
        job->combine_setup = start_combine;
        job->combine = send_pairs;
        job->combine_teardown = finish;
    }
    if (option(task, "reduce")) {
        job->reduce_setup = start_reduce;
        job->reduce = send_pairs;
        job->reduce_teardown = finish;
    }
    if (option(task, "fold"))
        job->fold = fold_named(task, option(task, "fold"));
    if (option(task, "by"))
        prepare_grouping(task, job);
    else if (job->reduce && !job->combine && qn_repeats_are_unseen(task))
        job->fold = &qn_repeats;
}

const quern_job qn_command_job = {
    .prepare = prepare,
    .state_size = sizeof(state),
    .map = emit_line,
};
