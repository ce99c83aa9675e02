/* quern sort: the engine already sorts by key, and keeps equal keys in input order. So this job
 * only has to build the key. */
#include "jobs/jobs.h"
#include "jobs/ordering.h"
#include "jobs/whole_rows.h"

typedef struct state {
    quern_buffer key;
    qn_order_sample sample;
} state;

static void map_line(quern_task *task, quern_bytes line)
{
    quern_emit(task, line, (quern_bytes){0});
}

static void map_by_fields(quern_task *task, quern_bytes record)
{
    (void)record;
    const qn_ordering *ordering = quern_context(task);
    state *own = quern_state(task);
    own->key.size = 0;
    qn_ordering_sample(task, ordering, &own->sample);
    if (qn_ordering_key(task, ordering, &own->key))
        quern_emit(task, (quern_bytes){own->key.data, own->key.size}, quern_encode_record(task));
}

static const char *advise(quern_task *task)
{
    return qn_ordering_advice(task, quern_context(task));
}

static void map_by_all_cells(quern_task *task, quern_bytes record)
{
    (void)record;
    const quern_job *job = quern_context(task);
    const quern_value *cells = quern_record_cells(task);
    quern_buffer *key = &((state *)quern_state(task))->key;
    key->size = 0;
    for (size_t i = 0; cells && i < job->column_count; i++)
        quern_key_text(task, key, cells[i].bytes, QUERN_ASCENDING);
    quern_emit(task, (quern_bytes){key->data, key->size}, quern_encode_record(task));
}

/* A row that could not be sorted is still a bad record. */
static void check_and_pass_on(quern_task *task, quern_bytes record)
{
    state *own = quern_state(task);
    own->key.size = 0;
    if (qn_ordering_key(task, quern_context(task), &own->key))
        qn_pass_row_on(task, record);
}

static void drop_order(quern_task *task, quern_job *job)
{
    (void)task;
    job->map = job->map == map_by_fields ? check_and_pass_on : qn_pass_row_on;
    job->reduce = NULL;
}

static void prepare(quern_task *task, quern_job *job)
{
    bool has_fields = quern_param(task, "by") != NULL;
    if (!has_fields && !quern_input_has_rows(task))
        return;
    job->context = has_fields ? (void *)qn_ordering_new(task, "by") : job;
    job->map = has_fields ? map_by_fields : map_by_all_cells;
    job->reduce = qn_emit_rows;
    job->reads_only_fields = true;
    job->state_size = sizeof(state);
    if (qn_want_whole_rows(task, job) && has_fields) {
        qn_ordering_settle(task, job->context);
        job->advise = advise;
    }
    quern_offer_any_order(task, drop_order);
}

static const quern_column columns[] = {{"line", QUERN_BYTES}};

const quern_job qn_sort_job = {
    .prepare = prepare,
    .map = map_line,
    .reduce = quern_identity,
    .columns = columns,
    .column_count = 1,
    .writes_records = true,
    .pure = true,
};
