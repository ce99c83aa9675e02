/* Telling from its first bytes how a stream is compressed and encoded, and whether it is text.
 *
 * More is read only while what has come could still be the start of a mark, so a short first line
 * on a pipe is never held back. */
#include "store/compression/coder.h"

#include <stdlib.h>

/* Far more than any mark, but some files of /proc give only what their first read has room for. */
enum { HEAD_BYTES = 4096 };
enum { MAX_COMPRESSIONS = 2 };

/* Hands back the bytes that were looked at, and then steps aside. */
typedef struct peeker {
    qn_filter filter;
    quern_bytes head; /* in `room` */
    bool source_ended;
    char room[HEAD_BYTES];
} peeker;

typedef struct byte_order_mark {
    const char *encoding;
    quern_bytes bytes;
} byte_order_mark;

/* UTF-32LE's starts with UTF-16LE's, so it comes first. */
static const byte_order_mark marks[] = {
    {"UTF-8", {"\xef\xbb\xbf", 3}},    {"UTF-32LE", {"\xff\xfe\0\0", 4}},
    {"UTF-32BE", {"\0\0\xfe\xff", 4}}, {"UTF-16LE", {"\xff\xfe", 2}},
    {"UTF-16BE", {"\xfe\xff", 2}},
};
static const byte_order_mark *const utf8_mark = &marks[0];

static quern_status read_after_peek(qn_reader *reader, char *into, size_t size, size_t *got,
                                    quern_error *err)
{
    peeker *p = (peeker *)reader;
    if (!p->head.size)
        return qn_filter_read(&p->filter, into, size, got, err);
    *got = qn_min(size, p->head.size);
    memcpy(into, p->head.data, *got);
    p->head = qn_skip(p->head, *got);
    return QUERN_OK;
}

static bool peeker_is_idle(qn_reader *reader)
{
    peeker *p = (peeker *)reader;
    return !p->head.size && qn_reader_idle(p->filter.source);
}

/* Puts a peeker on top of `*reader`, unless one is there. */
static quern_status push_peeker(qn_reader **reader, peeker **top, quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_after_peek,
                                      .idle = peeker_is_idle,
                                      .verify = qn_filter_verify,
                                      .used_bytes = qn_filter_used_bytes,
                                      .close = qn_filter_close};
    if (*top && &(*top)->filter.reader == *reader)
        return QUERN_OK;
    peeker *p = malloc(sizeof *p);
    if (!p)
        return qn_error_oom(err);
    p->filter.reader.ops = &ops;
    p->filter.source = *reader;
    p->head = (quern_bytes){p->room, 0};
    p->source_ended = false;
    *reader = &p->filter.reader;
    *top = p;
    return QUERN_OK;
}

static quern_status peek_further(peeker *p, quern_error *err)
{
    size_t got;
    QN_TRY(
        qn_filter_read(&p->filter, p->room + p->head.size, HEAD_BYTES - p->head.size, &got, err));
    p->head.size += got;
    p->source_ended = got == 0;
    return QUERN_OK;
}

/* Whether a whole file that is only the start of a magic number was cut off, and is no text. */
static bool is_cut_off_magic(quern_bytes head)
{
    for (size_t i = 0; i < head.size; i++)
        if (head.size > 1 && ((head.data[i] & 0x80) || head.data[i] < ' '))
            return true;
    return false;
}

static quern_status find_codec(peeker *p, qn_codec *found, quern_error *err)
{
    static const qn_codec known[] = {QN_GZIP, QN_ZSTD, QN_BZIP2, QN_XZ, QN_LZ4};
    *found = QN_PLAIN;
    for (size_t i = 0; i < QN_COUNT_OF(known) && *found == QN_PLAIN; i++) {
        qn_match match;
        while ((match = qn_compression_of(known[i])->starts_member(p->head)) ==
                   QN_MATCH_TOO_SHORT &&
               !p->source_ended)
            QN_TRY(peek_further(p, err));
        if (match == QN_MATCH_YES || (match == QN_MATCH_TOO_SHORT && is_cut_off_magic(p->head)))
            *found = known[i];
    }
    return QUERN_OK;
}

static quern_status find_mark(peeker *p, const byte_order_mark **found, quern_error *err)
{
    *found = NULL;
    for (size_t i = 0; i < QN_COUNT_OF(marks) && !*found; i++) {
        while (qn_match_start(p->head, marks[i].bytes) == QN_MATCH_TOO_SHORT && !p->source_ended)
            QN_TRY(peek_further(p, err));
        if (qn_starts_with(p->head, marks[i].bytes))
            *found = &marks[i];
    }
    return QUERN_OK;
}

/* A tar starts with a name and its padding, and has its magic number only after 257 bytes. */
static bool may_start_archive(quern_bytes head)
{
    return qn_match_start(head, quern_text("PK\3\4")) != QN_MATCH_NO ||
           (memmem(head.data, head.size, "\0\0", 2) && !memchr(head.data, '\n', head.size));
}

static quern_status find_type(peeker *p, const qn_decoding *decoding, const qn_file_type **type,
                              quern_error *err)
{
    const byte_order_mark *mark;
    QN_TRY(find_mark(p, &mark, err));
    if (mark)
        return QUERN_OK;
    while (p->head.size < QN_TYPE_HEAD_BYTES && !p->source_ended &&
           (may_start_archive(p->head) || !qn_reader_idle(p->filter.source)))
        QN_TRY(peek_further(p, err));
    *type = qn_file_type_of(p->head, decoding->name);
    /* Text in UTF-16 or UTF-32 may look like random bytes. */
    if (*type && decoding->encoding && !(*type)->container)
        *type = qn_file_type_of(p->head, NULL);
    return QUERN_OK;
}

static quern_status decompress_once(qn_reader **reader, qn_decoding *decoding, peeker **top,
                                    qn_budget *budget, quern_error *err)
{
    if (!decoding->codec_given) {
        QN_TRY(push_peeker(reader, top, err));
        QN_TRY(find_codec(*top, &decoding->codec, err));
    }
    return decoding->codec == QN_PLAIN ? QUERN_OK
                                       : qn_push_decompressor(reader, decoding->codec, budget, err);
}

/* Leaves a peeker on top. */
static quern_status decompress_fully(qn_reader **reader, qn_decoding *decoding, peeker **top,
                                     qn_budget *budget, quern_error *err)
{
    QN_TRY(decompress_once(reader, decoding, top, budget, err));
    qn_decoding inner = {.codec = decoding->codec};
    for (size_t count = 1; inner.codec != QN_PLAIN; count++) {
        if (count > MAX_COMPRESSIONS)
            return qn_error(err, QUERN_FAILED,
                            "this is compressed more than twice; decompress it first");
        QN_TRY(decompress_once(reader, &inner, top, budget, err));
    }
    return push_peeker(reader, top, err);
}

quern_status qn_identify(qn_reader **reader, qn_decoding *decoding, const qn_file_type **type,
                         qn_budget *budget, quern_error *err)
{
    peeker *top = NULL;
    *type = NULL;
    QN_TRY(decompress_fully(reader, decoding, &top, budget, err));
    return find_type(top, decoding, type, err);
}

quern_status qn_decode(qn_reader **reader, qn_decoding *decoding, qn_budget *budget,
                       quern_error *err)
{
    decoding->recoded = false;
    decoding->mark_bytes = 0;
    if (decoding->verbatim)
        return decompress_once(reader, decoding, &(peeker *){NULL}, budget, err);
    const qn_file_type *type;
    QN_TRY(qn_identify(reader, decoding, &type, budget, err));
    if (type && type->format && decoding->takes_formats && decoding->codec == QN_PLAIN) {
        decoding->format = type->format;
        return QUERN_OK;
    }
    if (type)
        return qn_refuse_as_text(type, err);

    peeker *top = (peeker *)*reader;
    const byte_order_mark *mark;
    QN_TRY(find_mark(top, &mark, err));
    if (mark)
        top->head = qn_skip(top->head, mark->bytes.size);
    if (mark && mark == utf8_mark)
        decoding->mark_bytes = mark->bytes.size;
    decoding->recoded = decoding->encoding || (mark && mark != utf8_mark);
    if (!decoding->recoded)
        return QUERN_OK;
    return mark ? qn_push_recoder(reader, mark->encoding, mark->bytes.size, budget, err)
                : qn_push_recoder(reader, decoding->encoding, 0, budget, err);
}
