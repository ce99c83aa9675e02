#include "master/missing_fields.h"

#include "master/results.h"
#include "records/json/members.h"
#include "records/parsers/logs.h"
#include "task/job/counters.h"

#include <inttypes.h>

#define ROWS_COUNTER "quern.map_input_records"
enum { NO_COUNTER = -1 };

static int64_t count_of(const qn_counters *counters, const char *name)
{
    for (size_t i = 0; i < counters->count; i++)
        if (strcmp(counters->items[i].name, name) == 0)
            return counters->items[i].value;
    return NO_COUNTER;
}

static void describe(const qn_reading *reading, const qn_wanted_field *field, bool are_few,
                     quern_error *message)
{
    const qn_schema *schema = reading->schemas;
    while (schema && !(schema->description.format == &qn_jsonl_format &&
                       qn_input_is_among(schema->input, field->input)))
        schema = schema->next;
    qn_wire names = {0};
    if (schema)
        qn_columns_list(&schema->description, &names);
    const char *exploded = reading->options->explode;
    if (names.data && exploded && field->name != exploded)
        qn_wire_printf(&names, "; an element's fields are named as in %s.NAME",
                       qn_excerpt_of(quern_text(exploded)).text);
    else if (names.data && !exploded && are_few)
        qn_wire_printf(&names, "; if the rows are an array in one, name it with --explode");
    qn_error_format(message, "no JSON object has the field '%s'%s%s",
                    qn_excerpt_of(quern_text(field->name)).text,
                    names.data ? "; the input starts with the members " : "",
                    names.data ? names.data : "");
    qn_wire_release(&names);
}

static quern_status judge_explode(const qn_reading *reading, const qn_counters *counters,
                                  quern_error *err)
{
    const qn_wanted_field field = {reading->options->explode, .input = QUERN_ALL_INPUTS};
    int64_t count = count_of(counters, QN_EXPLODED_COUNTER);
    if (count == NO_COUNTER && count_of(counters, ROWS_COUNTER) > 0)
        return qn_error(err, QUERN_FAILED, "--explode is for JSON, and no input is read as that");
    if (count != 0)
        return QUERN_OK;
    describe(reading, &field, false, err);
    qn_error_prefix(err, "--explode");
    return QUERN_FAILED;
}

static quern_status judge_error_lines(const qn_task_graph *graph, const qn_listing *inputs,
                                      const qn_counters *counters, quern_error *err)
{
    int64_t count = count_of(counters, QN_ERROR_LINES_COUNTER);
    if (count <= 0)
        return QUERN_OK;
    if (count_of(counters, ROWS_COUNTER) <= 0 && inputs->count == 1)
        return qn_error(err, QUERN_FAILED,
                        "%s: this is an error log; read it with --format lines or regex:PATTERN",
                        qn_input_name(inputs->inputs));
    qn_error_format(err, "left out %" PRId64 " %s from error logs, which hold no requests", count,
                    count == 1 ? "line" : "lines");
    qn_notify(graph->events, err->message);
    return QUERN_OK;
}

static quern_status judge(const qn_task_graph *graph, const qn_listing *inputs,
                          const qn_counters *counters, quern_error *err)
{
    const qn_reading *reading = &qn_first_runtime(graph->runtime)->links->reading;
    if (reading->options->explode)
        QN_TRY(judge_explode(reading, counters, err));
    QN_TRY(judge_error_lines(graph, inputs, counters, err));
    for (size_t i = 0; i < reading->field_count; i++) {
        /* There is no counter if no object was asked. */
        if (reading->fields[i].let ||
            count_of(counters, qn_member_counter_of(&reading->fields[i]).name) != 0)
            continue;
        describe(reading, &reading->fields[i],
                 count_of(counters, ROWS_COUNTER) <= (int64_t)inputs->count, err);
        size_t tested_end = reading->own_field_count + qn_list_length(reading->options->where);
        if (i < reading->own_field_count || i >= tested_end)
            return QUERN_FAILED;
        qn_notify(graph->events, err->message);
    }
    return QUERN_OK;
}

quern_status qn_check_missing_fields(const qn_task_graph *graph, const qn_listing *inputs,
                                     quern_error *err)
{
    if (graph->plan->tuning.planner || !qn_first_runtime(graph->runtime)->links->reading.as_rows)
        return QUERN_OK;
    qn_counters counters = {0};
    quern_status st = qn_add_counters_of(graph, qn_first_runtime(graph->runtime), &counters, err);
    if (st == QUERN_OK)
        st = judge(graph, inputs, &counters, err);
    qn_counters_release(&counters);
    return st;
}
