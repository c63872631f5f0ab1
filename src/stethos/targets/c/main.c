/* Reads CSV, and prints R2U2's verdict lines.
 *
 *     monitor [--finite] [--health] [--log FILE] [IMAGE]
 *
 * Without an image it runs the one that it was built with. It learns an image's inputs and outputs
 * from the image's ports, so a new specification needs no new build.
 * It exits with 1 if a requirement fails, with 2 on bad input, and with 3 if one is not decided.
 */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "specification.h"

#define AT_LEAST(a, b) ((a) > (b) ? (a) : (b))
#if !defined(MEMORY_BYTES) && (defined(__unix__) || defined(__APPLE__) || defined(_WIN32))
#define MEMORY_BYTES (SPEC_FEED_BYTES(16) + (15 << 20))
#elif !defined(MEMORY_BYTES)
#define MEMORY_BYTES AT_LEAST(SPEC_FEED_BYTES(16), 1 << 20)
#endif
#define IMAGE_BYTES AT_LEAST(SPEC_IMAGE_BYTES, 1 << 19)
#define MAX_PORTS AT_LEAST(SPEC_PORTS, 2048)
#define MAX_COLUMNS 2048
#define LINE_BYTES 65536
#define MAX_ROWS 65536 /* in one step */
#define MAX_GAP_STEPS 2e7
#define DAY 86400.0

/* The fields of each kind of port, after its tag. docs/reference/image.md describes them. */
enum { TAG, NAME, KIND, POSITION, ORDER, DEFAULT, FIELDS };
enum { TIMES = 2, OVER, TEST, OPERAND };
enum { VALUE = 2, LEVEL, CONTRACT_STATE, CONTRACT };
enum { STATE = 2, NODE, WRITTEN_NODE };
enum { DECLARED = 1, PERIOD, HAS_C_BOOLS, RESTART_STEPS }; /* of the first port, "table" */
typedef const char *port[FIELDS];

typedef struct {
    const port *own, *source;
    int column;
} input;

typedef struct {
    const port *own;
    int64_t last;
    uint32_t settled;
    stx_verdict verdict;
} output;

static double memory[MEMORY_BYTES / sizeof(double) + 1];
static uint8_t image[IMAGE_BYTES + 1], roles[MAX_PORTS];
static port ports[MAX_PORTS + 1];
static input inputs[MAX_PORTS];
static output outputs[MAX_PORTS];
static char line[LINE_BYTES], *cells[MAX_COLUMNS];
static stx_feed feed;
static long line_number;
static int width, has_failed, has_left_out;

static void refuse(const char *cause, const char *detail) {
    if (line_number) fprintf(stderr, "error: line %ld: %s%s\n", line_number, cause, detail);
    else fprintf(stderr, "error: %s%s\n", cause, detail);
    exit(2);
}

static int same(const char *a, const char *b) {
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) a++, b++;
    return !*a && !*b;
}

static int is(const port *p, const char *tag) { return (*p)[TAG] && !strcmp((*p)[TAG], tag); }

static const port *first(const char *tag) {
    const port *p = (const port *)ports;
    while ((*p)[TAG] && !is(p, tag)) p++;
    return p;
}

static void check_image(stx_status status) {
    static const char *const reasons[] = {"", "this is not an image", "unknown image version",
        "the image is damaged", "the image holds no valid program", "the image needs more memory"};
    if (status != STX_OK) refuse(reasons[status], "");
}

/* Gives the number of inputs. */
static size_t read_ports(size_t size) {
    const char *at = (const char *)stx_ports_of(image), *end = (const char *)image + size;
    size_t input_count = 0;
    for (uint32_t i = 0; i < MAX_PORTS; i++) outputs[i].last = -1, outputs[i].settled = i;
    for (size_t count = 0; at < end && *at; count++) {
        if (count == MAX_PORTS) refuse("the image has too many inputs and outputs", "");
        for (int field = 0; field < FIELDS; field++, at += strlen(at) + 1) {
            if (at >= end) refuse("the image's ports are cut short", "");
            ports[count][field] = at;
        }
        const port *p = (const port *)ports + count;
        const unsigned long index = strtoul((*p)[NAME], NULL, 10) % MAX_PORTS;
        if (is(p, "input")) {
            roles[input_count] = same((*p)[KIND], "event")   ? STX_EVENT
                                 : same((*p)[KIND], "fresh") ? STX_FRESH
                                                             : STX_LEVEL;
            inputs[input_count++].own = p;
        }
        if (is(p, "kept")) roles[index] = STX_KEPT;
        if (is(p, "output")) outputs[index].own = p;
        if (is(p, "settled")) outputs[index].settled = (uint32_t)atol((*p)[VALUE]);
    }
    if (!is((const port *)ports, "table")) refuse("the image's ports do not fit it", "");
    return input_count;
}

static void load(const char *path) {
    size_t size = SPEC_IMAGE_BYTES, needed = 0;
    FILE *file = path ? fopen(path, "rb") : NULL;
    if (path && !file) refuse("cannot open ", path);
    if (file) size = fread(image, 1, sizeof image, file), fclose(file);
    else memcpy(image, spec_image, size);
    if (size > IMAGE_BYTES) refuse("the image is too large: ", path);
    check_image(stx_feed_measure(image, size, 1, &needed));
    const size_t input_count = read_ports(size);
    const long restart_steps = atol(ports[0][RESTART_STEPS]);
    stx_feed_shape shape = {roles, strtod(ports[0][PERIOD], NULL), 0, 1, MAX_ROWS};
    if (restart_steps > 1 && restart_steps < MAX_GAP_STEPS) shape.restart_steps = restart_steps;
    if (!(shape.period > 0)) shape.period = 0, shape.rows = 1;
    while (shape.rows > 1 &&
           (stx_feed_measure(image, size, shape.rows, &needed) || needed > sizeof memory))
        shape.rows /= 2;
    if (stx_inputs_of(image) != input_count) refuse("the image's ports do not fit it", "");
    check_image(stx_feed_load(&feed, image, size, &shape, memory, sizeof memory));
    if (feed.output_count > MAX_PORTS) refuse("the image has too many inputs and outputs", "");
}

static void print_run(const output *o) {
    if (o->last >= 0) printf("%s:%.0f,%c\n", (*o->own)[VALUE], (double)o->last, "F?T"[o->verdict]);
}

static void on_verdict(void *context, uint32_t index, int64_t from, int64_t last, stx_verdict v) {
    output *o = outputs + index;
    (void)context;
    if (!o->own) return;
    const char *state = (*o->own)[CONTRACT_STATE];
    if (v != o->verdict) print_run(o);
    o->last = last, o->verdict = v;
    has_failed |= v == STX_FALSE && same((*o->own)[LEVEL], "fail");
    if (*state && v == (same(state, "verified") ? STX_TRUE : STX_FALSE))
        for (; from <= last; from++)
            printf("Contract %s %s at %.0f\n", (*o->own)[CONTRACT], state, (double)from);
}

static void print_health(void *context, int64_t step) {
    (void)context;
    for (const port *p = first("posterior"); is(p, "posterior"); p++) {
        const char *node = (*p)[feed.has_moments ? WRITTEN_NODE : NODE];
        printf("Health %s %s %.17g at %.0f\n", (*p)[NAME], (*p)[STATE],
               stx_feed_number(&feed, (uint32_t)atol(node)), (double)step);
    }
}

/* Splits the line in place. Gives the number of cells, or 0 for a blank row. */
static int split(char *at) {
    int count = 0, is_blank = 1;
    for (int more = 1; more; at++) {
        if (count == MAX_COLUMNS) refuse("too many columns", "");
        while (*at == ' ' || *at == '\t') at++;
        char *out = cells[count++] = at;
        for (int in_quotes = 0; *at && (in_quotes || *at != ','); at++) {
            if (*at != '"' || (in_quotes && at[1] == '"' && at++)) *out++ = *at;
            else in_quotes = !in_quotes;
        }
        more = *at != 0;
        while (out > cells[count - 1] && isspace((unsigned char)out[-1])) out--;
        *out = 0;
        is_blank &= out == cells[count - 1];
    }
    return is_blank ? 0 : count;
}

static int to_number(const char *cell, double *number) {
    char *end;
    *number = strtod(cell, &end);
    return *cell && !*end;
}

static int to_truth(const char *cell, double *number) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "off", "on"};
    for (int i = 0; i < 8; i++)
        if (same(cell, words[i])) return *number = i % 2, 1;
    return to_number(cell, number) && (*number == 0 || *number == 1 || isnan(*number));
}

/* A string that the specification does not name gets a negative code: 52 bits of its FNV hash. */
static double string_code(const char *cell) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    int code = 0;
    for (const port *p = first("string"); is(p, "string"); p++, code++)
        if (!strcmp((*p)[NAME], cell)) return code;
    while (*cell) hash = (hash ^ (uint8_t)*cell++) * UINT64_C(0x100000001B3);
    return -1 - (double)((hash ^ hash >> 52) & ((UINT64_C(1) << 52) - 1));
}

static double arrivals(const port *source, const char *cell) {
    const char *test = (*source)[TEST], *operand = (*source)[OPERAND];
    double x, limit = strtod(operand, NULL);
    if (!*test) return !to_truth(cell, &x) || x == 1;
    if (*operand == '"' && *test == 'c') return strstr(cell, operand + 1) != NULL;
    if (*operand == '"' && strcmp(cell, operand + 1) && same(cell, operand + 1))
        refuse("an event's value differs from the specification's only in case: ", cell);
    if (*operand == '"') return !strcmp(cell, operand + 1) == (*test == '=');
    if (!to_number(cell, &x)) refuse("this is no number: ", cell);
    if (x == limit) return *test == '=' || (*test != '!' && test[1] == '=');
    if (isnan(x)) return *test == '<' || *test == '>' ? NAN : 0;
    return *test == '!' || *test == (x < limit ? '<' : '>');
}

static double read_cell(const input *in, const char *cell) {
    const char *kind = (*in->own)[KIND];
    double x;
    if (same(kind, "fresh")) return 1;
    if (same(kind, "event")) return arrivals(in->source, cell);
    if (same(kind, "string")) return string_code(cell);
    for (const port *p = in->own + 1; is(p, "source") || is(p, "member"); p++)
        if (is(p, "member") && same((*p)[NAME], cell)) return strtod((*p)[VALUE], NULL);
    if (same(kind, "bool") && *(*first("table"))[HAS_C_BOOLS] && to_number(cell, &x) &&
        x == floor(x))
        return x != 0;
    if (!(same(kind, "bool") ? to_truth(cell, &x) : to_number(cell, &x)) ||
        (same(kind, "int") && !isnan(x) && (x != floor(x) || fabs(x) > 9007199254740991.0)))
        refuse("this does not fit its signal's type: ", cell);
    return x * strtod((*in->source)[TIMES], NULL) / strtod((*in->source)[OVER], NULL);
}

static int column_named(const char *name) {
    for (int i = 0; i < width; i++)
        if (!strcmp(cells[i], name)) return i;
    for (int i = 0; i < width; i++)
        if (same(cells[i], name)) return i;
    return -1;
}

static void find_columns(int has_header) {
    for (size_t i = 0; i < feed.input_count; i++) {
        input *in = inputs + i;
        const char *place = (*in->own)[POSITION], *fallback = (*in->own)[DEFAULT];
        if (!is(in->source = in->own + 1, "source")) refuse("an input has no source", "");
        if (!has_header && !*place && width != atoi(ports[0][DECLARED]))
            refuse("there is no header, and the columns are not the declared inputs", "");
        in->column = *place ? atoi(place) : has_header ? -1 : atoi((*in->own)[ORDER]);
        for (const port *p = in->source; in->column < 0 && is(p, "source"); p++)
            in->source = p, in->column = column_named((*p)[NAME]);
        if (in->column >= width ||
            (in->column < 0 && !*fallback && !same((*in->own)[KIND], "fresh")))
            refuse("there is no column for ", (*in->own)[NAME]);
        const char test = *(*in->source)[TEST];
        if (roles[i] == STX_EVENT && (test == '<' || test == '>')) roles[i] = STX_LIMIT;
        if (in->column < 0) stx_feed_constant(&feed, (uint32_t)i, strtod(fallback, NULL));
    }
}

static int is_signal(int column) {
    for (size_t i = 0; i < feed.input_count; i++)
        if (inputs[i].column == column) return 1;
    return 0;
}

/* Without a rate, the clock only shows the gaps, and a column that a formula reads is none. */
static int find_clock(void) {
    static const char *const names[] = {"timestamp", "time", "time_s", "time (s)", "t"};
    const int has_rate = feed.shape.period > 0;
    for (int i = 0; i < 5; i++) {
        const int column = column_named(names[i]);
        if (column >= 0 && (has_rate || !is_signal(column))) return column;
    }
    for (int i = 0; has_rate && i < width; i++)
        if (!strncmp(cells[i], "time", 4) || !strncmp(cells[i], "Time", 4))
            refuse("only a column of seconds named time can be resampled, not ", cells[i]);
    return -1;
}

/* A row's time in seconds, which go on past midnight. */
static double time_of(const char *cell, int has_unit) {
    static double latest = NAN, days;
    static int strides, are_thousands = 1;
    double stamp;
    if (!to_number(cell, &stamp) || !isfinite(stamp)) {
        if (feed.shape.period > 0) refuse("this is no time: ", cell);
        return latest + days;
    }
    if (0 <= stamp && stamp < latest && latest < DAY && stamp + DAY - latest <= 60) days += DAY;
    if (stamp > latest && feed.shape.period > 0 && !has_unit && strides < 2) {
        are_thousands &= fabs((stamp - latest) / feed.shape.period / 1000 - 1) < 0.25;
        if (++strides == 2 && are_thousands)
            refuse("the times may be in ms; if they are seconds, name them ", "time_s");
    }
    latest = stamp;
    return stamp + days;
}

static void take_row(double time) {
    for (uint32_t i = 0; i < feed.input_count; i++) {
        const input *in = inputs + i;
        if (in->column >= 0 && *cells[in->column])
            stx_feed_put(&feed, i, read_cell(in, cells[in->column]));
    }
    stx_feed_row(&feed, time, on_verdict, NULL);
}

static void run(void) {
    double rows = 0, number;
    int clock = -1, has_unit = 0;
    while (fgets(line, sizeof line, stdin)) {
        const int is_whole = strchr(line, '\n') != NULL;
        char *at = line + (++line_number == 1 && !strncmp(line, "\xEF\xBB\xBF", 3) ? 3 : 0);
        if (!is_whole && !feof(stdin)) refuse("the line is too long", "");
        if (*at == '#' && width) continue;
        const int is_marked = *at == '#';
        /* In R2U2's traces, a row that starts with @N repeats through step N. */
        const double through = *at == '@' ? strtod(at + 1, &at) : rows;
        const int count = split(at + is_marked);
        if (!count) continue;
        if (!width) {
            int has_header = 1;
            for (width = 0; width < count; width++) has_header &= !to_number(cells[width], &number);
            has_header =
                is_marked || (has_header && !same(*cells, "true") && !same(*cells, "false"));
            find_columns(has_header);
            clock = has_header ? find_clock() : -1;
            has_unit = clock >= 0 && strpbrk(cells[clock], "_(");
            if (has_header) continue;
        }
        if (count < width && !is_whole) {
            fprintf(stderr, "warning: line %ld is cut short, and is left out\n", line_number);
            has_left_out = 1;
            break;
        }
        if (count != width) refuse("the row has too many or too few cells", "");
        if (!(through >= rows && through < rows + MAX_GAP_STEPS))
            refuse("time runs backwards, or jumps", "");
        for (; rows <= through; rows++) take_row(clock < 0 ? NAN : time_of(cells[clock], has_unit));
    }
}

/* Names each requirement that the evidence does not cover. */
static int is_covered(void) {
    int requirements = 0, covered = 0, has_doubt = has_left_out || !feed.steps;
    for (uint32_t i = 0; i < feed.output_count; i++) {
        if (!outputs[i].own || !*(*outputs[i].own)[LEVEL]) continue;
        const stx_cover cover = stx_feed_covers(&feed, i, outputs[i].settled);
        if (cover == STX_NOT_COVERED)
            fprintf(stderr, "not decided: requirement %s\n", (*outputs[i].own)[VALUE]);
        requirements++;
        covered += cover == STX_COVERED;
        has_doubt |= cover == STX_NOT_COVERED;
    }
    if (!requirements) covered = stx_feed_covers(&feed, STX_ALL_INPUTS, 0) == STX_COVERED;
    return !has_doubt && covered;
}

int main(int argc, char **argv) {
    const char *path = NULL;
    stx_end end = STX_OPEN;
    int shows_health = 0;
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--finite")) end = STX_FINITE;
        else if (!strcmp(argv[i], "--health")) shows_health = 1;
        else if (!strcmp(argv[i], "--log") && i + 1 < argc) {
            if (!freopen(argv[++i], "r", stdin)) refuse("cannot open ", argv[i]);
        } else if (*argv[i] != '-' && !path) path = argv[i];
        else refuse("usage: monitor [--finite] [--health] [--log FILE] [IMAGE]", "");
    }
    load(path);
    if (shows_health) feed.after_step = print_health;
    run();
    stx_feed_close(&feed, end, on_verdict, NULL);
    for (size_t i = 0; i < feed.output_count; i++)
        if (outputs[i].own && outputs[i].verdict != STX_UNKNOWN) print_run(outputs + i);
    return has_failed ? 1 : is_covered() ? 0 : 3;
}
