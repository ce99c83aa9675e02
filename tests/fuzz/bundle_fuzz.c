/* Whatever a bundle holds, unpacking it makes nothing outside its folder. */
#include "store/bundle.h"
#include "store/own_folder.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct input_reader {
    qn_reader reader;
    quern_bytes rest;
} input_reader;

static quern_status read_input(qn_reader *reader, char *into, size_t size, size_t *got,
                               quern_error *err)
{
    (void)err;
    input_reader *input = (input_reader *)reader;
    *got = qn_min(size, input->rest.size);
    qn_put(into, qn_bytes(input->rest.data, *got));
    input->rest = qn_skip(input->rest, *got);
    return QUERN_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const qn_reader_ops ops = {.read = read_input};
    char outer[] = "/tmp/quern-fuzz-XXXXXX", folder[PATH_MAX];
    quern_error err;
    if (!size)
        return 0;
    if (!mkdtemp(outer) || qn_path_join(folder, outer, "inner", &err) != QUERN_OK ||
        mkdir(folder, 0700) != 0)
        abort();
    input_reader input = {{&ops}, qn_bytes(data, size)};
    (void)qn_bundle_unpack(&input.reader, folder, &err);
    if (qn_delete_tree(folder, &err) != QUERN_OK || rmdir(outer) != 0)
        abort();
    return 0;
}
