#include "stethos_stage.h"

#include <stdlib.h>

static int is(const stethos_port *port, const char *tag) {
    return port->text[TAG] && !strcmp(port->text[TAG], tag);
}

static int has_kind(const stethos_input *input, const char *kind) {
    return !strcmp(input->own->text[KIND], kind);
}

static int is_counted(const stethos_input *input) {
    return has_kind(input, "event") || has_kind(input, "fresh");
}

static int signal_named(const char *name) {
    for (int i = 0; i < stethos_layout_count; i++)
        if (!strcmp(stethos_layout[i].field.name, name)) return i;
    return -1;
}

static const char *read_ports(stethos_stage *stage) {
    const char *at = (const char *)stx_ports_of(stage->image);
    const char *end = (const char *)stage->image + stage->size;
    size_t input_count = 0;
    stage->posterior_count = 0;
    memset(stage->ports, 0, sizeof stage->ports);
    memset(stage->outputs, 0, sizeof stage->outputs);
    for (stethos_port *port = stage->ports; at < end && *at; port++) {
        if (port == stage->ports + STETHOS_PORTS) return "it has too many ports";
        for (int field = 0; field < PORT_FIELDS; field++, at += strlen(at) + 1) {
            if (at >= end) return "its ports are cut short";
            port->text[field] = at;
        }
        const unsigned long output = strtoul(port->text[NAME], NULL, 10);
        if (is(port, "input")) {
            stethos_input *input = stage->inputs + input_count;
            input->own = port;
            stage->roles[input_count++] = has_kind(input, "event")   ? STX_EVENT
                                          : has_kind(input, "fresh") ? STX_FRESH
                                                                     : STX_LEVEL;
        }
        if (is(port, "kept") && output < input_count) stage->roles[output] = STX_KEPT;
        if (is(port, "output") && *port->text[LEVEL]) {
            if (output >= STETHOS_OUTPUTS) return "it has too many requirements";
            stage->outputs[output] = port;
        }
        if (is(port, "posterior")) {
            if (stage->posterior_count == STETHOS_POSTERIORS) return "it has too many posteriors";
            stage->posteriors[stage->posterior_count++] = port;
        }
    }
    const int fits = is(stage->ports, "table") && input_count == stx_inputs_of(stage->image);
    return fits ? NULL : "its ports do not fit it";
}

static const char *bind_input(stethos_stage *stage, uint32_t position) {
    stethos_input *input = stage->inputs + position;
    const char *fallback = input->own->text[DEFAULT];
    input->signal = -1;
    for (const stethos_port *port = input->own + 1; input->signal < 0 && is(port, "source");
         port++) {
        input->source = port;
        input->signal = signal_named(port->text[NAME]);
    }
    if (input->signal < 0) {
        stx_feed_constant(&stage->feed, position, strtod(fallback, NULL));
        return *fallback || has_kind(input, "fresh") ? NULL : "no message carries ";
    }
    const int is_text = stethos_layout[input->signal].field.family == 'c';
    const int wants_text = has_kind(input, "string") || *input->source->text[OPERAND] == '"';
    const int takes_either = is_counted(input) && !*input->source->text[TEST];
    return takes_either || is_text == wants_text ? NULL : "text and numbers are mixed up in ";
}

const char *stethos_stage_load(stethos_stage *stage, const char **detail) {
    static const char *const reasons[] = {NULL, "it is not an image", "its version is unknown",
        "it is damaged", "it holds no valid program", "it needs more memory"};
    *detail = "";
    if (stage->size > STETHOS_IMAGE_BYTES) return "it is too large";
    stage->image[stage->size] = 0;
    size_t needed;
    const char *reason =
        reasons[stx_feed_measure(stage->image, stage->size, STETHOS_ROWS, &needed)];
    if (reason || (reason = read_ports(stage))) return reason;
    /* The scheduler's rate does not change with the image. */
    if (strtod(stage->ports->text[2], NULL) != SPEC_PERIOD_SECONDS) return "it has another RATE";
    const stx_feed_shape shape = {stage->roles, SPEC_PERIOD_SECONDS, STETHOS_LEAST_SILENCE, 1,
                                  STETHOS_ROWS};
    reason = reasons[stx_feed_load(&stage->feed, stage->image, stage->size, &shape, stage->memory,
                                   sizeof stage->memory)];
    if (reason) return reason;
    if (stage->feed.output_count > STETHOS_PORTS) return "it has too many outputs";
    for (uint32_t i = 0; i < stage->feed.input_count; i++) {
        if ((reason = bind_input(stage, i))) {
            *detail = stage->inputs[i].own->text[NAME];
            return reason;
        }
    }
    return NULL;
}

/* A string that the specification does not name gets a negative code: 52 bits of its FNV hash. */
static double string_code(const stethos_stage *stage, const char *text) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    int code = 0;
    for (const stethos_port *port = stage->ports; port->text[TAG]; port++) {
        if (!is(port, "string")) continue;
        if (!strcmp(port->text[NAME], text)) return code;
        code++;
    }
    while (*text) hash = (hash ^ (uint8_t)*text++) * UINT64_C(0x100000001B3);
    return -1 - (double)((hash ^ hash >> 52) & ((UINT64_C(1) << 52) - 1));
}

static double arrivals(const stethos_port *source, const char *text, double number) {
    const char *test = source->text[TEST], *operand = source->text[OPERAND];
    const double limit = strtod(operand, NULL);
    if (*operand == '"' && *test == 'c') return strstr(text, operand + 1) != NULL;
    if (*operand == '"') return !strcmp(text, operand + 1) == (*test == '=');
    if (isnan(number)) return *test == '<' || *test == '>' ? NAN : 0;
    if (!*test) return number != 0;
    if (number == limit) return *test == '=' || (*test != '!' && test[1] == '=');
    return *test == '!' || *test == (number < limit ? '<' : '>');
}

static double value_of(const stethos_stage *stage, const stethos_input *input, const char *bytes) {
    const stx_field *field = &stethos_layout[input->signal].field;
    const double number = field->family == 'c' ? *bytes != 0 : stx_field_number(field, bytes);
    const char *const *source = input->source->text;
    if (has_kind(input, "fresh")) return 1;
    if (has_kind(input, "event")) return arrivals(input->source, bytes, number);
    if (has_kind(input, "string")) return string_code(stage, bytes);
    if (has_kind(input, "bool")) return isnan(number) ? number : number != 0;
    return number * strtod(source[TIMES], NULL) / strtod(source[OVER], NULL);
}

void stethos_stage_take(stethos_stage *stage, int signal, const char *bytes, bool is_new) {
    for (uint32_t i = 0; i < stage->feed.input_count; i++) {
        const stethos_input *input = stage->inputs + i;
        if (input->signal == signal && (is_new || !is_counted(input)))
            stx_feed_put(&stage->feed, i, value_of(stage, input, bytes));
    }
}
