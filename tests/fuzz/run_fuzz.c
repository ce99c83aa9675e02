/* The reader of slices, on a run that is overwritten with the input. In a file it gives the pairs
 * that were written, or stops with QUERN_DAMAGED. In memory no checksum is looked at, so there the
 * damage reaches the parser of the pairs, which must stay within their block. The input is also
 * searched as an index.
 *
 * The input is two bytes for the offset, one for the first key wanted, and then what to write. */
#include "shuffle/slices.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAIRS = 40, BLOCK_BYTES = 128, HEAD_BYTES = 3, OBJECT = 1 };

static quern_error err;

static void must(quern_status status)
{
    if (status != QUERN_OK)
        abort();
}

static qn_pair pair_number(size_t number, char key[8])
{
    static const char filler[300];
    (void)snprintf(key, 8, "key%02zu", number % 100);
    return (qn_pair){quern_text(key), qn_bytes(filler, number % 3),
                     qn_bytes(filler, number == 7 ? sizeof filler : number), QUERN_BYTES};
}

static qn_run write_run(qn_store *store, qn_wire *saved)
{
    qn_object_writer object;
    qn_run_writer writer;
    qn_object_writer_init(&object, store, OBJECT, 0);
    qn_run_writer_init(&writer, &object, NULL, BLOCK_BYTES, NULL);
    for (size_t i = 0; i < PAIRS; i++) {
        char key[8];
        qn_pair pair = pair_number(i, key);
        must(qn_run_writer_add(&writer, &pair, &err));
    }
    must(qn_run_writer_finish(&writer, saved, &err));
    must(qn_object_writer_finish(&object, &err));
    qn_run run = qn_run_load(&(qn_unwire){qn_wire_content(saved), false});
    qn_run_writer_release(&writer);
    qn_object_writer_release(&object);
    return run;
}

static void overwrite(qn_store *store, size_t offset, quern_bytes damage)
{
    qn_object object;
    qn_object_init(&object, store, OBJECT, false);
    if (object.memory.data) {
        qn_put((char *)object.memory.data + offset, damage);
        return;
    }
    char path[PATH_MAX];
    must(qn_store_path(store, OBJECT, path, &err));
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (pwrite(fd, damage.data, damage.size, (off_t)offset) < 0 || close(fd) != 0)
        abort();
}

static bool is_pair_number(const qn_pair *pair, size_t number)
{
    char key[8];
    qn_pair written = pair_number(number, key);
    return quern_equal(pair->key, written.key) && quern_equal(pair->order, written.order) &&
           quern_equal(pair->value, written.value) && pair->type == written.type;
}

static void read_run(qn_store *store, const qn_run *run, size_t first)
{
    bool is_checked = !qn_store_in_memory(store, OBJECT);
    char key[8];
    quern_bytes lower = first ? pair_number(first, key).key : quern_text("");
    qn_wire saved = {0};
    qn_run share = qn_run_share(run, &(qn_range){lower});
    qn_run_save(&share, &saved);
    _Atomic uint64_t done_bytes = 0;
    /* Damage can turn a value into a state. Slices of a few blocks have many edges. */
    qn_slices_input input = {store,
                             qn_wire_content(&saved),
                             1,
                             {lower},
                             &quern_sum,
                             .block_bytes = BLOCK_BYTES / 4,
                             .open_files = 1,
                             .done_bytes = &done_bytes,
                             .reads_ahead = first % 2};
    qn_slices slices;
    qn_cursor *pairs = &slices.cursor;
    size_t next = first;
    quern_status st = qn_slices_open(&slices, &input, &err);
    for (; st == QUERN_OK && pairs->next(pairs); next++)
        assert(!is_checked || is_pair_number(&pairs->pair, next));
    st = st == QUERN_OK ? pairs->status : st;
    assert(st == QUERN_DAMAGED || (st == QUERN_OK && (!is_checked || next == PAIRS)));
    qn_slices_release(&slices);
    qn_wire_release(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < HEAD_BYTES)
        return 0;
    qn_workdir *workdir;
    must(qn_workdir_open(&workdir, NULL, &err));
    qn_store *store;
    must(qn_store_new(&store, workdir, data[2] & 0x80 ? 0 : QN_MIB, &err));
    qn_wire saved = {0};
    qn_run run = write_run(store, &saved);
    size_t run_bytes = run.block_bytes;
    size_t offset = ((size_t)data[0] << 8 | data[1]) % run_bytes;
    overwrite(store, offset,
              qn_bytes(data + HEAD_BYTES, qn_min(size - HEAD_BYTES, run_bytes - offset)));
    read_run(store, &run, data[2] % PAIRS);
    qn_wire_release(&saved);
    qn_range range = {quern_text("key1"), quern_text("key3"), true};
    qn_run_span found = qn_index_find(qn_bytes(data, size), run_bytes, &range);
    assert(found.begin <= found.end && found.end <= run_bytes);
    qn_store_free(store);
    qn_workdir_close(workdir, false);
    return 0;
}
