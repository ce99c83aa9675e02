/* gen.c: writes a benchmark input to stdout. The same arguments give the same bytes.
 *
 *     gen KIND MEGABYTES [SEED]
 *
 * A kind is a function that writes one line, and a row in `kinds`. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VOCABULARY = 1000000, STATIONS = 413, LINE_MAX_BYTES = 256 };

typedef struct {
    uint64_t seed, draws;
    uint64_t row, total_bytes;
} generator;

static uint64_t mix(const generator *g, uint64_t x)
{
    x = (x ^ (x >> 31) ^ g->seed) * 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 29)) * 0xd6e8feb86659fd93U;
    return x ^ (x >> 32);
}

static uint64_t draw(generator *g)
{
    return mix(g, mix(g, ++g->draws));
}

/* Spells the name that belongs to `id`. Like the kinds, it returns the end of what it wrote. */
static char *spell(const generator *g, char *out, uint64_t id, uint64_t letters)
{
    for (uint64_t i = 0; i < letters; i++)
        *out++ = (char)('a' + mix(g, id * 32 + i + 1) % 26);
    return out;
}

/* Text from a million words of 2 to 13 letters, drawn with Zipf frequencies. */
static char *words(generator *g, char *out)
{
    for (uint64_t left = 4 + draw(g) % 12; left > 0; left--) {
        double exponent = (double)(draw(g) >> 11) * 0x1p-53 * log2(VOCABULARY);
        uint64_t rank = (uint64_t)exp2(exponent);
        out = spell(g, out, rank, 2 + (uint64_t)log2((double)rank) / 3 + mix(g, rank) % 6);
        *out++ = left > 1 ? ' ' : '\n';
    }
    return out;
}

/* The numbers from 1,000,000,000 up, each once. A prime stride scrambles their order. */
static char *distinct(generator *g, char *out)
{
    const uint64_t line_bytes = 11, stride = 2654435761;
    uint64_t rows = (g->total_bytes + line_bytes - 1) / line_bytes;
    return out + sprintf(out, "%" PRIu64 "\n", 1000000000 + g->row * stride % rows);
}

/* "station;temperature" */
static char *weather(generator *g, char *out)
{
    uint64_t station = draw(g) % STATIONS, shape = mix(g, station + 1);
    int tenths = (int)(shape % 400) - 100 + (int)(draw(g) % 300);
    tenths -= (int)(draw(g) % 300);
    out = spell(g, out, station, 4 + (shape >> 16) % (shape % 8 ? 8 : 22));
    const char *sign = tenths < 0 ? "-" : "";
    return out + sprintf(out, ";%s%d.%d\n", sign, abs(tenths) / 10, abs(tenths) % 10);
}

/* CSV, with about one distinct user for every three rows. */
static char *events(generator *g, char *out)
{
    uint64_t user = mix(g, draw(g) % (g->total_bytes / 80)) >> 8;
    unsigned cents = (unsigned)(draw(g) % 100000);
    out += sprintf(out, "u%014" PRIx64 ",", user);
    out = spell(g, out, draw(g) % 200, 2);
    return out + sprintf(out, ",%u.%02u\n", cents / 100, cents % 100);
}

/* 100-byte lines that start with a random 10-byte key. */
static char *records(generator *g, char *out)
{
    for (int i = 0; i < 10; i++)
        *out++ = (char)('!' + draw(g) % 94);
    out += sprintf(out, "  %032" PRIX64 "  ", g->row);
    memset(out, (int)('A' + draw(g) % 26), 53);
    out[53] = '\n';
    return out + 54;
}

typedef struct {
    const char *name, *header;
    char *(*write_line)(generator *g, char *out);
} kind;

static const kind kinds[] = {
    {"words", "", words},     {"distinct", "", distinct},
    {"weather", "", weather}, {"events", "user,country,amount\n", events},
    {"records", "", records},
};

static int generate(const kind *k, generator *g)
{
    if (fputs(k->header, stdout) == EOF)
        return EXIT_FAILURE;
    for (uint64_t written = 0; written < g->total_bytes; g->row++) {
        char line[LINE_MAX_BYTES];
        size_t size = (size_t)(k->write_line(g, line) - line);
        if (fwrite(line, 1, size, stdout) != size)
            return EXIT_FAILURE;
        written += size;
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc >= 3 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) != 0)
            continue;
        generator g = {
            .total_bytes = strtoull(argv[2], NULL, 10) * 1000000,
            .seed = argc > 3 ? strtoull(argv[3], NULL, 10) * 0x2545f4914f6cdd1dU : 0,
        };
        return generate(&kinds[i], &g);
    }
    (void)fputs("usage: gen KIND MEGABYTES [SEED]\n", stderr);
    return 2;
}
