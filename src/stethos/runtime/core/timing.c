/* Rows that keep to the stated rate are steps, whatever their jitter. Any other row belongs to the
 * first step at or after its time.
 *
 * A signal that comes regularly is silent once it has missed five samples. Both rules look only at
 * what has come so far, so that a file, a pipe and a vehicle get the same answer.
 */
#include "timing.h"

#include <math.h>

/* An opening row that is this near its step need not wait for later rows to bear it out. */
#define NEAR 0.1

#define MISSED_SAMPLES 5
#define REGULAR_SHARE 0.7 /* of a regular signal's intervals, which are near the usual one */
#define MANY_INTERVALS 20
#define LOOSE_FACTOR 2.0   /* how near, where there are many */
#define STEADY_FACTOR 1.25 /* and where a few could agree by chance */
/* An uneven signal is watched too, unless an interval is over this many usual ones. */
#define FREQUENT_FACTOR 20

typedef enum { IRREGULAR, REGULAR, IN_DOUBT } opening;

/* Whether the log opens at the stated rate, judged by the rows from `places[0]` on. A few rows must
 * each be within half a step of their own. Many may share any phase, as the first has jitter too.
 */
static opening judge_opening(const stx_grid *grid, const double *places, size_t count,
                             int is_final) {
    double lowest = grid->lowest, highest = grid->highest, previous = grid->place;
    int64_t turn = grid->turn;
    size_t seen = 0;
    for (; seen < count && seen < STX_BEAT_ROWS; seen++) {
        turn += places[seen] != previous;
        previous = places[seen];
        lowest = fmin(lowest, previous - (double)turn);
        highest = fmax(highest, previous - (double)turn);
        if (highest - lowest >= 1) return IRREGULAR;
    }
    if (seen < STX_BEAT_ROWS && !is_final) return IN_DOUBT;
    return turn + 1 >= STX_BEAT_ROWS || (lowest > -0.5 && highest < 0.5) ? REGULAR : IRREGULAR;
}

/* Whether an offset is jitter. A run that has been steady so far allows less than a rough one. */
static int is_jitter(const stx_grid *grid, double offset) {
    const double spread = grid->highest - grid->lowest, middle = grid->lowest + spread / 2;
    if (fabs(offset) >= 1 || fmax(grid->highest, offset) - fmin(grid->lowest, offset) >= 1)
        return 0;
    const int is_proven = grid->keeps_rate && grid->run_length > STX_BEAT_ROWS;
    return !is_proven || fabs(offset - middle) < 0.5 + spread / 4;
}

/* Whether rows are missing before this one, which comes in the run's own phase. */
static int resumes(const stx_grid *grid, double place, double turn, double slack) {
    const double offset = place - turn, give = slack + (grid->highest - grid->lowest) / 2;
    const int is_near = offset >= grid->lowest - give && offset <= grid->highest + give;
    const int is_in_phase = is_near && is_jitter(grid, offset); /* which may be its widest yet */
    return (grid->keeps_rate || grid->is_opening) && turn > (double)grid->turn && is_in_phase;
}

static void extend_run(stx_grid *grid, double place, int64_t turn) {
    const double offset = place - (double)turn;
    grid->turn = turn;
    grid->lowest = fmin(grid->lowest, offset);
    grid->highest = fmax(grid->highest, offset);
    grid->keeps_rate |= ++grid->run_length >= STX_BEAT_ROWS;
}

static void begin_run(stx_grid *grid, double place) {
    grid->turn = (int64_t)floor(place + 0.5);
    grid->lowest = grid->highest = place - (double)grid->turn;
    grid->run_length = 1;
    grid->keeps_rate = 0;
    grid->is_opening = grid->rows == 0;
}

/* Adds the row at `places[0]` to the run, or begins another. Gives 0 if the row must wait. */
static int join_run(stx_grid *grid, const double *places, size_t count, double slack,
                    int is_final) {
    const double place = places[0], offset = place - (double)(grid->turn + 1);
    if (!grid->rows) {
        begin_run(grid, place);
    } else if (!is_jitter(grid, offset)) {
        const double turn = floor(place - (grid->lowest + grid->highest) / 2 + 0.5);
        if (resumes(grid, place, turn, slack)) extend_run(grid, place, (int64_t)turn);
        else begin_run(grid, place);
    } else if (grid->is_opening && !grid->keeps_rate && fabs(offset) > NEAR) {
        const opening found = judge_opening(grid, places, count, is_final);
        if (found == IN_DOUBT) return 0;
        if (found == IRREGULAR) begin_run(grid, place);
        else grid->keeps_rate = 1, extend_run(grid, place, grid->turn + 1);
    } else {
        extend_run(grid, place, grid->turn + 1);
    }
    return 1;
}

size_t stx_place(stx_grid *grid, const double *places, size_t count, double slack, int is_final,
                 int64_t *steps, uint8_t *are_on_beat) {
    for (size_t i = 0; i < count; i++) {
        if (!grid->rows || places[i] != grid->place) {
            if (!join_run(grid, places + i, count - i, slack, is_final)) return i;
            grid->is_on_beat = grid->keeps_rate || grid->is_opening;
            const int64_t step = grid->is_on_beat ? grid->turn : (int64_t)ceil(places[i] - slack);
            if (step > grid->step) grid->step = step;
            grid->place = places[i];
        }
        grid->rows++;
        steps[i] = grid->step;
        are_on_beat[i] = (uint8_t)grid->is_on_beat;
    }
    return count;
}

static int interval_count(const stx_watch *watch) {
    return watch->samples > STX_WATCHED_INTERVALS ? STX_WATCHED_INTERVALS : (int)watch->samples - 1;
}

void stx_watch_take(stx_watch *watch, double time, int teaches) {
    const double interval = time - watch->latest;
    if (!watch->samples) {
        watch->samples = 1;
        watch->shortest = INFINITY;
    } else if (interval > 0 && teaches && !watch->is_cut_off) {
        watch->intervals[(watch->samples++ - 1) % STX_WATCHED_INTERVALS] = interval;
        if (interval < watch->shortest) watch->shortest = interval;
        if (interval > watch->next_longest) {
            watch->next_longest = fmin(interval, watch->longest);
            watch->longest = fmax(interval, watch->longest);
        }
    }
    watch->latest = time;
    watch->is_cut_off = 0;
}

static double median_of(const double *values, int count) {
    double sorted[STX_WATCHED_INTERVALS];
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at > 0 && sorted[at - 1] > values[i]; at--) sorted[at] = sorted[at - 1];
        sorted[at] = values[i];
    }
    return sorted[count / 2];
}

static int is_near(double interval, double usual, double factor) {
    return interval < usual * factor && usual < interval * factor;
}

double stx_watch_limit(const stx_watch *watch, stx_patience patience) {
    const int count = interval_count(watch);
    if (count < 1) return INFINITY;
    const double usual = median_of(watch->intervals, count);
    const double factor = count < MANY_INTERVALS ? STEADY_FACTOR : LOOSE_FACTOR;
    int near = 0;
    double longest = 0;
    for (int i = 0; i < count; i++) {
        near += is_near(watch->intervals[i], usual, factor);
        longest = fmax(longest, watch->intervals[i]);
    }
    /* One interval is no rhythm, unless it is the steps' own. */
    const int is_regular =
        count > 1 ? near >= REGULAR_SHARE * count : is_near(usual, patience.step, factor);
    const int is_frequent = count >= MANY_INTERVALS && longest <= FREQUENT_FACTOR * usual;
    if (!is_regular && !is_frequent) return INFINITY;
    return fmax(patience.least, MISSED_SAMPLES * (is_regular ? usual : longest)) * (1 + 1e-6);
}

double stx_watch_expiry(const stx_watch *watch, stx_patience patience, double now) {
    const double elapsed = now - watch->latest;
    if (watch->is_cut_off) return watch->latest;
    if (elapsed <= patience.least || elapsed <= MISSED_SAMPLES * watch->shortest) return INFINITY;
    /* Most samples are ruled out here, without sorting their intervals. */
    const int count = interval_count(watch);
    int missed = 0;
    for (int i = 0; i < count; i++) missed += MISSED_SAMPLES * watch->intervals[i] < elapsed;
    if (2 * missed <= count) return INFINITY;
    const double expiry = watch->latest + stx_watch_limit(watch, patience);
    return now > expiry ? expiry : INFINITY;
}

double stx_watch_lapse(const stx_watch *watch, stx_patience patience, double now) {
    if (!watch->samples) return 0;
    const double last = watch->is_cut_off ? 0 : now - watch->latest;
    /* A signal's only interval is its rate, for all that can be told. */
    const double next_longest = watch->samples == 2 ? watch->longest : watch->next_longest;
    const double pause = fmax(last, watch->longest);
    const double other = fmax(next_longest, fmin(last, watch->longest));
    const double allowed = fmax(patience.least, MISSED_SAMPLES * (other ? other : patience.step));
    return pause > allowed * (1 + 1e-6) ? pause : 0;
}
