/* Checks an image and lays its program out in the caller's memory.
 * docs/reference/image.md gives the format. */
#include <string.h>

#include "blocks.h"

enum { MAGIC = 0, VERSION = 4, SIZE = 8, CHECKSUM = 12, INPUTS = 16, NODES = 20, OUTPUTS = 24,
       PARAMETERS = 28, HEADER_BYTES = 32 };
enum { OP = 0, OPERAND = 4, BOUND = 16, CAPACITY = 20, FIRST_PARAMETER = 24,
       PARAMETER_COUNT = 28, NODE_BYTES = 32 };

/* Fixed, so that the memory need is the same on 32-bit and 64-bit machines. */
enum { NODE_MEMORY = 128, OUTPUT_MEMORY = 24 };
typedef char node_fits[sizeof(stx_node) <= NODE_MEMORY ? 1 : -1];
typedef char output_fits[sizeof(stx_output) <= OUTPUT_MEMORY ? 1 : -1];

typedef struct {
    const uint8_t *nodes, *outputs, *parameters;
    uint32_t input_count, node_count, output_count, parameter_count;
} sections;

uint32_t stx_word(const uint8_t *at) {
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

double stx_parameter(stx_parameters parameters, uint32_t position) {
    const uint8_t *at = parameters.bytes + (size_t)8 * position;
    uint64_t bits = stx_word(at) | (uint64_t)stx_word(at + 4) << 32;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t crc32(const uint8_t *bytes, size_t size) {
    uint32_t table[16], crc = UINT32_MAX;
    for (uint32_t i = 0; i < 16; i++) {
        table[i] = i;
        for (int bit = 0; bit < 4; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320u : 0);
    }
    while (size--) {
        crc ^= *bytes++;
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}

static const char *signature_of(uint32_t op) {
#define SIGNATURE(name, code, signature) case code: return signature;
    switch (op) {
        STX_OPS(SIGNATURE)
    default: return NULL;
    }
}

static stx_status open_image(const uint8_t *image, size_t size, sections *s) {
    if (size < 4 || memcmp(image + MAGIC, "STXI", 4)) return STX_NOT_AN_IMAGE;
    if (size < HEADER_BYTES) return STX_DAMAGED;
    const uint32_t version = stx_word(image + VERSION);
    if (version < 1 || version > STX_IMAGE_VERSION) return STX_WRONG_VERSION;
    if (stx_word(image + SIZE) != size) return STX_DAMAGED;
    if (stx_word(image + CHECKSUM) != crc32(image + INPUTS, size - INPUTS)) return STX_DAMAGED;
    s->input_count = stx_word(image + INPUTS);
    s->node_count = stx_word(image + NODES);
    s->output_count = stx_word(image + OUTPUTS);
    s->parameter_count = stx_word(image + PARAMETERS);
    uint64_t outputs = HEADER_BYTES + (uint64_t)NODE_BYTES * s->node_count;
    uint64_t parameters = outputs + (uint64_t)4 * s->output_count;
    if (parameters + (uint64_t)8 * s->parameter_count > size) return STX_MALFORMED;
    s->nodes = image + HEADER_BYTES;
    s->outputs = image + outputs;
    s->parameters = image + parameters;
    return STX_OK;
}

/* A reference is a node's position times two, plus one where it is negated. */
static int refers_to(const sections *s, uint32_t reference, uint32_t before, char kind) {
    if (reference / 2 >= before || (kind == 'n' && reference % 2)) return 0;
    return signature_of(stx_word(s->nodes + (size_t)NODE_BYTES * (reference / 2) + OP))[0] == kind;
}

static stx_parameters parameters_of(const sections *s, const uint8_t *at) {
    stx_parameters parameters = {s->parameters + (size_t)8 * stx_word(at + FIRST_PARAMETER),
                                 stx_word(at + PARAMETER_COUNT)};
    return parameters;
}

static int64_t doubles_of(const sections *s, const uint8_t *at) {
    stx_parameters parameters = parameters_of(s, at);
    int64_t state = stx_state_size((stx_op)stx_word(at + OP), stx_word(at + BOUND), parameters);
    return state < 0 ? -1 : state + parameters.count;
}

static stx_status measure(const sections *s, size_t *needed) {
    uint64_t bytes =
        (uint64_t)NODE_MEMORY * s->node_count + (uint64_t)OUTPUT_MEMORY * s->output_count;
    for (uint32_t i = 0; i < s->node_count; i++) {
        const uint8_t *at = s->nodes + (size_t)NODE_BYTES * i;
        const char *signature = signature_of(stx_word(at + OP));
        if (!signature) return STX_MALFORMED;
        for (int k = 0; signature[k + 1]; k++)
            if (!refers_to(s, stx_word(at + OPERAND + 4 * k), i, signature[k + 1]))
                return STX_MALFORMED;
        if (stx_word(at + OP) == STX_OP_INPUT && stx_word(at + BOUND) >= s->input_count)
            return STX_MALFORMED;
        if (stx_runs_on_samples((int)stx_word(at + OP)) && stx_word(at + BOUND) > s->input_count)
            return STX_MALFORMED;
        if ((uint64_t)stx_word(at + FIRST_PARAMETER) + stx_word(at + PARAMETER_COUNT) >
            s->parameter_count)
            return STX_MALFORMED;
        int64_t doubles = doubles_of(s, at);
        if (doubles < 0) return STX_MALFORMED;
        bytes += 8 * ((uint64_t)doubles + stx_word(at + CAPACITY));
        if (bytes > SIZE_MAX / 2) return STX_TOO_LARGE;
    }
    for (uint32_t i = 0; i < s->output_count; i++)
        if (!refers_to(s, stx_word(s->outputs + (size_t)4 * i), s->node_count, 'v'))
            return STX_MALFORMED;
    *needed = (size_t)bytes;
    return STX_OK;
}

stx_status stx_measure(const uint8_t *image, size_t size, size_t *needed) {
    sections s;
    stx_status status = open_image(image, size, &s);
    return status == STX_OK ? measure(&s, needed) : status;
}

static stx_link link_to(const stx_monitor *monitor, uint32_t reference) {
    stx_link link = {monitor->nodes + reference / 2, 0, (uint8_t)(reference % 2)};
    return link;
}

static uint8_t *load_node(const stx_monitor *monitor, const sections *s, uint32_t i,
                          uint8_t *spare) {
    const uint8_t *at = s->nodes + (size_t)NODE_BYTES * i;
    const char *signature = signature_of(stx_word(at + OP));
    stx_node *node = monitor->nodes + i;
    node->op = (uint8_t)stx_word(at + OP);
    node->bound = stx_word(at + BOUND) == STX_UNBOUNDED ? STX_FOREVER : stx_word(at + BOUND);
    node->lags = node->op == STX_OP_NEXT || node->op == STX_OP_UNTIL || node->op == STX_OP_LAST;
    for (int k = 0; k < STX_OPERANDS; k++) node->operands[k].node = node;
    for (int k = 0; signature[k + 1]; k++) {
        node->operands[k] = link_to(monitor, stx_word(at + OPERAND + 4 * k));
        if (signature[0] == 'v') node->lags |= node->operands[k].node->lags;
    }
    node->queue.runs = (uint64_t *)(void *)spare;
    node->queue.capacity = stx_word(at + CAPACITY);
    node->state = (double *)(void *)(node->queue.runs + node->queue.capacity);
    for (uint32_t k = 0; k < stx_word(at + PARAMETER_COUNT); k++)
        node->state[k] = stx_parameter(parameters_of(s, at), k);
    stx_prepare(node);
    return (uint8_t *)(node->state + doubles_of(s, at));
}

stx_status stx_load(stx_monitor *monitor, const uint8_t *image, size_t size, void *memory,
                    size_t memory_size) {
    sections s;
    size_t needed = 0;
    stx_status status = open_image(image, size, &s);
    if (status == STX_OK) status = measure(&s, &needed);
    if (status != STX_OK) return status;
    if (needed > memory_size) return STX_TOO_LARGE;

    uint8_t *spare = memset(memory, 0, needed);
    monitor->nodes = memory;
    spare += (size_t)NODE_MEMORY * s.node_count;
    monitor->outputs = (stx_output *)(void *)spare;
    spare += (size_t)OUTPUT_MEMORY * s.output_count;
    monitor->input_count = s.input_count;
    monitor->node_count = s.node_count;
    monitor->output_count = s.output_count;
    monitor->steps = monitor->glanced = 0;
    monitor->appendix = s.parameters + (size_t)8 * s.parameter_count;
    for (uint32_t i = 0; i < s.node_count; i++) spare = load_node(monitor, &s, i, spare);
    for (uint32_t i = 0; i < s.output_count; i++)
        monitor->outputs[i].source = link_to(monitor, stx_word(s.outputs + (size_t)4 * i));
    monitor->is_unrolled = stx_has_layout(monitor);
    return STX_OK;
}
