/* Samples shared memory, and prints the rows that `monitor` reads.
 *
 *     sample shm:SEGMENT,NAME=TYPE@OFFSET,... | monitor
 *
 * It maps the segment read-only, and samples at the specification's rate. With a field `seqlock`,
 * and a field `time` or no rate, it takes every write instead. SIGINT and SIGTERM end it.
 */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "../specification.h"
#include "field.h"

#define MAX_FIELDS 2048
#define ATTEMPTS 100 /* at a read that no write overlaps */
#define POLL_SECONDS 0.001
#define WATCHED_BYTES 65536
#ifndef DEAD_SECONDS
#define DEAD_SECONDS 5.0
#endif

static stx_field fields[MAX_FIELDS], counter;
static char copies[MAX_FIELDS][STX_FIELD_BYTES];
static int count, has_clock, is_vouched_for;
static volatile sig_atomic_t is_stopped;

static void on_signal(int number) { is_stopped = number; }

static void refuse(const char *cause, const char *detail) {
    fprintf(stderr, "error: %s%s\n", cause, detail);
    exit(2);
}

static void parse_field(char *text) {
    if (!strcmp(text, "seqlock=none")) {
        is_vouched_for = 1;
        return;
    }
    char *equals = strchr(text, '='), *at = equals ? strchr(equals, '@') : NULL, *end;
    if (!at) refuse("write a field as NAME=TYPE@OFFSET, and not ", text);
    *equals = 0;
    const int is_text = !strncmp(equals + 1, "char", 4);
    const char family = equals[1];
    const unsigned long width = strtoul(equals + (is_text ? 5 : 2), &end, 10);
    const int is_float = family == 'f' && (width == 32 || width == 64);
    const int is_whole = (family == 'u' || family == 'i') &&
                         (width == 8 || width == 16 || width == 32 || width == 64);
    if (end != at || !(is_float || is_whole || (is_text && width && width < STX_FIELD_BYTES)))
        refuse("there is no such type as that of ", text);
    const unsigned long offset = strtoul(at + 1, &end, strncmp(at + 1, "0x", 2) ? 10 : 16);
    if (*end || end == at + 1 || offset > UINT32_MAX) refuse("there is no offset for ", text);
    const stx_field field = {text, family, is_text ? width : width / 8, offset};
    if (count == MAX_FIELDS) refuse("there are too many fields", "");
    if (strcmp(text, "seqlock")) fields[count++] = field;
    else if (family == 'u') counter = field;
    else refuse("seqlock must be unsigned", "");
    has_clock |= !strcmp(text, "time");
}

static size_t checked_size(int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status)) refuse("the segment is gone", "");
    for (int i = -1; i < count; i++) {
        const stx_field *field = i < 0 ? &counter : fields + i;
        if (!stx_field_fits(field, (size_t)status.st_size))
            refuse("this field lies outside the segment: ", field->name);
    }
    return (size_t)status.st_size;
}

static uint64_t read_counter(const char *segment) {
    __sync_synchronize();
    const uint64_t value = counter.size ? stx_field_bits(&counter, segment + counter.offset) : 0;
    __sync_synchronize();
    return value;
}

/* Copies the fields, and gives whether they are those of a new and whole write. */
static int copy_fields(const char *segment, uint64_t *seen) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        const uint64_t before = read_counter(segment);
        if (counter.size && before == *seen) return 0;
        for (int i = 0; i < count; i++)
            memcpy(copies[i], segment + fields[i].offset, fields[i].size);
        if (before % 2 || read_counter(segment) != before) continue;
        *seen = before;
        return 1;
    }
    return 0;
}

/* Without a counter, only a change in the segment shows that somebody writes it. */
static int has_changed(const char *segment, size_t size) {
    static uint64_t latest;
    size_t end = WATCHED_BYTES;
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (int i = 0; i < count; i++)
        if (fields[i].offset + fields[i].size > end) end = fields[i].offset + fields[i].size;
    for (size_t i = 0; i < end && i < size; i++)
        hash = (hash ^ (uint8_t)segment[i]) * UINT64_C(0x100000001B3);
    const int is_other = latest && hash != latest;
    latest = hash;
    return is_other;
}

static void print_text(const char *text) {
    putchar('"');
    for (; *text; text++) {
        if (*text == '"') putchar('"');
        putchar(*text == '\n' || *text == '\r' ? ' ' : *text);
    }
    putchar('"');
}

/* Without a new write the row is blank. A dead writer's numbers are unknown, and its clock runs on.
 */
static void print_row(double seconds, int is_new, double dead_for) {
    const int adds_time = !has_clock && SPEC_PERIOD_SECONDS > 0;
    if (adds_time) printf("%.9f", seconds);
    for (int i = 0; i < count; i++) {
        if (i || adds_time) putchar(',');
        if (is_new && fields[i].family == 'c') print_text(copies[i]);
        else if (is_new) printf("%.17g", stx_field_number(fields + i, copies[i]));
        else if (!strcmp(fields[i].name, "time"))
            printf("%.17g", stx_field_number(fields + i, copies[i]) + dead_for);
        else if (dead_for && fields[i].family != 'c') printf("nan");
    }
    putchar('\n');
    fflush(stdout);
}

static double now(void) {
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    return (double)moment.tv_sec + (double)moment.tv_nsec / 1e9;
}

static void follow(int descriptor, const char *segment, size_t mapped) {
    const int takes_every_write = counter.size && (has_clock || !(SPEC_PERIOD_SECONDS > 0));
    const double period = takes_every_write ? POLL_SECONDS : SPEC_PERIOD_SECONDS, start = now();
    const uint64_t mask = counter.size < 8 ? (UINT64_C(1) << 8 * counter.size) - 1 : UINT64_MAX;
    uint64_t seen = read_counter(segment); /* what is there at the start may be of any age */
    double written = 0;
    int was_dead = 0, has_begun = 0;
    printf("%s", !has_clock && SPEC_PERIOD_SECONDS > 0 ? "time," : "");
    for (int i = 0; i < count; i++) printf("%s%c", fields[i].name, i + 1 < count ? ',' : '\n');
    fflush(stdout);
    while (!is_stopped) {
        const double seconds = floor((now() - start) / period) * period;
        const uint64_t before = seen;
        const size_t size = checked_size(descriptor); /* a read past a new end would be fatal */
        int is_new = copy_fields(segment, &seen);
        if (counter.size ? is_new
                         : is_vouched_for || has_changed(segment, size < mapped ? size : mapped))
            written = seconds, has_begun = 1;
        const int is_dead = seconds - written > fmax(DEAD_SECONDS, period);
        is_new &= has_begun && !is_dead;
        if (is_dead && !was_dead) fprintf(stderr, "warning: the writer has stopped\n");
        if (takes_every_write && ((seen - before) & mask) > 2)
            fprintf(stderr, "warning: writes were missed, or the writer has started again\n");
        if (is_new || (has_begun && ((!takes_every_write && !has_clock) || is_dead > was_dead)))
            print_row(seconds, is_new, is_dead ? seconds - written : 0);
        was_dead = is_dead;
        const double wait = fmax(0, start + seconds + period - now());
        const struct timespec pause = {(time_t)wait, (long)(fmod(wait, 1) * 1e9)};
        nanosleep(&pause, NULL);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || strncmp(argv[1], "shm:", 4) || !strchr(argv[1], ',') || argv[1][4] == ',')
        refuse("usage: sample shm:SEGMENT,NAME=TYPE@OFFSET,...", "");
    const char *name = strtok(argv[1] + 4, ",");
    for (char *text; (text = strtok(NULL, ","));) parse_field(text);
    if (!count) refuse("the layout has no signal", "");
    if (!counter.size && !(SPEC_PERIOD_SECONDS > 0))
        refuse("shared memory needs a RATE to sample at, or a field seqlock", "");
    const int descriptor =
        strchr(name + 1, '/') ? open(name, O_RDONLY) : shm_open(name, O_RDONLY, 0);
    if (descriptor < 0) refuse("cannot open ", name);
    const size_t size = checked_size(descriptor);
    const char *segment = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (segment == MAP_FAILED) refuse("cannot map ", name);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);
    follow(descriptor, segment, size);
    return 0;
}
