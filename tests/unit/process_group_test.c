#include "base/child.h"
#include "streaming/process_group.h"
#include "testing.h"

#include <signal.h>
#include <unistd.h>

static bool becomes(pid_t group, bool busy)
{
    for (int i = 0; i < 6000; i++, usleep(10000))
        if (qn_group_is_busy(group) == busy)
            return true;
    return false;
}

static void a_group_is_busy_only_while_one_of_its_processes_runs(void **state)
{
    (void)state;
    quern_error err;
    qn_child child;
    const char *const argv[] = {"sh", "-c", "while :; do :; done & wait", NULL};
    assert_ok(qn_child_start(&child, &(qn_child_spec){argv, .group = QN_CHILD_OWN_GROUP}, &err));
    bool ran = becomes(child.pid, true);
    qn_child_signal(&child, SIGSTOP);
    bool stopped = becomes(child.pid, false);
    qn_child_release(&child);
    assert_true(ran);
    assert_true(stopped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_is_busy_only_while_one_of_its_processes_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
