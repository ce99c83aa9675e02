/* report_page.h: the page of --report: the files in report/, and the facts that they show. */
#ifndef QN_REPORT_PAGE_H
#define QN_REPORT_PAGE_H

#include "cli/views/chronicle.h"
#include "cli/views/heavy_keys.h"
#include "cli/views/mishaps.h"
#include "store/target.h"

/* What the page needs beyond the chronicle. */
typedef struct qn_page_facts {
    const char *command; /* without its arguments, which may hold a password */
    qn_wire names;       /* a text, or NULL, for each task */
    size_t name_count;
    qn_heavy_keys keys;
    qn_mishaps mishaps;
} qn_page_facts;

/* Commits the target. */
quern_status qn_write_page(qn_target *target, const qn_chronicle *chronicle,
                           const qn_page_facts *facts, quern_error *err);

#endif
