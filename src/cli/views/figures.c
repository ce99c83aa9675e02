#include "cli/views/figures.h"

#include "base/bytes.h"

#include <inttypes.h>
#include <stdio.h>

qn_figure qn_figure_printf(const char *format, ...)
{
    qn_figure figure;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

typedef struct unit {
    const char *name;
    double bytes;
    int places;
} unit;

static unit unit_for(uint64_t bytes)
{
    static const char *const names[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double scale = 1;
    size_t i = 0;
    for (; (double)bytes / scale >= 999.5; i++)
        scale *= 1000;
    return (unit){names[i], scale, i && (double)bytes / scale < 99.95};
}

qn_figure qn_figure_of_size(uint64_t bytes)
{
    unit u = unit_for(bytes);
    return qn_figure_printf("%.*f %s", u.places, (double)bytes / u.bytes, u.name);
}

qn_figure qn_figure_of_part(uint64_t bytes, uint64_t of_bytes)
{
    unit u = unit_for(of_bytes);
    return qn_figure_printf("%.*f/%s", u.places, (double)bytes / u.bytes,
                            qn_figure_of_size(of_bytes).text);
}

qn_figure qn_figure_of_rate(uint64_t bytes, uint64_t ms)
{
    return qn_figure_printf("%s/s", qn_figure_of_size(bytes * 1000 / qn_max(ms, 1)).text);
}

qn_figure qn_figure_of_time(uint64_t ms)
{
    uint64_t seconds = (ms + 500) / 1000, minutes = seconds / 60;
    if (ms < 100)
        return qn_figure_printf("%" PRIu64 " ms", ms);
    if (ms < 9950)
        return qn_figure_printf("%.1f s", (double)ms / 1000);
    if (minutes == 0)
        return qn_figure_printf("%" PRIu64 " s", seconds);
    if (minutes < 60)
        return qn_figure_printf("%" PRIu64 " min %" PRIu64 " s", minutes, seconds % 60);
    return qn_figure_printf("%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
}

qn_figure qn_figure_of_count(uint64_t count, const char *one, const char *many)
{
    return qn_figure_printf("%" PRIu64 " %s", count, count == 1 ? one : many);
}
