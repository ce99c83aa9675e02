/* protocol.h: the messages between a master and a worker process, and their form as lines.
 * docs/protocol.md describes the conversation. */
#ifndef QN_PROTOCOL_H
#define QN_PROTOCOL_H

#include "base/wire.h"

/* A worker's first line is the greeting and then its version. No version may change the former. */
#define QN_GREETING "quern worker "
#define QN_PROTOCOL_VERSION QUERN_VERSION " protocol 3"
/* Before the greeting, so that even a worker of another version can be placed. */
#define QN_HOST_LINE "quern host "

/* Set for a worker until it calls quern_serve, so that one that runs a job instead is stopped. */
#define QN_WORKER_VARIABLE "QUERN_WORKER"

/* With its newline. srun delays longer lines, and cuts them up. */
#define QN_LINE_BYTES 1024
/* A message with no more than this in `text` and `bytes` together never needs a file. */
#define QN_SHORT_BYTES 448

/* The numbers are sent. */
typedef enum qn_message_kind {
    QN_SAY_BEAT,   /* either way */
    QN_SAY_FILE,   /* either way, and never seen outside protocol.c */
    QN_SAY_HELLO,  /* master: slots, beat_ms, patience_ms, text (the work folder), bytes (the id for
                      qn_shared_fs_check) */
    QN_SAY_START,  /* master: attempt, bytes */
    QN_SAY_CANCEL, /* master: attempt */
    QN_SAY_READY,  /* worker: slots, bytes (the memory of its machine) */
    QN_SAY_ALIVE,  /* worker: attempt, done_bytes, extent, record_offset */
    QN_SAY_PRINTED,  /* worker: attempt, bytes */
    QN_SAY_RETURNED, /* worker: attempt, bytes */
    QN_SAY_CRASHED,  /* worker: as ALIVE, and own_fault, text, bytes (the end of its output) */
    QN_SAY_GOODBYE,  /* worker: status, text */
    QN_SAY_NEXT,     /* master: the step to prepare in place of the last */
    QN_SAY_PART, /* either way: bytes of a long message, and as `attempt` how many parts follow */
} qn_message_kind;

typedef struct qn_message {
    qn_message_kind kind;
    uint32_t attempt; /* in HELLO, NEXT, READY and GOODBYE, the step of the session */
    uint32_t slots, beat_ms, patience_ms, extent;
    quern_status status;
    bool own_fault;
    uint64_t done_bytes, record_offset;
    const char *text; /* NULL arrives as "" */
    quern_bytes bytes;
} qn_message;

/* For the kinds whose `bytes` are one number. */
static inline uint64_t qn_message_number(const qn_message *message)
{
    return message->bytes.size == sizeof(uint64_t) ? qn_load64(message->bytes.data) : 0;
}

typedef struct qn_line {
    size_t size;
    char data[QN_LINE_BYTES];
} qn_line;

/* A message that is too long goes to a file in `folder`, which the line names; with no `folder`
 * it is QUERN_USAGE. */
quern_status qn_message_encode(const qn_message *message, const char *folder, qn_line *line,
                               quern_error *err);

/* `message` points into `storage`, whose content is replaced. A file that the line names is read
 * from `folder`, which may be NULL, and deleted. What is no message is QUERN_DAMAGED. */
quern_status qn_message_decode(quern_bytes line, const char *folder, qn_wire *storage,
                               qn_message *message, quern_error *err);

/* For those who share no folder. Appends `line`; but if it names a file in `folder`, appends the
 * file's content as PART messages instead, and deletes the file. */
quern_status qn_message_expand(quern_bytes line, const char *folder, qn_wire *lines,
                               quern_error *err);
/* `body` is the bytes of all the parts. `message` points into it. */
quern_status qn_message_join(quern_bytes body, qn_message *message, quern_error *err);

#endif
