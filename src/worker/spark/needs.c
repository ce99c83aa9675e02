#include "worker/spark/needs.h"

#include "records/splits/split.h"
#include "store/path.h"
#include "store/s3.h"
#include "task/api/stored_tables.h"
#include "task/job/task_spec.h"
#include "worker/protocol.h"

#include <fcntl.h>

/* An executor opens its work folder as this descriptor: the name of that is not known yet. */
#define MEMBERS_ON_EXECUTOR "/proc/self/fd/9/members"
/* A range looks back for the end of the record before it. */
#define LOOK_BACK_BYTES (64 * QN_KIB)

typedef struct needs {
    qn_wire extents, member_extents;
    const char *members_file;
    qn_wire split; /* as the executor will see it */
} needs;

static void needs_release(needs *self)
{
    qn_wire_release(&self->extents);
    qn_wire_release(&self->member_extents);
    qn_wire_release(&self->split);
}

static void add_extent(qn_wire *extents, qn_object_id object, uint64_t begin, uint64_t end)
{
    const uint64_t numbers[] = {object, begin, end};
    if (begin < end)
        qn_wire_raw(extents, qn_bytes(numbers, sizeof numbers));
}

/* A range reads on to the end of its last record, and may begin a record late. */
static void add_member(needs *self, qn_extent *extent, uint64_t max_record_bytes)
{
    qn_input *input = &extent->input;
    uint64_t begin = 0, end = input->stamp.size;
    if (extent->kind == QN_FILE_RANGE) {
        begin = extent->begin - qn_min(extent->begin, LOOK_BACK_BYTES);
        end = qn_min(end, extent->end + 2 * max_record_bytes + QN_MIB);
    }
    add_extent(&self->member_extents, 0, input->unpacked_offset + begin,
               input->unpacked_offset + end);
    self->members_file = input->unpacked_file;
    input->unpacked_file = MEMBERS_ON_EXECUTOR;
}

static void add_split(needs *self, quern_bytes split, const qn_runtime *runtime, bool *reads_s3)
{
    for (qn_unwire in = {split, false}; in.rest.size && !in.failed;) {
        qn_extent extent = qn_extent_load(&in);
        if (extent.kind == QN_STREAM_CHUNK || extent.kind == QN_WHOLE_OBJECT ||
            extent.kind == QN_STORED_PIECE)
            add_extent(&self->extents, extent.object, 0, extent.end - extent.begin);
        else if (extent.input.unpacked_file)
            add_member(self, &extent, runtime->links->reading.max_record_bytes);
        else
            *reads_s3 |= qn_s3_is_address(extent.input.path);
        qn_extent_save(&extent, &self->split);
    }
}

static void add_runs(needs *self, const qn_task_spec *spec)
{
    qn_unwire in = {spec->runs, false};
    for (size_t i = 0; i < spec->run_count; i++) {
        qn_run run = qn_run_load(&in);
        add_extent(&self->extents, run.object, run.offset + run.wanted.begin,
                   run.offset + run.wanted.end);
    }
}

static quern_status write_start(qn_wire *order, uint32_t attempt, const qn_task_spec *spec,
                                const char *folder, quern_error *err)
{
    QN_SCOPED(qn_wire) saved = {0};
    qn_task_spec_save(spec, &saved);
    QN_TRY(qn_wire_check(&saved, err));
    qn_message start = {QN_SAY_START, attempt, .bytes = qn_wire_content(&saved)};
    qn_line line;
    QN_TRY(qn_message_encode(&start, folder, &line, err));
    qn_wire_bytes(order, qn_bytes(line.data, line.size));
    return QUERN_OK;
}

quern_status qn_spark_write_needs(qn_wire *order, const qn_runtime *runtime, uint32_t attempt,
                                  quern_bytes message, const char *folder, bool *reads_s3,
                                  quern_error *err)
{
    qn_task_spec spec;
    QN_TRY(qn_task_spec_load(&spec, message, err));
    QN_SCOPED(needs) found = {0};
    add_split(&found, spec.split, qn_first_runtime(runtime), reads_s3);
    add_runs(&found, &spec);
    if (found.extents.failed || found.member_extents.failed || found.split.failed)
        return qn_error_oom(err);
    spec.split = qn_wire_content(&found.split);

    const qn_link *link = &qn_main_runtime(runtime)->links[spec.link];
    qn_wire_text(order, qn_phase_name(spec.phase));
    QN_TRY(write_start(order, attempt, &spec, folder, err));
    qn_wire_number(order, spec.object);
    qn_wire_number(order, 1 + runtime->side_output_count);
    qn_wire_number(order,
                   !link->job.then && (spec.phase == QUERN_REDUCE || qn_link_is_map_only(link)));
    qn_wire_bytes(order, qn_wire_content(&found.extents));
    qn_wire_text(order, found.members_file);
    qn_wire_bytes(order, qn_wire_content(&found.member_extents));
    return QUERN_OK;
}

static quern_status add_if_for_workers(void *names, int folder, const char *name, quern_error *err)
{
    static const char *const starts[] = {QN_SETTINGS_NAME, "given-", "step-", "job-", "shared-"};
    (void)folder, (void)err;
    for (size_t i = 0; i < QN_COUNT_OF(starts); i++)
        if (qn_starts_with(quern_text(name), quern_text(starts[i])))
            qn_string_list_add(names, "%s", name);
    return QUERN_OK;
}

quern_status qn_spark_list_step_files(qn_string_list *names, const qn_runtime *runtime,
                                      const char *folder, quern_error *err)
{
    QN_TRY(qn_visit_names(AT_FDCWD, folder, 0, add_if_for_workers, names, err));
    QN_SCOPED(qn_wire) pieces = {0};
    qn_stored_tables_list_pieces(runtime->table_list, &pieces);
    QN_TRY(qn_wire_check(&pieces, err));
    for (size_t at = 0; at < pieces.size; at += sizeof(qn_stored_piece)) {
        qn_stored_piece piece;
        char path[PATH_MAX];
        memcpy(&piece, pieces.data + at, sizeof piece);
        QN_TRY(qn_store_path(runtime->store, piece.object, path, err));
        qn_string_list_add(names, "%s", strrchr(path, '/') + 1);
    }
    return qn_string_list_check(names, err);
}
