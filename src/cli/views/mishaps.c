#include "cli/views/mishaps.h"

#include "base/child.h"

#include <stdlib.h>

typedef struct qn_printing {
    struct qn_printing *next;
    size_t attempt;
    qn_tail tail;
} printing;

/* The link that leads to the attempt's entry, or else ends the list. */
static printing **find(qn_mishaps *self, size_t attempt)
{
    printing **link = &self->printing;
    while (*link && (*link)->attempt != attempt)
        link = &(*link)->next;
    return link;
}

static void drop(printing **link)
{
    printing *entry = *link;
    if (entry)
        *link = entry->next;
    free(entry);
}

static void note_output(qn_mishaps *self, const quern_event *event)
{
    printing **link = find(self, event->attempt);
    if (!*link && !(*link = calloc(1, sizeof **link)))
        return;
    (*link)->attempt = event->attempt;
    qn_tail_add(&(*link)->tail, qn_bytes(event->text, event->bytes));
}

static void add(qn_mishaps *self, const quern_event *event, const printing *printed)
{
    /* Past the limit, the latest takes the last place: it may be what ended the job. */
    qn_mishap *mishap = &self->items[self->count];
    if (self->counts[event->kind]++ < QN_MISHAPS_OF_A_KIND)
        self->count++;
    else
        while ((--mishap)->kind != event->kind)
            continue;
    qn_wire_release(&mishap->text);
    *mishap = (qn_mishap){event->kind, .attempt = event->attempt};
    qn_wire_raw(&mishap->text, quern_text(event->text));
    /* A message of several lines quotes stderr already. */
    if (printed && !strchr(event->text, '\n')) {
        qn_wire_raw(&mishap->text, quern_text("; the end of its stderr:\n"));
        qn_wire_raw(&mishap->text, qn_tail_text(&printed->tail));
    }
}

void qn_mishaps_note(qn_mishaps *mishaps, const quern_event *event)
{
    quern_event_kind kind = event->kind;
    if (kind == QUERN_EVENT_OUTPUT)
        note_output(mishaps, event);
    if (kind == QUERN_EVENT_SKIPPED || kind == QUERN_EVENT_NOTICE)
        add(mishaps, event, NULL);
    if (kind == QUERN_EVENT_FAILED)
        add(mishaps, event, *find(mishaps, event->attempt));
    if (kind == QUERN_EVENT_FAILED || kind == QUERN_EVENT_FINISHED || kind == QUERN_EVENT_CANCELLED)
        drop(find(mishaps, event->attempt));
}

void qn_mishaps_release(qn_mishaps *mishaps)
{
    while (mishaps->printing)
        drop(&mishaps->printing);
    for (size_t i = 0; i < mishaps->count; i++)
        qn_wire_release(&mishaps->items[i].text);
}
