#include "worker/spark/link.h"

#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { READING, WRITING, SIZE_BYTES = 4, READ_BYTES = 64 << 10 };

quern_status qn_spark_link_open(qn_spark_link *link, quern_error *err)
{
    *link = (qn_spark_link){.orders = {-1, -1}, .replies = {-1, -1}};
    if (pipe2(link->orders, O_CLOEXEC | O_NONBLOCK) != 0 ||
        pipe2(link->replies, O_CLOEXEC | O_NONBLOCK) != 0)
        return qn_error_errno(err, "making a pipe");
    return QUERN_OK;
}

void qn_spark_link_release(qn_spark_link *link)
{
    for (int end = READING; end <= WRITING; end++) {
        qn_pipe_close(&link->orders[end]);
        qn_pipe_close(&link->replies[end]);
    }
    qn_wire_release(&link->outgoing);
    qn_wire_release(&link->incoming);
}

void qn_spark_link_send(qn_spark_link *link, const qn_wire *message)
{
    char size[SIZE_BYTES];
    qn_store32(size, (uint32_t)message->size);
    qn_wire_raw(&link->outgoing, qn_bytes(size, sizeof size));
    qn_wire_raw(&link->outgoing, qn_wire_content(message));
    link->outgoing.failed |= message->failed;
}

static quern_status flush(qn_spark_link *link, quern_error *err)
{
    QN_TRY(qn_wire_check(&link->outgoing, err));
    if (!link->outgoing.size)
        return QUERN_OK;
    quern_bytes rest = qn_skip(qn_wire_content(&link->outgoing), link->sent_bytes);
    QN_TRY(qn_pipe_write(link->orders[WRITING], &rest, err));
    link->sent_bytes = link->outgoing.size - rest.size;
    if (!rest.size)
        link->sent_bytes = link->outgoing.size = 0;
    return QUERN_OK;
}

static quern_status fill(qn_spark_link *link, quern_error *err)
{
    qn_wire *incoming = &link->incoming;
    if (link->taken_bytes) {
        incoming->size -= link->taken_bytes;
        memmove(incoming->data, incoming->data + link->taken_bytes, incoming->size);
        link->taken_bytes = 0;
    }
    char block[READ_BYTES];
    size_t size = qn_pipe_read(&link->replies[READING], block, sizeof block);
    qn_wire_raw(incoming, qn_bytes(block, size));
    return qn_wire_check(incoming, err);
}

quern_status qn_spark_link_exchange(qn_spark_link *link, int wakeup, int timeout_ms,
                                    quern_error *err)
{
    QN_TRY(flush(link, err));
    struct pollfd polled[] = {{link->replies[READING], POLLIN, 0},
                              {link->outgoing.size ? link->orders[WRITING] : -1, POLLOUT, 0},
                              {wakeup, POLLIN, 0}};
    if (poll(polled, QN_COUNT_OF(polled), timeout_ms) < 0 && errno != EINTR)
        return qn_error_errno(err, "poll");
    return fill(link, err);
}

bool qn_spark_link_next(qn_spark_link *link, quern_bytes *reply)
{
    size_t left = link->incoming.size - link->taken_bytes;
    if (left < SIZE_BYTES)
        return false;
    const char *at = link->incoming.data + link->taken_bytes;
    *reply = qn_bytes(at + SIZE_BYTES, qn_load32(at));
    if (reply->size > left - SIZE_BYTES)
        return false;
    link->taken_bytes += SIZE_BYTES + reply->size;
    return true;
}

void qn_spark_write_list(qn_wire *message, const char *const *items)
{
    size_t count = qn_list_length(items);
    qn_wire_number(message, count);
    for (size_t i = 0; i < count; i++)
        qn_wire_text(message, items[i]);
}
