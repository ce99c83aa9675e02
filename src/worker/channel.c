#include "worker/channel.h"

#include "base/child.h"
#include "base/thread.h"

quern_status qn_channel_send(qn_channel *channel, const qn_message *message, quern_error *err)
{
    qn_line line;
    QN_TRY(qn_message_encode(message, channel->folder, &line, err));
    return qn_channel_send_raw(channel, qn_bytes(line.data, line.size), err);
}

quern_status qn_channel_send_raw(qn_channel *channel, quern_bytes line, quern_error *err)
{
    if (channel->sends_parts)
        return qn_message_expand(line, channel->folder, &channel->outgoing, err);
    qn_wire_raw(&channel->outgoing, line);
    return qn_wire_check(&channel->outgoing, err);
}

quern_status qn_channel_beat(qn_channel *channel, uint32_t beat_ms, quern_error *err)
{
    if (channel->outgoing.size || qn_now_ms() - channel->last_flush_ms < beat_ms)
        return QUERN_OK;
    return qn_channel_send(channel, &(qn_message){.kind = QN_SAY_BEAT}, err);
}

quern_status qn_channel_flush(qn_channel *channel, int fd, quern_error *err)
{
    quern_bytes rest = qn_wire_content(&channel->outgoing);
    if (rest.size == 0)
        return QUERN_OK;
    QN_TRY(qn_pipe_write(fd, &rest, err));
    memmove(channel->outgoing.data, rest.data, rest.size);
    channel->outgoing.size = rest.size;
    channel->last_flush_ms = qn_now_ms();
    return QUERN_OK;
}

static quern_bytes unread(const qn_channel *channel)
{
    return qn_skip(qn_bytes(channel->incoming, channel->incoming_end), channel->incoming_begin);
}

bool qn_channel_fill(qn_channel *channel, int *fd)
{
    quern_bytes kept = unread(channel);
    memmove(channel->incoming, kept.data, kept.size);
    size_t count =
        qn_pipe_read(fd, channel->incoming + kept.size, sizeof channel->incoming - kept.size);
    channel->incoming_begin = 0;
    channel->incoming_end = kept.size + count;
    return count > 0;
}

bool qn_channel_next_line(qn_channel *channel, quern_bytes *line)
{
    *line = unread(channel);
    line->size = qn_min(line->size, QN_LINE_BYTES);
    const char *end = memchr(line->data, '\n', line->size);
    if (end)
        line->size = (size_t)(end + 1 - line->data);
    else if (line->size < QN_LINE_BYTES)
        return false;
    channel->incoming_begin += line->size;
    return true;
}

quern_status qn_channel_decode(qn_channel *channel, quern_bytes line, qn_message *message,
                               quern_error *err)
{
    QN_TRY(qn_message_decode(line, channel->folder, &channel->decoded, message, err));
    if (!channel->awaits_parts)
        qn_wire_release(&channel->parts);
    if (message->kind != QN_SAY_PART)
        return QUERN_OK;
    qn_wire_raw(&channel->parts, message->bytes);
    QN_TRY(qn_wire_check(&channel->parts, err));
    channel->awaits_parts = message->attempt > 0;
    if (!channel->awaits_parts)
        return qn_message_join(qn_wire_content(&channel->parts), message, err);
    *message = (qn_message){QN_SAY_BEAT, .text = ""};
    return QUERN_OK;
}

void qn_channel_release(qn_channel *channel)
{
    qn_wire_release(&channel->outgoing);
    qn_wire_release(&channel->decoded);
    qn_wire_release(&channel->parts);
    channel->sends_parts = channel->awaits_parts = false;
    channel->incoming_begin = channel->incoming_end = 0;
}

uint64_t qn_awake_advance(qn_awake_clock *clock)
{
    uint64_t real_ms = qn_now_ms();
    uint64_t elapsed_ms = clock->last_real_ms ? real_ms - clock->last_real_ms : 0;
    clock->last_real_ms = real_ms;
    clock->now_ms += qn_min(elapsed_ms, QN_AWAKE_STEP_MS);
    return elapsed_ms;
}
