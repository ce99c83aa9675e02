#include "cli/commands.h"
#include "jobs/jobs.h"

const qn_command qn_wordcount_command = {
    .name = "wordcount",
    .summary = "Count how often each word occurs",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern wordcount books/\n",
    .job = &qn_wordcount_job,
};
