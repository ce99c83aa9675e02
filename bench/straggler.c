/* Copies its input, after 10 ms of waiting for each line. With --set slow=N, the first attempt at
 * task N waits fifty times as long. */
#include <quern.h>

#include <stdlib.h>
#include <unistd.h>

static void map(quern_task *task, quern_bytes line)
{
    const char *slow = quern_param(task, "slow");
    bool straggles = slow && quern_task_number(task) == strtoul(slow, NULL, 10) &&
                     quern_attempt_number(task) == 0;
    usleep(straggles ? 500000 : 10000);
    quern_emit(task, line, (quern_bytes){0});
}

QUERN_JOB(.map = map);
