/* Lays a feed out in its caller's memory. docs/reference/image.md describes an image's timed part. */
#include <math.h>
#include <string.h>

#include "blocks.h"
#include "feed_parts.h"

enum { SIZE = 8, INPUTS = 16, NODES = 20, OUTPUTS = 24, PARAMETERS = 28, HEADER_BYTES = 32 };
enum { BOUND = 16, NODE_BYTES = 32, PORT_FIELDS = 6, READING_BYTES = 12 };

typedef struct {
    const uint8_t *bytes;
    size_t size, memory;
} piece;

typedef struct {
    piece plain, front, back;
    const uint8_t *readings;
    int has_late_evidence;
    uint64_t past_steps; /* of all the shifts into the past, and delays */
} pieces;

/* Hands out memory, or with no `base` only counts it. */
typedef struct {
    uint8_t *base;
    uint64_t used;
} arena;

static void *take(arena *from, uint64_t count, size_t size) {
    void *taken = from->base ? from->base + from->used : NULL;
    from->used += (count * size + 7) / 8 * 8;
    return taken;
}

static const uint8_t *after_ports(piece image) {
    const uint8_t *at = stx_ports_of(image.bytes), *end = image.bytes + image.size;
    while (at < end && *at) {
        for (int field = 0; field < PORT_FIELDS && at < end; field += !*at++) continue;
    }
    return at < end ? at + 1 : end;
}

static stx_status open_piece(piece *inner, const uint8_t *at, const uint8_t *end) {
    if (end - at < HEADER_BYTES || stx_word(at + SIZE) > (size_t)(end - at)) return STX_MALFORMED;
    inner->bytes = at;
    inner->size = stx_word(at + SIZE);
    return stx_measure(at, inner->size, &inner->memory) == STX_OK ? STX_OK : STX_MALFORMED;
}

static int has_sound_readings(const pieces *p, const uint8_t *end) {
    const uint32_t count = stx_word(p->back.bytes + INPUTS);
    if ((uint64_t)(end - p->readings) < (uint64_t)READING_BYTES * count) return 0;
    for (uint32_t i = 0; i < count; i++) {
        for (int k = 0; k < 2; k++) {
            const uint32_t node = stx_word(p->readings + (size_t)READING_BYTES * i + 4 * k) / 2;
            if (node >= stx_word(p->front.bytes + NODES)) return 0;
        }
    }
    return stx_word(p->front.bytes + INPUTS) == stx_word(p->plain.bytes + INPUTS) &&
           stx_word(p->back.bytes + OUTPUTS) == stx_word(p->plain.bytes + OUTPUTS);
}

static stx_status open_pieces(const uint8_t *image, size_t size, pieces *p) {
    memset(p, 0, sizeof *p);
    p->plain.bytes = image, p->plain.size = size;
    const stx_status status = stx_measure(image, size, &p->plain.memory);
    if (status != STX_OK) return status;
    const uint8_t *at = after_ports(p->plain), *end = image + size;
    if (end - at < 4 || memcmp(at, "STXI", 4)) return STX_OK;
    if (open_piece(&p->front, at, end) || open_piece(&p->back, at + p->front.size, end))
        return STX_MALFORMED;
    p->readings = p->back.bytes + p->back.size;
    for (uint32_t i = 0; i < stx_word(at + NODES); i++) {
        const uint8_t *node = at + HEADER_BYTES + (size_t)NODE_BYTES * i;
        if (stx_word(node) == STX_OP_BEFORE && !stx_word(node + BOUND)) return STX_MALFORMED;
        if (stx_word(node) == STX_OP_BEFORE || stx_word(node) == STX_OP_DELAY)
            p->past_steps += stx_word(node + BOUND);
        p->has_late_evidence |= stx_word(node) == STX_OP_NUMBER && stx_word(node + BOUND);
    }
    return has_sound_readings(p, end) ? STX_OK : STX_MALFORMED;
}

static void load_piece(stx_monitor *monitor, piece own, arena *from) {
    void *memory = take(from, own.memory, 1);
    if (from->base && own.bytes) stx_load(monitor, own.bytes, own.size, memory, own.memory);
}

static stx_feed_parts *lay_out(stx_feed *feed, const pieces *p, uint64_t rows, arena *from) {
    const uint64_t inputs = stx_word(p->plain.bytes + INPUTS);
    const uint64_t nodes = stx_word((p->front.bytes ? p->front : p->plain).bytes + NODES);
    const uint64_t timed_nodes = p->front.bytes ? nodes : 0;
    const uint64_t readings = p->front.bytes ? stx_word(p->back.bytes + INPUTS) : 0;
    /* Its size is fixed, so that the memory need is the same on every machine. */
    typedef char parts_fit[sizeof(stx_feed_parts) <= 512 ? 1 : -1];
    stx_feed_parts counted, *placed = take(from, 512, sizeof(parts_fit));
    stx_feed_parts *parts = placed ? placed : &counted;
    parts->inputs = take(from, inputs, sizeof(stx_feed_input));
    parts->tallies = take(from, stx_word(p->plain.bytes + OUTPUTS), sizeof(stx_feed_tally));
    parts->lacks = take(from, nodes, sizeof(stx_feed_lack));
    parts->waiting = take(from, (STX_BEAT_ROWS + 1) * inputs, sizeof(double));
    parts->are_given = take(from, (STX_BEAT_ROWS + 1) * inputs, 1);
    parts->values = take(from, rows * inputs, sizeof(double));
    parts->sampled = take(from, rows * inputs, sizeof(double));
    parts->leads = take(from, rows, sizeof(double));
    parts->row_places = take(from, rows, sizeof(double));
    parts->steps = take(from, rows, sizeof(int64_t));
    parts->table = take(from, rows * timed_nodes, sizeof(double));
    parts->step_inputs = take(from, inputs + readings, sizeof(double));
    parts->since_states = take(from, STX_SINCE_STATE * timed_nodes, sizeof(double));
    parts->courses = take(from, timed_nodes, sizeof(stx_course));
    parts->rings = take(from, p->past_steps, sizeof(stx_course));
    parts->readings = p->readings;
    if (!p->front.bytes) load_piece(&feed->plain, p->plain, from);
    load_piece(&feed->front, p->front, from);
    load_piece(&feed->back, p->back, from);
    if (p->has_late_evidence) load_piece(&feed->late, p->front, from);
    return placed;
}

static stx_status measure_pieces(const pieces *p, size_t rows, size_t *needed) {
    stx_feed unused;
    arena counter = {NULL, 0};
    if (!rows || rows > UINT32_MAX / 256) return STX_TOO_LARGE;
    lay_out(&unused, p, rows, &counter);
    *needed = (size_t)counter.used;
    return counter.used > SIZE_MAX / 2 ? STX_TOO_LARGE : STX_OK;
}

stx_status stx_feed_measure(const uint8_t *image, size_t size, size_t rows, size_t *needed) {
    pieces p;
    const stx_status status = open_pieces(image, size, &p);
    return status == STX_OK ? measure_pieces(&p, rows, needed) : status;
}

stx_status stx_feed_load(stx_feed *feed, const uint8_t *image, size_t size,
                         const stx_feed_shape *shape, void *memory, size_t memory_size) {
    pieces p;
    size_t needed = 0;
    stx_status status = open_pieces(image, size, &p);
    if (status == STX_OK) status = measure_pieces(&p, shape->rows, &needed);
    if (status != STX_OK) return status;
    if (needed > memory_size) return STX_TOO_LARGE;

    arena from = {memset(memory, 0, needed), 0};
    memset(feed, 0, sizeof *feed);
    feed->shape = *shape;
    feed->has_moments = p.front.bytes != NULL;
    feed->has_late_evidence = p.has_late_evidence;
    stx_feed_parts *parts = feed->parts = lay_out(feed, &p, shape->rows, &from);
    feed->input_count = stx_word(image + INPUTS);
    feed->output_count = stx_word(image + OUTPUTS);
    for (uint32_t i = 0; i < feed->input_count; i++) {
        parts->inputs[i].value = parts->inputs[i].first_known = NAN;
        parts->inputs[i].first_blind = parts->inputs[i].last_blind = -1;
    }
    if (feed->has_moments) stx_mark_events(&feed->front, shape->roles);
    return STX_OK;
}

const uint8_t *stx_ports_of(const uint8_t *image) {
    return image + HEADER_BYTES + (size_t)NODE_BYTES * stx_word(image + NODES) +
           (size_t)4 * stx_word(image + OUTPUTS) + (size_t)8 * stx_word(image + PARAMETERS);
}

uint32_t stx_inputs_of(const uint8_t *image) { return stx_word(image + INPUTS); }
