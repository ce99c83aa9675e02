#include "task/api/column_types.h"

#include "records/parquet_writer/column_type.h"

typedef struct qn_derived_column {
    struct qn_derived_column *next;
    qn_stored_type type;
    char name[];
} derived_column;

/* Results tend to have their columns in the input's order, so the search starts at `likely`. */
static const qn_stored_type *find_type(const qn_link *link, const char *name, size_t likely,
                                       bool by_text)
{
    for (const qn_schema *schema = link->reading.schemas; name && schema; schema = schema->next) {
        const qn_description *input = &schema->description;
        for (size_t i = 0; i < input->count; i++) {
            size_t column = (likely + i) % input->count;
            const char *own = input->columns[column].name;
            if (by_text ? strcmp(own, name) == 0 : own == name)
                return &input->stored_types[column];
        }
    }
    for (const derived_column *one = link->derived; one && !by_text; one = one->next)
        if (one->name == name)
            return &one->type;
    return NULL;
}

/* For a path such as user.id: the type at that place in a column. Empty if there is none. */
static quern_bytes type_inside(quern_task *task, quern_bytes type, const char *rest)
{
    QN_SCOPED(qn_pq_schema) schema = {0};
    QN_SCOPED(qn_wire) inner = {0};
    qn_attempt *attempt = task->attempt;
    if (attempt->status == QUERN_OK)
        attempt->status = qn_pq_schema_load(&schema, &(qn_unwire){type, false}, &attempt->error);
    /* The type's one column has no name, so the path to it starts with the dot. */
    qn_pq_place place = schema.nodes ? qn_pq_find_path(&schema, rest, NULL) : (qn_pq_place){0};
    if (place.node && !place.is_inside)
        qn_pq_type_save(place.node, place.is_item, &inner);
    if (inner.failed)
        qn_attempt_fail(attempt, QUERN_SYSTEM, "out of memory");
    char *copy = inner.size ? quern_alloc(task, inner.size) : NULL;
    return copy ? qn_bytes(memcpy(copy, inner.data, inner.size), inner.size) : quern_text("");
}

/* What a column may be that is no known copy. */
static qn_stored_type likely_type(quern_task *task, const char *name, size_t likely)
{
    const qn_link *link = task->attempt->runtime->links;
    const qn_stored_type *namesake = find_type(link, name, likely, true);
    for (const qn_schema *schema = link->reading.schemas; schema && name && !namesake;
         schema = schema->next) {
        const qn_description *input = &schema->description;
        for (size_t i = 0; input->stored_types && i < input->count; i++) {
            size_t size = strlen(input->columns[i].name);
            quern_bytes type = input->stored_types[i].schema;
            if (type.size && strncmp(name, input->columns[i].name, size) == 0 && name[size] == '.')
                return (qn_stored_type){.schema = type_inside(task, type, name + size)};
        }
    }
    return (qn_stored_type){.schema = namesake ? namesake->schema : quern_text("")};
}

quern_column quern_column_like(quern_task *task, const quern_column *source, const char *name,
                               bool is_copy)
{
    qn_link *link = task->attempt->runtime->links;
    const qn_stored_type *type = find_type(link, source->name, 0, false);
    size_t name_bytes = name ? strlen(name) + 1 : 0;
    derived_column *made =
        name && task->attempt->is_preparing ? quern_alloc(task, sizeof *made + name_bytes) : NULL;
    if (!made)
        return (quern_column){name, source->type};
    made->next = link->derived;
    made->type = type ? *type : likely_type(task, source->name, 0);
    made->type.is_certain &= is_copy;
    link->derived = made;
    return (quern_column){memcpy(made->name, name, name_bytes), source->type};
}

void qn_find_stored_types(quern_task *task, qn_link *link)
{
    const qn_runtime *runtime = task->attempt->runtime;
    qn_row_style *style = &link->style;
    if (!runtime->links->reading.schemas ||
        !(style->format->assembly || runtime->limits.keeping.is_kept))
        return;
    qn_stored_type *types = quern_alloc(task, (style->column_count + 1) * sizeof *types);
    for (size_t i = 0; types && !style->is_pairs && i < style->column_count; i++) {
        quern_column column = style->columns[i];
        const qn_stored_type *own = find_type(runtime->links, column.name, i, false);
        bool is_computed = column.type == QUERN_INT || column.type == QUERN_DOUBLE;
        if (own || !is_computed)
            types[i] = own ? *own : likely_type(task, column.name, i);
    }
    style->stored_types = types;
}
