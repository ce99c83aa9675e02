/* quern shard: divides rows among the files of a folder, by a key. Map only builds the key; the
 * partitioner does the rest. */
#include "jobs/jobs.h"
#include "jobs/params.h"
#include "jobs/whole_rows.h"

/* The key is the fields' own text, with tabs between, so that other programs can tell its part. */
static void map(quern_task *task, quern_bytes record)
{
    (void)record;
    const size_t *field_count = quern_context(task);
    const quern_value *fields = quern_fields(task);
    quern_buffer *key = quern_state(task);
    key->size = 0;
    for (size_t i = 0; i < *field_count; i++) {
        quern_append(task, key, (quern_bytes){"\t", i > 0});
        quern_append(task, key, fields[i].bytes);
    }
    quern_emit(task, (quern_bytes){key->data, key->size}, quern_encode_record(task));
}

static void drop_order(quern_task *task, quern_job *job)
{
    (void)task;
    job->map = qn_pass_row_on;
    job->reduce = NULL;
}

static void prepare(quern_task *task, quern_job *job)
{
    char **names = qn_param_list(task, "by");
    size_t *field_count = job->context = quern_alloc(task, sizeof *field_count);
    if (!names || !field_count)
        return;
    for (; names[*field_count]; ++*field_count)
        quern_want_field(task, names[*field_count]);
    if (*field_count == 0)
        quern_fail(task, "shard needs --by FIELD");
    qn_want_whole_rows(task, job);
    quern_offer_any_order(task, drop_order);
}

const quern_job qn_shard_job = {
    .prepare = prepare,
    .map = map,
    .reduce = qn_emit_rows,
    .state_size = sizeof(quern_buffer),
    .writes_records = true,
    .pure = true,
};
