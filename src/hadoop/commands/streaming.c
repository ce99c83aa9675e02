/* quern streaming: Hadoop's arguments in; its exit statuses and the shape of its log out. */
#include "base/take.h"
#include "cli/commands/commands.h"
#include "hadoop/commands/commands.h"
#include "hadoop/job.h"
#include "hadoop/log.h"
#include "hadoop/submission.h"

enum { EXIT_BAD_PATH = 5 };

/* Only for help and completion: hadoop/arguments.c parses these, as Hadoop does. */
#define DESCRIBE(name, argument, text)                                                             \
    {                                                                                              \
        QN_OPTION_TEXT, name, 0, argument, .help = (text)                                          \
    }
static const qn_option described[] = {
    {QN_OPTION_HEADING, .help = "Generic options, which come first"},
    DESCRIBE("D", "NAME=VALUE",
             "set one of Hadoop's properties, or quern's option as in quern.on=slurm"),
    DESCRIBE("files", "FILE,FILE#ALIAS", "put files in each task's folder"),
    DESCRIBE("archives", "FILE,...", "unpack zip or tar files there"),
    {QN_OPTION_HEADING, .help = "Options"},
    DESCRIBE("input", "PATH...", "files, folders or patterns; it may be repeated"),
    DESCRIBE("output", "DIR", "a folder that does not exist yet"),
    DESCRIBE("mapper", "CMD", "a program and its arguments; no shell is involved"),
    DESCRIBE("combiner", "CMD", "likewise, to shrink what each mapper writes"),
    DESCRIBE("reducer", "CMD", "likewise, or NONE, or aggregate"),
    DESCRIBE("numReduceTasks", "N", "the number of parts (default: 1)"),
    DESCRIBE("file", "PATH...", "as -files"),
    DESCRIBE("cmdenv", "NAME=VALUE", "set a variable for the commands"),
    DESCRIBE("partitioner", "CLASS", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"),
    DESCRIBE("inputformat", "CLASS", "KeyValueTextInputFormat or NLineInputFormat"),
    DESCRIBE("lazyOutput", NULL, "leave out empty parts"),
    DESCRIBE("jobconf", "NAME=VALUE", "as -D"),
    {0},
};

static int print_help(void)
{
    qn_print_help(&qn_streaming_command, stdout);
    return qn_finish_printing();
}

/* The others would make the result differ from Hadoop's. */
static const qn_option *own_option_named(quern_bytes name)
{
    static const char *const allowed[] = {
        "workers",  "memory",       "split-size", "max-record", "on",        "work",
        "attempts", "task-timeout", "nodes",      "launcher",   "partition", "account",
        "time",     "srun",         "stats",      "report",     "progress",  "quiet",
        "trace",    "resume",       "restart",    "backups",    "spark",     NULL};
    for (const qn_option *option = qn_common_options; option->help; option++)
        if (option->name && quern_equal(name, quern_text(option->name)))
            return qn_list_has(allowed, name) ? option : NULL;
    return NULL;
}

static quern_status set_own_options(qn_invocation *invocation, const char *const *settings,
                                    quern_error *err)
{
    for (; *settings; settings++) {
        quern_bytes value = quern_text(*settings);
        quern_bytes name = qn_take_until(&value, '=');
        const qn_option *option = own_option_named(name);
        if (!option)
            return qn_error(err, QUERN_USAGE, "quern.%s: quern streaming has no such option",
                            qn_excerpt_of(name).text);
        if (option->argument || strcmp(value.data, "true") == 0)
            QN_TRY(qn_set_option(invocation, option, option->argument ? value.data : NULL, err));
        else if (strcmp(value.data, "false") != 0)
            return qn_error(err, QUERN_USAGE, "quern.%s takes true or false", option->name);
    }
    return QUERN_OK;
}

static int run(const qn_submission *job, qn_invocation *invocation)
{
    qn_hadoop_summary summary = {0};
    invocation->options.on_event = qn_hadoop_summary_note;
    invocation->options.event_context = &summary;
    const char *const commands[] = {"the mapper",
                                    job->config.mapper,
                                    "the combiner",
                                    job->config.combiner,
                                    "the reducer",
                                    job->config.reducer,
                                    NULL};
    invocation->commands = commands;
    for (const char *const *warning = qn_string_list_items(&job->arguments.warnings); *warning;
         warning++)
        qn_hadoop_log(QN_STREAM_WARNING, "%s", *warning);
    if (!invocation->quiet)
        qn_hadoop_log(QN_JOB_INFO, "Running job: %s", job->job_id);
    int status = qn_execute(invocation, &qn_hadoop_job, NULL);
    if (status != 0) {
        qn_hadoop_log_failure(&summary, job->job_id);
        if (invocation->options.work_folder)
            qn_hadoop_log(QN_STREAM_INFO, "To use the work that is left, add -D quern.resume=true; "
                                          "to discard it, -D quern.restart=true");
        qn_hadoop_log(QN_STREAM_ERROR, "Job not successful!");
    } else if (!invocation->quiet) {
        qn_hadoop_log(QN_JOB_INFO, " map 100%% reduce %d%%", job->config.reducers ? 100 : 0);
        qn_hadoop_log(QN_JOB_INFO, "Job %s completed successfully", job->job_id);
        qn_hadoop_log_counters(&summary);
        qn_hadoop_log(QN_STREAM_INFO, "Output directory: %s", job->output.text);
    }
    invocation->commands = NULL;
    qn_hadoop_summary_release(&summary);
    return status == 0 ? 0 : QN_EXIT_FAILED;
}

int qn_run_streaming(const char *const *words, qn_file_system usual)
{
    qn_submission job = {0};
    qn_invocation invocation = {.command = &qn_streaming_command};
    quern_error err;
    quern_status st = qn_hadoop_parse(&job.arguments, words, &err);
    if (st == QUERN_OK)
        st = set_own_options(&invocation, qn_string_list_items(&job.arguments.own_options), &err);
    if (st == QUERN_OK && !job.arguments.wants_help)
        st = qn_submission_prepare(&job, usual, &invocation.options, &err);
    if (st == QUERN_OK && (qn_submission_reads(&job, invocation.stats_path) ||
                           qn_submission_reads(&job, invocation.report_path)))
        st = qn_error(&err, QUERN_USAGE, "quern.stats or quern.report would write over an input");
    int status = job.paths_are_at_fault ? EXIT_BAD_PATH : QN_EXIT_FAILED;
    if (st != QUERN_OK)
        qn_hadoop_log(QN_STREAM_ERROR, "Error launching job: %s", err.message);
    else if (job.arguments.wants_help)
        status = print_help();
    else
        status = run(&job, &invocation);
    qn_invocation_release(&invocation);
    qn_submission_release(&job);
    return status;
}

static int streaming_main(int argc, char **argv)
{
    (void)argc;
    return qn_run_streaming((const char *const *)argv + 1, QN_LOCAL_FILES);
}

const qn_command qn_streaming_command = {
    .name = "streaming",
    .summary = "Run a Hadoop Streaming job, with Hadoop's arguments",
    .usage = "[GENERIC OPTION...] -input PATH -output DIR [OPTION...]",
    .examples = "  quern streaming -files mapper.py,reducer.py -input books -output counts \\\n"
                "      -mapper mapper.py -reducer reducer.py\n",
    .options = described,
    .job = &qn_hadoop_job,
    .main = streaming_main,
    .is_no_job = true,
    .has_hadoops_syntax = true,
};
