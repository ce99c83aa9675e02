/* A job with a source of its own: sums the even and the odd squares, three numbers to a split. */
#include <quern.h>

static void read_split(quern_task *task, size_t split, void *context)
{
    for (size_t n = 3 * split; n < 3 * split + 3; n++)
        if (!quern_feed(task, (quern_bytes){(const char *)&n, sizeof n}))
            return;
}

static void map(quern_task *task, quern_bytes record)
{
    size_t n;
    memcpy(&n, record.data, sizeof n);
    quern_emit_int(task, quern_text(n % 2 ? "odd" : "even"), (int64_t)(n * n));
}

static quern_source numbers = {.read = read_split};

static void count_splits(quern_task *task, quern_job *job)
{
    numbers.split_count = (size_t)quern_param_int(task, "splits", 1);
}

QUERN_JOB(.map = map, .fold = &quern_sum, .source = &numbers, .prepare = count_splits);
