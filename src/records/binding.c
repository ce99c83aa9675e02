#include "records/binding.h"

#include "base/missing.h"

static const qn_schema *schema_for(const qn_reading *reading, size_t input)
{
    const qn_schema *schema = reading->schemas;
    while (schema && !(schema->is_carried && qn_input_is_among(input, schema->input)))
        schema = schema->next;
    return schema;
}

static bool have_same_names(const qn_description *a, const qn_description *b)
{
    size_t same = 0;
    while (a->count == b->count && same < a->count &&
           strcmp(a->columns[same].name, b->columns[same].name) == 0)
        same++;
    return same == a->count && same == b->count;
}

static quern_status allocate(qn_binding *binding, size_t cell_count, quern_error *err)
{
    const qn_description *own = &binding->description;
    size_t row_count = qn_max(own->count, cell_count) + 1 + own->folder_count;
    size_t gathered = binding->field_count + cell_count;
    QN_TRY(qn_region_zero(&binding->memory,
                          (row_count + gathered) * sizeof(quern_value) + gathered * sizeof(size_t),
                          err));
    binding->row = (quern_value *)(void *)binding->memory.data;
    binding->fields = binding->row + row_count;
    binding->cells = binding->fields + binding->field_count;
    binding->field_columns = (size_t *)(void *)(binding->cells + cell_count);
    binding->cell_columns = binding->field_columns + binding->field_count;
    for (size_t i = 0; i < row_count + gathered; i++)
        binding->row[i] = QN_NULL_CELL;
    for (size_t i = 0; i < cell_count; i++)
        binding->cell_columns[i] = i;
    for (size_t i = 0; !binding->look_up && i < own->folder_count; i++)
        binding->row[own->count + 1 + i] = own->folder_values[i];
    return QUERN_OK;
}

static bool is_folder_column(const qn_schema *schema, const char *name)
{
    const qn_description *first = &schema->description;
    for (size_t i = schema->own_count; i < first->count + first->folder_count; i++)
        if (qn_names_are_alike(quern_text(first->columns[i].name), quern_text(name)))
            return true;
    return false;
}

const quern_value *qn_binding_constant(const qn_binding *binding, const char *name)
{
    static const quern_value null = {QUERN_NULL, .bytes = {"", 0}};
    const qn_description *own = &binding->description;
    const quern_value *value = qn_folder_column(own, name);
    for (const qn_schema *schema = binding->schemas; schema && !value; schema = schema->next)
        if (qn_input_is_among(own->input, schema->input) && is_folder_column(schema, name))
            value = &null;
    for (size_t i = 0; value == &null && i < own->count; i++)
        if (qn_names_are_alike(quern_text(own->columns[i].name), quern_text(name)))
            value = NULL;
    return value;
}

quern_status qn_binding_find(const qn_binding *binding, const char *name, size_t *place,
                             quern_error *err)
{
    const qn_description *own = &binding->description;
    const quern_value *value = qn_folder_column(own, name);
    *place = own->count + (value ? 1 + (size_t)(value - own->folder_values) : 0);
    return qn_binding_constant(binding, name) ? QUERN_OK : qn_columns_find(own, name, place, err);
}

/* With as many columns, and each of the schema's found just once, none is lost. */
static quern_status match_columns(qn_binding *binding, quern_error *err)
{
    const qn_description *own = &binding->description, *first = &binding->schema->description;
    if (binding->schema->is_one_object)
        return qn_error(err, QUERN_FAILED, "this is %s, but the first input is JSON Lines",
                        binding->description.format->name);
    size_t own_count = 0;
    for (size_t i = 0; i < first->count; i++) {
        size_t *place = &binding->cell_columns[i], unused;
        QN_TRY(qn_binding_find(binding, first->columns[i].name, place, err));
        if (*place < own->count)
            QN_TRY(qn_columns_find(first, own->columns[*place].name, &unused, err));
        own_count += *place < own->count;
    }
    if (own->count != own_count)
        return qn_error(err, QUERN_FAILED, "it has %zu columns, but the first input has %zu",
                        own->count, own_count);
    return QUERN_OK;
}

static quern_status bind(qn_binding *binding, const qn_reading *reading, quern_error *err)
{
    const qn_description *description = &binding->description;
    const qn_schema *schema = binding->schema;
    for (size_t i = 0; i < binding->field_count; i++) {
        const qn_wanted_field *field = &reading->fields[i];
        size_t place = description->count;
        quern_status st = qn_input_is_among(description->input, field->input)
                              ? qn_binding_find(binding, field->name, &place, err)
                              : QUERN_OK;
        if (st != QUERN_OK && !binding->find_path)
            return st;
        binding->field_columns[i] = st == QUERN_OK ? place : description->count;
        binding->fields[i] = binding->row[binding->field_columns[i]];
    }
    if (!schema)
        return QUERN_OK;
    if (!schema->is_one_object && have_same_names(description, &schema->description)) {
        binding->is_like_schema =
            description->format == schema->description.format &&
            qn_dialects_agree(&description->dialect, &schema->description.dialect);
        return QUERN_OK;
    }
    quern_status st = match_columns(binding, err);
    return qn_error_wrap(err, st,
                         "its rows do not fit the first input's (--format lines would "
                         "read plain lines)");
}

quern_status qn_binding_open(qn_binding *binding, const qn_reading *reading, qn_unwire *detail,
                             qn_budget *budget, quern_error *err)
{
    QN_TRY(qn_description_load(&binding->description, detail, err));
    binding->schema = schema_for(reading, binding->description.input);
    binding->needs_row = binding->schema || reading->job->records == QUERN_ROWS;
    binding->wanted = reading->fields;
    binding->schemas = reading->schemas;
    binding->field_count = reading->field_count;
    binding->memory.budget = budget;
    QN_TRY(allocate(binding, binding->schema ? binding->schema->shown.column_count : 0, err));
    return binding->look_up || binding->description.count == 0 ? QUERN_OK
                                                               : bind(binding, reading, err);
}

void qn_binding_release(qn_binding *binding)
{
    qn_description_release(&binding->description);
    qn_region_release(&binding->memory);
}

const quern_value *qn_binding_cells(qn_binding *binding)
{
    if (binding->is_like_schema)
        return binding->row;
    for (size_t i = 0; i < binding->schema->shown.column_count; i++)
        binding->cells[i] = binding->row[binding->cell_columns[i]];
    return binding->cells;
}

void qn_mark_nulls(const quern_options *options, const qn_binding *binding, quern_value *cells,
                   size_t count)
{
    bool has_null_text = binding->description.format->is_separated;
    for (quern_value *cell = cells; cell < cells + count; cell++)
        if ((has_null_text && qn_is_null_text(cell->bytes)) ||
            (options->nulls && qn_is_named_null(options, cell->bytes)))
            *cell = QN_NULL_CELL;
}
