#include "master/cache_key.h"

#include "master/resume.h"
#include "records/results/partitioned_rows.h"
#include "store/content.h"
#include "task/job/settings.h"

#include <link.h>
#include <unistd.h>

/* ---- Code ---- */

static quern_status add_file(qn_digest *digest, const char *path, int cache_folder,
                             quern_error *err)
{
    qn_input file = {.path = path};
    QN_TRY(qn_file_stamp_of(path, &file.stamp, err));
    qn_content_reader reader = {cache_folder, .rest_seconds = QN_CONTENT_REST_SECONDS};
    quern_status st = qn_digest_add_content(digest, &reader, &file, 0, file.stamp.size + 1, err);
    return qn_error_wrap(err, st, "%s", path);
}

/* The linker's hash of the whole file, or no bytes. */
static quern_bytes build_id_of(const struct dl_phdr_info *library)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE)
            continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
        const char *notes = (const char *)(library->dlpi_addr + segment->p_vaddr);
        size_t alignment = segment->p_align == 8 ? 8 : 4;
        ElfW(Nhdr) note;
        for (size_t at = 0; at + sizeof note <= segment->p_memsz;) {
            memcpy(&note, notes + at, sizeof note);
            size_t name = at + sizeof note, id = qn_round_up(name + note.n_namesz, alignment);
            at = qn_round_up(id + note.n_descsz, alignment);
            if (at <= segment->p_memsz && note.n_type == NT_GNU_BUILD_ID &&
                quern_equal(qn_bytes(notes + name, note.n_namesz), qn_bytes("GNU", sizeof "GNU")))
                return qn_bytes(notes + id, note.n_descsz);
        }
    }
    return quern_text("");
}

static int note_library(struct dl_phdr_info *library, size_t size, void *list)
{
    (void)size;
    qn_wire_bytes(list, build_id_of(library));
    qn_wire_text(list, *library->dlpi_name ? library->dlpi_name : "/proc/self/exe");
    return 0;
}

/* A build id costs nothing to read, and tells of the code that runs, even if an upgrade has since
 * replaced its file. */
static quern_status add_code(qn_digest *digest, int cache_folder, quern_error *err)
{
    QN_SCOPED(qn_wire) list = {0};
    dl_iterate_phdr(note_library, &list);
    QN_TRY(qn_wire_check(&list, err));
    for (qn_unwire in = {qn_wire_content(&list), false}; in.rest.size;) {
        quern_bytes id = qn_unwire_bytes(&in);
        const char *path = qn_unwire_text(&in);
        if (!strchr(path, '/')) /* the kernel's own library, which changes no result */
            continue;
        if (id.size)
            *digest = qn_digest_add(*digest, id);
        else
            QN_TRY(add_file(digest, path, cache_folder, err));
    }
    return QUERN_OK;
}

/* ---- The job and its options ---- */

static void save_names(const char *const *settings, qn_wire *facts)
{
    qn_wire_number(facts, qn_list_length(settings));
    for (quern_bytes name; settings && *settings; settings++) {
        qn_split_setting(*settings, &name);
        qn_wire_bytes(facts, name);
    }
}

static void save_options(const qn_runtime *runtime, qn_wire *facts)
{
    quern_options options = runtime->options;
    const qn_row_format *asked = qn_row_format_asked(&options);
    qn_wire_number(facts, asked && asked->has_columns); /* see quern_input_has_rows */
    qn_wire_number(facts, options.output_folder != NULL);
    save_names(options.side_files, facts);
    save_names(options.side_outputs, facts);
    options.output = options.output_folder = NULL;
    options.side_files = options.side_outputs = NULL;
    qn_settings_identify(&options, facts);
    qn_wire_number(facts, runtime->limits.keeping.is_kept);
    qn_wire_number(facts, runtime->limits.keeping.is_unordered);
    qn_wire_number(facts, runtime->limits.keeping.unread_columns);
    qn_wire_number(facts, runtime->limits.dataset_count);
    /* The limit follows from --memory. Where it can only fail the job, no result depends on it. */
    qn_wire_number(facts, options.skip_bad_records ? runtime->limits.max_record_bytes : 0);
    qn_zone_identify(runtime->times.zone, facts);
}

static void save_columns(const quern_column *columns, size_t count, qn_wire *facts)
{
    qn_wire_number(facts, count);
    for (size_t i = 0; i < count; i++) {
        qn_wire_text(facts, columns[i].name);
        qn_wire_number(facts, columns[i].type);
    }
}

/* A program may run the same functions as jobs that differ only in these. Even a later link counts,
 * since map may write its rows in the format of the last. */
static void save_link(const qn_link *link, qn_wire *facts)
{
    const quern_job *job = &link->job;
    const qn_row_style *style = &link->style;
    const uint64_t numbers[] = {
        job->state_size,
        job->fold ? job->fold->state_size : 0,
        job->fold ? job->fold->state_type : 0,
        job->writes_records,
        job->reads_only_fields,
        job->keeps_files_apart,
        (uintptr_t)style->format - (uintptr_t)&qn_text_rows, /* the same at every start */
        link->shown_format ? (uintptr_t)link->shown_format - (uintptr_t)&qn_text_rows : 1,
        style->has_header,
        style->quotes_empty,
        link->whole_pieces,
        link->codec,
        link->hashes_keys,
    };
    qn_wire_raw(facts, qn_bytes(numbers, sizeof numbers));
    qn_wire_text(facts, job->cut_at);
    qn_wire_bytes(facts, qn_bytes(style->separator.bytes, style->separator.size));
    qn_wire_bytes(facts, style->terminator);
    save_columns(style->columns, style->column_count, facts);
    qn_wire_text(facts, qn_style_of_files(style)->format->name);
}

/* What `prepare` has learnt from the inputs: above all, the columns of the first file. */
static void save_reading(const qn_runtime *runtime, qn_wire *facts)
{
    const qn_reading *reading = &runtime->links->reading;
    qn_wire_number(facts, reading->as_rows);
    qn_wire_number(facts, reading->field_count);
    for (size_t i = 0; i < reading->field_count; i++) {
        qn_wire_text(facts, reading->fields[i].name);
        qn_wire_number(facts, reading->fields[i].input);
    }
    qn_wire_number(facts, reading->counts_inputs ? qn_survey_input_count(runtime->survey) : 0);
    qn_unwire in = {runtime->survey->known, false};
    size_t input_count = qn_unwire_number(&in);
    while (in.rest.size && !in.failed) {
        size_t question = qn_unwire_number(&in);
        qn_wire_number(facts, question);
        if (question < input_count || question == QUERN_ALL_INPUTS)
            qn_layout_identify(qn_unwire_bytes(&in), facts);
        else
            qn_wire_bytes(facts, qn_unwire_bytes(&in));
    }
}

static quern_status add_step(qn_digest *digest, const qn_runtime *runtime, int cache_folder,
                             quern_error *err)
{
    for (const char *const *path = runtime->options.depends_on; path && *path; path++)
        QN_TRY(add_file(digest, *path, cache_folder, err));
    for (size_t i = 0; i < runtime->given.count; i++)
        *digest = qn_digest_add(*digest, qn_wire_content(&runtime->given.contents[i]));
    QN_SCOPED(qn_wire) facts = {0};
    qn_wire_text(&facts, runtime->upstream_name);
    save_options(runtime, &facts);
    save_reading(runtime, &facts);
    for (size_t i = 0; i < runtime->link_count; i++) {
        *digest = qn_digest_add_job(*digest, &runtime->links[i].job, runtime->links[i].partitions);
        save_link(&runtime->links[i], &facts);
    }
    *digest = qn_digest_add(*digest, qn_wire_content(&facts));
    return qn_wire_check(&facts, err);
}

quern_status qn_digest_map(qn_digest *digest, const qn_runtime *runtime, int cache_folder,
                           quern_error *err)
{
    *digest = qn_digest_add((qn_digest){0}, quern_text(QUERN_VERSION));
    QN_TRY(add_code(digest, cache_folder, err));
    for (; runtime; runtime = runtime->upstream)
        QN_TRY(add_step(digest, runtime, cache_folder, err));
    return QUERN_OK;
}

bool qn_tells_inputs_apart(const qn_reading *reading)
{
    bool tells = reading->likes != NULL;
    for (const qn_schema *schema = reading->schemas; schema; schema = schema->next)
        tells |= schema->input != QUERN_ALL_INPUTS;
    for (size_t i = 0; i < reading->field_count; i++) {
        const qn_wanted_field *field = &reading->fields[i];
        tells |= (field->let ? field->let_input : field->input) != QUERN_ALL_INPUTS;
    }
    return tells;
}
