/* Takes every line through the shuffle as a value of one key, so the results are the input. */
#include <quern.h>

static void map(quern_task *task, quern_bytes line)
{
    quern_emit(task, quern_text("key"), line);
}

static void reduce(quern_task *task, quern_bytes key, quern_values *lines)
{
    (void)key;
    for (quern_bytes line; quern_next_value(lines, &line);)
        quern_emit(task, line, (quern_bytes){0});
}

QUERN_JOB(.map = map, .reduce = reduce);
