#include "records/parquet/stretch.h"

void qn_pq_stretch_start(qn_pq_stretch *stretch, qn_input_file file, qn_stretch place, uint64_t end,
                         size_t read_bytes)
{
    *stretch = (qn_pq_stretch){{"", 0}, file,       place.begin,    place.expected_end,
                               end,     read_bytes, stretch->memory};
}

void qn_pq_stretch_release(qn_pq_stretch *stretch)
{
    qn_region_release(&stretch->memory);
}

static quern_status check_size(const qn_pq_stretch *stretch, uint64_t size, quern_error *err)
{
    return size <= qn_pq_stretch_left(stretch) ? QUERN_OK
                                               : qn_pq_damaged(err, "a size reaches past its end");
}

quern_status qn_pq_stretch_require(qn_pq_stretch *stretch, uint64_t size, quern_error *err)
{
    size_t held = stretch->bytes.size;
    if (size <= held)
        return QUERN_OK;
    QN_TRY(check_size(stretch, size, err));
    uint64_t expected = stretch->expected_end - qn_min(stretch->expected_end, stretch->offset);
    size_t more = qn_max(size - held, qn_min(expected, stretch->read_bytes));
    if (held)
        memmove(stretch->memory.data, stretch->bytes.data, held);
    QN_TRY(qn_region_reserve(&stretch->memory, held + more, err));
    stretch->bytes = qn_bytes(stretch->memory.data, held);
    QN_TRY(
        qn_input_read_at(stretch->file, stretch->offset, stretch->memory.data + held, more, err));
    stretch->bytes.size += more;
    stretch->offset += more;
    return QUERN_OK;
}

quern_status qn_pq_stretch_skip(qn_pq_stretch *stretch, uint64_t size, quern_error *err)
{
    QN_TRY(check_size(stretch, size, err));
    size_t held = qn_min(size, stretch->bytes.size);
    stretch->bytes = qn_skip(stretch->bytes, held);
    stretch->offset += size - held;
    return QUERN_OK;
}

quern_status qn_pq_stretch_take(qn_pq_stretch *stretch, uint64_t size, qn_region *room,
                                quern_bytes *taken, quern_error *err)
{
    QN_TRY(check_size(stretch, size, err));
    if (size <= stretch->read_bytes)
        QN_TRY(qn_pq_stretch_require(stretch, size, err));
    *taken = qn_bytes(stretch->bytes.data, size);
    if (size > stretch->bytes.size) {
        QN_TRY(qn_pq_make_room(room, size, err));
        QN_TRY(qn_input_read_at(stretch->file, stretch->offset, qn_put(room->data, stretch->bytes),
                                size - stretch->bytes.size, err));
        taken->data = room->data;
    }
    return qn_pq_stretch_skip(stretch, size, err);
}

/* A column's pages differ a little in size, and later the shuffle may have taken the memory. */
quern_status qn_pq_make_room(qn_region *room, size_t size, quern_error *err)
{
    if (room->data && size <= room->capacity)
        return QUERN_OK;
    qn_region_release(room);
    size_t ample = size + size / 16 + 1;
    bool is_affordable = qn_region_cost(ample) <= qn_budget_left(room->budget) / 2;
    quern_status st = qn_region_reserve(room, is_affordable ? ample : size + 1, err);
    return qn_error_wrap(err, st, "a Parquet page of %zu bytes", size);
}
