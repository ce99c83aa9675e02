/* spelling.h: suggestions for a mistyped name. */
#ifndef QN_SPELLING_H
#define QN_SPELLING_H

/* Of `names`, which NULL ends, the one that `typed` is most likely a slip for, or NULL. */
const char *qn_likely_meant(const char *typed, const char *const *names);

#endif
