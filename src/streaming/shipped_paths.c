#include "streaming/shipped_paths.h"

#include "base/take.h"
#include "base/wire.h"

#include <stdlib.h>

#define BETWEEN_WORDS " \t\n|&;<>()`'\"="

static bool starts_with_moved_path(const char *at, const char *moved)
{
    for (quern_bytes rest = quern_text(moved); rest.size;) {
        quern_bytes path = qn_take_until(&rest, '\n');
        if (path.size && strncmp(at, path.data, path.size) == 0 &&
            strchr(BETWEEN_WORDS, at[path.size]))
            return true;
    }
    return false;
}

const char *qn_follow_shipped_paths(quern_task *task, const char *text)
{
    const char *moved = getenv("QUERN_MOVED"), *root = getenv("QUERN_SHIPPED");
    if (!moved || !root)
        return text;
    QN_SCOPED(qn_wire) changed = {0};
    for (const char *at = text; *at; at++) {
        if ((at == text || strchr(BETWEEN_WORDS, at[-1])) && starts_with_moved_path(at, moved))
            qn_wire_raw(&changed, quern_text(root));
        qn_wire_raw(&changed, qn_bytes(at, 1));
    }
    if (changed.failed)
        quern_fail(task, "out of memory");
    char *copy = changed.failed ? NULL : quern_alloc(task, changed.size + 1);
    if (!copy)
        return text;
    *qn_put(copy, qn_wire_content(&changed)) = '\0';
    return copy;
}
