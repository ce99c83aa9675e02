#include "records/describe/file_set.h"

#include "records/describe/describe.h"
#include "records/folders.h"
#include "store/codec.h"

#include <strings.h>

/* Any file after these is still described when it is read, and refused if it does not fit. */
enum { MAX_PROBED_FILES = 16 };

typedef struct name_counts {
    size_t tables, objects; /* named as CSV or TSV, or a database's; named as JSON */
    size_t unnamed;         /* that are not empty */
    bool has_stream, has_other_extension;
    bool all_are_parts;
    bool has_folder_columns;
} name_counts;

static bool is_unnamed(const qn_input *input)
{
    return !input->rows && !input->is_table && !qn_format_of_file(input->path);
}

/* A published table often comes with these. */
static bool is_readme(const qn_input *input, const quern_options *options)
{
    static const char *const names[] = {"readme",  "license", "licence",
                                        "copying", "notice",  "changelog"};
    const char *slash = strrchr(input->path, '/');
    if (!slash || !is_unnamed(input) || !options->inputs ||
        strcmp(input->path, options->inputs[input->index]) == 0)
        return false;
    for (size_t i = 0; i < QN_COUNT_OF(names); i++)
        if (strncasecmp(slash + 1, names[i], strlen(names[i])) == 0 &&
            strchr(".", slash[1 + strlen(names[i])]))
            return true;
    return false;
}

void qn_leave_out_readmes(qn_listing *listing, qn_examiner *examiner, const quern_options *options)
{
    size_t readmes = 0;
    for (size_t i = 0; i < listing->count; i++) {
        if (is_readme(&listing->inputs[i], options))
            readmes++;
        else if (is_unnamed(&listing->inputs[i]))
            return;
    }
    for (size_t i = readmes < listing->count ? listing->count : 0; i--;)
        if (is_readme(&listing->inputs[i], options))
            qn_examiner_leave_out(examiner, listing, i, "notes among tables");
}

static name_counts count_names(const qn_listing *listing)
{
    name_counts found = {.all_are_parts = true};
    for (size_t i = 0; i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        const char *slash = strrchr(input->path, '/');
        quern_bytes name;
        qn_codec_of_name(slash ? slash + 1 : input->path, &name);
        bool is_json = qn_format_of_file(input->path) == &qn_jsonl_format;
        quern_bytes folders = qn_folders_of(input), key, value;
        found.has_folder_columns |= is_json && qn_take_folder(&folders, &key, &value);
        found.objects += is_json;
        found.tables += !is_json && !is_unnamed(input);
        found.has_stream |= is_unnamed(input) && input->is_stream;
        if (!is_unnamed(input) || input->stamp.size == 0)
            continue;
        found.unnamed++;
        found.has_other_extension |= memchr(name.data, '.', name.size) != NULL;
        found.all_are_parts &= qn_starts_with(name, quern_text("part-"));
    }
    return found;
}

/* What the files without a telling name turn out to be. */
typedef struct probe {
    const qn_input *text; /* the first that has no rows */
    qn_wire header;       /* of the first that is a table */
    bool has_typed_header, headers_differ, has_json_document;
} probe;

static quern_status probe_file(probe *found, const qn_input *input, qn_access *access,
                               const qn_reading *reading, quern_error *err)
{
    static const quern_job any_job;
    qn_reading as_rows = {reading->options, &any_job, reading->max_record_bytes, .as_rows = true};
    qn_budget budget = {.limit_bytes = reading->options->memory_bytes};
    QN_SCOPED(qn_window) window = {.memory = {.budget = &budget}};
    qn_opening opening = {0};
    qn_reader *reader = NULL;
    QN_SCOPED(qn_description) file = {0};
    quern_status st = qn_access_open(access, &reader, input, (qn_stretch){0}, err);
    if (st == QUERN_OK)
        st = qn_describe_input(&opening, &window, reader, (qn_input_file){access, input}, &as_rows,
                               err);
    if (st == QUERN_OK)
        st = qn_description_load(&file, &(qn_unwire){qn_wire_content(&opening.layout), false}, err);
    quern_bytes header = qn_wire_content(&found->header);
    if (st == QUERN_OK && file.format->describe_file) {
        found->has_typed_header = true;
        qn_wire_raw(&found->header, quern_text(header.size ? "" : file.format->name));
    } else if (st == QUERN_OK && file.header.size) {
        found->has_typed_header |= opening.has_typed_header;
        found->headers_differ |= header.size && !quern_equal(header, file.header);
        qn_wire_raw(&found->header, header.size ? quern_text("") : file.header);
    } else if (st == QUERN_FAILED || (st == QUERN_OK && file.format == &qn_text_format)) {
        bool is_bare_header = st == QUERN_OK && header.size && qn_starts_with(window.bytes, header);
        found->text = found->text || is_bare_header ? found->text : input;
        st = QUERN_OK;
    } else {
        found->headers_differ = true;
        found->has_json_document |= file.is_json_document;
    }
    qn_wire_release(&opening.layout);
    return qn_error_wrap(err, st, "%s", qn_input_name(input));
}

static quern_status probe_unnamed(probe *found, const qn_listing *listing, qn_access *access,
                                  const qn_reading *reading, quern_error *err)
{
    quern_status st = QUERN_OK;
    for (size_t i = 0, left = MAX_PROBED_FILES;
         i < listing->count && left && !found->text && st == QUERN_OK; i++) {
        const qn_input *input = &listing->inputs[i];
        if (is_unnamed(input) && !input->is_stream && input->stamp.size) {
            st = probe_file(found, input, access, reading, err);
            left--;
        }
    }
    found->headers_differ |= found->header.size == 0;
    qn_wire_release(&found->header);
    return st;
}

static quern_status refuse_text(const qn_input *text, quern_error *err)
{
    return qn_error(err, QUERN_FAILED,
                    "%s: this is no table, but other inputs are; name only the tables, or give "
                    "--format lines to read all as lines",
                    qn_input_name(text));
}

/* Its lines mean nothing in another order. */
static quern_status has_json_document(const qn_listing *listing, qn_access *access,
                                      const qn_reading *reading, bool *has_one, quern_error *err)
{
    probe found = {0};
    for (size_t i = 0; i < qn_min(listing->count, MAX_PROBED_FILES); i++)
        if (!listing->inputs[i].is_stream)
            QN_TRY(probe_file(&found, &listing->inputs[i], access, reading, err));
    *has_one = found.has_json_document;
    return QUERN_OK;
}

quern_status qn_files_are_tables(const qn_listing *listing, qn_access *access,
                                 const qn_reading *reading, bool *are_tables, quern_error *err)
{
    name_counts names = count_names(listing);
    bool reorders = reading->job->fold || reading->job->reduce;
    bool objects_are_rows = reading->options->into || names.has_folder_columns;
    if (reorders && names.objects && names.objects == listing->count && !objects_are_rows)
        return has_json_document(listing, access, reading, are_tables, err);
    size_t tables = names.tables + (objects_are_rows ? names.objects : 0);
    bool has_only_tables = !names.has_stream && tables == names.tables + names.objects;
    *are_tables = has_only_tables && tables && names.unnamed == 0;
    bool may_be_tables =
        tables ? names.unnamed <= tables
               : !names.has_other_extension && (names.unnamed > 1 || names.all_are_parts);
    if (!has_only_tables || names.unnamed == 0 || !may_be_tables)
        return QUERN_OK;
    probe found = {0};
    QN_TRY(probe_unnamed(&found, listing, access, reading, err));
    if (found.text)
        return tables && reorders ? refuse_text(found.text, err) : QUERN_OK;
    *are_tables = !found.headers_differ && (tables || names.unnamed > 1 || found.has_typed_header);
    return QUERN_OK;
}

quern_status qn_refuse_text_among_tables(const qn_listing *listing, qn_access *access,
                                         const qn_reading *reading, quern_error *err)
{
    name_counts names = count_names(listing);
    probe found = {0};
    if (names.tables + names.objects)
        QN_TRY(probe_unnamed(&found, listing, access, reading, err));
    return found.text ? refuse_text(found.text, err) : QUERN_OK;
}
