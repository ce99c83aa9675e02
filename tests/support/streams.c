#include "streams.h"

#include <stdlib.h>

static bool is_idle(qn_reader *reader)
{
    const memory_reader *memory = (memory_reader *)reader;
    return memory->held_open && !memory->rest.size;
}

static quern_status read_memory(qn_reader *reader, char *into, size_t size, size_t *got,
                                quern_error *err)
{
    memory_reader *memory = (memory_reader *)reader;
    if (is_idle(reader))
        return qn_error(err, QUERN_CANCELLED, "the read would wait");
    *got = qn_min(qn_min(size, memory->step), memory->rest.size);
    qn_put(into, qn_bytes(memory->rest.data, *got));
    memory->rest = qn_skip(memory->rest, *got);
    return QUERN_OK;
}

static void close_memory(qn_reader *reader)
{
    (void)reader;
}

memory_reader memory_reader_of(quern_bytes content, size_t step)
{
    static const qn_reader_ops ops = {.read = read_memory, .idle = is_idle, .close = close_memory};
    return (memory_reader){.reader = {&ops}, .rest = content, .step = step};
}

static quern_status write_memory(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_wire *content = &((memory_writer *)writer)->content;
    qn_wire_raw(content, bytes);
    return qn_wire_check(content, err);
}

memory_writer new_memory_writer(void)
{
    return (memory_writer){.writer = {write_memory}};
}

quern_status read_to_end(qn_reader *reader, size_t step, qn_wire *content, quern_error *err)
{
    char *block = malloc(step);
    quern_status st = block ? QUERN_OK : qn_error_oom(err);
    for (size_t got = 1; st == QUERN_OK && got;) {
        st = reader->ops->read(reader, block, step, &got, err);
        if (st == QUERN_OK)
            qn_wire_raw(content, qn_bytes(block, got));
    }
    free(block);
    return st;
}
