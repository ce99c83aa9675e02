/* Any stream is cut into short lines with no byte lost, and whatever reads as a message can be
 * written and read again. The input is also tried under a good checksum, to reach the fields. */
#include "base/file.h"
#include "base/hash.h"
#include "worker/channel.h"

#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

static void try_line(quern_bytes line)
{
    quern_error err;
    qn_wire storage = {0}, storage_again = {0};
    qn_message message, again;
    qn_line written;
    if (qn_message_decode(line, NULL, &storage, &message, &err) == QUERN_OK &&
        qn_message_encode(&message, NULL, &written, &err) == QUERN_OK) {
        quern_status st = qn_message_decode(qn_bytes(written.data, written.size), NULL,
                                            &storage_again, &again, &err);
        assert(st == QUERN_OK && again.kind == message.kind && again.attempt == message.attempt);
        assert(strcmp(again.text, message.text) == 0 && quern_equal(again.bytes, message.bytes));
    }
    qn_wire_release(&storage);
    qn_wire_release(&storage_again);
}

static void try_as_stream(quern_bytes input)
{
    quern_error err;
    int fd = memfd_create("stream", MFD_CLOEXEC);
    bool ready = qn_write_all(fd, input, &err) == QUERN_OK && lseek(fd, 0, SEEK_SET) == 0;
    assert(ready);
    qn_channel channel = {0};
    while (qn_channel_fill(&channel, &fd)) {
        for (quern_bytes line; qn_channel_next_line(&channel, &line);) {
            assert(line.size <= QN_LINE_BYTES && qn_starts_with(input, line));
            input = qn_skip(input, line.size);
            try_line(line);
        }
    }
    assert(input.size < QN_LINE_BYTES && (!input.size || !memchr(input.data, '\n', input.size)));
    qn_channel_release(&channel);
}

static void try_as_body(quern_bytes body)
{
    char checksum[8];
    qn_store64(checksum, qn_hash(body, 0));
    qn_wire line = {0};
    qn_wire_raw(&line, body);
    qn_wire_raw(&line, qn_bytes(checksum, sizeof checksum));
    qn_wire_raw(&line, quern_text("\n"));
    try_line(qn_wire_content(&line));
    qn_wire_release(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_as_stream(qn_bytes(data, size));
    try_as_body(qn_bytes(data, size));
    return 0;
}
