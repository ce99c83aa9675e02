/* An entry is a key, and then twice its offset, plus 1 if the key is cut short. After the entries
 * come the marks: the position of every 16th entry, for a binary search. Last is the size of the
 * entries. Marks and size take 4 bytes each. */
#include "shuffle/run_index.h"

#include "base/scan.h"

enum {
    ENTRIES_PER_MARK = 16,
    MARK_BYTES = 4,
    CLEAR_BYTES = 4,     /* of a key, past those that it shares with the entry before */
    ENTRY_OVERHEAD = 6,  /* about, for the size and the offset */
    DATA_PER_INDEX = 256 /* so long keys make a sparser index, not a larger one */
};
/* Each time that an attempt's runs grow e-fold, their indexes grow by at most this much. */
#define INDEX_GROWTH_BYTES (256 * QN_KIB)

void qn_index_add(qn_index_writer *writer, quern_bytes key, uint64_t offset)
{
    if (writer->last_is_spare || offset == 0)
        writer->entries.size = offset ? writer->last_entry_at : 0;
    writer->last_entry_at = writer->entries.size;
    quern_bytes start = {key.data, qn_min(key.size, QN_MAX_INDEX_KEY_BYTES)};
    size_t shared =
        qn_common_prefix(writer->key, start.data, qn_min(writer->key_bytes, start.size));
    /* The first entry has none before it to be measured by. */
    size_t size = offset ? qn_min(start.size, shared + CLEAR_BYTES) : start.size;
    qn_wire_bytes(&writer->entries, qn_bytes(key.data, size));
    qn_wire_number(&writer->entries, offset << 1 | (size < key.size));
    writer->last_is_spare = offset < writer->next_offset;
    if (writer->last_is_spare)
        return;

    if (writer->count++ % ENTRIES_PER_MARK == 0) {
        char mark[MARK_BYTES];
        qn_store32(mark, (uint32_t)writer->last_entry_at);
        qn_wire_raw(&writer->marks, qn_bytes(mark, sizeof mark));
    }
    qn_put(writer->key, start);
    writer->key_bytes = start.size;
    uint64_t data_per_index =
        qn_max(DATA_PER_INDEX, (writer->earlier_bytes + offset) / INDEX_GROWTH_BYTES);
    writer->next_offset =
        offset + qn_max(writer->gap_bytes, offset ? (size + ENTRY_OVERHEAD) * data_per_index : 0);
}

quern_status qn_index_finish(qn_index_writer *writer, uint64_t run_bytes, quern_bytes *index,
                             quern_error *err)
{
    char size[MARK_BYTES];
    qn_store32(size, (uint32_t)writer->entries.size);
    qn_wire_raw(&writer->entries, qn_wire_content(&writer->marks));
    qn_wire_raw(&writer->entries, qn_bytes(size, sizeof size));
    *index = qn_wire_content(&writer->entries);
    writer->earlier_bytes += run_bytes;
    writer->marks.size = writer->count = writer->next_offset = 0;
    QN_TRY(qn_wire_check(&writer->marks, err));
    return qn_wire_check(&writer->entries, err);
}

void qn_index_writer_release(qn_index_writer *writer)
{
    qn_wire_release(&writer->entries);
    qn_wire_release(&writer->marks);
}

typedef struct entry {
    quern_bytes key;
    uint64_t offset;
    bool is_cut_short;
} entry;

static entry next_entry(qn_unwire *entries)
{
    quern_bytes key = qn_unwire_bytes(entries);
    uint64_t number = qn_unwire_number(entries);
    return (entry){key, number >> 1, number & 1};
}

static bool is_surely_less(entry each, quern_bytes key)
{
    return quern_compare(each.key, key) < 0 &&
           !(each.is_cut_short && qn_starts_with(key, each.key));
}

static bool may_be_less(entry each, quern_bytes key)
{
    return quern_compare(each.key, key) < 0;
}

/* The stretch from an entry that is less than `key` to the next, which is not. */
static qn_run_span search(quern_bytes index, uint64_t run_bytes, quern_bytes key,
                          bool (*is_less)(entry, quern_bytes))
{
    qn_run_span found = {0, run_bytes};
    if (index.size < MARK_BYTES)
        return found;
    index.size -= MARK_BYTES;
    quern_bytes entries = {index.data, qn_min(qn_load32(index.data + index.size), index.size)};
    const char *marks = entries.data + entries.size;
    qn_unwire from = {entries, false};
    for (size_t low = 0, high = (index.size - entries.size) / MARK_BYTES; low + 1 < high;) {
        size_t middle = (low + high) / 2, at = qn_load32(marks + middle * MARK_BYTES);
        qn_unwire marked = {qn_skip(entries, qn_min(at, entries.size)), false}, probe = marked;
        if (is_less(next_entry(&probe), key)) {
            from = marked;
            low = middle;
        } else {
            high = middle;
        }
    }
    while (from.rest.size && !from.failed) {
        entry each = next_entry(&from);
        if (!is_less(each, key)) {
            found.end = qn_min(each.offset, run_bytes);
            break;
        }
        found.begin = qn_min(each.offset, run_bytes);
    }
    return found;
}

qn_run_span qn_index_find(quern_bytes index, uint64_t run_bytes, const qn_range *range)
{
    qn_run_span found = {0, run_bytes};
    if (range->lower.size)
        found.begin = search(index, run_bytes, range->lower, is_surely_less).begin;
    if (range->bounded)
        found.end = search(index, run_bytes, range->upper, may_be_less).end;
    found.end = qn_max(found.begin, found.end);
    return found;
}
