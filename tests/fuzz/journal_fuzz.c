/* However a journal is damaged, it opens, and gives only values that were added. The input is two
 * bytes that add up to an offset, and then what to write there. */
#include "base/file.h"
#include "master/journal.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const values[] = {"first", "", "the third value", "last"};

static qn_journal *open_journal(const char *folder)
{
    quern_error err;
    qn_journal *journal;
    qn_journal_state state;
    quern_status st =
        qn_journal_open(&journal, folder, (qn_digest){1, 2}, quern_text("plan"), &state, &err);
    assert(st == QUERN_OK && quern_equal(qn_journal_plan(journal), quern_text("plan")));
    return journal;
}

static void fill(const char *folder)
{
    quern_error err;
    qn_journal *journal = open_journal(folder);
    for (size_t i = 0; i < QN_COUNT_OF(values); i++) {
        quern_status st = qn_journal_add(journal, (qn_digest){i, 0}, quern_text(values[i]), &err);
        assert(st == QUERN_OK);
    }
    qn_journal_close(journal);
}

static void check(const char *folder)
{
    quern_error err;
    qn_journal *journal = open_journal(folder);
    for (size_t i = 0; i < QN_COUNT_OF(values); i++) {
        qn_wire value = {0};
        bool found;
        quern_status st = qn_journal_take(journal, (qn_digest){i, 0}, &value, &found, &err);
        assert(st == QUERN_OK);
        assert(!found || quern_equal(qn_wire_content(&value), quern_text(values[i])));
        qn_wire_release(&value);
    }
    qn_journal_close(journal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char folder[] = "/tmp/quern-fuzz-XXXXXX";
    if (size < 2)
        return 0;
    if (!mkdtemp(folder))
        abort();
    fill(folder);
    qn_wire path = {0};
    qn_wire_printf(&path, "%s/" QN_JOURNAL_NAME, folder);
    int fd = open(path.data, O_WRONLY | O_CLOEXEC);
    if (pwrite(fd, data + 2, size - 2, data[0] + data[1]) < 0 || close(fd) != 0)
        abort();
    check(folder);
    if (unlink(path.data) != 0 || rmdir(folder) != 0)
        abort();
    qn_wire_release(&path);
    return 0;
}
