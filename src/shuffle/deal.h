/* deal.h: takes the entries of a map task's buffer, and writes runs of them without sorting.
 *
 * Call order: init; deal whenever the buffer is full; deal once more to end the run; release. */
#ifndef QN_DEAL_H
#define QN_DEAL_H

#include "shuffle/buffer.h"
#include "shuffle/fences.h"
#include "shuffle/run.h"

typedef struct qn_dealer {
    qn_buffer *buffer;
    qn_run_writer *writer;
    qn_wire *runs;
    size_t limit_bytes; /* for the buffer and the dealer together */
    bool fills_up;      /* for runs as long as can be, though they are slower to deal */

    qn_fences fences;
    struct qn_bin *bins; /* one more than the fences; NULL until those are chosen */
    qn_region chunks;    /* that the bins are made of */
    size_t used_bytes, chunk_bytes;
    qn_buffer sorter;  /* for a bin that is too large for a block */
    size_t sort_bytes; /* what the largest bin would take there */
    bool is_uneven;    /* much of the last run had to be sorted */
} qn_dealer;

/* Sets the limits of the buffer, which is empty. Each run is saved to `runs`. */
void qn_dealer_init(qn_dealer *dealer, qn_buffer *buffer, qn_run_writer *writer, qn_wire *runs,
                    size_t limit_bytes, bool fills_up);
/* The dealer stays usable, if its run has ended. */
void qn_dealer_release(qn_dealer *dealer);

/* Clears the buffer. Or, once and unless `ends_run`, it may raise the buffer's limit instead. */
quern_status qn_deal(qn_dealer *dealer, bool ends_run, quern_error *err);

/* Sorted pairs are a run too. The caller finishes it. */
quern_status qn_write_sorted(qn_cursor *pairs, qn_run_writer *writer, quern_error *err);

#endif
