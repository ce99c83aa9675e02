/* Whatever the bytes, how they arrive changes neither the text nor whether it is refused. */
#include "streams.h"

#include "store/codec.h"

#include <assert.h>

static bool decode(quern_bytes bytes, size_t step, qn_wire *text)
{
    enum { MOST_TEXT_BYTES = 1 << 16 };
    quern_error err;
    qn_budget budget = {.limit_bytes = 16 * QN_MIB};
    memory_reader source = memory_reader_of(bytes, step);
    qn_reader *reader = &source.reader;
    quern_status st = qn_decode(&reader, &(qn_decoding){0}, &budget, &err);
    char block[4096];
    size_t got = 1;
    while (st == QUERN_OK && got && text->size < MOST_TEXT_BYTES) {
        st = reader->ops->read(reader, block, qn_min(step, sizeof block), &got, &err);
        qn_wire_raw(text, qn_bytes(block, st == QUERN_OK ? got : 0));
    }
    qn_reader_close(reader);
    assert(budget.used_bytes == 0);
    return st == QUERN_OK && text->size < MOST_TEXT_BYTES;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    qn_wire at_once = {0}, by_bytes = {0};
    bool is_read = decode(qn_bytes(data, size), SIZE_MAX, &at_once);
    bool is_read_by_bytes = decode(qn_bytes(data, size), 1, &by_bytes);
    assert(is_read == is_read_by_bytes);
    assert(!is_read || quern_equal(qn_wire_content(&at_once), qn_wire_content(&by_bytes)));
    qn_wire_release(&at_once);
    qn_wire_release(&by_bytes);
    return 0;
}
