/* Any bytes load as an order or an outcome, or are refused. What loads can be walked as the master
 * and the attempts do, and comes back the same when it is saved and loaded again. */
#include "records/splits/split.h"
#include "task/job/counters.h"
#include "task/job/task_spec.h"

#include <assert.h>

static bool resave_spec(quern_bytes message, qn_wire *saved)
{
    quern_error err;
    qn_task_spec spec;
    if (qn_task_spec_load(&spec, message, &err) != QUERN_OK)
        return false;
    qn_wire description = {0};
    qn_split_describe(spec.split, &description);
    qn_wire_release(&description);
    for (qn_unwire skips = {spec.skips, false}; skips.rest.size;)
        qn_place_load(&skips);
    qn_task_spec_save(&spec, saved);
    return true;
}

static bool resave_outcome(quern_bytes message, qn_wire *saved)
{
    quern_error err;
    qn_outcome outcome;
    if (qn_outcome_load(&outcome, message, &err) != QUERN_OK)
        return false;
    qn_unwire runs = {outcome.runs, false};
    for (size_t i = 0; i < outcome.run_count; i++)
        qn_run_load(&runs);
    qn_counters counters = {0};
    (void)qn_counters_add_saved(&counters, outcome.counters, &err);
    qn_counters_release(&counters);
    qn_sample sample;
    quern_bytes bounds[3];
    qn_sample_init(&sample, 8);
    qn_sample_add_saved(&sample, outcome.sample);
    (void)qn_sample_bounds(&sample, QN_COUNT_OF(bounds), (const double[]){0.5, 0.3, 0.2}, bounds,
                           &err);
    qn_sample_release(&sample);
    qn_outcome_save(&outcome, saved);
    return true;
}

static void check(bool (*resave)(quern_bytes, qn_wire *), quern_bytes message)
{
    qn_wire once = {0}, twice = {0};
    if (resave(message, &once)) {
        bool loads = resave(qn_wire_content(&once), &twice);
        assert(loads && quern_equal(qn_wire_content(&once), qn_wire_content(&twice)));
    }
    qn_wire_release(&once);
    qn_wire_release(&twice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check(resave_spec, qn_bytes(data, size));
    check(resave_outcome, qn_bytes(data, size));
    return 0;
}
