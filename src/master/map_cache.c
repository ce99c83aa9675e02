#include "master/map_cache.h"

#include "master/cache_key.h"
#include "store/cache_folder.h"

#include <unistd.h>

#define DEFAULT_LIMIT_BYTES (UINT64_C(10) * QN_GIB)

static quern_status open_folder(qn_map_cache *cache, const char *given, quern_error *err)
{
    QN_TRY(qn_cache_folder_make(given, err));
    QN_TRY(qn_cache_folder_open(&cache->folder, given, err));
    cache->is_open = true;
    return QUERN_OK;
}

quern_status qn_map_cache_open(qn_map_cache *cache, const qn_runtime *runtime,
                               const qn_listing *inputs, quern_error *err)
{
    const quern_options *options = &cache->plan->options;
    if (!options->cache_folder || (inputs->count && !qn_listing_has_files(inputs)))
        return QUERN_OK;
    if (!runtime->links->job.pure)
        return qn_error(err, QUERN_USAGE,
                        "--cache is only for built-in jobs and those that are declared `pure`: "
                        "this job's code may have side effects, or read what quern cannot see");
    cache->limit_bytes = options->cache_bytes ? options->cache_bytes : DEFAULT_LIMIT_BYTES;
    quern_status st = open_folder(cache, options->cache_folder, err);
    return qn_error_wrap(err, st, "--cache %s", options->cache_folder);
}

quern_status qn_map_cache_begin(qn_map_cache *cache, const qn_runtime *runtime, quern_error *err)
{
    const quern_options *options = &cache->plan->options;
    const qn_link *link = runtime->links;
    /* A trace must see the records pass, no key covers the datasets that map looks into, and a
     * worker must upload its part. */
    if (!cache->is_open || options->trace || runtime->table_count ||
        (runtime->limits.sends_parts && qn_link_is_map_only(link)))
        return QUERN_OK;
    cache->spec = (qn_cache_spec){
        options->cache_folder, .room_bytes = cache->limit_bytes,
        .tells_inputs_apart = qn_tells_inputs_apart(&qn_first_runtime(runtime)->links->reading)};
    return qn_digest_map(&cache->spec.job, runtime, cache->folder, err);
}

/* The job goes on without the cache, and says so once. */
static void warn(qn_map_cache *cache, const char *cause)
{
    quern_error notice;
    qn_error_format(&notice, "--cache %s: %s", cache->plan->options.cache_folder, cause);
    if (!cache->has_warned)
        qn_notify(cache->events, notice.message);
    cache->has_warned = true;
}

static void trim(qn_map_cache *cache)
{
    quern_error err;
    if (qn_cache_folder_trim(cache->folder, cache->limit_bytes, &err) != QUERN_OK)
        warn(cache, err.message);
    cache->untrimmed_bytes = 0;
}

static int64_t input_bytes_of(const qn_outcome *outcome)
{
    const char *name;
    int64_t value;
    for (qn_unwire saved = {outcome->counters, false};
         qn_counters_next_saved(&saved, &name, &value);)
        if (strcmp(name, "quern.map_input_bytes") == 0)
            return value;
    return 0;
}

/* A job stores no more than fits beside the entries that it has used. Otherwise one that is larger
 * than the cache would push out its first entries with its last, and never find any. */
void qn_map_cache_note(qn_map_cache *cache, const qn_outcome *outcome)
{
    if (!cache->is_open)
        return;
    cache->spec.room_bytes -= qn_min(cache->spec.room_bytes, outcome->cache_bytes);
    if (outcome->cache_use == QN_CACHE_REUSED) {
        cache->reused_tasks++;
        cache->reused_bytes += input_bytes_of(outcome);
    } else if (outcome->cache_use == QN_CACHE_STORED) {
        cache->stored_tasks++;
        cache->untrimmed_bytes += outcome->cache_bytes;
    } else if (outcome->cache_use == QN_CACHE_FULL) {
        warn(cache, "not all of this job fits; --cache-size allows more");
    } else if (outcome->cache_use == QN_CACHE_UNREACHABLE) {
        warn(cache, "a worker cannot open it, and maps its input without it");
    } else if (outcome->cache_use == QN_CACHE_FAILED) {
        quern_error cause;
        qn_error_format(&cause, "some results were not kept: %s",
                        outcome->message ? outcome->message : "");
        warn(cache, cause.message);
    }
    if (cache->untrimmed_bytes > cache->limit_bytes / 4)
        trim(cache);
}

quern_status qn_map_cache_add_counters(const qn_map_cache *cache, qn_counters *counters,
                                       quern_error *err)
{
    if (!cache->is_open)
        return QUERN_OK;
    QN_TRY(qn_counters_add(counters, "quern.cache_reused_tasks", cache->reused_tasks, err));
    QN_TRY(qn_counters_add(counters, "quern.cache_reused_bytes", cache->reused_bytes, err));
    return qn_counters_add(counters, "quern.cache_stored_tasks", cache->stored_tasks, err);
}

void qn_map_cache_close(qn_map_cache *cache)
{
    if (!cache->is_open)
        return;
    trim(cache);
    close(cache->folder);
    cache->is_open = false;
}
