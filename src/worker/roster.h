/* roster.h: a list of texts that owns them: hosts, paths, or the words of a command.
 *
 * Start from {0}. Running out of memory sticks, so a list is made first and checked once. */
#ifndef QN_ROSTER_H
#define QN_ROSTER_H

#include "base/bytes.h"
#include "base/error.h"

typedef struct qn_roster {
    char **items; /* NULL follows the last */
    size_t count, capacity;
    bool failed;
} qn_roster;

/* Each returns the roster's copy, or "" after a failure. */
const char *qn_roster_add(qn_roster *roster, const char *format, ...) QUERN_PRINTF(2);
const char *qn_roster_add_bytes(qn_roster *roster, quern_bytes bytes);
/* `items` may be NULL. */
void qn_roster_add_all(qn_roster *roster, const char *const *items);
quern_status qn_roster_check(const qn_roster *roster, quern_error *err);
void qn_roster_release(qn_roster *roster);

static inline const char *const *qn_roster_items(const qn_roster *roster)
{
    static const char *const none[] = {NULL};
    return roster->items ? (const char *const *)roster->items : none;
}

#endif
