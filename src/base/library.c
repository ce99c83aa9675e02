#include "base/library.h"

#include <dlfcn.h>

quern_status qn_library_load(const char *file, const char *const *names, void *table,
                             quern_error *err)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return qn_error(err, QUERN_FAILED, "cannot load %s: %s", file, dlerror());
    quern_status status = QUERN_OK;
    for (size_t i = 0; names[i] && status == QUERN_OK; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            status = qn_error(err, QUERN_FAILED, "%s lacks the function %s", file, names[i]);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    dlclose(library);
    return status;
}
