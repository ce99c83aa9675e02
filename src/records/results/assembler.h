/* assembler.h: makes files of a format that is more than one row after another, as Parquet is.
 *
 * Such a format's `write` stores each row in some simple form. An assembler takes those bytes, cut
 * anywhere, and writes files that depend on the rows alone. It runs in the attempt if that writes a
 * whole file and no survey is needed, and else in the master (master/assembling_target.h).
 *
 * Call order: open; if it needs a survey, write the rows of all files and end the survey; for each
 * file, write its rows and end it; free. */
#ifndef QN_ASSEMBLER_H
#define QN_ASSEMBLER_H

#include "records/results/rows.h"

typedef struct qn_assembler {
    qn_writer writer; /* takes the rows */
    const qn_assembly *assembly;
} qn_assembler;

struct qn_assembly {
    /* Whether it must see every row before it can write any. */
    bool (*needs_survey)(const qn_row_style *style);
    /* The memory that it uses, outside any budget. */
    size_t (*cost_bytes)(size_t threads);
    /* It may start `threads` of its own. Only the caller's writes to `out`. Once `*assembler` is
     * set, it must be freed, after a failure too. */
    quern_status (*open)(qn_assembler **assembler, const qn_row_style *style, qn_writer *out,
                         size_t threads, quern_error *err);
    quern_status (*end_survey)(qn_assembler *assembler, quern_error *err);
    quern_status (*end_file)(qn_assembler *assembler, quern_error *err);
    void (*free)(qn_assembler *assembler);
};

static inline void qn_assembler_free(qn_assembler *assembler)
{
    if (assembler)
        assembler->assembly->free(assembler);
}

#endif
