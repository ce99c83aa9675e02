/* For LD_PRELOAD: kills the process at its sync number $DIE_AT_SYNC, counting from 1. Whatever must
 * survive a crash is followed by a sync, so these are the moments between the steps of a commit. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long sync_count;

int fsync(int fd)
{
    const char *fatal = getenv("DIE_AT_SYNC");
    if (fatal && ++sync_count == strtol(fatal, NULL, 10))
        kill(getpid(), SIGKILL);
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}
