#include "cli/commands.h"
#include "cli/user_job.h"

/* clang-format off */
const qn_option qn_user_job_options[] = {
    {QN_OPTION_LIST, "set", 0, "NAME=VALUE", "give the job a parameter",
     QN_STORED_IN(options.params)},
    {QN_OPTION_LIST, "side-file", 0, "NAME=PATH", "give every task a file to read",
     QN_STORED_IN(options.side_files)},
    {QN_OPTION_LIST, "side-output", 0, "NAME=PATH", "write what the job emits to NAME",
     QN_STORED_IN(options.side_outputs)},
    {QN_OPTION_LIST, "cflags", 0, "FLAGS", "more words for the compiler, such as '-DN=3 -lz'",
     QN_STORED_IN(compiler_flags)},
    {0},
};
/* clang-format on */

quern_status qn_find_user_job(qn_user_job *found, qn_invocation *invocation, quern_error *err)
{
    *found = (qn_user_job){0};
    if (!invocation->options.on)
        invocation->options.on = "processes";
    return qn_find_c_job(found, invocation, err);
}

quern_status qn_load_user_job(const quern_job **job, char **arguments, quern_error *err)
{
    if (!arguments[0])
        return qn_error(err, QUERN_USAGE, "`quern worker` is for quern itself to start");
    quern_status st = qn_load_c_job(job, arguments[0], err);
    return qn_error_wrap(err, st, "%s", arguments[0]);
}

static int run(qn_invocation *invocation)
{
    qn_user_job found;
    quern_error err;
    quern_status st = qn_find_user_job(&found, invocation, &err);
    return st == QUERN_OK ? qn_execute(invocation, found.job, found.worker_arguments)
                          : qn_exit_status(st, &err);
}

const qn_command qn_run_command = {
    .name = "run",
    .summary = "Run a job of your own",
    .usage = "JOB.c|JOB.so [OPTION...] [INPUT...]",
    .examples = "  quern run wordcount.c books/\n"
                "  quern run wordcount.c --trace poem.txt\n"
                "  quern run sessions.c --set gap=600 events/ -o sessions.tsv\n",
    .options = qn_user_job_options,
    .run = run,
    .load = qn_load_user_job,
};
