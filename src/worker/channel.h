/* channel.h: one end of the connection between a master and a worker process. It carries messages
 * as lines, and sends heartbeats.
 *
 * Nothing here blocks. Sending only queues; the owner polls its descriptors, and then calls `flush`
 * and `fill`. Start from {0}. */
#ifndef QN_CHANNEL_H
#define QN_CHANNEL_H

#include "worker/protocol.h"

typedef struct qn_channel {
    const char *folder; /* for long messages; borrowed */
    bool sends_parts;   /* the other end does not see that folder */
    qn_wire outgoing;
    uint64_t last_flush_ms;
    char incoming[16 * QN_LINE_BYTES];
    size_t incoming_begin, incoming_end;
    qn_wire decoded, parts;
    bool awaits_parts;
} qn_channel;

quern_status qn_channel_send(qn_channel *channel, const qn_message *message, quern_error *err);
quern_status qn_channel_send_raw(qn_channel *channel, quern_bytes line, quern_error *err);
/* Sends a heartbeat if nothing has gone out for `beat_ms`, and nothing is waiting to. */
quern_status qn_channel_beat(qn_channel *channel, uint32_t beat_ms, quern_error *err);
/* Writes what `fd` will take. QUERN_CLOSED if the other end has gone. */
quern_status qn_channel_flush(qn_channel *channel, int fd, quern_error *err);

/* Reads once, as qn_pipe_read does, and returns whether anything came. Take all lines first. */
bool qn_channel_fill(qn_channel *channel, int *fd);
/* Takes the next whole line, with its newline, valid until `fill`. One that is too long to be a
 * message comes in parts. */
bool qn_channel_next_line(qn_channel *channel, quern_bytes *line);
/* `message` is valid until the next. Each part of a long one but the last comes as a BEAT. */
quern_status qn_channel_decode(qn_channel *channel, quern_bytes line, qn_message *message,
                               quern_error *err);

void qn_channel_release(qn_channel *channel);

/* A clock that stands still while this process is stopped, by Ctrl-Z say, so that our own pause is
 * not taken for the other end's silence. Start from {0}, and advance it at least every
 * QN_AWAKE_STEP_MS. */
#define QN_AWAKE_STEP_MS 200
typedef struct qn_awake_clock {
    uint64_t now_ms;
    uint64_t last_real_ms;
} qn_awake_clock;

/* Returns the real time since the last call. */
uint64_t qn_awake_advance(qn_awake_clock *clock);

#endif
