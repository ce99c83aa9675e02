#include "scene.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

void check_shell(const char *file, int line, const char *format, ...)
{
    char command[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    pid_t shell;
    int status;
    if (posix_spawnp(&shell, "sh", NULL, NULL, (char *[]){"sh", "-ec", command, NULL}, environ) ==
            0 &&
        waitpid(shell, &status, 0) == shell && status == 0)
        return;
    print_error("failed: %s\n", command);
    _fail(file, line);
}

void give_up_privilege(void)
{
    if (getuid() == 0)
        assert_true(chown(".", NOBODY, NOBODY) == 0 && seteuid(NOBODY) == 0);
}

void regain_privilege(void)
{
    assert_int_equal(seteuid(getuid()), 0);
}

void run_and_kill(void (*act)(void))
{
    pid_t child = fork();
    if (child == 0) {
        act();
        (void)raise(SIGKILL);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

int redirect(int standard, int fd)
{
    (void)fflush(stdout);
    int before = dup(standard);
    assert_int_equal(dup2(fd, standard), standard);
    close(fd);
    return before;
}

void limit_file_size(uint64_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}
