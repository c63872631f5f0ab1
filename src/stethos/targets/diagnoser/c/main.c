/* diagnose [FILE...]: follows each CSV, or standard input, and prints each change of the first
 * candidate as "time,faults". Exits with 1 if a log had a fault, with 2 for bad input, and
 * with 3 if a fault may have gone unseen. With a goal, each log ends with "plan,steps".
 *
 * Columns have exactly the names in names.c, and seconds are in one called "time". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "planner.h"

#define VARIABLES (MODEL_COMMANDS + MODEL_OBSERVABLES)
#define MAX_LINE 32768
#define MAX_COLUMNS 1024
#define ABSENT (-1)
#define MISSED_READINGS 15 /* at the mean interval, which uneven readings often exceed */

enum { ALL_CLEAR = 0, FAULT = 1, NOT_DECIDED = 3 };

/* When a sensor was last read, and the longest time for which it then had no valid reading. */
typedef struct {
    double readings, latest, longest_blind;
} sensor_record;

static stx_diagnoser diagnoser;
static stx_planner planner;
static char line[MAX_LINE];
static char *cells[MAX_COLUMNS];
static long line_number;

static void fail(const char *cause, const char *text) {
    fprintf(stderr, "error: line %ld: %s%s\n", line_number, cause, text);
    exit(2);
}

/* The number of cells in the next line that is not empty, or 0 at the end. */
static int read_row(FILE *file) {
    int count = 0;
    do {
        if (!fgets(line, sizeof line, file)) return 0;
        line_number++;
        if (!strchr(line, '\n') && !feof(file)) fail("the line is too long", "");
        line[strcspn(line, "\r\n")] = 0;
    } while (!line[0]);
    for (char *cell = line; cell; cell = strchr(cell, ',')) {
        if (count == MAX_COLUMNS) fail("there are too many columns", "");
        if (count) *cell++ = 0;
        cells[count++] = cell;
    }
    return count;
}

static int find_column(int count, const char *name) {
    for (int column = 0; column < count; column++)
        if (!strcmp(cells[column], name)) return column;
    return ABSENT;
}

static double number_in(const char *cell) {
    char *end;
    const double number = strtod(cell, &end);
    if (end == cell || *end) fail("this is no number: ", cell);
    return number;
}

static uint8_t value_in(const char *cell, int variable) {
    int value = 0;
    const char *const *names = model_value_names[variable];
    while (names[value] && strcmp(names[value], cell)) value++;
    if (!names[value]) fail("this is no value of its column: ", cell);
    return (uint8_t)value;
}

static int is_numeric(int o) { return model_first_range[o] < model_first_range[o + 1]; }

/* An empty cell keeps the reading, unless it is of a number that may be wrong. */
static uint8_t reading_in(const char *cell, int o, uint8_t held) {
    const int may_be_wrong = model_misread_cost[o] < MODEL_UNEXPLAINED;
    if (!cell[0]) return is_numeric(o) && may_be_wrong ? STX_UNREAD : held;
    if (!strcmp(cell, "?")) return STX_UNREAD;
    return is_numeric(o) ? stx_reading(o, number_in(cell)) : value_in(cell, MODEL_COMMANDS + o);
}

static uint32_t ticks_between(double before, double now) {
    const double tick = MODEL_TICK_SECONDS;
    double ticks;
    if (!tick) return 1;
    if (!(now >= before && now / tick < 1e18)) fail("the time falls, or is out of range", "");
    ticks = (double)((long long)(now / tick + 0.5) - (long long)(before / tick + 0.5));
    return ticks < UINT32_MAX ? (uint32_t)ticks : UINT32_MAX;
}

static void print_faults(FILE *to, const char *title, const uint16_t *faults) {
    fprintf(to, "%s,%s", title, faults[0] == STX_NO_FAULT ? "no fault" : "");
    for (int i = 0; i < MODEL_MAX_FAULTS && faults[i] != STX_NO_FAULT; i++)
        fprintf(to, "%s%s", i ? " + " : "", model_fault_names[faults[i]]);
    fprintf(to, "\n");
    fflush(to);
}

static void print_plan(void) {
    static const char *const outlooks[] = {"sure", "safe", "last resort", "none", "not decided"};
    const stx_outlook outlook = stx_plan(&planner, &diagnoser);
    printf("plan,%s", outlooks[outlook]);
    for (uint32_t at = 0; outlook < STX_NO_PLAN && at < planner.length; at++) {
        const stx_plan_step *step = &planner.steps[at];
        printf(";");
        if (step->wait >= 0) printf(" wait %s", model_wait_names[step->wait]);
        for (int k = 0; k < MODEL_COMMANDS; k++)
            if (step->commands[k] != model_idle[k])
                printf(" %s=%s", model_column_names[k], model_value_names[k][step->commands[k]]);
    }
    printf("\n");
}

/* A state holds until it is withdrawn, and a number does not. */
static void pass_time(sensor_record *sensor, int o, uint8_t held, double now) {
    if (held != STX_UNREAD && !is_numeric(o)) sensor->latest = now;
    if (now - sensor->latest > sensor->longest_blind) sensor->longest_blind = now - sensor->latest;
}

static int status_without_fault(const sensor_record *sensors, double seconds) {
    int status = stx_is_in_doubt(&diagnoser) ? NOT_DECIDED : ALL_CLEAR;
    if (status) fprintf(stderr, "not decided: the last readings may be the start of a fault\n");
    for (int o = 0; o < MODEL_OBSERVABLES; o++) {
        const sensor_record own = sensors[o];
        const double seen = seconds - own.longest_blind;
        const double usual = own.readings > 2 ? seen / (own.readings - 2) : seconds;
        if (own.readings && own.longest_blind <= MISSED_READINGS * usual) continue;
        fprintf(stderr, "not decided: no reading of %s\n", model_column_names[MODEL_COMMANDS + o]);
        status = NOT_DECIDED;
    }
    return status;
}

static int follow(FILE *file) {
    sensor_record sensors[MODEL_OBSERVABLES] = {{0, 0, 0}};
    double start = 0;
    int columns[VARIABLES];
    uint8_t commands[MODEL_COMMANDS + 1];
    uint8_t readings[MODEL_OBSERVABLES];
    const int width = read_row(file);
    const int clock = find_column(width, "time");
    uint16_t printed[MODEL_MAX_FAULTS];
    int is_first = 1;
    double before = 0;
    if (!width) return NOT_DECIDED;
    if (clock == ABSENT) fail("there is no column ", "time");
    for (int v = 0; v < VARIABLES; v++) {
        columns[v] = find_column(width, model_column_names[v]);
        if (columns[v] == ABSENT) fprintf(stderr, "warning: no column %s\n", model_column_names[v]);
    }
    memset(readings, STX_UNREAD, sizeof readings);
    stx_start(&diagnoser, readings);
    for (int count; (count = read_row(file));) {
        double now;
        if (count != width) fail("the row is not as wide as the header", "");
        now = number_in(cells[clock]);
        if (is_first) before = start = now;
        memcpy(commands, model_idle, MODEL_COMMANDS);
        for (int v = 0; v < VARIABLES; v++) {
            const int o = v - MODEL_COMMANDS;
            const char *cell = columns[v] == ABSENT ? "" : cells[columns[v]];
            if (o >= 0) pass_time(sensors + o, o, readings[o], now - start);
            if (o >= 0) readings[o] = reading_in(cell, o, readings[o]);
            else if (cell[0]) commands[v] = value_in(cell, v);
            if (o >= 0 && cell[0] && readings[o] != STX_UNREAD) {
                sensors[o].readings++;
                sensors[o].latest = now - start;
            }
        }
        if (is_first && now == 0 && !memcmp(commands, model_idle, MODEL_COMMANDS))
            stx_start(&diagnoser, readings);
        else
            stx_advance(&diagnoser, ticks_between(before, now), commands, readings);
        const uint16_t *faults = stx_best(&diagnoser)->faults;
        if (is_first || memcmp(faults, printed, sizeof printed))
            print_faults(stdout, cells[clock], faults);
        memcpy(printed, faults, sizeof printed);
        is_first = 0;
        before = now;
    }
    for (uint32_t place = 1; place < diagnoser.beam.count; place++)
        if (stx_candidate_of(&diagnoser, place) == (int)place)
            print_faults(stderr, "also credible", diagnoser.beam.hypotheses[place].faults);
    if (MODEL_HAS_GOAL) print_plan();
    if (diagnoser.closed || stx_best(&diagnoser)->faults[0] != STX_NO_FAULT) return FAULT;
    return status_without_fault(sensors, before - start);
}

int main(int count, char **arguments) {
    int status = count > 1 ? 0 : follow(stdin);
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(arguments[i], "r");
        int own;
        if (!file) fail("cannot open ", arguments[i]);
        printf("# %s\n", arguments[i]);
        line_number = 0;
        own = follow(file);
        if (own != ALL_CLEAR && status != FAULT) status = own;
        fclose(file);
    }
    return status;
}
