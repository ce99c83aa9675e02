#include "master/plan.h"

#include "base/machine.h"
#include "db/remote.h"
#include "task/job/settings.h"
#include "worker/cluster.h"

enum { DEFAULT_ATTEMPTS = 4, DEFAULT_TIMEOUT_SECONDS = 600, MAX_WORKERS = 65536 };

const char *qn_local_output(const quern_options *options)
{
    const char *output = options->output ? options->output : options->output_folder;
    return qn_remote_of(output) ? NULL : output;
}

static bool on_threads(const quern_options *options)
{
    return options->on ? strcmp(options->on, "threads") == 0 : !options->launcher;
}

static quern_status check_options(const quern_options *options, quern_error *err)
{
    const char *fault = NULL;
    if (options->output && options->output_folder)
        fault = "give -o or -O, not both";
    else if (options->memory_bytes && options->memory_bytes < QN_LEAST_MEMORY_BYTES)
        fault = "--memory must be at least 32M";
    else if (qn_remote_of(options->work_folder) && !qn_remote_of(options->work_folder)->open_depot)
        fault = "--work must be a folder in a file system or in S3";
    else if (qn_remote_of(options->work_folder) && options->on && strcmp(options->on, "spark") == 0)
        fault = "with --on spark, --work must be a folder in a file system";
    else if (qn_remote_of(options->cache_folder) ||
             (options->cache_folder && !*options->cache_folder))
        fault = "--cache must be a folder in a file system";
    else if (options->cache_bytes && !options->cache_folder)
        fault = "--cache-size is for --cache";
    else if (options->resume && options->restart)
        fault = "give --resume or --restart, not both";
    else if (options->partitions > QN_MAX_PARTITIONS)
        fault = "--partitions must be at most 65536";
    else if (options->workers > MAX_WORKERS)
        fault = "--workers must be at most 65536";
    else if (options->max_record_bytes > QN_GIB)
        fault = "--max-record must be at most 1G";
    else if (options->record_separator.size > QN_KIB)
        fault = "--record-separator must be at most 1024 bytes";
    else if (options->like && !options->phase)
        fault = "--like is for --phase";
    else if (options->records && qn_list_length(options->inputs))
        fault = "give `inputs` or `records`, not both";
    else if (options->records && !on_threads(options))
        fault = "records in memory can be mapped only on threads";
    if (!fault) {
        QN_TRY(qn_placement_check(options, err));
        fault = qn_fault_in_table_options(options);
    }
    return fault ? qn_error(err, QUERN_USAGE, "%s", fault) : QUERN_OK;
}

static quern_status hide_password(qn_plan *plan, quern_error *err)
{
    const qn_remote *remote = qn_remote_of(plan->output_address);
    if (!remote || !remote->public_name)
        return QUERN_OK;
    QN_TRY(remote->public_name(plan->output_address, &plan->output_name, err));
    plan->options.output = plan->output_name.data;
    return QUERN_OK;
}

static quern_status identify(qn_plan *plan, quern_error *err)
{
    qn_wire identity = {0};
    qn_settings_identify(&plan->options, &identity);
    plan->identity = qn_digest_add((qn_digest){0}, qn_wire_content(&identity));
    quern_status st = qn_wire_check(&identity, err);
    qn_wire_release(&identity);
    return st;
}

quern_status qn_plan_init(qn_plan *plan, const quern_options *given, const qn_tuning *tuning,
                          quern_error *err)
{
    const char *output = given->output ? given->output : given->output_folder;
    const qn_remote *remote = qn_remote_of(output);
    *plan = (qn_plan){
        .options = *given,
        .tuning = *tuning,
        .stop = qn_stop_flag_of(given),
        .on_threads = on_threads(given),
        .on_cluster = qn_on_cluster(given),
        .shares_files = qn_nodes_share_files(given),
        .workers = given->workers ? given->workers : qn_machine_cpus(),
        .node_memory_bytes = given->memory_bytes,
        .output_address = given->output,
        .local_output = qn_local_output(given),
        .sends_parts =
            qn_nodes_share_files(given) && given->output_folder && remote && remote->send_part,
    };
    QN_TRY(check_options(given, err));
    if (!given->memory_bytes)
        plan->options.memory_bytes = qn_default_memory_bytes(qn_machine_memory_bytes());
    if (!given->attempts)
        plan->options.attempts = DEFAULT_ATTEMPTS;
    if (!given->task_timeout_seconds)
        plan->options.task_timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    QN_TRY(hide_password(plan, err));
    return identify(plan, err);
}

void qn_plan_release(qn_plan *plan)
{
    qn_wire_release(&plan->output_name);
}
