/* What a feed keeps in its caller's memory. */
#ifndef STX_FEED_PARTS_H
#define STX_FEED_PARTS_H

#include "feed.h"
#include "moments.h"

#define STX_KEPT_UNKNOWNS 16

typedef struct {
    stx_watch watch;
    double value;       /* of its latest sample */
    double first_known; /* the time of its first sample that is a number, or NaN */
    int64_t first_blind, last_blind; /* the steps after that at which it was unknown, or -1 */
    int is_constant;
    int was_silent; /* before its latest sample, or for a limit at any moment */
} stx_feed_input;

/* An output's first runs of unknown verdicts, each with its first and last step. */
typedef struct {
    int64_t count, runs[STX_KEPT_UNKNOWNS][2];
} stx_unknown_runs;

void stx_note_unknown(stx_unknown_runs *unknown, int64_t first, int64_t last);

/* An output's verdicts, as far as they show whether the evidence covers it. */
typedef struct {
    int64_t decided;
    stx_unknown_runs unknown;
} stx_feed_tally;

/* What a node's inputs lacked, and how far it looks ahead. */
typedef struct {
    int64_t ahead, first_blind, last_blind;
    uint8_t is_late, is_absent, is_empty, is_watched, sums_late;
} stx_feed_lack;

typedef struct stx_feed_parts {
    stx_feed_input *inputs;
    stx_feed_tally *tallies;
    stx_feed_lack *lacks;
    /* Rows that wait for their step, and then the row that is being put together. */
    double *waiting, places[STX_BEAT_ROWS + 1];
    uint8_t *are_given;
    size_t waiting_rows;
    /* The open step's moments. Each input has a row of values, and one of its samples' times. */
    double *values, *sampled, *leads, *row_places;
    int64_t *steps;
    size_t moments;
    int is_on_beat, has_overflowed;
    int ends_early; /* the latest step's last row came before its time */
    /* Each node's row of values at those moments, and what the past operators remember. */
    double *table, *step_inputs, *since_states;
    stx_course *courses, *rings;
    const uint8_t *readings;
    double start, offset, latest_stamp, row_length;
    int64_t rows;
    stx_end end;
    stx_emit *emit;
    void *context;
} stx_feed_parts;

/* Judges the open step, whose moments are complete. */
void stx_judge_moments(stx_feed *feed, stx_emit *emit);

/* How long a feed's signals may pause. */
stx_patience stx_feed_patience(const stx_feed *feed, stx_role role);

#endif
