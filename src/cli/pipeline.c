#include "cli/pipeline.h"

#include "base/abi.h"
#include "base/spelling.h"
#include "base/wire.h"
#include "cli/commands/commands.h"
#include "master/master.h"
#include "master/rewrites.h"
#include "worker/cluster.h"

#include <stdlib.h>

typedef struct step {
    qn_invocation invocation;
    const qn_command *command;
    char **argv; /* from the command's name on */
    const quern_job *job;
    char title[64];
    char job_name[64]; /* the command's name, and where its worker arguments start and end */
} step;

typedef struct qn_pipeline {
    step steps[QN_MAX_STEPS];
    size_t count;
    qn_wire title;
    const char *const *worker_arguments; /* of all steps */
    const char *const *last_inputs;
} qn_pipeline;

static qn_invocation *last_of(qn_pipeline *self)
{
    return &self->steps[self->count - 1].invocation;
}

const char *qn_pipeline_title(const qn_pipeline *self)
{
    return self->title.data;
}

/* ---- Parsing ---- */

static quern_status find_command(step *next, const qn_command *const *commands, quern_error *err)
{
    const char *typed = *next->argv, *names[QN_MAX_OPTIONS] = {0};
    if (!typed)
        return qn_error(err, QUERN_USAGE,
                        "`then` needs a command after it; an input of that name is ./then");
    if ((next->command = qn_command_named(commands, typed)))
        return QUERN_OK;
    for (size_t i = 0; commands[i]; i++)
        names[i] = commands[i]->name;
    const char *meant = qn_likely_meant(typed, names);
    return qn_error(err, QUERN_USAGE, "unknown command '%s' after `then`; %s%s%s",
                    qn_excerpt_of(quern_text(typed)).text,
                    meant ? "did you mean '" : "an input called then is written ./then",
                    meant ? meant : "", meant ? "'?" : "");
}

static quern_status parse_step(step *own, const qn_command *const *commands, qn_invocation *whole,
                               quern_error *err)
{
    qn_invocation_release(&own->invocation);
    int argc = (int)qn_list_length((const char *const *)own->argv);
    quern_status st =
        qn_parse_step(&own->invocation, own->command, argc, own->argv, commands, whole, err);
    return qn_error_wrap(err, st, "%s", own->title);
}

static quern_status check_given_once(const qn_pipeline *self, quern_error *err)
{
    for (const step *own = self->steps; own < self->steps + self->count; own++)
        for (const qn_option *const *option = own->invocation.for_the_whole.items; *option;
             option++)
            for (const step *other = self->steps; other < own; other++)
                if (qn_option_list_has(&other->invocation.for_the_whole, *option))
                    return qn_error(err, QUERN_USAGE,
                                    "--%s is for the whole pipeline, and is given in %s and in %s",
                                    (*option)->name, other->title, own->title);
    return QUERN_OK;
}

/* The options for the whole go to the last step, so the others are parsed again once it is known.
 */
static quern_status parse(qn_pipeline *self, const qn_command *const *commands, char **argv,
                          quern_error *err)
{
    do {
        if (self->count == QN_MAX_STEPS)
            return qn_error(err, QUERN_USAGE, "a pipeline may have %d steps", QN_MAX_STEPS);
        step *own = &self->steps[self->count++];
        own->argv = argv;
        QN_TRY(find_command(own, commands, err));
        if (own->command->main || own->command->is_no_job || own->command->is_no_step)
            return qn_error(err, QUERN_USAGE, "%s cannot be a step of a pipeline", *argv);
        (void)snprintf(own->title, sizeof own->title, "step %zu (%s)", self->count, *argv);
        qn_wire_printf(&self->title, "%s%s", self->count > 1 ? " " QN_THEN " " : "", *argv);
        QN_TRY(qn_wire_check(&self->title, err));
        QN_TRY(parse_step(own, commands, NULL, err));
    } while ((argv = last_of(self)->next_step));
    QN_TRY(check_given_once(self, err));
    for (size_t i = 0; i + 1 < self->count; i++)
        QN_TRY(parse_step(&self->steps[i], commands, last_of(self), err));
    if (last_of(self)->options.phase)
        return qn_error(err, QUERN_USAGE, "--phase runs half of one job, and not a pipeline");
    return QUERN_OK;
}

/* ---- Gathering the jobs ---- */

static int begin_step(qn_pipeline *self, step *own)
{
    qn_invocation *invocation = &own->invocation;
    invocation->pipeline = self;
    invocation->follows_step = own != self->steps;
    return own->command->run ? own->command->run(invocation)
                             : qn_execute(invocation, own->command->job, NULL);
}

int qn_run_pipeline(const qn_invocation *first, char **argv)
{
    quern_error err;
    qn_pipeline *self = calloc(1, sizeof *self);
    if (!self)
        return qn_exit_status(qn_error_oom(&err), &err);
    quern_status st = parse(self, first->all_commands, argv, &err);
    const step *helped = NULL;
    for (size_t i = 0; i < self->count; i++)
        helped = self->steps[i].invocation.help ? &self->steps[i] : helped;
    if (st == QUERN_OK && helped)
        qn_print_help(helped->command, stdout);
    int status = st != QUERN_OK ? qn_exit_status(st, &err)
                 : helped       ? qn_finish_printing()
                                : begin_step(self, self->steps);
    for (size_t i = 0; i < self->count; i++)
        qn_invocation_release(&self->steps[i].invocation);
    qn_wire_release(&self->title);
    free(self);
    return status;
}

static quern_status add_all(qn_invocation *owner, const char *const **list,
                            const char *const *items, quern_error *err)
{
    size_t length = qn_list_length(*list), count = qn_list_length(items);
    const char **longer = calloc(length + count + 1, sizeof *longer);
    QN_TRY(qn_invocation_own(owner, longer, err));
    qn_put(qn_put((char *)longer, qn_bytes(*list, length * sizeof *longer)),
           qn_bytes(items, count * sizeof *longer));
    *list = longer;
    return QUERN_OK;
}

/* The views look at one invocation. So that is made to show all that the steps read. */
static quern_status gather(qn_pipeline *self, quern_error *err)
{
    qn_invocation *last = last_of(self);
    quern_options *whole = &last->options;
    self->last_inputs = whole->inputs;
    if (!qn_list_length(self->steps->invocation.options.inputs))
        QN_TRY(qn_add_to_list(last, &whole->inputs, "-", err));
    for (size_t i = 0; i + 1 < self->count; i++) {
        const quern_options *own = &self->steps[i].invocation.options;
        whole->on = whole->on ? whole->on : own->on; /* `run` has its own default */
        QN_TRY(add_all(last, &whole->inputs, own->inputs, err));
        QN_TRY(add_all(last, &whole->depends_on, own->depends_on, err));
        QN_TRY(add_all(last, &last->source_files, self->steps[i].invocation.source_files, err));
    }
    return QUERN_OK;
}

int qn_add_pipeline_step(qn_invocation *invocation, const quern_job *job,
                         const char *const *worker_arguments)
{
    qn_pipeline *self = invocation->pipeline;
    step *own = (step *)invocation;
    own->job = job;
    size_t first = qn_list_length(self->worker_arguments);
    (void)snprintf(own->job_name, sizeof own->job_name, "%s %zu %zu", own->command->name, first,
                   first + qn_list_length(worker_arguments));
    quern_error err;
    quern_status st = add_all(invocation, &self->worker_arguments, worker_arguments, &err);
    if (st == QUERN_OK && invocation != last_of(self))
        return begin_step(self, own + 1);
    if (st == QUERN_OK)
        st = gather(self, &err);
    return st == QUERN_OK ? qn_execute_now(invocation, NULL, self->worker_arguments)
                          : qn_exit_status(st, &err);
}

/* ---- Running ---- */

/* An earlier step leaves the pipeline's outputs out of the folders that it reads, as one job does.
 */
static quern_status adapt_options(qn_pipeline *self, step *own, const quern_options *whole,
                                  quern_options *options, quern_error *err)
{
    static const char *const none[] = {NULL};
    if (&own->invocation == last_of(self)) {
        *options = *whole;
        options->inputs = self->last_inputs;
        return QUERN_OK;
    }
    *options = own->invocation.options;
    /* The step that starts a cluster's workers sends them every step's code. */
    if (!options->depends_on || qn_on_cluster(whole))
        options->depends_on = qn_on_cluster(whole) ? whole->depends_on : none;
    options->own_files = whole->own_files;
    quern_options as_one_job = qn_reading_for(options, whole);
    for (size_t i = 0; i <= qn_list_length(whole->side_outputs); i++) {
        const char *path =
            qn_path_to_leave_unread(&(qn_rewrites){.may_replace = whole->replace}, &as_one_job, i);
        if (path)
            QN_TRY(qn_add_to_list(&own->invocation, &options->own_files, path, err));
    }
    return QUERN_OK;
}

static quern_status run_in(qn_pipeline *self, quern_session *session, const quern_options *whole,
                           quern_error *err)
{
    quern_dataset *results[] = {NULL, NULL};
    for (step *own = self->steps;; own++) {
        quern_options options;
        QN_TRY(adapt_options(self, own, whole, &options, err));
        options.datasets = results;
        options.title = own->title;
        options.job_name = quern_text(own->job_name);
        if (&own->invocation == last_of(self))
            return quern_session_run(session, own->job, &options, NULL, err);
        quern_dataset *planned;
        QN_TRY(quern_session_plan(session, own->job, &options, &planned, err));
        results[0] = planned;
    }
}

/* The user may well have given that option already, in the step that reads the file. */
static void say_where_to_give(const step *own, quern_error *err)
{
    static const char advice[] = "; give --";
    const quern_error plain = *err;
    const char *found = strstr(plain.message, advice);
    if (found && strstr(found, "; the row is "))
        qn_error_format(err, "%.*s; after `then %s`, give --%s", (int)(found - plain.message),
                        plain.message, own->command->name, found + strlen(advice));
}

quern_status qn_run_steps(qn_pipeline *self, const quern_options *options, const qn_tuning *tuning,
                          quern_error *err)
{
    quern_session *session;
    QN_TRY(qn_session_open(&session, options, tuning, err));
    quern_status st = run_in(self, session, options, err);
    quern_session_close(session);
    for (step *own = self->steps; st != QUERN_OK && own < self->steps + self->count; own++)
        if (qn_starts_with(quern_text(err->message), quern_text(own->title))) {
            qn_quote_command(&own->invocation, err);
            say_where_to_give(own, err);
        }
    return st;
}

/* ---- In a worker process ---- */

typedef struct worker {
    const qn_command *const *commands;
    char **arguments;
} worker;

static const quern_job *find_job(quern_bytes job_name, void *context, quern_error *err)
{
    const worker *self = context;
    char name[sizeof((step){0}.job_name)], *own_arguments[QN_MAX_STEPS + 1] = {0};
    (void)snprintf(name, sizeof name, "%.*s", (int)job_name.size, job_name.data);
    char *rest = strchrnul(name, ' '), *name_end = rest;
    size_t first = strtoul(rest, &rest, 10), end = strtoul(rest, &rest, 10);
    *name_end = '\0';
    const qn_command *command = qn_command_named(self->commands, name);
    if (!command || end > qn_list_length((const char *const *)self->arguments))
        return NULL;
    for (size_t i = first; i < end && i - first < QN_MAX_STEPS; i++)
        own_arguments[i - first] = self->arguments[i];
    const quern_job *job = command->job;
    return !command->load || command->load(&job, own_arguments, err) == QUERN_OK ? job : NULL;
}

quern_status qn_serve_steps(const qn_command *const *commands, char **arguments, quern_error *err)
{
    return quern_serve_jobs_sized(find_job, &(worker){commands, arguments},
                                  qn_sizes_of(&(quern_job){0}), err);
}
