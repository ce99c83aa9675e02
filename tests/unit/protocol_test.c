#include "testing.h"
#include "worker/protocol.h"

static quern_status decode(const qn_line *line, qn_wire *storage, qn_message *message,
                           quern_error *err)
{
    return qn_message_decode(qn_bytes(line->data, line->size), ".", storage, message, err);
}

static qn_message widest_message(quern_bytes bytes)
{
    return (qn_message){.kind = QN_SAY_CRASHED,
                        .attempt = UINT32_MAX,
                        .slots = UINT32_MAX - 1,
                        .beat_ms = UINT32_MAX - 2,
                        .patience_ms = UINT32_MAX - 3,
                        .extent = UINT32_MAX - 4,
                        .status = QUERN_CLOSED,
                        .own_fault = true,
                        .done_bytes = UINT64_MAX,
                        .record_offset = UINT64_MAX - 1,
                        .bytes = bytes};
}

static void a_message_of_any_size_is_one_short_line(void **state)
{
    (void)state;
    quern_error err;
    char bytes[QN_LINE_BYTES + 10];
    qn_wire storage = {0};
    for (const char *filler = "\n\\n"; *filler; filler++) {
        memset(bytes, *filler, sizeof bytes);
        for (size_t size = 0; size <= sizeof bytes; size++) {
            qn_message sent = widest_message(qn_bytes(bytes, size)), got;
            qn_line line;
            assert_ok(qn_message_encode(&sent, size > QN_SHORT_BYTES ? "." : NULL, &line, &err));
            assert_ptr_equal(memchr(line.data, '\n', sizeof line.data), line.data + line.size - 1);
            assert_ok(decode(&line, &storage, &got, &err));
            assert_memory_equal(&got, &sent, offsetof(qn_message, own_fault) + 1);
            assert_int_equal(got.done_bytes, sent.done_bytes);
            assert_int_equal(got.record_offset, sent.record_offset);
            assert_true(quern_equal(got.bytes, sent.bytes));
        }
    }
    assert_int_equal(count_entries("."), 0);
    qn_wire_release(&storage);
}

static void a_changed_byte_anywhere_is_noticed(void **state)
{
    (void)state;
    quern_error err;
    qn_message message = widest_message(quern_text("a result"));
    qn_line line;
    qn_wire storage = {0};
    assert_ok(qn_message_encode(&message, NULL, &line, &err));
    for (size_t at = 0; at < line.size; at++) {
        line.data[at] ^= 1;
        assert_status(decode(&line, &storage, &message, &err), QUERN_DAMAGED);
        line.data[at] ^= 1;
    }
    qn_wire_release(&storage);
}

static void a_long_message_needs_its_folder(void **state)
{
    (void)state;
    quern_error err;
    static const char bytes[QN_LINE_BYTES];
    qn_message message = {.kind = QN_SAY_START, .bytes = qn_bytes(bytes, sizeof bytes)};
    qn_line line;
    assert_status(qn_message_encode(&message, NULL, &line, &err), QUERN_USAGE);
    assert_status(qn_message_encode(&message, "missing", &line, &err), QUERN_SYSTEM);
    assert_contains(err.message, "missing/message-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(a_message_of_any_size_is_one_short_line),
        test_in_folder(a_changed_byte_anywhere_is_noticed),
        test_in_folder(a_long_message_needs_its_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
