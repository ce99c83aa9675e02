/* The upstream gets an attempt of its own, which draws on the same budget. It writes its rows as it
 * would for a dataset, and the dataset's parser reads them. So neither job can tell that nothing is
 * stored. */
#include "task/attempt/upstream.h"

#include "task/attempt/attempt.h"

/* The rows' offsets must ascend through the input, so each task counts from far past the last. */
enum { OFFSET_BITS = 40 };

typedef struct handover {
    qn_writer writer;
    qn_attempt *upstream;
    qn_feed *feed;
    qn_parser *parser;
    qn_window window;
} handover;

/* The rows are whole, and have slack after them. */
static quern_status take_rows(qn_writer *writer, quern_bytes rows, quern_error *err)
{
    handover *self = (handover *)writer;
    qn_aside aside = qn_set_record_aside(self->upstream);
    self->window.bytes = rows;
    quern_status st =
        self->parser->ops->parse(self->parser, &self->window, UINT64_MAX, self->feed, err);
    qn_take_record_back(self->upstream, aside);
    if (st == QUERN_OK && *self->feed->status != QUERN_OK)
        return qn_error(err, *self->feed->status, "the next step has failed");
    return st;
}

static void save_tallies(qn_attempt *attempt, const qn_attempt *upstream)
{
    QN_SCOPED(qn_wire) counters = {0};
    qn_counters_save(&upstream->counters, &counters);
    qn_wire *tallies = &attempt->upstream_tallies;
    qn_wire_raw(tallies, qn_wire_content(&upstream->upstream_tallies));
    qn_tally_save(upstream->outcome.depth,
                  (qn_tally){qn_wire_content(&counters), qn_wire_content(&upstream->notes)},
                  tallies);
    qn_wire_raw(&attempt->trace.notes, qn_wire_content(&upstream->trace.notes));
    tallies->failed |= counters.failed || upstream->notes.failed || upstream->trace.notes.failed ||
                       upstream->upstream_tallies.failed;
}

/* Only the upstream knows how the split was read. */
static void take_outcome(qn_attempt *attempt, const qn_attempt *upstream)
{
    qn_outcome *own = &attempt->outcome;
    if (attempt->status == QUERN_OK && upstream->status != QUERN_OK) {
        size_t depth = own->depth;
        *own = upstream->outcome;
        own->depth = depth;
        attempt->status = upstream->status;
        attempt->error = upstream->error;
    } else if (own->has_place) { /* the message shows the row instead */
        own->has_place = false;
        qn_error_prefix(&attempt->error, "%s", attempt->extent.input.path);
    }
    own->begin = upstream->outcome.begin;
    own->end = upstream->outcome.end;
    own->lines = upstream->outcome.lines;
    attempt->asked |= upstream->asked;
    save_tallies(attempt, upstream);
}

void qn_read_upstream(quern_task *task, qn_feed *feed)
{
    qn_attempt *attempt = task->attempt, upstream;
    const qn_runtime *runtime = attempt->runtime;
    _Atomic uint64_t unwatched_offset = 0; /* a crash is laid only to a record of the split */
    feed->shown_offset = &unwatched_offset;
    handover link = {{take_rows},
                     &upstream,
                     feed,
                     .window.offset = (uint64_t)attempt->spec->number << OFFSET_BITS};
    qn_attempt_init(&upstream, runtime->upstream, attempt->spec, attempt->progress);
    upstream.budget.shared = &attempt->budget;
    upstream.reach = attempt->reach;
    upstream.downstream = &link.writer;
    if (attempt->status == QUERN_OK)
        attempt->status =
            qn_parser_open(&link.parser, &attempt->link->reading, runtime->upstream_layout,
                           &attempt->budget, &attempt->error);
    if (attempt->status == QUERN_OK) {
        qn_run_phase(&upstream);
        take_outcome(attempt, &upstream);
    }
    qn_parser_close(link.parser);
    qn_attempt_release(&upstream);
    feed->shown_offset = &attempt->progress->record_offset;
}
