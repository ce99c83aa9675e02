#include "base/bytes.h"
#include "cli/commands/commands.h"
#include "jobs/jobs.h"
#include "jobs/params.h"

static const qn_option options[] = {
    {QN_OPTION_PARAM, "regexp", 'e', "REGEX", .help = "the pattern, for one that starts with -"},
    {QN_OPTION_PARAM, "ignore-case", 'i', .help = "take upper and lower case as the same"},
    {QN_OPTION_PARAM, "invert-match", 'v', .help = "keep what does not match"},
    {QN_OPTION_PARAM, "fixed-strings", 'F', .help = "take the pattern as plain text"},
    {QN_OPTION_PARAM, "count", 'c', .help = "print only how many there are"},
    {QN_OPTION_PARAM, "with-filename", 'H', .help = "put the file's name before each"},
    {0},
};

/* Without -e, the first argument is the pattern. */
static quern_status find_pattern(qn_invocation *invocation, quern_error *err)
{
    quern_options *given = &invocation->options;
    size_t count = 0;
    for (size_t i = 0; i < qn_list_length(given->params); i++)
        count += qn_param_value(given->params[i], options->name) != NULL;
    if (count > 1)
        return qn_error(err, QUERN_USAGE, "give one pattern; 'a|b' matches either");
    if (count == 1 || qn_list_length(given->inputs) == 0)
        return QUERN_OK;
    return qn_set_option(invocation, options, *given->inputs++, err);
}

static int run(qn_invocation *invocation)
{
    quern_error err;
    quern_status st = find_pattern(invocation, &err);
    return st == QUERN_OK ? qn_execute(invocation, &qn_grep_job, NULL) : qn_exit_status(st, &err);
}

const qn_command qn_grep_command = {
    .name = "grep",
    .summary = "Keep the lines or rows that match a pattern",
    .usage = "[OPTION...] REGEX [INPUT...]",
    .examples = "  quern grep -i 'time(d )?out' logs/\n"
                "  quern grep -c -F '10.0.0.7' access.log.gz\n",
    .options = options,
    .job = &qn_grep_job,
    .run = run,
};
