#include "base/file.h"
#include "cli/commands/commands.h"
#include "shuffle/bucket_map.h"
#include "store/output_name.h"
#include "store/target.h"

static quern_status load(qn_bucket_map *map, const char *path, quern_error *err)
{
    QN_SCOPED(qn_wire) text = {0};
    QN_TRY(qn_read_file(path, &text, err));
    return qn_bucket_map_parse(map, path, qn_wire_content(&text), err);
}

static quern_status save(const qn_bucket_map *map, const qn_bucket_map *old, const char *path,
                         quern_error *err)
{
    if (path)
        QN_TRY(qn_check_output_name(path, "text", err));
    QN_SCOPED(qn_wire) text = {0};
    qn_bucket_map_print(map, old, &text);
    QN_TRY(qn_wire_check(&text, err));
    qn_target *file;
    QN_TRY(qn_file_target_open(&file, path, &(qn_target_config){0}, err));
    quern_status st = qn_target_commit_whole(file, qn_wire_content(&text), err);
    file->ops->close(file);
    return st;
}

static quern_status make(const qn_invocation *invocation, qn_bucket_map *map, quern_error *err)
{
    const quern_options *options = &invocation->options;
    if (!options->partitions)
        return qn_error(err, QUERN_USAGE, "give --partitions N, or a bucket map to rebalance");
    size_t buckets = invocation->bucket_count ? invocation->bucket_count : QN_USUAL_BUCKETS;
    if (options->partitions > buckets)
        return qn_error(err, QUERN_USAGE, "%zu buckets cannot fill %zu parts; raise --buckets",
                        buckets, options->partitions);
    QN_TRY(qn_bucket_map_make(map, buckets, options->partitions, err));
    return save(map, NULL, options->output, err);
}

static quern_status rebalance(const qn_invocation *invocation, qn_bucket_map *map,
                              qn_bucket_map *old, quern_error *err)
{
    const quern_options *options = &invocation->options;
    if (options->inputs[1])
        return qn_error(err, QUERN_USAGE, "name only one bucket map");
    QN_TRY(load(old, options->inputs[0], err));
    if (invocation->bucket_count && invocation->bucket_count != old->bucket_count)
        return qn_error(err, QUERN_USAGE,
                        "%s has %zu buckets, and another number would move nearly every key",
                        options->inputs[0], old->bucket_count);
    size_t parts = options->partitions ? options->partitions : old->part_count, moved = 0;
    QN_TRY(qn_bucket_map_rebalance(map, old, parts, err));
    QN_TRY(save(map, old, options->output, err));
    for (size_t bucket = 0; bucket < map->bucket_count; bucket++)
        moved += map->part_of[bucket] != old->part_of[bucket];
    if (!invocation->quiet)
        (void)fprintf(stderr, "quern: moved %zu of %zu buckets\n", moved, map->bucket_count);
    return QUERN_OK;
}

static int run(qn_invocation *invocation)
{
    quern_error err;
    QN_SCOPED(qn_bucket_map) map = {0}, old = {0};
    quern_status st = *invocation->options.inputs ? rebalance(invocation, &map, &old, &err)
                                                  : make(invocation, &map, &err);
    return qn_exit_status(st, &err);
}

/* clang-format off */
static const qn_option options[] = {
    {QN_OPTION_COUNT, "partitions", 0, "N", "the number of parts (default: as in MAP)",
     QN_STORED_IN(options.partitions)},
    {QN_OPTION_COUNT, "buckets", 0, "N", "the number of buckets in a new map (default: 1024)",
     QN_STORED_IN(bucket_count)},
    {QN_OPTION_TEXT, "output", 'o', "FILE", "write the map here, which may be MAP itself",
     QN_STORED_IN(options.output)},
    {QN_OPTION_FLAG, "quiet", 'q', NULL, "do not say how many buckets moved", QN_STORED_IN(quiet)},
    {0},
};
/* clang-format on */

const qn_command qn_buckets_command = {
    .name = "buckets",
    .summary = "Make a bucket map, or rebalance one by moving the fewest buckets",
    .usage = "[OPTION...] [MAP]",
    .examples = "  quern buckets --partitions 4 -o users.buckets\n"
                "  quern buckets --partitions 5 users.buckets -o users.buckets\n",
    .options = options,
    .run = run,
    .is_no_job = true,
};
