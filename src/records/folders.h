/* folders.h: folders named NAME=VALUE, in which Hive, Spark and others keep a table's partitions.
 *
 * Each such folder below a named input gives the rows under it a column. A byte that a file system
 * might misread is written as % and two hexadecimal digits, and a null has a name of its own. */
#ifndef QN_FOLDERS_H
#define QN_FOLDERS_H

#include "base/wire.h"
#include "store/input.h"

/* The folders between the argument that the input was found under and the input itself. */
quern_bytes qn_folders_of(const qn_input *input);

/* Takes the next folder that is named NAME=VALUE off the front of a path. Both are still escaped.
 */
bool qn_take_folder(quern_bytes *path, quern_bytes *name, quern_bytes *value);
/* Each writes at `*room`, which must hold the escaped text and a NUL, and moves it on. */
const char *qn_folder_name(quern_bytes escaped, char **room);
quern_value qn_folder_value(quern_bytes escaped, char **room);

/* Appends NAME=/ for each name that a folder of the path has, and `names` does not have yet. */
void qn_add_folder_names(qn_wire *names, quern_bytes path);

/* Appends all that the path gives to rows, and nothing else of it. */
void qn_folders_identify(quern_bytes path, qn_wire *out);

/* The most that qn_put_folder writes. */
static inline size_t qn_folder_room(quern_bytes name, quern_bytes value)
{
    return 3 * (name.size + value.size) + 32;
}

/* Writes the folder's name for a value, and returns its end. An empty value stands for null. The
 * name holds no slash, and is neither hidden nor `..`. */
char *qn_put_folder(char *to, quern_bytes name, quern_bytes value);

#endif
