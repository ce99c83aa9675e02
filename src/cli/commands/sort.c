#include "cli/commands/commands.h"
#include "jobs/jobs.h"

static const qn_option options[] = {
    {QN_OPTION_PARAM, "by", 0, "F[:num][:time][:desc],...",
     .help = "sort rows by these fields; equal ones keep their order"},
    {0},
};

const qn_command qn_sort_command = {
    .name = "sort",
    .summary = "Sort lines by their bytes, or rows by fields",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern sort --memory 256M huge.txt.gz -o sorted.txt\n"
                "  quern sort --by country,amount:num:desc orders.csv\n",
    .options = options,
    .job = &qn_sort_job,
};
