/* Adds many entries to a buffer at once. */
#include "shuffle/buffer.h"

/* ---- Adding what map emits ---- */

QN_INLINE void put_short_entry(char *at, quern_bytes key, const char *state, size_t state_size)
{
    qn_lane lane = qn_lane_at(key.data, key.size);
    qn_copy_words(qn_start_short_entry((void *)at, lane, qn_min(key.size, 16)), state, state_size);
}

/* Adds the short keys, and lists the long ones. Once there is a long one, which kind comes next is
 * a coin toss, and would be again in each pass over the entries. So no branch asks any more. */
QN_INLINE void add_short_keys(qn_buffer *buffer, const quern_bytes *keys, size_t count,
                              const char *states, size_t state_step, size_t state_size,
                              qn_key_places *long_keys)
{
    const size_t entry_bytes = qn_state_entry_bytes(16, state_size);
    char *at = buffer->entries.base + buffer->entries.end;
    size_t i = 0, long_count = 0;
#pragma GCC unroll 4
    for (; i < count; i++, states += state_step, at += entry_bytes) {
        if (QN_UNLIKELY(keys[i].size > 16))
            break;
        put_short_entry(at, keys[i], states, state_size);
    }
    for (; i < count; i++, states += state_step) {
        bool is_long = keys[i].size > 16;
        put_short_entry(at, keys[i], states, state_size);
        long_keys->places[long_count] = (uint8_t)i;
        long_count += is_long;
        at += is_long ? 0 : entry_bytes;
    }
    long_keys->count = long_count;
    buffer->entries.end = (size_t)(at - buffer->entries.base);
    buffer->entries.new_count += count - long_keys->count;
}

/* Keeps in the list those that do not fit. */
QN_INLINE void add_listed_keys(qn_buffer *buffer, const quern_bytes *keys, const char *states,
                               size_t state_step, size_t state_size, qn_key_places *list)
{
    char *base = buffer->entries.base;
    size_t used = buffer->entries.end, batch_end = buffer->batch_end, done = 0;
    for (size_t count = list->count; done < count; done++) {
        size_t i = list->places[done], bytes = qn_state_entry_bytes(keys[i].size, state_size);
        if (used + bytes > batch_end)
            break;
        qn_copy_words(qn_start_state_entry((void *)(base + used), keys[i]), states + i * state_step,
                      state_size);
        used += bytes;
    }
    buffer->entries.end = used;
    buffer->entries.new_count += done;
    list->count -= done;
    memmove(list->places, list->places + done, list->count);
}

/* Lists the long keys at the front, up to one more than fit `room`. */
QN_INLINE void list_long_keys(const quern_bytes *keys, size_t count, size_t state_size, size_t room,
                              qn_key_places *list)
{
    size_t i = 0;
    for (size_t bytes = 0; i < count && bytes <= room && keys[i].size > 16; i++) {
        bytes += qn_state_entry_bytes(keys[i].size, state_size);
        list->places[i] = (uint8_t)i;
    }
    list->count = i;
}

QN_INLINE size_t add_states_of(qn_buffer *buffer, const quern_bytes *keys, size_t count,
                               const char *states, size_t state_step, size_t state_size,
                               qn_key_places *left_out)
{
    size_t room = buffer->batch_end - qn_min(buffer->entries.end, buffer->batch_end);
    size_t fitting = room / qn_state_entry_bytes(16, state_size);
    if (!fitting) {
        left_out->places[0] = 0;
        return left_out->count = 1;
    }
    count = qn_min(count, QN_COUNT_OF(left_out->places));
    list_long_keys(keys, count, state_size, room, left_out);
    size_t taken = left_out->count ? left_out->count : qn_min(count, fitting);
    if (!left_out->count)
        add_short_keys(buffer, keys, taken, states, state_step, state_size, left_out);
    add_listed_keys(buffer, keys, states, state_step, state_size, left_out);
    return taken;
}

/* The usual sizes get loops of their own. */
static QN_HOT size_t add_states(qn_buffer *buffer, const quern_bytes *keys, size_t count,
                                const char *states, size_t state_step, qn_key_places *left_out)
{
    switch (buffer->state_size) {
    case 8:
        return add_states_of(buffer, keys, count, states, state_step, 8, left_out);
    case 16:
        return add_states_of(buffer, keys, count, states, state_step, 16, left_out);
    default:
        return add_states_of(buffer, keys, count, states, state_step, buffer->state_size, left_out);
    }
}

size_t qn_buffer_add_states(qn_buffer *buffer, const quern_bytes *keys, size_t count,
                            const char *states, size_t state_step, qn_key_places *left_out)
{
    return add_states(buffer, keys, count, states, state_step, left_out);
}

/* ---- Adding what a run holds ---- */

/* The usual case of what follows: states with short keys. Returns the end of those that it has
 * added. */
QN_INLINE const char *add_short_states(qn_buffer *buffer, const char *at, const char *end,
                                       size_t state_size)
{
    const size_t entry_bytes = qn_state_entry_bytes(16, state_size);
    char *first = buffer->entries.base + buffer->entries.end, *to = first;
    for (const char *last = buffer->entries.base + buffer->batch_end - entry_bytes;
         at < end && to <= last; to += entry_bytes) {
        __builtin_prefetch(at + 1024);
        uint32_t header = qn_load32(at);
        size_t key_size = header >> 8 & 0xff;
        const char *key = at + QN_SHORT_HEADER_BYTES, *next = key + key_size + (header >> 24);
        if (QN_UNLIKELY((header & 0xff00ff) != QN_STATE || key_size > 16 || next > end))
            break;
        int64_t *state = qn_start_short_entry((void *)to, qn_read_lane(key), key_size);
        qn_unpack_state(qn_bytes(key + key_size, header >> 24), state, state_size);
        at = next;
    }
    buffer->entries.end += (size_t)(to - first);
    buffer->entries.new_count += (size_t)(to - first) / entry_bytes;
    return at;
}

/* The other usual case: short values without an order key. */
QN_INLINE const char *add_plain_values(qn_buffer *buffer, const char *at, const char *end)
{
    char *base = buffer->entries.base;
    size_t used = buffer->entries.end, count = 0;
    for (size_t batch_end = buffer->batch_end; at < end; count++) {
        __builtin_prefetch(at + 1024);
        __builtin_prefetch(at + 1024 + 64);
        uint32_t header = qn_load32(at), key_size = header >> 8 & 0xff, value_size = header >> 24;
        const quern_bytes body = {at + QN_SHORT_HEADER_BYTES, key_size + value_size};
        size_t entry_end = used + qn_plain_entry_bytes(body.size);
        if (QN_UNLIKELY((header & 0xff00ff) >= QN_STATE) ||
            QN_UNLIKELY(body.data + body.size > end) || QN_UNLIKELY(entry_end > batch_end))
            break;
        qn_entry *entry = (void *)(base + used);
        *entry = (qn_entry){key_size, value_size << QN_ENTRY_TAG_SHIFT | (header & QN_ENTRY_TYPE)};
        qn_put_wide(entry->key, body);
        used = entry_end;
        at = body.data + body.size;
    }
    buffer->entries.end = used;
    buffer->entries.new_count += count;
    return at;
}

/* Adds pairs from the front while they fit the batch, and returns the end of those; or NULL, if
 * one is damaged. */
QN_INLINE const char *add_batch(qn_buffer *buffer, const char *at, const char *end,
                                size_t state_size, size_t *wanted_bytes)
{
    if (state_size && qn_buffer_fits(buffer, qn_state_entry_bytes(16, state_size)))
        at = add_short_states(buffer, at, end, state_size);
    else if (!state_size)
        at = add_plain_values(buffer, at, end);
    char *base = buffer->entries.base;
    size_t used = buffer->entries.end, batch_end = buffer->batch_end, count = 0;
    for (qn_pair pair; at < end; count++) {
        __builtin_prefetch(at + 1024);
        size_t left = (size_t)(end - at), size = qn_pair_get(at, left, &pair);
        if (QN_UNLIKELY(size > left) || (!state_size && QN_UNLIKELY(pair.type == QN_STATE)))
            return NULL;
        bool is_state = pair.type == QN_STATE;
        size_t bytes = is_state ? qn_state_entry_bytes(pair.key.size, state_size)
                                : qn_value_entry_bytes(&pair);
        if (QN_UNLIKELY(used + bytes > batch_end)) {
            *wanted_bytes = bytes;
            break;
        }
        qn_entry *entry = (void *)(base + used);
        if (is_state) {
            qn_unpack_state(pair.value, qn_start_state_entry(entry, pair.key), state_size);
        } else {
            __builtin_prefetch(at + 1024 + 64);
            qn_put_value_entry(entry, &pair, qn_put_wide);
            buffer->has_orders |= pair.order.size != 0;
        }
        used += bytes;
        at += size;
    }
    buffer->entries.end = used;
    buffer->entries.new_count += count;
    return at;
}

static QN_HOT quern_status add_pairs(qn_buffer *buffer, quern_bytes pairs, quern_error *err)
{
    for (const char *at = pairs.data, *end = at + pairs.size;;) {
        size_t state_size = buffer->state_size, wanted = 0;
        at = state_size == 0    ? add_batch(buffer, at, end, 0, &wanted)
             : state_size == 8  ? add_batch(buffer, at, end, 8, &wanted)
             : state_size == 16 ? add_batch(buffer, at, end, 16, &wanted)
                                : add_batch(buffer, at, end, state_size, &wanted);
        if (!wanted)
            return at ? QUERN_OK : QUERN_DAMAGED;
        QN_TRY(qn_buffer_extend(buffer, wanted, err));
    }
}

quern_status qn_buffer_add_pairs(qn_buffer *buffer, quern_bytes pairs, quern_error *err)
{
    return add_pairs(buffer, pairs, err);
}
