#include "master/missing_fields.h"

#include "records/members.h"

/* There is no counter if no object was asked. */
static bool is_missing(const qn_counters *counters, const qn_wanted_field *field)
{
    qn_member_counter counter = qn_member_counter_of(field);
    for (size_t i = 0; i < counters->count; i++)
        if (strcmp(counters->items[i].name, counter.name) == 0)
            return counters->items[i].value == 0;
    return false;
}

static void describe(const qn_reading *reading, const qn_wanted_field *field, quern_error *message)
{
    const qn_schema *schema = reading->schemas;
    while (schema &&
           !(schema->format == &qn_jsonl_format && qn_input_is_among(schema->input, field->input)))
        schema = schema->next;
    qn_wire names = {0};
    if (schema)
        qn_heading_list(&schema->heading, &names);
    qn_error_format(message, "no JSON object has the field '%s'%s%s",
                    qn_excerpt_of(quern_text(field->name)).text,
                    names.data ? "; the input starts with the members " : "",
                    names.data ? names.data : "");
    qn_wire_release(&names);
}

static quern_status judge(qn_master *master, const qn_counters *counters, quern_error *err)
{
    const qn_reading *reading = &master->runtime->links->reading;
    for (size_t i = 0; i < reading->field_count; i++) {
        if (!is_missing(counters, &reading->fields[i]))
            continue;
        describe(reading, &reading->fields[i], err);
        if (i < reading->own_field_count)
            return QUERN_FAILED;
        qn_tell_user(master, (quern_event){QUERN_EVENT_NOTICE, .text = err->message});
    }
    return QUERN_OK;
}

quern_status qn_check_missing_fields(qn_master *master, quern_error *err)
{
    if (master->tuning.trial.sample_bytes || master->runtime->links->reading.field_count == 0)
        return QUERN_OK;
    qn_counters counters = {0};
    quern_status st = QUERN_OK;
    for (uint32_t i = 0; st == QUERN_OK && i < master->task_count; i++)
        st = qn_counters_add_saved(&counters, qn_result_of(master, i).counters, err);
    if (st == QUERN_OK)
        st = judge(master, &counters, err);
    qn_counters_release(&counters);
    return st;
}
