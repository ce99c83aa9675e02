/* Records that a separator ends: LF or CRLF, or the bytes of --record-separator. */
#include "base/take.h"
#include "records/describe/line_ends.h"

/* Only a line longer than this is cut at the job's `cut_at` bytes. */
#define UNCUT_BYTES (64 * QN_KIB)

typedef struct lines {
    qn_parser parser;
    const qn_reading *reading;
    const qn_scanner *scanner;
    quern_bytes separator;
    bool drops_return; /* before the separator */
    bool in_blocks;
    size_t max_bytes;
    bool is_cut[256];
} lines;

static const char *find_separator(const lines *self, quern_bytes bytes)
{
    return memmem(bytes.data, bytes.size, self->separator.data, self->separator.size);
}

static size_t through_last_separator(const lines *self, quern_bytes bytes)
{
    if (self->separator.size == 1)
        return qn_through_last(bytes, *self->separator.data);
    size_t size = 0;
    for (const char *found; (found = find_separator(self, qn_skip(bytes, size)));)
        size = (size_t)(found - bytes.data) + self->separator.size;
    return size;
}

/* How much of an unfinished line can go ahead as a record of its own. The cut stays clear of the
 * end, where a separator may have begun. */
static size_t through_last_cut(const lines *self, quern_bytes line)
{
    if (!self->parser.may_cut || line.size <= UNCUT_BYTES + self->parser.framing_bytes)
        return 0;
    size_t size = line.size - self->parser.framing_bytes;
    while (size && !self->is_cut[(unsigned char)line.data[size - 1]])
        size--;
    return size;
}

static size_t whole(qn_parser *parser, quern_bytes bytes)
{
    const lines *self = (lines *)parser;
    size_t size = through_last_separator(self, bytes);
    return size + through_last_cut(self, qn_skip(bytes, size));
}

/* Feeds the window's first `size` bytes as a record, and consumes `end_bytes` more. Returns false
 * if the parse must end, with `*st` set if that is for a record that is too long. */
QN_INLINE bool take(const lines *self, qn_window *window, size_t size, size_t end_bytes,
                    qn_feed *feed, quern_status *st, quern_error *err)
{
    quern_bytes record = {window->bytes.data, size};
    if (self->drops_return && size && QN_UNLIKELY(record.data[size - 1] == '\r') && end_bytes)
        record.size--;
    if (QN_UNLIKELY(record.size > self->max_bytes)) {
        *st = qn_refuse_long_record(self->reading, window->offset, err);
        return false;
    }
    if (self->in_blocks)
        record.size = size + end_bytes;
    if (!qn_feed_record(feed, record, window->offset))
        return false;
    feed->line += end_bytes != 0;
    qn_window_consume(window, size + end_bytes);
    return true;
}

static bool take_by_byte(const lines *self, qn_window *window, uint64_t stop, qn_feed *feed,
                         quern_status *st, quern_error *err)
{
    enum { STRETCH_BYTES = 8192 };
    qn_window own = *window; /* a copy, which map cannot be thought to change */
    const char *end = own.bytes.data + own.bytes.size;
    bool is_open = true;
    for (const char *text = own.bytes.data; text < end && is_open && own.offset < stop;
         text += STRETCH_BYTES) {
        uint16_t places[STRETCH_BYTES + QN_LIST_SLACK];
        size_t size = qn_min((size_t)(end - text), STRETCH_BYTES);
        size_t count =
            self->scanner->list(text, qn_divide_up(size, 64), *self->separator.data, places);
        for (size_t i = 0; i < count && places[i] < size && is_open && own.offset < stop; i++)
            is_open =
                take(self, &own, (size_t)(text + places[i] - own.bytes.data), 1, feed, st, err);
    }
    qn_window_consume(window, own.offset - window->offset);
    return is_open;
}

static bool take_by_string(const lines *self, qn_window *window, uint64_t stop, qn_feed *feed,
                           quern_status *st, quern_error *err)
{
    for (const char *found; window->offset < stop && (found = find_separator(self, window->bytes));)
        if (!take(self, window, (size_t)(found - window->bytes.data), self->separator.size, feed,
                  st, err))
            return false;
    return true;
}

/* Takes the lines that end before `stop` at once. A block within the record limit holds no line
 * over it. */
static bool take_block(const lines *self, qn_window *window, uint64_t stop, qn_feed *feed)
{
    quern_bytes block = window->bytes;
    block.size = qn_min(qn_min(block.size, stop - window->offset), self->max_bytes);
    block.size = through_last_separator(self, block);
    if (block.size == 0)
        return true;
    if (!qn_feed_record(feed, block, window->offset))
        return false;
    size_t count = qn_count_byte(block, '\n');
    feed->line += count;
    feed->count += count - 1;
    qn_window_consume(window, block.size);
    return true;
}

static quern_status parse(qn_parser *parser, qn_window *window, uint64_t stop, qn_feed *feed,
                          quern_error *err)
{
    const lines *self = (lines *)parser;
    quern_status st = QUERN_OK;
    if (self->in_blocks && !take_block(self, window, stop, feed))
        return st;
    bool open = self->separator.size == 1 ? take_by_byte(self, window, stop, feed, &st, err)
                                          : take_by_string(self, window, stop, feed, &st, err);
    if (open && window->offset < stop) {
        size_t size = window->at_end ? window->bytes.size : through_last_cut(self, window->bytes);
        if (size)
            take(self, window, size, 0, feed, &st, err);
    }
    return st;
}

/* Consumes through the first cut byte at or after the offset `from`, if the window holds one before
 * `limit` bytes. */
static bool consume_to_cut(const lines *self, qn_window *window, uint64_t from, size_t limit)
{
    for (size_t i = from - qn_min(from, window->offset); self->parser.may_cut && i < limit; i++) {
        if (self->is_cut[(unsigned char)window->bytes.data[i]]) {
            qn_window_consume(window, i + 1);
            return true;
        }
    }
    return false;
}

static quern_status find_start(qn_parser *parser, qn_window *window, uint64_t from,
                               uint64_t give_up, quern_error *err)
{
    const lines *self = (lines *)parser;
    size_t kept = self->parser.framing_bytes;
    while (window->offset < give_up) {
        const char *found = find_separator(self, window->bytes);
        size_t before = found ? (size_t)(found - window->bytes.data) : window->bytes.size;
        size_t clear = before - qn_min(before, kept);
        if (consume_to_cut(self, window, from + UNCUT_BYTES, clear))
            break;
        if (found || window->at_end) {
            qn_window_consume(window, found ? before + self->separator.size : before);
            break;
        }
        qn_window_consume(window, clear);
        QN_TRY(qn_window_fill(window, kept + QN_WINDOW_BYTES, err));
    }
    return QUERN_OK;
}

static quern_status open_lines(qn_parser **parser, const qn_reading *reading, quern_bytes detail,
                               qn_budget *budget, quern_error *err)
{
    (void)detail, (void)budget;
    static const qn_parser_ops ops = {parse, whole, find_start, NULL};
    QN_TRY(qn_parser_new(parser, sizeof(lines), (qn_parser){.ops = &ops}, err));
    lines *self = (lines *)*parser;
    quern_bytes given = reading->options->record_separator;
    const char *cut_at = reading->job->cut_at;
    self->reading = reading;
    self->scanner = qn_scanner_best();
    self->separator = given.size ? given : quern_text("\n");
    self->drops_return = given.size == 0;
    self->in_blocks = given.size == 0 && reading->job->records == QUERN_LINE_BLOCKS;
    self->parser.may_cut = cut_at && *cut_at;
    /* What can be cut is too long only where it cannot, which the window notices. */
    self->max_bytes = self->parser.may_cut ? SIZE_MAX : reading->max_record_bytes;
    for (; cut_at && *cut_at; cut_at++)
        self->is_cut[(unsigned char)*cut_at] = true;
    self->parser.look_behind = self->separator.size;
    self->parser.framing_bytes = self->separator.size + self->drops_return;
    self->parser.seeking = qn_overlaps_itself(self->separator) ? QN_SEEK_BY_SCAN : QN_SEEK_EXACTLY;
    return QUERN_OK;
}

const qn_format qn_lines_format = {"lines", .describe = qn_describe_lines, .open = open_lines};
