#include "cli/views/steps.h"

#include "cli/views/json_text.h"

static json_t *json_of_step(const qn_history *history, const qn_past_step *step)
{
    json_t *reads = json_array();
    for (size_t i = 0; i < step->source_count; i++)
        json_array_append_new(reads, json_integer((json_int_t)step->sources[i]));
    bool is_latest = step == &history->steps[history->step_count - 1];
    uint64_t end_ms = is_latest ? history->now_ms : step[1].begin_ms;
    return json_pack("{s:o, s:o, s:I, s:I, s:b, s:f}", "title", qn_json_of_text(step->title),
                     "reads", reads, "rows_in", (json_int_t)step->rows_in, "rows_out",
                     (json_int_t)step->rows_out, "inside_neighbour",
                     !step->has_stage && step->rows_in, "seconds",
                     (double)(end_ms - step->begin_ms) / 1000);
}

json_t *qn_json_of_steps(const qn_history *history)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < history->step_count; i++)
        if (json_array_append_new(steps, json_of_step(history, &history->steps[i])) != 0) {
            json_decref(steps);
            return NULL;
        }
    return steps;
}
