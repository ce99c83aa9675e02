#include "cli/commands.h"
#include "jobs/jobs.h"

static const qn_option options[] = {
    {QN_OPTION_PARAM, "by", 0, "F[=F],...", .help = "the key; after = is its name in RIGHT"},
    {QN_OPTION_PARAM, "left", .help = "also keep the rows of LEFT that match none"},
    {QN_OPTION_PARAM, "right", .help = "also keep the rows of RIGHT that match none"},
    {QN_OPTION_PARAM, "full", .help = "keep both"},
    {0},
};

const qn_command qn_join_command = {
    .name = "join",
    .summary = "Pair the rows of two inputs that have the same key",
    .usage = "--by FIELD [OPTION...] LEFT RIGHT",
    .examples = "  quern join --by customer orders.csv customers.csv\n"
                "  quern join --left --by user.id=id events/ users.csv -o events.jsonl\n",
    .options = options,
    .job = &qn_join_job,
};
