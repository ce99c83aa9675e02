/* file.h: reading and writing files. Short transfers and interrupted calls are retried.
 *
 * An error message gives only the cause. The caller knows the file's name, and adds it. */
#ifndef QN_FILE_H
#define QN_FILE_H

#include "base/wire.h"

/* QUERN_CLOSED if the other end of a pipe has gone. */
quern_status qn_write_all(int fd, quern_bytes bytes, quern_error *err);

/* On ext4, a large write is a quarter quicker if its blocks are allocated first, all at once. Other
 * file systems may lose by that. The second call is only a hint, for the next write of `size`. */
bool qn_gains_by_preallocation(int fd);
void qn_preallocate(int fd, size_t size);

/* `*got` is short of `size` only at the end of the file. */
quern_status qn_read_at(int fd, char *into, size_t size, uint64_t offset, size_t *got,
                        quern_error *err);

/* The start of a file, in `room`. Empty if it cannot be read. */
quern_bytes qn_read_head(const char *path, char *room, size_t size);

/* Appends a whole file to `content`. These three name the path in their messages. */
quern_status qn_read_file(const char *path, qn_wire *content, quern_error *err);
/* QUERN_NO_MEMORY for a file of over `most_bytes`. */
quern_status qn_read_file_within(const char *path, size_t most_bytes, qn_wire *content,
                                 quern_error *err);
/* Makes a private file that must not exist yet. It is not synced. */
quern_status qn_write_new_file(const char *path, quern_bytes content, quern_error *err);

/* Opens a private file in `folder` that has no name, and so is gone once it is closed. */
quern_status qn_open_unnamed_file(const char *folder, int *fd, quern_error *err);

#endif
