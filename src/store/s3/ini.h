/* ini.h: looking up a setting in the text of AWS's `config` and `credentials` files. */
#ifndef QN_INI_H
#define QN_INI_H

#include "base/bytes.h"

/* [KIND NAME], or [NAME] where `kind` is "". */
typedef struct qn_ini_section {
    quern_bytes text; /* of the whole file */
    const char *kind;
    quern_bytes name;
} qn_ini_section;

bool qn_ini_has_section(qn_ini_section section);

/* The last value of `key`, or no bytes. With a `group` other than "", the key is one of those
 * indented under the line `GROUP =`. */
quern_bytes qn_ini_find(qn_ini_section section, const char *group, const char *key);

#endif
