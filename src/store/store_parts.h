/* store_parts.h: what the writer of objects needs of the store, and nobody else does. */
#ifndef QN_STORE_PARTS_H
#define QN_STORE_PARTS_H

#include "store/store.h"

qn_budget *qn_store_budget(qn_store *store);
/* Takes over `memory`, which holds a finished object. */
quern_status qn_store_keep(qn_store *store, qn_object_id id, size_t size, qn_region *memory,
                           quern_error *err);

/* The memory of a deleted object; or an empty region, if there is none. */
#define QN_LEAST_SPARE_BYTES (2 * QN_MIB)
qn_region qn_store_take_spare(qn_store *store);
void qn_store_release_spares(qn_store *store);

/* NULL if the work folder has not been needed yet. */
const char *qn_store_folder_if_made(qn_store *store);
void qn_store_delete_file(qn_store *store, qn_object_id id);

#endif
