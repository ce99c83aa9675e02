#include "cli/commands/commands.h"
#include "jobs/jobs.h"

static const qn_option options[] = {
    {QN_OPTION_PARAM, "count", 'c', .help = "add a tab and how often the line occurs"},
    {0},
};

const qn_command qn_uniq_command = {
    .name = "uniq",
    .summary = "List each distinct line once, in byte order",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern uniq addresses/\n"
                "  cut -d' ' -f1 access.log | quern uniq --count\n",
    .options = options,
    .job = &qn_uniq_job,
};
