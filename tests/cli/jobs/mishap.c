/* Counts equal lines, and does what some of them say: see `mishaps`. "crash 2" strikes in the first
 * two attempts at its task, and "crash" in all. Each attempt adds a line to the file `log`.
 *
 * With --set shape=copy the job is map-only, and with shape=chain a second job follows, whose
 * reduce fails while the file `refuse` exists. With --set side=1 each line also goes to `side`. */
#include <quern.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void append(const char *path, const char *what, quern_task *task)
{
    FILE *file = fopen(path, "ae");
    if (!file ||
        fprintf(file, "%s %zu %d %d\n", what, quern_task_number(task), getpid(), getppid()) < 0 ||
        fclose(file) != 0)
        quern_fail(task, "cannot write to %s", path);
}

static void crash(quern_task *task)
{
    (void)task;
    (void)fputs("last words\n", stderr);
    abort();
}

static void leave(quern_task *task)
{
    (void)task;
    _exit(0);
}

static void hang(quern_task *task)
{
    append("waiting", "hang", task);
    (void)fputs("going to sleep\n", stderr);
    for (;;)
        pause();
}

static void spawn(quern_task *task)
{
    if (fork() < 0)
        quern_fail(task, "cannot fork");
    hang(task);
}

/* Returns once a child is waiting in a session of its own. */
static void stray(quern_task *task)
{
    pid_t child = fork();
    if (child == 0) {
        setsid();
        append("waiting", "stray", task);
        (void)raise(SIGSTOP);
        _exit(0);
    }
    if (child < 0 || waitpid(child, NULL, WUNTRACED) < 0)
        quern_fail(task, "cannot fork");
}

static void stop(quern_task *task)
{
    (void)task;
    (void)raise(SIGSTOP);
}

static void kill_worker(quern_task *task)
{
    kill(getppid(), SIGKILL);
    hang(task);
}

static void stop_worker(quern_task *task)
{
    (void)task;
    kill(getppid(), SIGSTOP);
}

static void fail(quern_task *task)
{
    quern_fail(task, "told to fail");
}

static void retry(quern_task *task)
{
    quern_retry(task, "told to retry");
}

static void print(quern_task *task)
{
    (void)task;
    (void)printf("chatter\n");
}

/* Alive, but going nowhere while the file `shut` exists. */
static void gate(quern_task *task)
{
    append("waiting", "gate", task);
    for (; exists("shut") && !quern_failed(task); usleep(2000))
        quern_progress(task);
}

static void nap(quern_task *task)
{
    (void)task;
    usleep(10000);
}

static const struct {
    const char *name;
    void (*strike)(quern_task *task);
} mishaps[] = {
    {"crash", crash},
    {"exit", leave},
    {"hang", hang},
    {"spawn", spawn},
    {"stray", stray},
    {"stop", stop},
    {"kill-worker", kill_worker},
    {"stop-worker", stop_worker},
    {"fail", fail},
    {"retry", retry},
    {"print", print},
    {"gate", gate},
    {"nap", nap},
};

static void map(quern_task *task, quern_bytes line)
{
    quern_emit_int(task, line, 1);
    quern_count(task, "lines", 1);
    if (quern_param(task, "side"))
        quern_emit_to(task, "side", line, (quern_bytes){0});
    quern_bytes name, attempts;
    if (!quern_next_word(&line, &name) ||
        (quern_next_word(&line, &attempts) &&
         quern_attempt_number(task) >= (unsigned)(attempts.data[0] - '0')))
        return;
    for (size_t i = 0; i < sizeof mishaps / sizeof *mishaps; i++)
        if (quern_equal(name, quern_text(mishaps[i].name)))
            mishaps[i].strike(task);
}

static void log_map(quern_task *task)
{
    append("log", "map", task);
}

static void pass_on(quern_task *task, quern_bytes key, const quern_value *value)
{
    quern_emit_value(task, key, value);
}

static void log_reduce(quern_task *task)
{
    append("log", "reduce", task);
    if (exists("refuse"))
        quern_fail(task, "refused");
}

static void prepare(quern_task *task, quern_job *job)
{
    static const quern_job second = {.map_pair = pass_on,
                                     .map_setup = log_map,
                                     .reduce = quern_identity,
                                     .reduce_setup = log_reduce};
    const char *shape = quern_param(task, "shape");
    if (shape && strcmp(shape, "copy") == 0)
        job->fold = NULL;
    else if (shape)
        job->then = &second;
}

QUERN_JOB(.map = map, .fold = &quern_sum, .map_setup = log_map, .prepare = prepare);
