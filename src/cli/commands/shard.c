#include "cli/commands/commands.h"
#include "jobs/jobs.h"

static const qn_option options[] = {
    {QN_OPTION_PARAM, "by", 0, "FIELD,...", .help = "rows with the same key go to the same part"},
    {0},
};

static int run(qn_invocation *invocation)
{
    quern_error err;
    const quern_options *given = &invocation->options;
    /* Before another step, the parts are joined: rows with the same key then follow one another. */
    if (!invocation->next_step &&
        (!given->output_folder || !(given->partitions || given->bucket_map)))
        return qn_exit_status(qn_error(&err, QUERN_USAGE, "shard needs --partitions N and -O DIR"),
                              &err);
    return qn_execute(invocation, &qn_shard_job, NULL);
}

const qn_command qn_shard_command = {
    .name = "shard",
    .summary = "Partition rows into several files by a field",
    .usage = "--by FIELD --partitions N -O DIR [OPTION...] [INPUT...]",
    .examples =
        "  quern shard --by user --partitions 8 --partitioner consistent -O shards events.csv\n",
    .options = options,
    .job = &qn_shard_job,
    .run = run,
};
