#include "testing.h"

#include "base/file.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void check_status(quern_status got, quern_status wanted, const quern_error *err, const char *file,
                  int line)
{
    if (got == wanted)
        return;
    print_error("status %d, not %d: %s\n", got, wanted, got == QUERN_OK ? "" : err->message);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" lacks \"%s\"\n", text, part);
    _fail(file, line);
}

uint64_t random_next(uint64_t *seed)
{
    uint64_t x = *seed += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93U;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93U;
    return x ^ (x >> 32);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}

uint64_t number_from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

bool is_sanitized(void)
{
    const char *sanitizers = getenv("QUERN_SANITIZE");
    return sanitizers && *sanitizers;
}

static int enter_new_folder(void **state, const char *pattern)
{
    char *folder = strdup(pattern);
    *state = folder;
    return !folder || !mkdtemp(folder) || chdir(folder) != 0 || setenv("TMPDIR", folder, 1) != 0;
}

int enter_temporary_folder(void **state)
{
    return enter_new_folder(state, "/tmp/quern-test-XXXXXX");
}

int enter_memory_folder(void **state)
{
    return enter_new_folder(state, "/dev/shm/quern-test-XXXXXX");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int leave_temporary_folder(void **state)
{
    int failed = chdir("/") != 0 || nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0;
    free(*state);
    return failed || unsetenv("TMPDIR") != 0;
}

void write_file(const char *path, quern_bytes content)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    if (content.size)
        assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
}

void assert_file_holds(const char *path, quern_bytes content)
{
    quern_error err;
    qn_wire found = {0};
    assert_ok(qn_read_file(path, &found, &err));
    assert_int_equal(found.size, content.size);
    assert_memory_equal(found.data, content.data, content.size);
    qn_wire_release(&found);
}

size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    size_t count = 0;
    while (listing && readdir(listing))
        count++;
    assert_true(listing && closedir(listing) == 0);
    return count - 2;
}
