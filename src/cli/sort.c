#include "cli/commands.h"
#include "jobs/jobs.h"

const qn_command qn_sort_command = {
    .name = "sort",
    .summary = "Sort lines by their bytes",
    .usage = "[OPTION...] [INPUT...]",
    .examples = "  quern sort --memory 256M huge.txt.gz -o sorted.txt\n",
    .job = &qn_sort_job,
};
