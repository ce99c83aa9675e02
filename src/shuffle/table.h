/* table.h: the hash table of a fold. It finds the entry that holds a key's state, and merges later
 * states into it.
 *
 * The table is only an index. The entries stay in the buffer, in the order in which their keys
 * first came. So common keys share cache lines, and growing the table moves no entry. */
#ifndef QN_TABLE_H
#define QN_TABLE_H

#include "base/memory.h"
#include "shuffle/entry.h"
#include "shuffle/fold_traits.h"

/* Entries enough to hide a cache miss, and few enough to stay in the first cache. */
enum { QN_BATCH_BYTES = 8192, QN_BATCH_ENTRIES = QN_BATCH_BYTES / sizeof(qn_entry) };

typedef struct qn_table {
    const quern_fold *fold;
    quern_task *task;  /* for the fold */
    uint64_t seeds[2]; /* random, so that no input can be made to collide */
    qn_region slots;
    size_t slot_count, key_count;
} qn_table;

/* Entries in one block of memory: the table holds those before `settled`, and the rest are new. */
typedef struct qn_entries {
    char *base;
    size_t settled, end;
    size_t count; /* of the settled entries */
    size_t new_count;
    size_t added; /* entries ever settled or merged */
} qn_entries;

void qn_table_init(qn_table *table, const quern_fold *fold, quern_task *task, qn_budget *budget);
/* Forgets every key. */
void qn_table_clear(qn_table *table);
void qn_table_release(qn_table *table);

/* Makes room for `more` keys, in at most `limit_bytes`. QUERN_NO_MEMORY leaves the table empty. */
quern_status qn_table_reserve(qn_table *table, const qn_entries *entries, size_t more,
                              size_t limit_bytes, quern_error *err);

/* Merges each new entry into its key's entry, or else moves it down to be that entry. There are at
 * most QN_BATCH_ENTRIES of them. */
void qn_table_settle(qn_table *table, qn_entries *entries);

#endif
