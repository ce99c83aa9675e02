/* testing.h: what the unit tests share: cmocka, seeded random numbers and a temporary folder. */
#ifndef TESTING_H
#define TESTING_H

#include <quern.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* For a call that fills `err`, which must be in scope. */
#define assert_ok(call) assert_status(call, QUERN_OK)
#define assert_status(call, wanted) check_status(call, wanted, &err, __FILE__, __LINE__)
void check_status(quern_status got, quern_status wanted, const quern_error *err, const char *file,
                  int line);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* The same `*seed` gives the same numbers. */
uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t bound);

/* The number in an environment variable, for a longer or a replayed run of a seeded test. */
uint64_t number_from_environment(const char *name, uint64_t otherwise);
/* Sanitizers multiply time and memory, so seeded tests take fewer rounds under them. */
bool is_sanitized(void);

/* A cmocka set-up and tear-down: the test runs in an empty folder, which is also $TMPDIR. */
int enter_temporary_folder(void **state);
int leave_temporary_folder(void **state);
#define test_in_folder(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, enter_temporary_folder, leave_temporary_folder)

/* The same on a file system in memory, for a test that makes thousands of files. */
int enter_memory_folder(void **state);
#define test_in_memory_folder(test)                                                                \
    cmocka_unit_test_setup_teardown(test, enter_memory_folder, leave_temporary_folder)

void write_file(const char *path, quern_bytes content);
void assert_file_holds(const char *path, quern_bytes content);
size_t count_entries(const char *folder);

#endif
