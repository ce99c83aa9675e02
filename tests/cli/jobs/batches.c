/* The greatest whole `n` for each `key`, with the short cut for batches of rows. */
#include <quern.h>

enum { KEY, NUMBER };

static void prepare(quern_task *task, quern_job *job)
{
    quern_want_field(task, "key");
    quern_want_field(task, "n");
    if (quern_param(task, "singly"))
        job->map_rows = NULL;
}

static void map(quern_task *task, quern_bytes row)
{
    (void)row;
    const quern_value *fields = quern_fields(task);
    quern_number number;
    if (!quern_read_number(task, "n", &fields[NUMBER], &number))
        return;
    if (number.scale == 0 && !number.wide.size)
        quern_emit(task, fields[KEY].bytes,
                   (quern_bytes){(const char *)&number.digits, sizeof number.digits});
    else
        quern_reject(task, "n is not a small whole number");
}

static size_t map_rows(quern_task *task, const quern_batch *fields, size_t count)
{
    quern_number numbers[QUERN_ROW_BATCH];
    int64_t states[QUERN_ROW_BATCH];
    count = quern_read_numbers(task, fields[NUMBER].texts, count, numbers);
    size_t taken = 0;
    for (; taken < count && numbers[taken].scale == 0; taken++)
        states[taken] = numbers[taken].digits;
    quern_emit_each(task, fields[KEY].texts, taken, states, sizeof *states);
    quern_count(task, "batched", (int64_t)taken);
    return taken;
}

static bool merge(quern_task *task, void *state, const void *next)
{
    (void)task;
    if (*(const int64_t *)next > *(int64_t *)state)
        *(int64_t *)state = *(const int64_t *)next;
    return true;
}

static const quern_fold greatest = {.state_size = sizeof(int64_t),
                                    .merge = merge,
                                    .reduce = quern_identity,
                                    .state_type = QUERN_INT};

QUERN_JOB(.prepare = prepare, .map = map, .map_rows = map_rows, .fold = &greatest, .pure = true);
