/* quern group: counts, sums and more for each value of some fields. This file makes the plan. */
#include "jobs/group.h"

#include "jobs/jobs.h"
#include "jobs/params.h"
#include "jobs/whole_rows.h"

#include <stdio.h>

/* The first is the default. */
#define OPTION(name, argument, help) {#name, argument, &qn_##name##_aggregate},
static const struct option {
    const char *name, *argument;
    const qn_aggregate_kind *aggregate;
} options[] = {QN_AGGREGATES(OPTION){0}};

static const char *joined(quern_task *task, const char *first, const char *second)
{
    size_t size = strlen(first) + strlen(second) + 2;
    char *name = quern_alloc(task, size);
    if (name)
        (void)snprintf(name, size, "%s_%s", first, second);
    return name;
}

static bool has_room(quern_task *task, size_t count, const char *what)
{
    if (count == QN_GROUP_MAX_FIELDS)
        quern_fail(task, "group takes at most %d %s", QN_GROUP_MAX_FIELDS, what);
    return count < QN_GROUP_MAX_FIELDS;
}

static void want_keys(quern_task *task, qn_group_plan *plan)
{
    char **keys = qn_param_list(task, "by");
    for (; keys && *keys && has_room(task, plan->key_count, "keys"); keys++)
        qn_field_want(task, &plan->keys[plan->key_count++], QUERN_ALL_INPUTS, *keys, QN_TIME_UNITS);
}

/* Takes the :P off F:P, and returns F; or NULL if the task has failed. */
static const char *take_percent(quern_task *task, qn_group_column *column, const char *written)
{
    enum { MOST_PLACES = 16 };
    const char *colon = strrchr(written, ':');
    quern_number *percent = &column->percent;
    if (!colon || !quern_parse_number(quern_text(colon + 1), percent) || percent->wide.size ||
        percent->scale > MOST_PLACES || percent->digits < 0 ||
        quern_number_compare(percent, &(quern_number){.digits = 100}) > 0) {
        quern_fail(task, "--%s takes a field and a number from 0 to 100, such as took:95, not '%s'",
                   column->name, written);
        return NULL;
    }
    size_t size = (size_t)(colon - written);
    char *copy = quern_alloc(task, strlen(written) + 2);
    if (!copy)
        return NULL;
    memcpy(copy, written, size);
    copy[size + 1] = 'p';
    stpcpy(copy + size + 2, colon + 1);
    column->name = copy + size + 1;
    return copy;
}

/* Aggregates of one field want it only once. `written` is NULL for one that takes no field. */
static void want_aggregate(quern_task *task, qn_group_plan *plan, const struct option *option,
                           const char *written)
{
    qn_group_column *added = &plan->aggregates[plan->aggregate_count++];
    *added = (qn_group_column){option->aggregate, .name = option->name};
    if (written && option->aggregate->takes_percent)
        written = take_percent(task, added, written);
    if (!written)
        return;
    bool takes_times = option->aggregate->for_times != NULL;
    for (const qn_group_column *other = plan->aggregates; other < added; other++)
        if (other->field.written && strcmp(other->field.written, written) == 0 &&
            (!strchr(written, ':') || (other->aggregate->for_times != NULL) == takes_times)) {
            added->field = other->field;
            return;
        }
    qn_field_want(task, &added->field, QUERN_ALL_INPUTS, written, takes_times ? QN_TIME_SUFFIX : 0);
}

static void want_aggregates(quern_task *task, qn_group_plan *plan)
{
    for (const char *const *param = quern_params(task); *param; param++)
        for (const struct option *option = options; option->name; option++) {
            const char *field = qn_param_value(*param, option->name);
            if (field && has_room(task, plan->aggregate_count, "aggregates"))
                want_aggregate(task, plan, option, option->argument ? field : NULL);
        }
    if (plan->aggregate_count == 0)
        want_aggregate(task, plan, options, NULL);
}

/* The input's column that a field stands for, or NULL. */
static const quern_column *source_of(quern_task *task, const quern_schema *schema,
                                     const qn_field *field)
{
    size_t index = quern_column_index(schema, field->name);
    const quern_schema *computed = quern_computed_fields(task);
    return index == QUERN_NO_COLUMN || !computed || qn_find_computed(computed, field->name)
               ? NULL
               : &schema->columns[index];
}

static quern_column name_key(quern_task *task, const quern_schema *schema, qn_group_plan *plan,
                             qn_field *key)
{
    qn_field_settle(task, key);
    const char *name = key->name;
    for (const qn_field *other = plan->keys; other < key && key->kind == QN_AS_TIME; other++)
        if (strcmp(other->name, key->name) == 0)
            name = joined(task, key->name, key->unit_name);
    const quern_column *source = source_of(task, schema, key);
    if (source)
        name = quern_column_like(task, source, name, qn_field_is_text(key)).name;
    return (quern_column){name, QUERN_BYTES};
}

/* Aggregates of one field share its place in the state. */
static size_t place_of(qn_field *fields, size_t *count, const qn_field *field)
{
    size_t place = 0;
    while (place < *count && fields[place].index != field->index)
        place++;
    if (place == *count)
        fields[(*count)++] = *field;
    return place;
}

static quern_column name_aggregate(quern_task *task, const quern_schema *schema,
                                   qn_group_column *column)
{
    if (!column->field.written)
        return (quern_column){column->name, column->aggregate->type};
    qn_field_settle(task, &column->field);
    if (column->field.kind == QN_AS_TIME)
        column->aggregate = column->aggregate->for_times;
    quern_type type = column->aggregate->type;
    const char *name = joined(task, column->name, column->field.name);
    const quern_column *source = source_of(task, schema, &column->field);
    if (source && type == QUERN_NULL)
        return quern_column_like(task, source, name, true);
    if (source &&
        (column->aggregate->needs & QN_NEEDS_EXTREMES || column->field.kind == QN_AS_TIME))
        name = quern_column_like(task, source, name, false).name;
    return (quern_column){name, type == QUERN_NULL ? QUERN_BYTES : type};
}

static bool has_bag(const qn_group_plan *plan, size_t target)
{
    for (size_t i = 0; i < plan->bag_count; i++)
        if (plan->bag_targets[i] == target)
            return true;
    return false;
}

static void lay_out_bags(qn_group_plan *plan)
{
    for (const qn_group_column *c = plan->aggregates; c < plan->aggregates + plan->aggregate_count;
         c++)
        if (c->aggregate->needs & QN_NEEDS_RANKS && !has_bag(plan, c->measure))
            plan->bag_targets[plan->bag_count++] = c->measure;
    plan->number_bag_count = plan->bag_count;
    for (size_t i = 0; i < plan->aggregate_count; i++)
        if (plan->aggregates[i].aggregate->needs & (QN_NEEDS_FIRST | QN_NEEDS_LAST))
            plan->bag_targets[plan->bag_count++] = QN_GROUP_MAX_FIELDS + i;
}

/* Gives each aggregate its place in the state. */
static void lay_out_state(qn_group_plan *plan)
{
    qn_group_shape *shape = &plan->shape;
    qn_group_column *end = plan->aggregates + plan->aggregate_count;
    unsigned needs = 0;
    for (qn_group_column *c = plan->aggregates; c < end; c++) {
        needs |= c->aggregate->needs;
        plan->calls_start |= c->aggregate->start != NULL;
        if (c->aggregate->merge)
            plan->mergers[plan->merger_count++] = c;
        if (c->aggregate->needs & QN_NEEDS_NUMBERS)
            c->measure = place_of(plan->measures, &shape->measures, &c->field);
    }
    shape->extremes = needs & QN_NEEDS_EXTREMES;
    shape->only_sums = (needs & QN_NEEDS_NUMBERS) == QN_NEEDS_SUM;
    for (qn_group_column *c = plan->aggregates; c < end; c++) {
        c->words_at = qn_group_counters_at(*shape);
        shape->own_words += c->aggregate->words;
    }
    for (qn_group_column *c = plan->aggregates; c < end; c++)
        if (c->aggregate->needs & QN_NEEDS_DISTINCT)
            c->words_at = qn_group_counters_at(*shape) +
                          place_of(plan->distincts, &shape->distincts, &c->field);
    /* A state may not be empty. */
    shape->rows = (needs & QN_NEEDS_ROWS && !shape->only_sums) || qn_group_words(*shape) == 0;
}

static void prepare(quern_task *task, quern_job *job)
{
    qn_group_plan *plan = quern_alloc(task, sizeof *plan);
    if (!plan)
        return;
    want_keys(task, plan);
    want_aggregates(task, plan);
    const quern_schema *schema = quern_input_schema(task, QUERN_ALL_INPUTS);
    if (quern_failed(task))
        return;
    for (size_t i = 0; i < plan->key_count; i++)
        plan->columns[i] = name_key(task, schema, plan, &plan->keys[i]);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        plan->columns[plan->key_count + i] = name_aggregate(task, schema, &plan->aggregates[i]);
    lay_out_state(plan);
    lay_out_bags(plan);
    if (qn_group_words(plan->shape) > QN_GROUP_MAX_WORDS) {
        quern_fail(
            task,
            "too many fields: group takes about 30 with --min or --max, and 18 with --stddev");
        return;
    }
    qn_group_plan_map(job, plan, schema ? schema->format : "");
    plan->fold = qn_group_fold(plan->shape);
    unsigned needs = 0;
    for (size_t i = 0; i < plan->aggregate_count; i++)
        needs |= plan->aggregates[i].aggregate->needs;
    if (!(needs & (QN_NEEDS_FIRST | QN_NEEDS_LAST)))
        quern_ignore_order(task);
    job->context = plan;
    job->fold = &plan->fold;
    job->columns = plan->columns;
    job->column_count = plan->key_count + plan->aggregate_count;
    qn_group_plan_reduce(task, job, plan);
}

const quern_job qn_group_job = {
    .prepare = prepare,
    .map = qn_group_map,
    .records = QUERN_ROWS,
    .state_size = sizeof(qn_group_task),
    .pure = true,
    .reads_only_fields = true,
};
