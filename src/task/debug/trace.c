#include "task/debug/trace.h"

#include "base/hash.h"
#include "base/number.h"
#include "shuffle/fold_traits.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_TEXT_BYTES = 120 };

typedef struct short_text {
    char data[MOST_TEXT_BYTES + sizeof "..."];
    size_t size;
    bool is_cut;
} short_text;

static void append(short_text *text, quern_bytes bytes)
{
    if (text->is_cut)
        return;
    size_t size = qn_min(bytes.size, MOST_TEXT_BYTES - text->size);
    text->is_cut = size < bytes.size;
    /* Not in the middle of a UTF-8 character. */
    for (int i = 0; i < 3 && text->is_cut && size && (bytes.data[size] & 0xc0) == 0x80; i++)
        size--;
    char *end = qn_put(text->data + text->size, qn_bytes(bytes.data, size));
    end = qn_put(end, quern_text(text->is_cut ? "..." : ""));
    text->size = (size_t)(end - text->data);
}

void qn_trace_note(qn_trace *trace, quern_event event)
{
    qn_wire_number(&trace->notes, event.kind);
    qn_wire_number(&trace->notes, event.step);
    qn_wire_bytes(&trace->notes, event.key);
    qn_wire_bytes(&trace->notes, event.data);
    qn_wire_number(&trace->notes, (uint64_t)event.value);
}

bool qn_trace_next_event(qn_unwire *notes, quern_event *event)
{
    if (notes->rest.size == 0)
        return false;
    uint64_t kind = qn_unwire_number(notes), step = qn_unwire_number(notes);
    event->kind = (quern_event_kind)kind;
    event->step = (quern_step)step;
    event->key = qn_unwire_bytes(notes);
    event->data = qn_unwire_bytes(notes);
    event->value = (int64_t)qn_unwire_number(notes);
    return !notes->failed && step < QN_STEP_COUNT &&
           (kind == QUERN_EVENT_TRACE || kind == QUERN_EVENT_TRACE_CUT ||
            kind == QUERN_EVENT_HEAVY_KEY || kind == QUERN_EVENT_INPUT ||
            kind == QUERN_EVENT_PREVIEW);
}

void qn_trace_files(qn_trace *trace, const char *first_name, quern_bytes description, size_t count)
{
    qn_trace_note(trace, (quern_event){QUERN_EVENT_INPUT, .key = quern_text(first_name),
                                       .data = description, .value = (int64_t)count});
}

void qn_trace_row(qn_trace *trace, quern_step step, const quern_value *cells, size_t count)
{
    if (trace->counts[step]++ >= trace->limit)
        return;
    short_text key = {0}, rest = {0};
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        char room[QN_NUMBER_TEXT_BYTES];
        quern_bytes text = qn_value_text(&cells[i], room);
        hash = qn_hash(text, hash + 1);
        if (i > 1)
            append(&rest, quern_text("\t"));
        append(i ? &rest : &key, text);
    }
    qn_trace_note(trace, (quern_event){QUERN_EVENT_TRACE, .step = step, .key = {key.data, key.size},
                                       .data = {rest.data, rest.size}, .value = (int64_t)hash});
}

void qn_trace_heavy_key(qn_trace *trace, quern_bytes key, uint64_t pair_count)
{
    short_text text = {0};
    char hash[sizeof(uint64_t)];
    append(&text, key);
    qn_store64(hash, qn_hash(key, 0));
    qn_trace_note(trace, (quern_event){QUERN_EVENT_HEAVY_KEY, .key = {text.data, text.size},
                                       .data = {hash, sizeof hash}, .value = (int64_t)pair_count});
}

void qn_trace_finish(qn_trace *trace)
{
    for (quern_step step = 0; trace->limit && step < (quern_step)QN_STEP_COUNT; step++)
        if (trace->counts[step] > trace->limit)
            qn_trace_note(trace,
                          (quern_event){QUERN_EVENT_TRACE_CUT, .step = step,
                                        .value = (int64_t)(trace->counts[step] - trace->limit)});
}

/* Only a user's fold knows what its state means, so one that is no number is shown word by word. */
static quern_value show_state(const quern_fold *fold, quern_bytes state, short_text *room)
{
    int64_t words[QUERN_MAX_STATE_SIZE / 8] = {0};
    memcpy(words, state.data, fold->state_size);
    if (fold->state_type == QUERN_INT || fold->state_type == QUERN_DOUBLE)
        return (quern_value){fold->state_type, .integer = words[0]};
    if (qn_traits_of(fold)->show) {
        char text[QN_STATE_TEXT_BYTES];
        append(room, fold->traits->show(words, text));
        return (quern_value){QUERN_BYTES, .bytes = {room->data, room->size}};
    }
    for (size_t i = 0; i < fold->state_size / 8; i++) {
        char word[QN_NUMBER_TEXT_BYTES];
        (void)snprintf(word, sizeof word, "%s%" PRId64, i ? ":" : "state:", words[i]);
        append(room, quern_text(word));
    }
    return (quern_value){QUERN_BYTES, .bytes = {room->data, room->size}};
}

/* Reduce gets each of the repeats, so the trace shows each. */
static void trace_repeats(qn_traced_cursor *self, quern_value cells[2], const qn_pair *pair)
{
    int64_t state[QUERN_MAX_STATE_SIZE / 8];
    memcpy(state, pair->value.data, self->fold->state_size);
    quern_bytes value = self->fold->traits->repeated_value(state);
    cells[1] = (quern_value){QUERN_BYTES, .bytes = value.data ? value : quern_text("")};
    for (int64_t count = state[0]; count; count--)
        qn_trace_row(self->trace, self->step, cells, 2);
}

static bool next_traced(qn_cursor *cursor)
{
    qn_traced_cursor *self = (qn_traced_cursor *)cursor;
    bool moved = self->source->next(self->source);
    *cursor = *self->source;
    cursor->next = next_traced;
    cursor->next_singles = NULL;
    if (!moved)
        return false;
    const qn_pair *pair = &cursor->pair;
    short_text room;
    quern_value cells[2] = {{QUERN_BYTES, .bytes = qn_skip(pair->key, self->prefix_bytes)}};
    if (pair->type == QN_STATE && qn_fold_counts_repeats(self->fold)) {
        trace_repeats(self, cells, pair);
        return true;
    }
    if (self->trace->counts[self->step] < self->trace->limit) {
        room = (short_text){0};
        if (pair->type == QN_STATE && self->fold)
            cells[1] = show_state(self->fold, pair->value, &room);
        else
            qn_value_unpack(pair, &cells[1]);
    }
    qn_trace_row(self->trace, self->step, cells, QN_COUNT_OF(cells));
    return true;
}

qn_cursor *qn_trace_cursor(qn_traced_cursor *traced)
{
    traced->cursor = (qn_cursor){.next = next_traced};
    return &traced->cursor;
}
