#include "master/outputs.h"

#include "db/remote.h"
#include "db/table_target.h"
#include "master/assembling_target.h"
#include "master/partitioning_target.h"
#include "store/output_name.h"

#define COPY_BYTES (512 * QN_KIB)
#define DIRECT_BYTES (16 * QN_MIB) /* straight from memory; a file takes large writes quicker */

static qn_codec codec_of(const char *path)
{
    quern_bytes stem;
    return path ? qn_codec_of_name(path, &stem) : QN_PLAIN;
}

static size_t remote_bytes(const char *path)
{
    const qn_remote *remote = qn_remote_of(path);
    return remote ? remote->client_bytes : 0;
}

static size_t file_bytes(const char *path)
{
    return qn_compressor_cost(codec_of(path)) + remote_bytes(path);
}

size_t qn_outputs_memory_bytes(const quern_options *options)
{
    size_t bytes = file_bytes(options->output) + remote_bytes(options->output_folder);
    quern_bytes name;
    for (size_t i = 0; i < qn_list_length(options->side_outputs); i++)
        bytes += file_bytes(qn_split_setting(options->side_outputs[i], &name));
    if (qn_list_length(options->partition_by))
        bytes += qn_compressor_cost(codec_of(options->output_folder));
    return bytes;
}

static quern_status open_file(qn_target **target, const char *path, qn_target_config config,
                              quern_error *err)
{
    const qn_remote *remote = qn_remote_of(path);
    config.codec = codec_of(path);
    if (remote && !remote->open_file)
        return qn_error(err, QUERN_USAGE, "%s: a file cannot be written there", path);
    return (remote ? remote->open_file : qn_file_target_open)(target, path, &config, err);
}

static quern_status open_folder(qn_target **target, const char *path, qn_target_config config,
                                quern_error *err)
{
    const qn_remote *remote = qn_remote_of(path);
    if (remote && !remote->open_folder)
        return qn_error(err, QUERN_USAGE, "%s: a folder cannot be written there", path);
    return (remote ? remote->open_folder : qn_folder_target_open)(target, path, &config, err);
}

static const qn_link *last_link(const qn_runtime *runtime)
{
    return &runtime->links[runtime->link_count - 1];
}

quern_status qn_outputs_check_names(const qn_runtime *runtime, quern_error *err)
{
    const quern_options *options = &runtime->options;
    const char *path = qn_output_path(options, 0);
    const qn_row_format *format = qn_style_of_files(&last_link(runtime)->style)->format;
    /* With `part_suffix`, a folder's name says nothing of what it holds. */
    if (path && !options->into && !(options->output_folder && options->part_suffix))
        QN_TRY(qn_check_output_name(path, format->name, err));
    for (size_t i = 0; i < runtime->side_output_count; i++)
        QN_TRY(qn_check_output_name(runtime->side_outputs[i].path, qn_text_rows.name, err));
    return QUERN_OK;
}

static qn_target_config config_of(const qn_outputs *outputs, size_t output)
{
    const qn_rewrite *rewrite = qn_rewrite_of(outputs->rewrites, output);
    return (qn_target_config){.stop = outputs->stop,
                              .options = &outputs->runtime->options,
                              .store = outputs->runtime->store,
                              .revocable = output > 0,
                              .read_bytes = rewrite ? rewrite->file.stamp.size : 0,
                              .read_version = rewrite ? rewrite->file.version : NULL};
}

static quern_status open_main(qn_outputs *outputs, quern_error *err)
{
    const qn_runtime *runtime = outputs->runtime;
    qn_target **target = &outputs->targets[0];
    qn_target_config config = config_of(outputs, 0);
    const quern_options *options = &runtime->options;
    const qn_link *link = last_link(runtime);
    const quern_sink *sink = options->sink ? options->sink : link->job.sink;
    config.codec = link->codec;
    config.destination = outputs->destination;
    config.replace = outputs->rewrites->may_replace;
    config.omit_empty_parts = options->omit_empty_parts;
    if (options->output_folder)
        return open_folder(target, options->output_folder, config, err);
    if (sink && !options->output)
        return qn_sink_target_open(target, sink, err);
    return open_file(target, options->output, config, err);
}

/* The rows pass through these in the opposite order. */
static quern_status add_filters(qn_outputs *outputs, quern_error *err)
{
    const qn_runtime *runtime = outputs->runtime;
    const qn_link *link = last_link(runtime);
    if (qn_master_assembles(runtime))
        QN_TRY(qn_assembling_target_wrap(outputs->targets, runtime, outputs->destination->spool,
                                         outputs->stop, err));
    if (!link->style.partitioning)
        return QUERN_OK;
    return qn_partitioning_target_wrap(outputs->targets, qn_style_of_files(&link->style),
                                       link->codec, err);
}

quern_status qn_outputs_open(qn_outputs *outputs, const atomic_bool *stop, quern_error *err)
{
    const qn_runtime *runtime = outputs->runtime;
    outputs->stop = stop;
    qn_hasher_init(&outputs->results);
    qn_target **targets = outputs->targets;
    const qn_row_style *style = &last_link(runtime)->style;
    if (style->format == &qn_aligned_rows &&
        !(outputs->table = qn_aligned_table_new(style, &runtime->options)))
        return qn_error_oom(err);
    if (!targets[0]) {
        QN_TRY(open_main(outputs, err));
        QN_TRY(add_filters(outputs, err));
    }
    for (size_t i = 1; i < outputs->count; i++)
        if (!targets[i])
            QN_TRY(open_file(&targets[i], runtime->side_outputs[i - 1].path, config_of(outputs, i),
                             err));
    return QUERN_OK;
}

/* A reader that has left, as `head` does, ends the job well only if no other output is awaited. */
static quern_status excuse_closed_pipe(const qn_outputs *outputs, qn_target *target,
                                       quern_status st)
{
    if (st != QUERN_CLOSED)
        return st;
    target->is_closed = true;
    for (size_t i = 0; i < outputs->count; i++)
        if (!outputs->targets[i]->is_closed)
            return QUERN_OK;
    return st;
}

static quern_status write_to(qn_outputs *outputs, qn_target *target, quern_bytes bytes,
                             quern_error *err)
{
    if (target->writes_through)
        outputs->has_shown = true;
    if (outputs->receipt->rerun == QN_RERUN_IF_OTHER_DATA && target == outputs->targets[0])
        qn_hasher_add(&outputs->results, bytes);
    return target->is_closed
               ? QUERN_OK
               : excuse_closed_pipe(outputs, target, target->ops->write(target, bytes, err));
}

typedef struct main_writer {
    qn_writer writer;
    qn_outputs *outputs;
} main_writer;

static quern_status write_main(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_outputs *outputs = ((main_writer *)writer)->outputs;
    return write_to(outputs, outputs->targets[0], bytes, err);
}

static quern_status write_results(qn_outputs *outputs, qn_target *target, quern_bytes bytes,
                                  quern_error *err)
{
    main_writer out = {{write_main}, outputs};
    return outputs->table && target == outputs->targets[0]
               ? qn_aligned_table_write(outputs->table, bytes, &out.writer, err)
               : write_to(outputs, target, bytes, err);
}

static quern_status flush_table(qn_outputs *outputs, quern_error *err)
{
    main_writer out = {{write_main}, outputs};
    return outputs->table ? qn_aligned_table_flush(outputs->table, &out.writer, err) : QUERN_OK;
}

/* The next rows of a filter may be long in coming, so someone who watches gets these at once. */
static bool is_watched_filter(const qn_runtime *runtime)
{
    return runtime->options.terminal_columns && !runtime->options.chart &&
           runtime->link_count == 1 && qn_link_is_map_only(runtime->links);
}

/* Where the pieces join into one file, its header and footer are written here. */
static quern_status write_edge(qn_outputs *outputs, void (*edge)(qn_rows *), quern_error *err)
{
    const qn_link *link = last_link(outputs->runtime);
    main_writer out = {{write_main}, outputs};
    return link->whole_pieces ? QUERN_OK : qn_write_edge(&link->style, edge, &out.writer, err);
}

/* The header waits for the first results, so that a job that fails early prints nothing. */
static quern_status begin_main(qn_outputs *outputs, quern_error *err)
{
    if (outputs->has_begun)
        return QUERN_OK;
    outputs->has_begun = true;
    return write_edge(outputs, qn_rows_begin, err);
}

static quern_status copy_piece(qn_outputs *outputs, qn_target *target, qn_object_id id,
                               uint64_t size, quern_error *err)
{
    qn_object object;
    qn_object_init(&object, outputs->runtime->store, id, true);
    bool is_direct = object.memory.data && target->takes_large_writes && !outputs->table;
    size_t step = is_direct ? DIRECT_BYTES : COPY_BYTES;
    quern_status st = QUERN_OK;
    for (uint64_t at = 0; at < size && st == QUERN_OK;) {
        quern_bytes part = {NULL, qn_min(size - at, step)};
        st = qn_object_view(&object, at, part.size, &outputs->scratch, &part.data, err);
        if (st == QUERN_OK)
            st = write_results(outputs, target, part, err);
        at += part.size;
    }
    qn_object_release(&object);
    return st;
}

quern_status qn_outputs_claim(qn_outputs *outputs, size_t output, qn_object_id object,
                              bool *claimed, quern_error *err)
{
    qn_target *target = outputs->targets[output];
    *claimed = false;
    if (target->ops->claim && outputs->runtime->limits.sends_parts)
        QN_TRY(target->ops->claim(target, object, claimed, err));
    return *claimed ? target->ops->end_piece(target, err) : QUERN_OK;
}

quern_status qn_outputs_publish(qn_outputs *outputs, size_t output, qn_object_id object,
                                uint64_t size, quern_error *err)
{
    qn_target *target = outputs->targets[output];
    qn_store *store = outputs->runtime->store;
    bool adopted = false;
    if (size && output == 0)
        QN_TRY(begin_main(outputs, err));
    if (size && target->ops->adopt && !qn_store_in_memory(store, object)) {
        char path[PATH_MAX];
        QN_TRY(qn_store_path(store, object, path, err));
        QN_TRY(target->ops->adopt(target, path, &adopted, err));
    }
    if (size && !adopted)
        QN_TRY(copy_piece(outputs, target, object, size, err));
    if (size && output == 0 && is_watched_filter(outputs->runtime))
        QN_TRY(flush_table(outputs, err));
    return target->ops->end_piece ? target->ops->end_piece(target, err) : QUERN_OK;
}

static quern_status prepare_all(qn_outputs *outputs, quern_error *err)
{
    for (size_t i = 0; i < outputs->count; i++) {
        qn_target *target = outputs->targets[i];
        if (target->ops->prepare && !target->is_closed)
            QN_TRY(excuse_closed_pipe(outputs, target, target->ops->prepare(target, err)));
    }
    return QUERN_OK;
}

/* The main output comes last: whoever sees it finds the others. If nobody knows what became of it,
 * the next run will settle them all. */
static quern_status commit_all(qn_outputs *outputs, quern_error *err)
{
    qn_target **targets = outputs->targets;
    quern_status st = QUERN_OK;
    size_t i = outputs->count;
    while (st == QUERN_OK && i--)
        st = targets[i]->ops->commit(targets[i], err);
    if (targets[0]->is_in_doubt && outputs->receipt->folder)
        return st;
    while (st != QUERN_OK && ++i < outputs->count)
        if (targets[i]->ops->revoke)
            targets[i]->ops->revoke(targets[i]);
    return st;
}

static quern_status commit_with_receipt(qn_outputs *outputs, quern_error *err)
{
    QN_TRY(qn_receipt_begin(outputs->receipt, err));
    QN_TRY(prepare_all(outputs, err));
    QN_TRY(qn_receipt_add_marks(outputs->receipt, outputs->targets, outputs->count, err));
    QN_TRY(qn_rewrites_check(outputs->rewrites, outputs->stop, err));
    QN_TRY(commit_all(outputs, err));
    qn_receipt_confirm(outputs->receipt);
    return QUERN_OK;
}

quern_status qn_outputs_commit(qn_outputs *outputs, quern_error *err)
{
    qn_receipt *receipt = outputs->receipt;
    QN_TRY(begin_main(outputs, err));
    QN_TRY(write_edge(outputs, qn_rows_end, err));
    QN_TRY(flush_table(outputs, err));
    uint64_t results_hash = qn_hasher_result(&outputs->results);
    receipt->is_repeat = receipt->is_confirmed && receipt->results_hash == results_hash;
    if (receipt->is_repeat)
        return QUERN_OK;
    receipt->results_hash = results_hash;
    if (!qn_target_can_mark(outputs->targets[0]))
        receipt->folder = NULL;
    quern_status st = commit_with_receipt(outputs, err);
    if (st != QUERN_OK && !outputs->targets[0]->is_in_doubt)
        qn_receipt_discard(receipt);
    return st;
}

void qn_outputs_rewind(qn_outputs *outputs)
{
    outputs->has_begun = false;
    qn_aligned_table_free(outputs->table);
    outputs->table = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        qn_target *target = outputs->targets[i];
        if (target && !target->writes_through) {
            target->ops->close(target);
            outputs->targets[i] = NULL;
        }
    }
}

void qn_outputs_close(qn_outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (outputs->targets[i])
            outputs->targets[i]->ops->close(outputs->targets[i]);
    qn_aligned_table_free(outputs->table);
    qn_region_release(&outputs->scratch);
}
