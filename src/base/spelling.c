#include "base/spelling.h"

#include "base/bytes.h"

/* Edits that turn one into the other, a swap of neighbours being one; more than `most` if it is
 * more. */
static size_t distance(const char *a, const char *b, size_t most)
{
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b);
    if (most == 0)
        return 1;
    size_t least = qn_min(distance(a + 1, b, most - 1), distance(a, b + 1, most - 1));
    least = qn_min(least, distance(a + 1, b + 1, most - 1));
    if (a[0] == b[1] && a[1] == b[0])
        least = qn_min(least, distance(a + 2, b + 2, most - 1));
    return 1 + least;
}

const char *qn_likely_meant(const char *typed, const char *const *names)
{
    const char *best = NULL;
    size_t most = strlen(typed) > 4 ? 2 : 1, least = most + 1;
    for (; *names; names++) {
        size_t edits = qn_starts_with(quern_text(*names), quern_text(typed))
                           ? 1
                           : distance(typed, *names, most);
        if (edits < least) {
            least = edits;
            best = *names;
        }
    }
    return best;
}
