/* A word count whose tasks wait where a test tells them to, through files in the folder `gates`.
 *
 * A task on HOST makes the file HOST.PHASE, and waits for HOST.PHASE.go or all.PHASE.go. While
 * HOST.broken exists its map tasks fail, and while HOST.stale exists they emit a false count. */
#include <quern.h>

#include <stdio.h>
#include <unistd.h>

typedef struct gate {
    char path[512];
} gate;

static gate gate_of(const char *host, const char *name)
{
    char own[256] = "";
    (void)gethostname(own, sizeof own - 1);
    gate named;
    (void)snprintf(named.path, sizeof named.path, "gates/%s.%s", host ? host : own, name);
    return named;
}

static bool is_set(const char *host, const char *name)
{
    return access(gate_of(host, name).path, F_OK) == 0;
}

static void set(quern_task *task, const char *name)
{
    FILE *file = fopen(gate_of(NULL, name).path, "we");
    if (!file || fclose(file) != 0)
        quern_fail(task, "cannot set the gate %s", name);
}

static void wait_for(quern_task *task, const char *name)
{
    while (!is_set(NULL, name) && !is_set("all", name) && !quern_failed(task)) {
        quern_progress(task);
        usleep(20 * 1000);
    }
}

static void begin_map(quern_task *task)
{
    set(task, "map");
    if (is_set(NULL, "broken"))
        quern_retry(task, "this node is broken");
    wait_for(task, "map.go");
    if (is_set(NULL, "stale"))
        quern_emit_int(task, quern_text("stale"), 1);
}

static void end_map(quern_task *task)
{
    set(task, "mapped");
}

static void begin_reduce(quern_task *task)
{
    set(task, "reduce");
    wait_for(task, "reduce.go");
}

static void map(quern_task *task, quern_bytes line)
{
    for (quern_bytes word; quern_next_word(&line, &word);)
        quern_emit_int(task, word, 1);
}

QUERN_JOB(.map = map, .fold = &quern_sum, .map_setup = begin_map, .map_teardown = end_map,
          .reduce_setup = begin_reduce);
