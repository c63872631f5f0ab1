/* From rows to the moments of steps, as trace/steps/sampler.py does for arrays. */
#include <math.h>

#include "feed_parts.h"

#define LEAST_SILENT_STEPS 2
#define LONGEST_LEAP 2e7 /* steps; a clock that jumps further has been set */

static stx_role role_of(const stx_feed *feed, uint32_t input) {
    return (stx_role)feed->shape.roles[input];
}

/* With a rate, times are counted in steps. Without, they are seconds or the rows' numbers. */
stx_patience stx_feed_patience(const stx_feed *feed, stx_role role) {
    const double period = feed->shape.period, least = feed->shape.least_silence;
    stx_patience patience = {least, feed->parts->row_length};
    if (period) patience.least = fmax(LEAST_SILENT_STEPS, least / period), patience.step = 1;
    if (role != STX_LEVEL) patience.least = INFINITY;
    return patience;
}

static double slack_of(const stx_feed *feed) { return fmin(1e-6 / feed->shape.period, 1e-3); }

void stx_note_unknown(stx_unknown_runs *unknown, int64_t first, int64_t last) {
    const int64_t count = unknown->count;
    if (count && unknown->runs[count - 1][1] + 1 == first) {
        unknown->runs[count - 1][1] = last;
    } else if (count < STX_KEPT_UNKNOWNS) {
        unknown->runs[count][0] = first;
        unknown->runs[count][1] = last;
        unknown->count++;
    }
}

static void tally(void *context, uint32_t output, int64_t first, int64_t last,
                  stx_verdict verdict) {
    const stx_feed_parts *parts = ((stx_feed *)context)->parts;
    stx_feed_tally *own = parts->tallies + output;
    if (verdict == STX_UNKNOWN) stx_note_unknown(&own->unknown, first, last);
    else own->decided += last - first + 1;
    parts->emit(parts->context, output, first, last, verdict);
}

static int is_stale(const stx_feed *feed, const stx_watch *watch, stx_role role, double now) {
    return stx_watch_expiry(watch, stx_feed_patience(feed, role), now) < INFINITY;
}

/* A signal's first sample stands for all of its step, which would else be unknown. */
static void take_level(stx_feed *feed, uint32_t i, size_t m, double now) {
    stx_feed_input *input = feed->parts->inputs + i;
    double *values = feed->parts->values + i * feed->shape.rows;
    input->value = values[m];
    for (size_t earlier = 0; !input->watch.samples && earlier < m; earlier++)
        values[earlier] = values[m];
    if (isnan(input->first_known) && !isnan(values[m])) input->first_known = now;
    input->was_silent |= is_stale(feed, &input->watch, STX_LEVEL, now);
    stx_watch_take(&input->watch, now, 1);
}

/* Gives each input its value at a moment, where `sampled` is 1 for those that have a sample. */
static void complete_moment(stx_feed *feed, size_t m, double now, int has_row) {
    stx_feed_parts *parts = feed->parts;
    const int is_in_gap = !has_row && is_stale(feed, &feed->row_watch, STX_LEVEL, now);
    int has_arrival = 0;
    for (uint32_t i = 0; i < feed->input_count; i++) {
        stx_feed_input *input = parts->inputs + i;
        double *value = parts->values + i * feed->shape.rows + m;
        double *sampled = parts->sampled + i * feed->shape.rows + m;
        const stx_role role = role_of(feed, i);
        if (role >= STX_EVENT) {
            has_arrival |= role != STX_FRESH && *value > 0;
            if (is_in_gap && role != STX_FRESH && !input->is_constant) *value = NAN;
            if (role == STX_LIMIT) {
                input->was_silent |= is_stale(feed, &input->watch, STX_LEVEL, now);
                if (*sampled) stx_watch_take(&input->watch, now, 1);
            }
            input->first_known = 0;
        } else if (*sampled) {
            take_level(feed, i, m, now);
        } else {
            *value = is_stale(feed, &input->watch, role, now) ? NAN : input->value;
        }
        *sampled = input->watch.samples ? input->watch.latest : -INFINITY;
        if (input->is_constant) *sampled = (double)feed->steps;
        if (isnan(*value) && !isnan(input->first_known) && !input->is_constant) {
            if (input->first_blind < 0) input->first_blind = feed->steps;
            input->last_blind = feed->steps;
        }
    }
    if (!has_row) return;
    if (!feed->shape.period && is_stale(feed, &feed->row_watch, STX_LEVEL, now)) feed->has_gap = 1;
    stx_watch_take(&feed->row_watch, now, !has_arrival);
}

static void begin_moment(stx_feed *feed, double place) {
    stx_feed_parts *parts = feed->parts;
    const size_t m = parts->moments++;
    parts->row_places[m] = place;
    for (uint32_t i = 0; i < feed->input_count; i++)
        parts->values[i * feed->shape.rows + m] = parts->sampled[i * feed->shape.rows + m] = 0;
}

/* Judges the open step, or one that no row came in. */
static void end_step(stx_feed *feed) {
    stx_feed_parts *parts = feed->parts;
    const double step = (double)feed->steps;
    const int has_rows = parts->moments > 0;
    if (!has_rows) begin_moment(feed, step);
    const size_t count = parts->moments;
    const int is_on_beat =
        parts->is_on_beat && parts->row_places[0] == parts->row_places[count - 1];
    for (size_t m = 0; m < count; m++) {
        const double place = parts->row_places[m], lead = step - place;
        const int is_on_time = !feed->shape.period || is_on_beat || lead <= slack_of(feed);
        parts->steps[m] = feed->steps;
        parts->leads[m] = is_on_time ? 0 : fmin(lead, 1);
        complete_moment(feed, m, feed->shape.period ? step - parts->leads[m] : place, has_rows);
    }
    if (parts->has_overflowed) {
        feed->has_lost_time = 1;
        for (uint32_t i = 0; i < feed->input_count; i++)
            parts->values[i * feed->shape.rows + count - 1] = NAN;
    }
    parts->ends_early = parts->leads[count - 1] > 0;
    stx_judge_moments(feed, tally);
    if (feed->after_step) feed->after_step(parts->context, feed->steps);
    feed->steps++;
    parts->moments = 0;
    parts->has_overflowed = 0;
}

/* A moment lasts until the time moves on, or a signal repeats. */
static int begins_moment(const stx_feed *feed, const uint8_t *are_given, double place) {
    const stx_feed_parts *parts = feed->parts;
    if (!parts->moments || place != parts->row_places[parts->moments - 1]) return 1;
    for (uint32_t i = 0; i < feed->input_count; i++) {
        const int is_in_moment = parts->sampled[i * feed->shape.rows + parts->moments - 1] != 0;
        if (are_given[i] && is_in_moment && role_of(feed, i) < STX_EVENT) return 1;
    }
    return 0;
}

static void add_row(stx_feed *feed, size_t row, int64_t step, int is_on_beat) {
    stx_feed_parts *parts = feed->parts;
    const uint8_t *are_given = parts->are_given + row * feed->input_count;
    while (feed->steps < step) end_step(feed);
    parts->is_on_beat = is_on_beat;
    if (begins_moment(feed, are_given, parts->places[row])) {
        if (parts->moments < feed->shape.rows) begin_moment(feed, parts->places[row]);
        else parts->has_overflowed = 1;
    }
    for (uint32_t i = 0; i < feed->input_count; i++) {
        const size_t at = i * feed->shape.rows + parts->moments - 1;
        if (!are_given[i]) continue;
        const double value = parts->waiting[row * feed->input_count + i];
        parts->values[at] = role_of(feed, i) >= STX_EVENT ? parts->values[at] + value : value;
        parts->sampled[at] = 1;
    }
}

/* Forgets the first waiting rows. The one that is being put together moves up too. */
static void drop_rows(stx_feed *feed, size_t count) {
    stx_feed_parts *parts = feed->parts;
    const size_t inputs = feed->input_count, kept = parts->waiting_rows - count;
    for (size_t row = 0; row <= STX_BEAT_ROWS && count; row++) {
        const int is_kept = row <= kept && row + count <= STX_BEAT_ROWS;
        if (is_kept) parts->places[row] = parts->places[row + count];
        for (size_t i = row * inputs; i < (row + 1) * inputs; i++) {
            parts->are_given[i] = is_kept && parts->are_given[i + count * inputs];
            if (is_kept) parts->waiting[i] = parts->waiting[i + count * inputs];
        }
        if (row >= parts->waiting_rows) break;
    }
    parts->waiting_rows = kept;
}

static void place_rows(stx_feed *feed, int is_final) {
    stx_feed_parts *parts = feed->parts;
    int64_t steps[STX_BEAT_ROWS];
    uint8_t are_on_beat[STX_BEAT_ROWS];
    if (!parts->waiting_rows) return;
    const size_t placed = stx_place(&feed->grid, parts->places, parts->waiting_rows, slack_of(feed),
                                    is_final, steps, are_on_beat);
    for (size_t row = 0; row < placed; row++) add_row(feed, row, steps[row], are_on_beat[row]);
    drop_rows(feed, placed);
}

/* All that was known before is unknown, for longer than any window reaches. */
static void restart(stx_feed *feed, double time) {
    stx_feed_parts *parts = feed->parts;
    place_rows(feed, 1);
    if (parts->moments) end_step(feed);
    const double pause = feed->shape.period * (double)(feed->shape.restart_steps + 1);
    parts->offset += parts->latest_stamp + pause - time;
    feed->has_lost_time = 1;
    feed->row_watch.is_cut_off = 1;
    for (uint32_t i = 0; i < feed->input_count; i++)
        parts->inputs[i].watch.is_cut_off = parts->inputs[i].watch.samples > 0;
}

void stx_feed_constant(stx_feed *feed, uint32_t input, double value) {
    if (input >= feed->input_count) return;
    feed->parts->inputs[input].value = value;
    feed->parts->inputs[input].is_constant = 1;
}

void stx_feed_put(stx_feed *feed, uint32_t input, double value) {
    stx_feed_parts *parts = feed->parts;
    if (input >= feed->input_count) return;
    const size_t at = parts->waiting_rows * feed->input_count + input;
    const int adds_up = role_of(feed, input) >= STX_EVENT && parts->are_given[at];
    parts->waiting[at] = adds_up ? parts->waiting[at] + value : value;
    parts->are_given[at] = 1;
}

void stx_feed_row(stx_feed *feed, double time, stx_emit *emit, void *context) {
    stx_feed_parts *parts = feed->parts;
    const double period = feed->shape.period;
    parts->emit = emit, parts->context = context;
    if (isnan(time)) time = (double)parts->rows * (period ? period : 1);
    if (!parts->rows) parts->start = time;
    const double interval = parts->rows ? time - parts->latest_stamp : 0;
    if (interval < 0 || (period && interval > LONGEST_LEAP * period)) restart(feed, time);
    const double elapsed = time + parts->offset - parts->start;
    if (!parts->row_length) parts->row_length = elapsed;
    parts->latest_stamp = time;
    parts->rows++;
    parts->places[parts->waiting_rows++] = period ? elapsed / period : elapsed;
    if (period) {
        place_rows(feed, 0);
        return;
    }
    add_row(feed, 0, feed->steps, 1);
    drop_rows(feed, 1);
    end_step(feed);
}

void stx_feed_until(stx_feed *feed, double time, stx_emit *emit, void *context) {
    stx_feed_parts *parts = feed->parts;
    if (!feed->shape.period || !parts->rows) return;
    parts->emit = emit, parts->context = context;
    const double place = (time + parts->offset - parts->start) / feed->shape.period;
    if (parts->waiting_rows && place < parts->places[parts->waiting_rows - 1] + 2) return;
    place_rows(feed, 1);
    /* A row that keeps to the rate may be up to half a step late. */
    while ((double)feed->steps + 0.5 < place) end_step(feed);
    if (feed->grid.step < feed->steps) feed->grid.step = feed->steps;
}

void stx_feed_hurry(stx_feed *feed, stx_emit *emit, void *context) {
    stx_feed_parts *parts = feed->parts;
    parts->emit = emit, parts->context = context;
    if (!parts->moments || parts->waiting_rows) return;
    if (parts->row_places[parts->moments - 1] < (double)feed->steps - slack_of(feed)) return;
    end_step(feed);
    feed->grid.step = feed->steps;
}

void stx_feed_close(stx_feed *feed, stx_end end, stx_emit *emit, void *context) {
    stx_feed_parts *parts = feed->parts;
    parts->emit = emit, parts->context = context, parts->end = end;
    place_rows(feed, 1);
    if (parts->moments) end_step(feed);
    stx_close(feed->has_moments ? &feed->back : &feed->plain, end, tally, feed);
}

stx_verdict stx_feed_now(stx_feed *feed, uint32_t output) {
    return stx_now(feed->has_moments ? &feed->back : &feed->plain, output);
}

double stx_feed_number(const stx_feed *feed, uint32_t instruction) {
    return stx_number(feed->has_moments ? &feed->front : &feed->plain, instruction);
}
