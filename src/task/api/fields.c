/* What a job wants of its input's rows, and how map gets it. */
#include "task/api/fields.h"

#include "base/take.h"
#include "records/binding.h"

/* ---- In `prepare` ---- */

qn_link *qn_link_in_preparation(quern_task *task)
{
    const qn_attempt *attempt = task->attempt;
    if (attempt->is_preparing && attempt->link == attempt->runtime->links)
        return attempt->runtime->links;
    quern_fail(task, "only the first job's `prepare` can ask about the input's rows");
    return NULL;
}

/* The last --let of this name, from 1; or 0. */
static size_t find_let(const qn_reading *reading, const char *name)
{
    size_t let = reading->computed_count;
    while (let && strcmp(reading->computed[let - 1].name, name) != 0)
        let--;
    return let;
}

static qn_wanted_field field_named(const qn_reading *reading, const char *name, size_t input)
{
    size_t let = find_let(reading, name);
    return (qn_wanted_field){name, let ? QN_COMPUTED : input, let, input};
}

static bool add_field(quern_task *task, qn_reading *reading, size_t place, qn_wanted_field field)
{
    size_t name_bytes = strlen(field.name) + 1;
    char *name = quern_alloc(task, name_bytes);
    quern_buffer *list = &reading->field_memory;
    if (!name || !quern_append(task, list, qn_bytes(&field, sizeof field)))
        return false;
    qn_wanted_field *fields = (qn_wanted_field *)(void *)list->data;
    memmove(fields + place + 1, fields + place, (reading->field_count++ - place) * sizeof field);
    field.name = memcpy(name, field.name, name_bytes);
    fields[place] = field;
    reading->fields = fields;
    return reading->as_rows = true;
}

size_t quern_want_field_of(quern_task *task, size_t input, const char *name)
{
    qn_link *link = qn_link_in_preparation(task);
    if (!link || !add_field(task, &link->reading, link->reading.own_field_count,
                            field_named(&link->reading, name, input)))
        return 0;
    return link->reading.own_field_count++;
}

size_t quern_want_field(quern_task *task, const char *name)
{
    return quern_want_field_of(task, QUERN_ALL_INPUTS, name);
}

bool qn_want_tested_field(quern_task *task, const char *name)
{
    qn_reading *reading = &task->attempt->runtime->links->reading;
    return add_field(task, reading, reading->field_count,
                     field_named(reading, name, QUERN_ALL_INPUTS));
}

bool qn_want_source_field(quern_task *task, const char *name)
{
    qn_reading *reading = &task->attempt->runtime->links->reading;
    return add_field(task, reading, reading->field_count,
                     (qn_wanted_field){name, .input = QUERN_ALL_INPUTS});
}

const quern_schema *quern_computed_fields(quern_task *task)
{
    const qn_link *link = qn_link_in_preparation(task);
    quern_schema *schema = link ? quern_alloc(task, sizeof *schema) : NULL;
    if (schema)
        *schema = (quern_schema){"computed", link->reading.computed, link->reading.computed_count};
    return schema;
}

void quern_want_random(quern_task *task)
{
    qn_link *link = qn_link_in_preparation(task);
    if (link)
        link->reading.wants_random = true;
}

void quern_limit_results(quern_task *task, uint64_t count)
{
    qn_link *link = qn_link_in_preparation(task);
    if (link) {
        link->limits_results = true;
        link->result_limit = count;
    }
}

size_t quern_input_count(const quern_task *task)
{
    task->attempt->asked |= QN_ASKED_INDEX;
    if (task->attempt->is_preparing)
        task->attempt->runtime->links->reading.counts_inputs = true;
    return qn_survey_input_count(task->attempt->runtime->survey);
}

static void release_schema(void *schema)
{
    qn_description_release(&((qn_schema *)schema)->description);
}

static qn_schema *survey_schema(quern_task *task, qn_link *link, size_t input)
{
    qn_attempt *attempt = task->attempt;
    qn_reading *reading = &link->reading;
    qn_schema **place = &reading->schemas;
    while (*place && (*place)->input != input)
        place = &(*place)->next;
    if (*place || attempt->status != QUERN_OK)
        return *place;
    reading->as_rows = true;
    quern_bytes layout = {0};
    attempt->status = qn_reading_check(reading, &attempt->error);
    if (attempt->status == QUERN_OK)
        attempt->status =
            qn_survey_layout(attempt->runtime->survey, reading, input, &layout, &attempt->error);
    qn_schema *schema = quern_alloc(task, sizeof *schema + layout.size);
    if (!schema || attempt->status != QUERN_OK || !quern_defer(task, release_schema, schema))
        return NULL;
    qn_put((char *)(schema + 1), layout);
    attempt->status = qn_schema_load(schema, qn_bytes(schema + 1, layout.size), &attempt->error);
    schema->input = input;
    return attempt->status == QUERN_OK ? *place = schema : NULL;
}

const quern_schema *quern_input_schema(quern_task *task, size_t input)
{
    qn_link *link = qn_link_in_preparation(task);
    const qn_schema *schema = link ? survey_schema(task, link, input) : NULL;
    return schema ? &schema->shown : NULL;
}

const quern_schema *quern_want_records(quern_task *task, size_t input)
{
    qn_link *link = qn_link_in_preparation(task);
    if (!link)
        return NULL;
    const quern_options *options = &task->attempt->runtime->options;
    const qn_schema *first = link->reading.schemas;
    const qn_row_format *asked = qn_row_format_asked(options);
    link->reading.flattens =
        asked ? !asked->takes_objects : first && !first->description.format->writes->takes_objects;
    link->reading.carries_cells = !asked || !asked->takes_objects;
    qn_schema *schema = survey_schema(task, link, input);
    if (!schema)
        return NULL;
    static const quern_column object = {NULL, QUERN_JSON};
    schema->is_carried = true;
    schema->is_one_object = !schema->description.format->binary &&
                            schema->description.format->writes->takes_objects &&
                            !link->reading.flattens;
    if (schema->is_one_object)
        schema->shown = (quern_schema){schema->shown.format, &object, 1};
    return &schema->shown;
}

bool quern_prefer_field(quern_task *task, size_t field, const char *name)
{
    qn_link *link = qn_link_in_preparation(task);
    if (!link || field >= link->reading.own_field_count)
        return false;
    qn_wanted_field *wanted = (qn_wanted_field *)(void *)link->reading.field_memory.data + field;
    if (wanted->let)
        return false;
    const qn_schema *schema = survey_schema(task, link, wanted->input);
    for (size_t i = 0; schema && i < schema->description.count; i++)
        if (qn_names_are_alike(quern_text(schema->description.columns[i].name), quern_text(name))) {
            char *copy = quern_alloc(task, strlen(name) + 1);
            if (copy)
                wanted->name = memcpy(copy, name, strlen(name) + 1);
            return copy != NULL;
        }
    return false;
}

size_t quern_column_index(const quern_schema *schema, const char *name)
{
    const qn_description description = {.count = schema->column_count,
                                        .columns = (quern_column *)schema->columns};
    size_t column;
    quern_error unused;
    bool has_names = schema->column_count && schema->columns->name;
    return has_names && qn_columns_find(&description, name, &column, &unused) == QUERN_OK
               ? column
               : QUERN_NO_COLUMN;
}

quern_bytes quern_record_separator(const quern_task *task)
{
    return task->attempt->runtime->options.record_separator;
}

bool quern_input_has_rows(const quern_task *task)
{
    qn_attempt *attempt = task->attempt;
    const qn_runtime *runtime = attempt->runtime;
    const qn_reading *reading = &runtime->links->reading;
    const qn_row_format *output = qn_row_format_asked(&runtime->options);
    if (reading->as_rows || qn_options_ask_for_rows(&runtime->options))
        return true;
    if (runtime->options.format || !attempt->is_preparing || attempt->status != QUERN_OK)
        return false;
    bool has_rows =
        (output && output->has_columns) || qn_list_length(runtime->options.partition_by);
    if (!has_rows)
        attempt->status =
            qn_survey_has_tables(runtime->survey, reading, &has_rows, &attempt->error);
    return has_rows;
}

/* In JSON Lines, by the start of its path, and as far as the first objects show. */
static bool shows_field(const qn_schema *schema, const char *name)
{
    quern_bytes whole = quern_text(name), rest = whole, start = qn_take_until(&rest, '.');
    const qn_format *format = schema->description.format;
    bool has_paths = format == &qn_jsonl_format || format->has_paths;
    for (size_t i = 0; i < schema->description.count; i++) {
        quern_bytes column = quern_text(schema->description.columns[i].name);
        if (qn_names_are_alike(column, whole) || (has_paths && qn_names_are_alike(column, start)))
            return true;
    }
    return false;
}

static size_t count_own_fields_called(const qn_reading *reading, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < reading->own_field_count; i++)
        count += qn_names_are_alike(quern_text(reading->fields[i].name), quern_text(name));
    return count;
}

/* Where each input has a schema of its own, as in a join, a condition is for the first that has
 * its field; or for all, if the job wants that field of each. */
static size_t input_to_test(const qn_reading *reading, const char *name)
{
    const qn_schema *first = reading->schemas;
    if (!first || !first->next || count_own_fields_called(reading, name) > 1)
        return QUERN_ALL_INPUTS;
    for (const qn_schema *schema = first; schema; schema = schema->next)
        if (shows_field(schema, name))
            return schema->input;
    for (const qn_schema *schema = first; schema; schema = schema->next)
        if (schema->description.format == &qn_jsonl_format)
            return schema->input;
    return QUERN_ALL_INPUTS;
}

void qn_assign_tested_fields(qn_reading *reading)
{
    qn_wanted_field *fields = (qn_wanted_field *)(void *)reading->field_memory.data;
    for (size_t i = reading->own_field_count; i < reading->field_count; i++)
        if (!fields[i].let)
            fields[i].input = input_to_test(reading, fields[i].name);
}

void qn_settle_reading(quern_task *task)
{
    qn_link *link = task->attempt->runtime->links;
    link->reading.as_rows |=
        link->job.records == QUERN_ROWS || qn_options_ask_for_rows(link->reading.options);
    if (link->reading.as_rows && !link->reading.schemas)
        survey_schema(task, link, QUERN_ALL_INPUTS);
    qn_assign_tested_fields(&link->reading);
}

/* ---- In map ---- */

const quern_value *quern_fields(const quern_task *task)
{
    return task->attempt->feed ? task->attempt->feed->fields : NULL;
}

bool *quern_skip_rows(quern_task *task)
{
    qn_feed *feed = task->attempt->feed;
    feed->has_skips = true;
    return memset(feed->skips, false, sizeof feed->skips);
}

const quern_batch *quern_vector_texts(quern_task *task, size_t field)
{
    qn_vectors *vectors = task->attempt->feed->vectors;
    const quern_batch *texts = NULL;
    quern_error err;
    return qn_task_check(task, vectors->ops->texts(vectors, field, &texts, &err), &err) ? texts
                                                                                        : NULL;
}

size_t quern_vector_numbers(quern_task *task, size_t field, quern_numbers *numbers)
{
    qn_vectors *vectors = task->attempt->feed->vectors;
    return vectors->ops->numbers(vectors, field, numbers);
}

bool quern_vector_codes(quern_task *task, size_t field, quern_codes *codes)
{
    qn_vectors *vectors = task->attempt->feed->vectors;
    return vectors->ops->codes(vectors, field, codes);
}

quern_bytes quern_field(quern_task *task, const char *name)
{
    const qn_attempt *attempt = task->attempt;
    qn_binding *binding = attempt->feed ? attempt->feed->binding : NULL;
    if (!binding || attempt->link->job.records != QUERN_ROWS) {
        qn_attempt_fail(task->attempt, QUERN_USAGE,
                        "quern_field is for the map of a job with `.records = QUERN_ROWS`");
        return (quern_bytes){0};
    }
    size_t let = task->computed ? find_let(&attempt->link->reading, name) : 0;
    if (let)
        return task->computed[let - 1].type == QUERN_NULL ? (quern_bytes){0}
                                                          : task->computed[let - 1].bytes;
    quern_error err;
    quern_value value = QN_NULL_CELL;
    size_t column = 0;
    quern_status st = binding->look_up ? binding->look_up(binding, name, &value, &err)
                                       : qn_binding_find(binding, name, &column, &err);
    bool is_path = st == QUERN_FAILED && binding->find_path;
    if (is_path)
        st = binding->find_path(binding, name, &value, &err);
    if (st == QUERN_FAILED)
        quern_fail(task, "%s", err.message);
    else if (st != QUERN_OK)
        qn_attempt_fail(task->attempt, st, "%s", err.message);
    else if (!binding->look_up && !is_path)
        value = binding->row[column];
    qn_mark_nulls(&attempt->runtime->options, binding, &value, 1);
    return value.type == QUERN_NULL ? (quern_bytes){0} : value.bytes;
}
