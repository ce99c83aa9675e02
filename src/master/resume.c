#include "master/resume.h"

#include "base/file.h"
#include "master/object_ids.h"
#include "master/receipt.h"
#include "task/api/piece.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

/* By content, since a file that is built or copied again may well be the same. */
static quern_status add_content(qn_digest *digest, const char *path, quern_error *err)
{
    qn_input input = {.path = path};
    qn_reader *file = NULL;
    QN_TRY(qn_file_stamp_of(path, &input.stamp, err));
    qn_window window = {0};
    quern_status st = qn_input_open(&file, &input, 0, NULL, err);
    qn_window_reset(&window, file, 0);
    qn_hasher hasher;
    qn_hasher_init(&hasher);
    while (st == QUERN_OK && !window.at_end) {
        st = qn_window_fill(&window, QN_WINDOW_BYTES, err);
        qn_hasher_add(&hasher, window.bytes);
        qn_window_consume(&window, window.bytes.size);
    }
    qn_window_release(&window);
    uint64_t hash = qn_hasher_result(&hasher);
    *digest = qn_digest_add(*digest, qn_bytes(&hash, sizeof hash));
    return qn_error_wrap(err, st, "%s", path);
}

static int note_library(struct dl_phdr_info *library, size_t size, void *paths)
{
    (void)size;
    qn_wire_text(paths, library->dlpi_name);
    return 0;
}

/* The files are read after the walk, during which the loader holds a lock. */
static quern_status add_libraries(qn_digest *digest, quern_error *err)
{
    qn_wire paths = {0};
    dl_iterate_phdr(note_library, &paths);
    quern_status st = qn_wire_check(&paths, err);
    for (qn_unwire in = {qn_wire_content(&paths), false}; st == QUERN_OK && in.rest.size;) {
        const char *path = qn_unwire_text(&in);
        if (access(path, R_OK) == 0) /* the kernel's own library is no file */
            st = add_content(digest, path, err);
    }
    qn_wire_release(&paths);
    return st;
}

/* Where the function lies in its program or library, which is the same at every start. */
static uint64_t offset_of_code(const void *function)
{
    Dl_info found;
    return (uintptr_t)function - (dladdr(function, &found) ? (uintptr_t)found.dli_fbase : 0);
}

/* One program may hold many jobs, as quern itself does. */
qn_digest qn_digest_add_job(qn_digest digest, const quern_job *job, size_t partitions)
{
    const quern_fold fold = job->fold ? *job->fold : (quern_fold){0};
    const void *functions[] = {
        job->map,
        job->map_pair,
        job->map_setup,
        job->map_teardown,
        job->combine,
        job->combine_setup,
        job->combine_teardown,
        job->reduce,
        job->reduce_setup,
        job->reduce_teardown,
        fold.start,
        fold.merge,
        job->prepare,
        job->partition,
        job->source ? job->source->read : NULL,
    };
    uint64_t facts[QN_COUNT_OF(functions) + 4] = {partitions, job->records, job->record_size,
                                                  job->source ? job->source->split_count : 0};
    for (size_t i = 0; i < QN_COUNT_OF(functions); i++)
        facts[4 + i] = offset_of_code(functions[i]);
    return qn_digest_add(digest, qn_bytes(facts, sizeof facts));
}

quern_status qn_take_fingerprint(qn_resume *resume, const qn_runtime *runtime,
                                 const qn_listing *listing, quern_error *err)
{
    const quern_options *options = &resume->plan->options;
    qn_digest *digest = &resume->fingerprint;
    if (!options->work_folder)
        return QUERN_OK;
    *digest = qn_digest_add(resume->plan->identity, quern_text(QUERN_VERSION));
    QN_TRY(add_content(digest, "/proc/self/exe", err));
    QN_TRY(add_libraries(digest, err));
    for (size_t i = 0; i < qn_list_length(options->depends_on); i++)
        QN_TRY(add_content(digest, options->depends_on[i], err));
    for (size_t i = 0; i < runtime->given.count; i++)
        *digest = qn_digest_add(*digest, qn_wire_content(&runtime->given.contents[i]));
    *digest = qn_digest_add(*digest, qn_survey_held_input(runtime->survey));
    for (size_t i = 0; i < runtime->link_count; i++)
        *digest = qn_digest_add_job(*digest, &runtime->links[i].job, runtime->links[i].partitions);
    for (size_t i = 0; i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        *digest = qn_digest_add(*digest, quern_text(input->path));
        if (!input->rows)
            *digest = qn_digest_add(*digest, qn_bytes(&input->stamp, sizeof input->stamp));
        if (input->version)
            *digest = qn_digest_add(*digest, quern_text(input->version));
    }
    return QUERN_OK;
}

static bool is_wanted_anyway(void *context, const char *name)
{
    qn_object_id id;
    if (qn_object_id_of_name(name, &id))
        return qn_is_same_step(id, ((const qn_resume *)context)->callers_objects);
    return strcmp(name, QN_JOURNAL_NAME) == 0 || strcmp(name, QN_RECEIPT_NAME) == 0;
}

/* A stream is read again, so its old chunks are of no use. */
static bool may_be_a_result(void *context, const char *name)
{
    qn_object_id id;
    return is_wanted_anyway(context, name) ||
           (qn_object_id_of_name(name, &id) && id % QN_OBJECTS_PER_ATTEMPT != QN_CHUNK_OBJECT);
}

/* The fingerprint misses what a script imports and what user code opens, so only the user can say
 * whether that has changed. */
static quern_status check_may_resume(const qn_resume *resume, const qn_runtime *runtime,
                                     quern_error *err)
{
    bool is_pure = true;
    for (; runtime; runtime = runtime->upstream)
        for (size_t i = 0; i < runtime->link_count; i++)
            is_pure &= runtime->links[i].job.pure;
    if (is_pure || resume->plan->options.resume || !qn_journal_has_entries(resume->journal))
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED,
                    "work folder %s: it holds work of an earlier run, and quern cannot see whether "
                    "all that the job's code reads is still the same; give --resume if nothing has "
                    "changed, or --restart to discard that work",
                    resume->plan->options.work_folder);
}

quern_status qn_resume_open(qn_resume *resume, qn_workdir *workdir, const qn_runtime *runtime,
                            bool was_committing, qn_inputs *inputs, quern_error *err)
{
    if (!resume->plan->options.work_folder || resume->journal)
        return QUERN_OK;
    resume->opens_journal = true;
    qn_journal_state state;
    /* These follow from the workers and the memory, which may differ when the job resumes. */
    uint64_t sizes[] = {inputs->split_bytes, inputs->least_streamed_bytes};
    QN_TRY(qn_journal_open_in(&resume->journal, workdir, resume->plan->options.restart,
                              resume->fingerprint, qn_bytes(sizes, sizeof sizes), &state, err));
    /* If every task was done, using that work mixes nothing: it only ends what was under way. */
    if (!was_committing || resume->plan->options.restart)
        QN_TRY(check_may_resume(resume, runtime, err));
    quern_bytes first_sizes = qn_journal_plan(resume->journal);
    if (first_sizes.size == sizeof sizes)
        memcpy(sizes, first_sizes.data, sizeof sizes);
    inputs->split_bytes = sizes[0];
    inputs->least_streamed_bytes = sizes[1];
    if (state == QN_JOURNAL_STALE)
        qn_notify(resume->events, "the job, its options or its inputs have changed "
                                  "since the work folder was used: starting afresh");
    return qn_workdir_clear(
        workdir, state == QN_JOURNAL_RESUMED ? may_be_a_result : is_wanted_anyway, resume, err);
}

qn_digest qn_resume_step_digest(const qn_resume *resume)
{
    return qn_digest_add(resume->fingerprint, qn_bytes(&resume->plan->identity, sizeof(qn_digest)));
}

void qn_resume_begin(qn_resume *resume, qn_keeping keeping)
{
    const uint64_t facts[] = {keeping.is_kept, keeping.unread_columns};
    if (resume->journal)
        qn_journal_set_scope(resume->journal, qn_digest_add(qn_resume_step_digest(resume),
                                                            qn_bytes(facts, sizeof facts)));
}

quern_status qn_resume_note_commit(qn_journal *journal, qn_digest step, quern_error *err)
{
    qn_journal_set_scope(journal, (qn_digest){0});
    QN_TRY(qn_journal_add(journal, step, quern_text("committed"), err));
    return qn_journal_sync(journal, err);
}

quern_status qn_resume_find_commit(qn_resume *resume, bool *found, quern_error *err)
{
    QN_SCOPED(qn_wire) unused = {0};
    *found = false;
    if (!resume->journal)
        return QUERN_OK;
    qn_journal_set_scope(resume->journal, (qn_digest){0});
    return qn_journal_take(resume->journal, qn_resume_step_digest(resume), &unused, found, err);
}

quern_status qn_resume_split_size(qn_resume *resume, const qn_runtime *runtime,
                                  uint64_t *split_bytes, quern_error *err)
{
    if (!resume->journal)
        return QUERN_OK;
    qn_digest key = qn_digest_add((qn_digest){0}, quern_text("split size"));
    quern_bytes size = qn_bytes(split_bytes, sizeof *split_bytes);
    qn_wire earlier = {0};
    bool found;
    quern_status st = qn_journal_take(resume->journal, key, &earlier, &found, err);
    if (st == QUERN_OK && found && earlier.size == size.size)
        *split_bytes = qn_load64(earlier.data);
    else if (st == QUERN_OK)
        st = qn_journal_add(resume->journal, key, size, err);
    qn_wire_release(&earlier);
    if (st == QUERN_OK && found && !resume->opens_journal)
        st = check_may_resume(resume, runtime, err);
    return st;
}

static bool is_intact(qn_store *store, qn_object_id id, qn_piece piece)
{
    quern_error unused;
    bool is_good = qn_store_fetch_copy(store, id, piece.size, &unused) == QUERN_OK &&
                   qn_piece_verify(store, id, piece, &unused) == QUERN_OK;
    qn_store_drop_copy(store, id);
    return is_good;
}

/* Checksums are verified when the objects are read. */
static bool is_whole(const qn_runtime *runtime, const qn_outcome *outcome)
{
    /* But a dataset's piece is read by a later step, which could not make it again. */
    if (runtime->limits.keeping.is_kept && outcome->run_count == 0 &&
        !is_intact(runtime->store, outcome->object, outcome->piece))
        return false;
    qn_unwire sides = {outcome->side_pieces, false};
    for (size_t i = 0; i <= runtime->side_output_count; i++) {
        uint64_t size = i ? qn_piece_load(&sides).size : outcome->piece.size;
        if (size && !qn_store_holds(runtime->store, outcome->object + i, size))
            return false;
    }
    return true;
}

quern_status qn_restore(qn_resume *resume, const qn_runtime *runtime, qn_digest key,
                        qn_wire *result, bool *restored, quern_error *err)
{
    *restored = false;
    if (!resume->journal)
        return QUERN_OK;
    bool found;
    qn_outcome outcome;
    QN_TRY(qn_journal_take(resume->journal, key, result, &found, err));
    *restored = found && qn_outcome_load(&outcome, qn_wire_content(result), err) == QUERN_OK &&
                outcome.status == QUERN_OK && is_whole(runtime, &outcome);
    if (!*restored)
        qn_wire_release(result);
    return QUERN_OK;
}
