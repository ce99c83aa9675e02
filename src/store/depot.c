/* Content that is too large for one `put` is cut into segments. S3 would also take it as a
 * multipart upload, but one that a killed worker leaves is unseen, and is charged for. */
#include "store/depot.h"

#include "base/file.h"
#include "store/depots/lease.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct segment_name {
    char text[NAME_MAX + 24];
} segment_name;

static segment_name name_of_segment(const char *name, uint64_t number)
{
    segment_name segment;
    if (number)
        (void)snprintf(segment.text, sizeof segment.text, "%s+%" PRIu64, name, number);
    else
        (void)snprintf(segment.text, sizeof segment.text, "%s", name);
    return segment;
}

/* A worker that was given up, or a master that was replaced, may write after the job has ended and
 * everything has been deleted. */
static quern_status take_back_if_late(qn_depot *depot, const char *name, quern_error *err)
{
    char state = QN_LEASE_CLOSING;
    quern_status st = qn_depot_read(depot, QN_LEASE_NAME, 0, 1, &state, err);
    if (state != QN_LEASE_CLOSING || (st != QUERN_OK && st != QUERN_DAMAGED))
        return st;
    qn_depot_remove(depot, name);
    return qn_error(err, QUERN_SYSTEM, "the job has ended, or has lost its lease");
}

/* The last segment is never full, so it tells where the content ends. */
quern_status qn_depot_put(qn_depot *depot, const char *name, qn_file_range content,
                          quern_error *err)
{
    for (uint64_t number = 0; number <= content.size / depot->most_bytes; number++) {
        uint64_t start = number * depot->most_bytes;
        qn_file_range segment = {content.fd, content.offset + start,
                                 qn_min(content.size - start, depot->most_bytes)};
        QN_TRY(depot->ops->put(depot, name_of_segment(name, number).text, segment, err));
        QN_TRY(take_back_if_late(depot, name_of_segment(name, number).text, err));
    }
    return QUERN_OK;
}

quern_status qn_depot_size_of(qn_depot *depot, const char *name, uint64_t *size, quern_error *err)
{
    *size = 0;
    for (uint64_t number = 0, last = depot->most_bytes; last == depot->most_bytes; number++) {
        QN_TRY(depot->ops->size_of(depot, name_of_segment(name, number).text, &last, err));
        *size += last;
    }
    return QUERN_OK;
}

typedef struct segment_reader {
    qn_reader reader;
    qn_depot *depot;
    uint64_t offset, end, segment_end;
    qn_reader *segment; /* NULL between two */
    char name[];
} segment_reader;

static quern_status read_segments(qn_reader *reader, char *into, size_t size, size_t *got,
                                  quern_error *err)
{
    segment_reader *self = (segment_reader *)reader;
    qn_depot *depot = self->depot;
    *got = 0;
    if (self->offset == self->end)
        return QUERN_OK;
    if (!self->segment) {
        uint64_t number = self->offset / depot->most_bytes, start = number * depot->most_bytes;
        self->segment_end = start + qn_min(self->end - start, depot->most_bytes);
        QN_TRY(depot->ops->open(depot, name_of_segment(self->name, number).text,
                                self->offset - start, self->segment_end - self->offset,
                                &self->segment, err));
    }
    QN_TRY(self->segment->ops->read(self->segment, into, size, got, err));
    self->offset += *got;
    if (self->offset == self->segment_end) {
        qn_reader_close(self->segment);
        self->segment = NULL;
    }
    return QUERN_OK;
}

static void close_segments(qn_reader *reader)
{
    qn_reader_close(((segment_reader *)reader)->segment);
    free(reader);
}

quern_status qn_depot_reader(qn_reader **reader, qn_depot *depot, const char *name, uint64_t offset,
                             uint64_t size, quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_segments, .close = close_segments};
    size_t name_bytes = strlen(name) + 1;
    segment_reader *self = malloc(sizeof *self + name_bytes);
    *reader = (qn_reader *)self;
    if (!self)
        return qn_error_oom(err);
    *self = (segment_reader){{&ops}, depot, .offset = offset, .end = offset + size};
    memcpy(self->name, name, name_bytes);
    return QUERN_OK;
}

quern_status qn_depot_read(qn_depot *depot, const char *name, uint64_t offset, size_t size,
                           char *into, quern_error *err)
{
    qn_reader *reader;
    quern_status st = qn_depot_reader(&reader, depot, name, offset, size, err);
    for (size_t done = 0, got = 0; st == QUERN_OK && done < size; done += got)
        st = reader->ops->read(reader, into + done, size - done, &got, err);
    qn_reader_close(reader);
    return st;
}

quern_status qn_depot_copy(qn_depot *depot, const char *name, uint64_t size, int fd,
                           quern_error *err)
{
    qn_reader *reader;
    quern_status st = qn_depot_reader(&reader, depot, name, 0, size, err);
    for (size_t got = 0; st == QUERN_OK && size; size -= got) {
        char block[64 * QN_KIB];
        st = reader->ops->read(reader, block, sizeof block, &got, err);
        if (st == QUERN_OK)
            st = qn_write_all(fd, qn_bytes(block, got), err);
    }
    qn_reader_close(reader);
    return st;
}

quern_status qn_depot_put_bytes(qn_depot *depot, const char *name, quern_bytes content,
                                quern_error *err)
{
    int fd = memfd_create("quern", MFD_CLOEXEC);
    if (fd < 0)
        return qn_error_errno(err, "memfd_create");
    quern_status st = qn_write_all(fd, content, err);
    if (st == QUERN_OK)
        st = qn_depot_put(depot, name, (qn_file_range){fd, 0, content.size}, err);
    close(fd);
    return st;
}

quern_status qn_depot_get_bytes(qn_depot *depot, const char *name, qn_wire *content,
                                quern_error *err)
{
    uint64_t size;
    QN_TRY(qn_depot_size_of(depot, name, &size, err));
    char *room = malloc(size + 1);
    quern_status st = room ? qn_depot_read(depot, name, 0, size, room, err) : qn_error_oom(err);
    if (st == QUERN_OK)
        qn_wire_raw(content, qn_bytes(room, size));
    free(room);
    return st == QUERN_OK ? qn_wire_check(content, err) : st;
}

void qn_depot_remove(qn_depot *depot, const char *name)
{
    quern_error unused;
    (void)depot->ops->remove(depot, qn_bytes(name, strlen(name) + 1), &unused);
}

void qn_depot_close(qn_depot *depot)
{
    if (depot)
        depot->ops->close(depot);
}
