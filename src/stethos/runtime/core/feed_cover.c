/* Whether the evidence covers a requirement, by the rule of monitor/result.py. */
#include <math.h>

#include "feed_parts.h"

static int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

/* A silence has its unknown steps, and so is no lapse. */
static int has_lapsed(const stx_feed *feed, const stx_feed_input *input) {
    const stx_patience patience = stx_feed_patience(feed, STX_LEVEL);
    const double end = feed->shape.period ? (double)(feed->steps - 1) : feed->row_watch.latest;
    if (input->is_constant || input->was_silent) return 0;
    if (stx_watch_expiry(&input->watch, patience, end) < INFINITY) return 0;
    return stx_watch_lapse(&input->watch, patience, end) > 0;
}

/* A first sample is late if it would have ended a silence. */
static stx_feed_lack lack_of_input(const stx_feed *feed, uint32_t position) {
    const stx_feed_input *input = feed->parts->inputs + position;
    const stx_role role = (stx_role)feed->shape.roles[position];
    const stx_patience patience = stx_feed_patience(feed, STX_LEVEL);
    const double limit = stx_watch_limit(&input->watch, patience);
    const double allowed = limit < INFINITY ? limit : fmax(patience.least, 2 * patience.step);
    stx_feed_lack lack = {0, STX_FOREVER, input->last_blind, 0, 0, 0, 0, 0};
    if (input->first_blind >= 0) lack.first_blind = input->first_blind;
    lack.is_absent = input->is_constant && isnan(input->value) && role < STX_EVENT;
    lack.is_empty = !input->is_constant && isnan(input->first_known);
    lack.is_empty |= role == STX_LIMIT && !input->is_constant &&
                     (!input->watch.samples || input->was_silent);
    lack.is_empty |= (role == STX_LEVEL || role == STX_LIMIT) && has_lapsed(feed, input);
    lack.is_late = input->first_known > allowed || lack.is_empty;
    lack.is_watched = !input->is_constant && role != STX_KEPT && role != STX_FRESH;
    return lack;
}

static void find_lacks(const stx_feed *feed, const stx_monitor *monitor) {
    for (uint32_t i = 0; i < monitor->node_count; i++) {
        const stx_node *node = monitor->nodes + i;
        stx_feed_lack lack = {0, STX_FOREVER, -1, 0, 0, 0, 0, 0};
        if (node->op == STX_OP_INPUT) lack = lack_of_input(feed, (uint32_t)node->bound);
        for (int k = 0; k < STX_OPERANDS; k++) {
            if (node->operands[k].node == node) continue;
            const stx_feed_lack *below =
                feed->parts->lacks + (node->operands[k].node - monitor->nodes);
            if (stx_is_verdict(node->op)) lack.ahead = later(lack.ahead, below->ahead);
            lack.first_blind = -later(-lack.first_blind, -below->first_blind);
            lack.last_blind = later(lack.last_blind, below->last_blind);
            lack.is_late |= below->is_late, lack.is_absent |= below->is_absent;
            lack.is_empty |= below->is_empty, lack.is_watched |= below->is_watched;
            lack.sums_late |= below->sums_late;
        }
        if (node->op == STX_OP_NEXT || node->op == STX_OP_UNTIL) lack.ahead += node->bound;
        if (node->op == STX_OP_BEFORE) lack.ahead = later(0, lack.ahead - node->bound);
        if (node->op == STX_OP_PHASE || node->op == STX_OP_INTEGRAL) lack.sums_late |= lack.is_late;
        feed->parts->lacks[i] = lack;
    }
}

static int has_all_inputs(const stx_feed *feed) {
    for (uint32_t i = 0; i < feed->input_count; i++) {
        const stx_feed_lack lack = lack_of_input(feed, i);
        if (lack.is_late || lack.last_blind >= 0 || (feed->has_gap && lack.is_watched)) return 0;
    }
    return feed->steps && !feed->has_lost_time;
}

stx_cover stx_feed_covers(stx_feed *feed, uint32_t output, uint32_t settled) {
    const stx_monitor *monitor = feed->has_moments ? &feed->front : &feed->plain;
    if (output == STX_ALL_INPUTS) return has_all_inputs(feed) ? STX_COVERED : STX_NOT_COVERED;
    if (output >= monitor->output_count || settled >= monitor->output_count) return STX_NOT_COVERED;
    find_lacks(feed, monitor);
    const stx_feed_lack lack =
        feed->parts->lacks[monitor->outputs[output].source.node - monitor->nodes];
    const stx_feed_tally *own = feed->parts->tallies + output,
                         *warm = feed->parts->tallies + settled;
    if (lack.is_absent && warm->unknown.count) return STX_SKIPPED;
    if (!own->decided || lack.is_empty || lack.sums_late || feed->has_lost_time)
        return STX_NOT_COVERED;
    if (feed->has_gap && lack.is_watched) return STX_NOT_COVERED;

    const int opens_unknown = own->unknown.count && own->unknown.runs[0][0] == 0;
    const int64_t opening = own->unknown.runs[0][1];
    const int is_excused = opens_unknown && !lack.is_late && lack.first_blind > opening;
    const int64_t ahead =
        feed->parts->end == STX_OPEN && lack.ahead ? lack.ahead + feed->parts->ends_early : 0;
    for (int64_t run = 0; run < warm->unknown.count; run++) {
        const int64_t first = warm->unknown.runs[run][0];
        if (is_excused && first <= opening) continue;
        const int is_open = first + ahead >= feed->steps && lack.last_blind < first;
        return is_open && !(first == 0 && lack.is_late) ? STX_COVERED : STX_NOT_COVERED;
    }
    return STX_COVERED;
}
