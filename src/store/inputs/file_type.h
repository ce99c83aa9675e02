/* file_type.h: recognises archives and other files that are not text, by first bytes and name. */
#ifndef QN_FILE_TYPE_H
#define QN_FILE_TYPE_H

#include "base/error.h"

/* How much of a file's start decides its type. */
enum { QN_TYPE_HEAD_BYTES = 512 };

/* A file of a `format` cannot be read from a stream or through a decompressor. It is first copied,
 * as if it were the one member of QN_COPY. */
typedef enum qn_container { QN_NO_CONTAINER, QN_ZIP, QN_TAR, QN_COPY } qn_container;

/* "zip" or "tar"; NULL for the others. */
const char *qn_container_name(qn_container container);

typedef struct qn_file_type {
    const char *noun; /* such as "a picture" */
    /* How to get at its records. NULL if it has none, so that a folder can be read without it. */
    const char *advice;
    qn_container container;
    const char *format; /* the name of the format of rows that reads it, or NULL */
} qn_file_type;

/* `head` is the start of the file, decompressed. `name` may be NULL. Returns NULL for text. */
const qn_file_type *qn_file_type_of(quern_bytes head, const char *name);
/* Whether the name ends as that of an archive, a picture or the like does. */
bool qn_name_suggests_type(const char *name);
/* Whether that type has a `format`. */
bool qn_name_suggests_format(const char *name);
/* Ignores case. Each extension in `list` is followed by a space. */
bool qn_extension_is_in(quern_bytes extension, const char *list);

/* Fails, saying what the file is and what to do. */
quern_status qn_refuse_as_text(const qn_file_type *type, quern_error *err);

#endif
