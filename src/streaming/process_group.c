#include "streaming/process_group.h"

#include "base/file.h"
#include "base/number.h"
#include "store/own_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef struct search {
    pid_t group;
    bool has_found;
} search;

/* The file reads "PID (NAME) STATE ...", and the name may hold any byte. */
static bool is_busy(pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    qn_wire text = {0};
    quern_error unused; /* the process has ended */
    bool is_read = qn_read_file(path, &text, &unused) == QUERN_OK && text.size;
    const char *name_end = is_read ? memrchr(text.data, ')', text.size) : NULL;
    bool busy = name_end && (name_end[2] == 'R' || name_end[2] == 'D');
    qn_wire_release(&text);
    return busy;
}

static quern_status look_at(void *context, int folder, const char *name, quern_error *err)
{
    (void)folder, (void)err;
    search *s = context;
    int64_t pid;
    s->has_found |= qn_parse_int(quern_text(name), &pid) && pid != getpid() &&
                    getpgid((pid_t)pid) == s->group && is_busy((pid_t)pid);
    return QUERN_OK;
}

bool qn_group_is_busy(pid_t group)
{
    search s = {group, false};
    quern_error unused; /* without /proc, silence alone decides */
    (void)qn_visit_names(AT_FDCWD, "/proc", 0, look_at, &s, &unused);
    return s.has_found;
}
