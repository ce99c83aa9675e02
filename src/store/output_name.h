/* output_name.h: checks an output's name before anything is written there. */
#ifndef QN_OUTPUT_NAME_H
#define QN_OUTPUT_NAME_H

#include "base/error.h"

#include <limits.h>

/* QUERN_USAGE if the name promises a format that quern does not write, or is that of a database's
 * file, or another than the results' `format`. If that is "text" or NULL, they may well be the XML
 * that the name says. Messages name the path. */
quern_status qn_check_output_name(const char *path, const char *format, quern_error *err);

/* Whether the two paths lead to one name, which need not exist. Either may be NULL. Standard output
 * and other descriptors are no place. */
bool qn_is_same_place(const char *a, const char *b);
/* Whether `path` exists in the folder, at any depth. */
bool qn_is_under(const char *path, const char *folder);
/* Whether standard input comes from this regular file, as after `< PATH`. */
bool qn_is_standard_input(const char *path);
/* If the input is standard input, and that comes from a regular file, gives the file's path. */
bool qn_find_redirected_file(const char *input, char path[PATH_MAX]);

#endif
