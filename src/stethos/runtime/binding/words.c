/* p S[0,w] q holds where the unbounded p S q does and the latest q is at most w steps old.
 * The first is the carry chain of an addition, and the second a few shifts that double, so a
 * word costs the same for any window. Until is since with the bits reversed. */
#include "words.h"

static uint64_t low_bits(int64_t count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

void stx_copy_bits(uint64_t *target, size_t to, const uint64_t *source, size_t from, size_t n) {
    while (n) {
        size_t room = 64 - to % 64, count = n < room ? n : room, skip = from % 64;
        uint64_t bits = source[from / 64] >> skip, mask = low_bits((int64_t)count) << to % 64;
        if (skip + count > 64) bits |= source[from / 64 + 1] << (64 - skip);
        target[to / 64] = (target[to / 64] & ~mask) | (bits << to % 64 & mask);
        to += count, from += count, n -= count;
    }
}

static inline int highest_bit(uint64_t word) {
#ifdef __GNUC__
    return 63 - __builtin_clzll(word);
#else
    int bit = 0;
    while (word >>= 1) bit++;
    return bit;
#endif
}

/* Sets the `window` bits above each set bit. */
static inline uint64_t smeared(uint64_t q, int64_t window) {
    if (window >= 63) return q | (0 - q);
    int reach = 1;
    for (; 2 * reach <= window + 1; reach *= 2) q |= q << reach;
    return q | q << (window + 1 - reach);
}

static inline uint64_t since_word(uint64_t p, uint64_t q, int count, int64_t window,
                                  int64_t *left) {
    q &= low_bits(count);
    uint64_t either = p | q, carries = (either + q + (*left > 0)) ^ either ^ q;
    uint64_t holds = (q | (p & carries)) & (smeared(q, window) | low_bits(*left));
    int64_t remaining = q ? window - (count - 1 - highest_bit(q)) : *left - count;
    *left = holds >> (count - 1) & 1 ? remaining : 0;
    return holds;
}

int64_t stx_since_words(const uint64_t *p, const uint64_t *q, size_t n, int64_t window,
                        int64_t left, uint64_t *out) {
    size_t k = 0;
    for (; k < n / 64; k++) out[k] = since_word(p[k], q[k], 64, window, &left);
    if (n % 64) out[k] = since_word(p[k], q[k], (int)(n % 64), window, &left);
    return left;
}

static inline uint64_t swapped(uint64_t word, int width, uint64_t mask) {
    return (word >> width & mask) | (word & mask) << width;
}

static inline uint64_t reversed(uint64_t word) {
    word = swapped(word, 1, UINT64_C(0x5555555555555555));
    word = swapped(word, 2, UINT64_C(0x3333333333333333));
    word = swapped(word, 4, UINT64_C(0x0F0F0F0F0F0F0F0F));
    word = swapped(word, 8, UINT64_C(0x00FF00FF00FF00FF));
    word = swapped(word, 16, UINT64_C(0x0000FFFF0000FFFF));
    return word >> 32 | word << 32;
}

void stx_until_words(const uint64_t *p, const uint64_t *q, size_t words, int64_t window,
                     uint64_t *out) {
    int64_t left = 0;
    while (words--)
        out[words] = reversed(since_word(reversed(p[words]), reversed(q[words]), 64, window, &left));
}
