#include "cli/views/pace.h"

enum { WINDOW_MS = 5000, LEAST_WINDOW_MS = 400 };
/* A split reads whole records, so it may miss its plan a little without being compressed. */
#define COMPRESSED_RATIO 1.2
#define LEAST_COMPRESSED_BYTES (256 * QN_KIB)

/* How many bytes a task reads for each that was planned; 0 if that is over 1 and not yet known. */
static double expansion(const qn_chronicle *chronicle, const qn_past_stage *stage)
{
    double ratio =
        (double)stage->tallied_read_bytes / (double)qn_max(stage->tallied_planned_bytes, 1);
    if (ratio > COMPRESSED_RATIO || (ratio > 0 && ratio < 1 / COMPRESSED_RATIO))
        return ratio;
    for (size_t i = 0; stage->phase == QUERN_MAP && i < stage->task_count; i++) {
        const qn_past_task *task = &chronicle->tasks[stage->first_task + i];
        if (!task->is_done && task->read_bytes > LEAST_COMPRESSED_BYTES &&
            (double)task->read_bytes > COMPRESSED_RATIO * (double)task->planned_bytes)
            return 0;
    }
    return 1;
}

static uint64_t planned_bytes_passed(const qn_chronicle *chronicle, const qn_past_stage *stage,
                                     double ratio)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < stage->task_count; i++) {
        const qn_past_task *task = &chronicle->tasks[stage->first_task + i];
        bytes += task->is_done
                     ? task->planned_bytes
                     : qn_min(task->planned_bytes, (uint64_t)((double)task->read_bytes / ratio));
    }
    return bytes;
}

void qn_pace_update(qn_pace *pace, const qn_chronicle *chronicle)
{
    const qn_past_stage *stage = qn_latest_stage(chronicle);
    if (pace->stage_count != chronicle->stage_count)
        *pace =
            (qn_pace){chronicle->stage_count, {stage->begin_ms, 0}, .newer = {stage->begin_ms, 0}};
    bool is_open = chronicle->awaits_input && chronicle->stage_count == 1;
    uint64_t planned_bytes = is_open ? chronicle->input_bytes : stage->planned_bytes;
    double ratio = expansion(chronicle, stage);
    pace->knows_share = planned_bytes && ratio > 0;
    pace->total_bytes = ratio == 1 && planned_bytes ? qn_max(planned_bytes, stage->read_bytes) : 0;
    pace->now = (qn_pace_mark){chronicle->now_ms, qn_max(stage->read_bytes, pace->now.read_bytes)};
    pace->share = 0;
    if (pace->knows_share)
        pace->share = (double)qn_min(planned_bytes_passed(chronicle, stage, ratio), planned_bytes) /
                      (double)planned_bytes;
    if (pace->now.time_ms - pace->newer.time_ms >= WINDOW_MS) {
        pace->older = pace->newer;
        pace->newer = pace->now;
    }

    uint64_t window_ms = pace->now.time_ms - pace->older.time_ms;
    uint64_t window_bytes = pace->now.read_bytes - pace->older.read_bytes;
    pace->left_ms = 0;
    if (pace->share > 0 && window_bytes && window_ms >= LEAST_WINDOW_MS) {
        double left_bytes = (double)pace->now.read_bytes * (1 / pace->share - 1);
        pace->left_ms = (uint64_t)(left_bytes / (double)window_bytes * (double)window_ms);
    }
}
