#include "base/library.h"
#include "testing.h"

#include <gnu/lib-names.h>
#include <math.h>

#define MATH_FUNCTIONS(F) F(floor) F(ceil)
typedef struct math {
    MATH_FUNCTIONS(QN_LIBRARY_POINTER)
} math;
static const char *const names[] = {MATH_FUNCTIONS(QN_LIBRARY_NAME) NULL};

static void each_name_gets_its_function(void **state)
{
    quern_error err;
    math table;
    assert_ok(qn_library_load(LIBM_SO, names, &table, &err));
    assert_int_equal((int)table.floor(2.5), 2);
    assert_int_equal((int)table.ceil(2.5), 3);
}

static void what_is_missing_is_named(void **state)
{
    quern_error err;
    math table;
    assert_status(qn_library_load("libquern-absent.so.1", names, &table, &err), QUERN_FAILED);
    assert_contains(err.message, "cannot load libquern-absent.so.1");
    const char *const absent[] = {"floor", "no_such_function", NULL};
    assert_status(qn_library_load(LIBM_SO, absent, &table, &err), QUERN_FAILED);
    assert_contains(err.message, "lacks the function no_such_function");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_name_gets_its_function),
        cmocka_unit_test(what_is_missing_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
