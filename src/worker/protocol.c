/* Every kind of message has the same body: all the fields, then a checksum. An unused field costs a
 * byte, and saves a writer and a reader for each kind. Links are 8-bit clean but work in lines, so
 * only the newline needs escaping. */
#include "worker/protocol.h"

#include "base/file.h"
#include "base/hash.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { CHECKSUM_BYTES = 8, FILE_ID_BYTES = 8 };

static quern_status write_body(const qn_message *message, qn_wire *body, quern_error *err)
{
    const uint64_t numbers[] = {message->kind,         message->attempt,     message->slots,
                                message->beat_ms,      message->patience_ms, message->extent,
                                message->status,       message->own_fault,   message->done_bytes,
                                message->record_offset};
    for (size_t i = 0; i < QN_COUNT_OF(numbers); i++)
        qn_wire_number(body, numbers[i]);
    qn_wire_text(body, message->text);
    qn_wire_bytes(body, message->bytes);
    char checksum[CHECKSUM_BYTES];
    qn_store64(checksum, qn_hash(qn_wire_content(body), 0));
    qn_wire_raw(body, qn_bytes(checksum, sizeof checksum));
    return qn_wire_check(body, err);
}

static uint32_t read_up_to(qn_unwire *in, uint32_t most)
{
    uint64_t number = qn_unwire_number(in);
    in->failed |= number > most;
    return (uint32_t)qn_min(number, most);
}

static quern_status malformed(quern_error *err)
{
    return qn_error(err, QUERN_DAMAGED, "a message is malformed");
}

static quern_status read_body(quern_bytes body, qn_message *message, quern_error *err)
{
    if (body.size < CHECKSUM_BYTES)
        return malformed(err);
    qn_unwire in = {.rest = qn_bytes(body.data, body.size - CHECKSUM_BYTES)};
    if (qn_load64(body.data + in.rest.size) != qn_hash(in.rest, 0))
        return malformed(err);
    message->kind = read_up_to(&in, QN_SAY_PART);
    message->attempt = read_up_to(&in, UINT32_MAX);
    message->slots = read_up_to(&in, UINT32_MAX);
    message->beat_ms = read_up_to(&in, UINT32_MAX);
    message->patience_ms = read_up_to(&in, UINT32_MAX);
    message->extent = read_up_to(&in, UINT32_MAX);
    message->status = read_up_to(&in, QUERN_CLOSED);
    message->own_fault = read_up_to(&in, true);
    message->done_bytes = qn_unwire_number(&in);
    message->record_offset = qn_unwire_number(&in);
    const char *text = qn_unwire_text(&in);
    message->text = text ? text : "";
    message->bytes = qn_unwire_bytes(&in);
    return in.failed || in.rest.size ? malformed(err) : QUERN_OK;
}

/* Returns false if it does not fit. */
static bool escape(quern_bytes body, qn_line *line)
{
    size_t size = 0;
    for (size_t i = 0; i < body.size; i++) {
        char byte = body.data[i];
        bool is_special = byte == '\n' || byte == '\\';
        if (size + is_special + 1 >= QN_LINE_BYTES)
            return false;
        if (is_special)
            line->data[size++] = '\\';
        line->data[size++] = (char)(byte == '\n' ? 'n' : byte);
    }
    line->data[size] = '\n';
    line->size = size + 1;
    return true;
}

static quern_status unescape(quern_bytes line, qn_wire *body, quern_error *err)
{
    if (line.size > QN_LINE_BYTES || !qn_ends_with(line, quern_text("\n")))
        return malformed(err);
    char plain[QN_LINE_BYTES];
    size_t size = 0;
    for (size_t i = 0; i + 1 < line.size; i++) {
        char byte = line.data[i];
        if (byte == '\\' && line.data[++i] == 'n')
            byte = '\n';
        plain[size++] = byte;
    }
    body->size = 0;
    qn_wire_raw(body, qn_bytes(plain, size));
    return qn_wire_check(body, err);
}

/* The line carries a number and not a name, so it cannot point outside the folder. */
static quern_status path_of_file(const char *folder, const char id[FILE_ID_BYTES],
                                 char path[PATH_MAX], quern_error *err)
{
    if (snprintf(path, PATH_MAX, "%s/message-%016" PRIx64, folder, qn_load64(id)) >= PATH_MAX)
        return qn_error(err, QUERN_USAGE, "the path of the work folder is too long");
    return QUERN_OK;
}

static quern_status encode_as_file(quern_bytes body, const char *folder, qn_line *line,
                                   quern_error *err)
{
    if (!folder)
        return qn_error(err, QUERN_USAGE, "it does not fit a message of %d bytes", QN_LINE_BYTES);
    char id[FILE_ID_BYTES], path[PATH_MAX];
    qn_store64(id, qn_random());
    QN_TRY(path_of_file(folder, id, path, err));
    qn_message pointer = {.kind = QN_SAY_FILE, .bytes = qn_bytes(id, sizeof id)};
    QN_TRY(qn_message_encode(&pointer, NULL, line, err));
    return qn_write_new_file(path, body, err);
}

quern_status qn_message_encode(const qn_message *message, const char *folder, qn_line *line,
                               quern_error *err)
{
    QN_SCOPED(qn_wire) body = {0};
    QN_TRY(write_body(message, &body, err));
    if (!escape(qn_wire_content(&body), line))
        QN_TRY(encode_as_file(qn_wire_content(&body), folder, line, err));
    return QUERN_OK;
}

/* Replaces `storage` by the content of the file that `pointer` names. */
static quern_status take_file(const qn_message *pointer, const char *folder, qn_wire *storage,
                              quern_error *err)
{
    if (!folder || pointer->bytes.size != FILE_ID_BYTES)
        return malformed(err);
    char path[PATH_MAX];
    QN_TRY(path_of_file(folder, pointer->bytes.data, path, err));
    storage->size = 0;
    QN_TRY(qn_read_file(path, storage, err));
    (void)unlink(path); /* else it goes with the folder */
    return QUERN_OK;
}

quern_status qn_message_join(quern_bytes body, qn_message *message, quern_error *err)
{
    QN_TRY(read_body(body, message, err));
    return message->kind == QN_SAY_FILE || message->kind == QN_SAY_PART ? malformed(err) : QUERN_OK;
}

quern_status qn_message_expand(quern_bytes line, const char *folder, qn_wire *lines,
                               quern_error *err)
{
    QN_SCOPED(qn_wire) body = {0};
    qn_message message;
    QN_TRY(unescape(line, &body, err));
    QN_TRY(read_body(qn_wire_content(&body), &message, err));
    if (message.kind != QN_SAY_FILE) {
        qn_wire_raw(lines, line);
        return qn_wire_check(lines, err);
    }
    QN_TRY(take_file(&message, folder, &body, err));
    for (quern_bytes rest = qn_wire_content(&body); rest.size;
         rest = qn_skip(rest, message.bytes.size)) {
        message = (qn_message){QN_SAY_PART, (uint32_t)((rest.size - 1) / QN_SHORT_BYTES),
                               .bytes = {rest.data, qn_min(rest.size, QN_SHORT_BYTES)}};
        qn_line part;
        QN_TRY(qn_message_encode(&message, NULL, &part, err));
        qn_wire_raw(lines, qn_bytes(part.data, part.size));
    }
    return qn_wire_check(lines, err);
}

quern_status qn_message_decode(quern_bytes line, const char *folder, qn_wire *storage,
                               qn_message *message, quern_error *err)
{
    QN_TRY(unescape(line, storage, err));
    QN_TRY(read_body(qn_wire_content(storage), message, err));
    if (message->kind != QN_SAY_FILE)
        return QUERN_OK;
    QN_TRY(take_file(message, folder, storage, err));
    return qn_message_join(qn_wire_content(storage), message, err);
}
