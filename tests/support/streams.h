/* streams.h: readers and writers over memory, for testing what stacks on them. */
#ifndef STREAMS_H
#define STREAMS_H

#include "base/wire.h"
#include "store/stream.h"

/* Gives at most `step` bytes a read. Like a pipe whose writer has paused, one that is `held_open`
 * is idle once it is empty, and a read that would wait fails. */
typedef struct memory_reader {
    qn_reader reader;
    quern_bytes rest;
    size_t step;
    bool held_open;
} memory_reader;
memory_reader memory_reader_of(quern_bytes content, size_t step);

typedef struct memory_writer {
    qn_writer writer;
    qn_wire content;
} memory_writer;
memory_writer new_memory_writer(void);

/* Appends to `content` until the end or a failure, asking for `step` bytes at a time. */
quern_status read_to_end(qn_reader *reader, size_t step, qn_wire *content, quern_error *err);

#endif
