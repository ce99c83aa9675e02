/* library.h: loading a heavy shared library when it is first needed.
 *
 * Linking ICU, libcurl or libpq would add milliseconds to every start. A module lists the functions
 * that it calls, once, and keeps the table in an object of its own:
 *
 *     #define PQ_FUNCTIONS(F) F(PQconnectdb) F(PQfinish)
 *     typedef struct pq { PQ_FUNCTIONS(QN_LIBRARY_POINTER) } pq;
 *     static const char *const names[] = {PQ_FUNCTIONS(QN_LIBRARY_NAME) NULL};
 *
 *     QN_TRY(qn_library_load("libpq.so.5", names, &source->pq, err));
 *     source->pq.PQconnectdb(uri);
 */
#ifndef QN_LIBRARY_H
#define QN_LIBRARY_H

#include "base/error.h"

/* Both follow a header that renames its functions by macro, as ICU's does. */
#define QN_LIBRARY_POINTER(function) __typeof__(function) *(function);
#define QN_LIBRARY_NAME(function) QN_QUOTE(function),
#define QN_QUOTE(text) #text

/* Fills `table` with one function pointer for each name. Any thread may call it, any number of
 * times; the library stays loaded, so there is nothing to release. */
quern_status qn_library_load(const char *file, const char *const *names, void *table,
                             quern_error *err);

#endif
