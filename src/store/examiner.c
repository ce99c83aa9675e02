/* Members are appended to the listing, so the same loop comes to them, and finds the archives among
 * them. A sort then moves them to where their archive was. */
#include "store/examiner.h"

#include "store/codec.h"
#include "store/inputs/lakes.h"
#include "store/inputs/replay.h"

#include <poll.h>
#include <stdlib.h>

/* One thread examines, so past these numbers only a file with a telling name is opened. That goes
 * for every remote file, since each would take a request. */
enum { ALWAYS_EXAMINED_FILES = 1000, ALWAYS_EXAMINED_COMPRESSED_FILES = 4 };
enum { MOST_NAMED_IN_NOTICE = 10 };

typedef struct examination {
    qn_examiner *examiner;
    qn_listing *listing;
    const char *const *arguments; /* NULL for the members of a stream */
    qn_access *access;
    qn_budget *budget;
    size_t limit_bytes;
} examination;

/* An input, opened and decompressed. */
typedef struct content {
    qn_reader *reader;
    qn_decoding decoding;
    const qn_file_type *type; /* NULL for text */
} content;

/* Bad data in what seems to be text is left for the task that reads it to report. */
static quern_status identify(const examination *e, const qn_input *input, content *found,
                             quern_error *err)
{
    found->decoding = (qn_decoding){e->examiner->encoding, .name = input->path};
    quern_status st = found->reader
                          ? QUERN_OK
                          : qn_access_open(e->access, &found->reader, input, (qn_stretch){0}, err);
    if (st == QUERN_OK)
        st = qn_identify(&found->reader, &found->decoding, &found->type, e->budget, err);
    if ((st == QUERN_FAILED || st == QUERN_NO_MEMORY) && !qn_name_suggests_type(input->path))
        return QUERN_OK;
    return qn_error_wrap(err, st, "%s", qn_input_name(input));
}

static qn_container container_of(const qn_input *input, const content *found)
{
    if (found->type && found->type->format)
        return input->is_stream || found->decoding.codec != QN_PLAIN ? QN_COPY : QN_NO_CONTAINER;
    return found->type ? found->type->container : QN_NO_CONTAINER;
}

static quern_status unpack(const examination *e, const qn_input *archive, content *found,
                           quern_error *err)
{
    qn_container container = container_of(archive, found);
    if (container == QN_ZIP && found->decoding.codec == QN_PLAIN && !archive->is_stream) {
        qn_reader_close(found->reader);
        found->reader = NULL;
    }
    qn_unpacking unpacking = {*archive,  container,  found->reader,
                              e->access, e->listing, e->limit_bytes};
    return qn_unpack_members(&e->examiner->unpacker, &unpacking, err);
}

static void leave_out(qn_examiner *examiner, qn_input *input, const char *noun)
{
    input->is_left_out = true;
    if (++examiner->left_out_count <= MOST_NAMED_IN_NOTICE)
        qn_wire_printf(&examiner->left_out, "%s %s (%s)",
                       examiner->left_out.size ? "," : "left out",
                       qn_quotation_of(input->path).text, noun);
}

static void note_non_text(const examination *e, qn_input *input, const qn_file_type *type)
{
    qn_examiner *examiner = e->examiner;
    bool is_argument = e->arguments && strcmp(input->path, e->arguments[input->index]) == 0;
    if (!is_argument && !type->advice)
        leave_out(examiner, input, type->noun);
    if (!input->is_left_out && !examiner->has_refusal) {
        examiner->has_refusal = true;
        (void)qn_refuse_as_text(type, &examiner->refusal);
        qn_error_prefix(&examiner->refusal, "%s", qn_quotation_of(input->path).text);
    }
}

/* An archive's place is left with no path. */
static quern_status examine_file(const examination *e, size_t position, quern_error *err)
{
    qn_listing *listing = e->listing;
    qn_input input = listing->inputs[position];
    content found = {0};
    quern_status st = identify(e, &input, &found, err);
    if (container_of(&input, &found)) {
        listing->inputs[position].path = NULL;
        listing->total_bytes -= input.stamp.size;
        st = unpack(e, &input, &found, err);
    } else if (found.type && found.type->format) {
        listing->inputs[position].is_table = true;
    } else if (found.type && !e->examiner->takes_any_bytes) {
        note_non_text(e, &listing->inputs[position], found.type);
    }
    qn_reader_close(found.reader);
    return st;
}

static bool is_worth_opening(const qn_input *input, size_t position, size_t file_count)
{
    if (input->rows || input->is_stream || input->stamp.size == 0)
        return false;
    /* A table may be a great many files, and its reader checks each. */
    if (qn_name_suggests_format(input->path) && qn_codec_of_name(input->path, NULL) == QN_PLAIN &&
        (qn_input_is_remote(input) || position >= ALWAYS_EXAMINED_FILES))
        return false;
    if (qn_name_suggests_type(input->path))
        return true;
    if (qn_input_is_remote(input))
        return false;
    if (qn_codec_of_name(input->path, NULL) != QN_PLAIN)
        return file_count <= ALWAYS_EXAMINED_COMPRESSED_FILES;
    return position < ALWAYS_EXAMINED_FILES || input->depth;
}

static int compare_inputs(const void *first, const void *second)
{
    const qn_input *a = first, *b = second;
    if (a->is_left_out != b->is_left_out)
        return a->is_left_out - b->is_left_out;
    if (a->index != b->index)
        return a->index < b->index ? -1 : 1;
    return qn_compare_paths(a->path, b->path);
}

/* Drops the archives, and moves what is left out to the end. */
static void put_in_order(qn_listing *listing)
{
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        listing->left_out_count += input->is_left_out;
        listing->total_bytes -= input->is_left_out ? input->stamp.size : 0;
        if (input->path)
            listing->inputs[count++] = *input;
    }
    if (count < listing->count || listing->left_out_count)
        qsort(listing->inputs, count, sizeof(qn_input), compare_inputs);
    listing->count = count - listing->left_out_count;
}

static quern_status examine_files(const examination *e, quern_error *err)
{
    qn_listing *listing = e->listing;
    size_t file_count = listing->count;
    quern_status st = QUERN_OK;
    for (size_t i = 0; i < listing->count && st == QUERN_OK; i++)
        if (is_worth_opening(&listing->inputs[i], i, file_count))
            st = examine_file(e, i, err);
    put_in_order(listing);
    /* This goes before any refusal of the table's other files. */
    quern_error refusal;
    if (st == QUERN_OK && !e->examiner->takes_any_bytes &&
        qn_refuse_lakes(listing, e->arguments, &refusal) != QUERN_OK) {
        e->examiner->has_refusal = true;
        e->examiner->refusal = refusal;
    }
    return st == QUERN_OK ? qn_wire_check(&e->examiner->left_out, err) : st;
}

static quern_status report_refusal(const qn_examiner *examiner, quern_error *err)
{
    if (!examiner->has_refusal)
        return QUERN_OK;
    *err = examiner->refusal;
    return QUERN_FAILED;
}

quern_status qn_examine_listing(qn_examiner *examiner, qn_listing *listing, const qn_search *search,
                                size_t memory_bytes, quern_error *err)
{
    for (size_t i = 0; i < listing->count; i++) {
        qn_input *input = &listing->inputs[i];
        if (!input->is_stream || input->rows)
            continue;
        if (!(input->stream = malloc(sizeof *input->stream)))
            return qn_error_oom(err);
        *input->stream = (qn_stream){.examiner = examiner, .next = examiner->streams};
        examiner->streams = input->stream;
    }
    qn_budget budget = {.limit_bytes = memory_bytes};
    return examine_files(&(examination){examiner, listing, search->arguments, search->access,
                                        &budget, search->limit_bytes},
                         err);
}

void qn_examiner_leave_out(qn_examiner *examiner, qn_listing *listing, size_t position,
                           const char *noun)
{
    qn_input input = listing->inputs[position];
    leave_out(examiner, &input, noun);
    listing->count--;
    memmove(&listing->inputs[position], &listing->inputs[position + 1],
            (listing->count - position) * sizeof input);
    listing->inputs[listing->count] = input;
    listing->left_out_count++;
    listing->total_bytes -= input.stamp.size;
}

quern_status qn_examiner_settle(qn_examiner *examiner, qn_listing *listing, bool reads_text,
                                quern_error *err)
{
    if (reads_text)
        return report_refusal(examiner, err);
    examiner->takes_any_bytes = true;
    examiner->has_refusal = false;
    examiner->left_out_count = 0;
    if (!listing->left_out_count)
        return QUERN_OK;
    for (; listing->left_out_count; listing->left_out_count--) {
        qn_input *input = &listing->inputs[listing->count++];
        input->is_left_out = false;
        listing->total_bytes += input->stamp.size;
    }
    qsort(listing->inputs, listing->count, sizeof(qn_input), compare_inputs);
    return QUERN_OK;
}

/* The stream is left as it was, for whoever opens it next. */
static quern_status look_for_archive(const examination *e, const qn_input *input, quern_error *err)
{
    qn_stream *stream = input->stream;
    qn_reader *reader = NULL;
    quern_status st = qn_access_open(e->access, &reader, input, (qn_stretch){0}, err);
    if (st == QUERN_OK)
        st = qn_push_replay(&reader, &e->examiner->unpacker.packed_bytes, err);
    stream->reader = reader;
    QN_TRY(qn_error_wrap(err, st, "%s", qn_input_name(input)));
    content found = {.reader = reader};
    st = identify(e, input, &found, err);
    qn_reader_close(found.reader);
    qn_replay_rewind(reader);
    stream->is_archive = container_of(input, &found) != QN_NO_CONTAINER;
    return st;
}

static quern_status unpack_stream(const examination *e, const qn_input *input, quern_error *err)
{
    content found = {0};
    quern_status st = identify(e, input, &found, err);
    if (st == QUERN_OK && found.type)
        st = unpack(e, input, &found, err);
    else if (st == QUERN_OK)
        st =
            qn_error(err, QUERN_FAILED, "%s: its start cannot be read again", qn_input_name(input));
    qn_reader_close(found.reader);
    QN_TRY(st);
    QN_TRY(examine_files(e, err));
    return report_refusal(e->examiner, err);
}

quern_status qn_examine_stream(const qn_input *input, qn_access *access, qn_budget *budget,
                               const qn_listing **members, quern_error *err)
{
    qn_stream *stream = input->is_stream ? input->stream : NULL;
    *members = NULL;
    if (stream && !stream->is_examined) {
        examination e = {stream->examiner, &stream->members, NULL,
                         access,           budget,           qn_budget_left(budget)};
        stream->is_examined = true;
        QN_TRY(look_for_archive(&e, input, err));
        if (stream->is_archive)
            QN_TRY(unpack_stream(&e, input, err));
    }
    if (stream && stream->is_archive)
        *members = &stream->members;
    return QUERN_OK;
}

quern_status qn_examine_ready_stream(const qn_input *input, qn_access *access, qn_budget *budget,
                                     const qn_listing **members, quern_error *err)
{
    enum { MOST_WAIT_MS = 250 };
    qn_stream *stream = input->is_stream ? input->stream : NULL;
    *members = NULL;
    if (stream && !stream->is_examined) {
        qn_reader *reader = NULL;
        quern_status st = qn_access_open(access, &reader, input, (qn_stretch){0}, err);
        QN_TRY(qn_error_wrap(err, st, "%s", qn_input_name(input)));
        stream->reader = reader;
        for (int waited_ms = 0; qn_reader_idle(reader); waited_ms++) {
            if (waited_ms == MOST_WAIT_MS)
                return QUERN_OK;
            poll(NULL, 0, 1);
        }
    }
    return qn_examine_stream(input, access, budget, members, err);
}

const char *qn_examiner_notice(qn_examiner *examiner)
{
    if (examiner->left_out_count > MOST_NAMED_IN_NOTICE)
        qn_wire_printf(&examiner->left_out, " and %zu more",
                       examiner->left_out_count - MOST_NAMED_IN_NOTICE);
    return examiner->left_out_count ? examiner->left_out.data : NULL;
}

void qn_examiner_release(qn_examiner *examiner)
{
    for (qn_stream *stream; (stream = examiner->streams);) {
        examiner->streams = stream->next;
        qn_reader_close(stream->reader);
        qn_listing_release(&stream->members);
        free(stream);
    }
    qn_wire_release(&examiner->left_out);
    qn_unpacker_release(&examiner->unpacker);
}
