/* output_feed.h: hands the accepted pieces to the publisher, in the order of the output.
 *
 * It asks for a lost piece to be made again, and holds tasks back while the publisher lags. */
#ifndef QN_OUTPUT_FEED_H
#define QN_OUTPUT_FEED_H

#include "db/table_target.h"
#include "master/inputs.h"
#include "master/publisher.h"
#include "master/results.h"

/* Pieces of side outputs, by output and then in order. No task can make them again. */
typedef struct qn_side_pieces {
    qn_delivery *items;
    size_t count, capacity;
} qn_side_pieces;

/* Start from the first three members, and start `publisher`. */
typedef struct qn_output_feed {
    qn_results *results;
    const qn_inputs *inputs;
    qn_destination *destination;
    qn_publisher *publisher;

    /* A pipeline's outputs appear together, so each step leaves its side outputs to the next. */
    bool leaves_sides;
    qn_side_pieces inherited;
    size_t next_inherited;

    size_t next_output; /* with `next_task`, the next piece to hand over */
    uint32_t next_task;
    size_t chunks_published;
    uint32_t limit; /* the first task that may not start, as the scheduler was last told */
    bool has_results, output_lags;
} qn_output_feed;

/* Hands over what is ready, and acts on the publisher's news. */
quern_status qn_publish(qn_output_feed *feed, bool *committed, quern_error *err);
/* Before any is handed over: takes pieces that another step has left. Its outputs are this one's
 * after the first `outputs_before`. */
quern_status qn_inherit_sides(qn_output_feed *feed, const qn_side_pieces *left,
                              size_t outputs_before, quern_error *err);
/* After the commit of a feed that `leaves_sides`: lists what it has left. */
quern_status qn_list_left_sides(const qn_output_feed *feed, qn_side_pieces *left, quern_error *err);
/* The task has been made again with another result, so all that came of the old one is redone.
 * Fails if some of that has already been shown. */
quern_status qn_start_over_after(qn_output_feed *feed, uint32_t task, quern_error *err);

#endif
