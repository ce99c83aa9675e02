#include "master/outputs.h"

#include "db/table_target.h"
#include "master/remotes.h"

#define COPY_BYTES (512 * QN_KIB)

static qn_codec codec_of(const char *path)
{
    quern_bytes stem;
    return path ? qn_codec_of_name(path, &stem) : QN_PLAIN;
}

static size_t remote_bytes(const char *path)
{
    const qn_remote *remote = qn_remote_of(path);
    return remote ? remote->target_bytes : 0;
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
    return bytes;
}

static quern_status open_file(qn_target **target, const char *path, qn_target_config config,
                              quern_error *err)
{
    const qn_remote *remote = qn_remote_of(path);
    config.codec = codec_of(path);
    return (remote ? remote->open_file : qn_file_target_open)(target, path, &config, err);
}

static quern_status open_folder(qn_target **target, const char *path, qn_target_config config,
                                quern_error *err)
{
    const qn_remote *remote = qn_remote_of(path);
    return (remote ? remote->open_folder : qn_folder_target_open)(target, path, &config, err);
}

static const qn_link *last_link(const qn_runtime *runtime)
{
    return &runtime->links[runtime->link_count - 1];
}

static quern_status open_main(qn_target **target, const qn_runtime *runtime,
                              const atomic_bool *stop, quern_error *err)
{
    const quern_options *options = &runtime->options;
    const qn_link *link = last_link(runtime);
    const quern_sink *sink = options->sink ? options->sink : link->job.sink;
    qn_target_config config = {link->codec,  options->replace,   options->omit_empty_parts,
                               .stop = stop, .options = options, .store = runtime->store};
    if (options->into)
        return qn_table_target_open(
            target, &(qn_table_output){runtime->destination, &link->job, &link->style}, &config,
            err);
    if (options->output_folder)
        return open_folder(target, options->output_folder, config, err);
    if (sink && !options->output)
        return qn_sink_target_open(target, sink, err);
    return open_file(target, options->output, config, err);
}

quern_status qn_outputs_open(qn_outputs *outputs, const qn_runtime *runtime,
                             const atomic_bool *stop, quern_error *err)
{
    outputs->runtime = runtime;
    outputs->count = 1 + runtime->side_output_count;
    qn_target **targets = outputs->targets;
    if (!targets[0])
        QN_TRY(open_main(&targets[0], runtime, stop, err));
    qn_target_config config = {
        .stop = stop, .options = &runtime->options, .store = runtime->store, .revocable = true};
    for (size_t i = 1; i < outputs->count; i++)
        if (!targets[i])
            QN_TRY(open_file(&targets[i], runtime->side_outputs[i - 1].path, config, err));
    return QUERN_OK;
}

static quern_status write_to(qn_outputs *outputs, qn_target *target, quern_bytes bytes,
                             quern_error *err)
{
    if (target->writes_through)
        outputs->has_shown = true;
    return target->ops->write(target, bytes, err);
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

/* Where the pieces join into one file, its header and footer are written here. */
static quern_status write_edge(qn_outputs *outputs, void (*edge)(qn_rows *), quern_error *err)
{
    const qn_link *link = last_link(outputs->runtime);
    if (link->whole_pieces)
        return QUERN_OK;
    quern_status st = QUERN_OK;
    main_writer out = {{write_main}, outputs};
    qn_rows rows;
    qn_rows_init(&rows, &link->style, &out.writer, NULL, &st, err);
    edge(&rows);
    qn_rows_flush(&rows);
    qn_rows_release(&rows);
    return st;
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
    quern_status st = QUERN_OK;
    for (uint64_t at = 0; at < size && st == QUERN_OK;) {
        quern_bytes part = {NULL, qn_min(size - at, COPY_BYTES)};
        st = qn_object_view(&object, at, part.size, &outputs->scratch, &part.data, err);
        if (st == QUERN_OK)
            st = write_to(outputs, target, part, err);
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
    return target->ops->end_piece ? target->ops->end_piece(target, err) : QUERN_OK;
}

/* The main output comes last: whoever sees it finds the others. */
static quern_status commit_all(qn_outputs *outputs, quern_error *err)
{
    qn_target **targets = outputs->targets;
    quern_status st = QUERN_OK;
    size_t i = outputs->count;
    while (st == QUERN_OK && i--)
        st = targets[i]->ops->commit(targets[i], err);
    while (st != QUERN_OK && ++i < outputs->count)
        if (targets[i]->ops->revoke)
            targets[i]->ops->revoke(targets[i]);
    return st;
}

quern_status qn_outputs_commit(qn_outputs *outputs, quern_error *err)
{
    QN_TRY(begin_main(outputs, err));
    QN_TRY(write_edge(outputs, qn_rows_end, err));
    for (size_t i = 0; i < outputs->count; i++)
        if (outputs->targets[i]->ops->prepare)
            QN_TRY(outputs->targets[i]->ops->prepare(outputs->targets[i], err));
    return commit_all(outputs, err);
}

void qn_outputs_rewind(qn_outputs *outputs)
{
    outputs->has_begun = false;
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
    qn_region_release(&outputs->scratch);
}
