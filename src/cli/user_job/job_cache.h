/* job_cache.h: the user's private folder of compiled jobs.
 *
 * An entry is a folder named by the digest of what it was made from. A file in it is written under
 * another name and then renamed, so runs may race to make it. */
#ifndef QN_JOB_CACHE_H
#define QN_JOB_CACHE_H

#include "base/hash.h"
#include "store/path.h"

/* Finds or makes the cache, and refuses one in which another user could plant code. */
quern_status qn_cache_open(char cache[PATH_MAX], quern_error *err);

typedef struct qn_cache_entry {
    char folder[PATH_MAX];
    char file[PATH_MAX];
    char draft[PATH_MAX]; /* a new name to write the file under */
    bool is_made;
} qn_cache_entry;

/* Looks for the file `name` in the entry for `key`, which then stays until this process ends. */
quern_status qn_cache_find(qn_cache_entry *entry, const char *cache, qn_digest key,
                           const char *name, quern_error *err);
/* Turns the draft into the file. */
quern_status qn_cache_keep(const qn_cache_entry *entry, quern_error *err);

/* Deletes the entries that were used longest ago, beyond a fixed number. */
void qn_cache_trim(const char *cache);

#endif
