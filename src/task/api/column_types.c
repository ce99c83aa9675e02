#include "task/api/column_types.h"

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
    if (type)
        made->type = *type;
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
        const qn_stored_type *namesake =
            own || is_computed ? NULL : find_type(runtime->links, column.name, i, true);
        if (own)
            types[i] = *own;
        else if (namesake)
            types[i].schema = namesake->schema;
    }
    style->stored_types = types;
}
