/* A model's diagnoser and planner as a cFS application. It sends no commands.
 *
 * Messages bring samples, and the commands that others have sent. Each wake-up is one step. */
#include <string.h>

#include "cfe.h"
#include "field.h"
#include "planner.h"
#include "stethos_layout.h"
#include "stethos_msg.h"

typedef struct {
    CFE_MSG_TelemetryHeader_t header;
    uint32 steps, closed, outlook, length;
    uint16_t faults[MODEL_MAX_FAULTS];
    stx_plan_step plan[MODEL_PLAN_STEPS];
} STETHOS_DiagnosisTlm_t;

void STETHOS_AppMain(void);

static const struct {
    uint32 message_id;
    stx_field field;
} layout[] = STETHOS_LAYOUT;
static stx_diagnoser diagnoser;
static stx_planner planner;
static uint64_t planned_for;
static STETHOS_DiagnosisTlm_t status;
static uint8_t commands[MODEL_COMMANDS + 1], readings[MODEL_OBSERVABLES];

/* A number goes through its thresholds, or else is a value's place in names.c. */
static void take(const char *name, double number) {
    int v = 0, values = 0;
    while (strcmp(model_column_names[v], name)) v++;
    while (model_value_names[v][values]) values++;
    const int o = v - MODEL_COMMANDS;
    const uint8_t value = number >= 0 && number < values ? (uint8_t)number : STX_UNREAD;
    if (o >= 0)
        readings[o] =
            model_first_range[o] < model_first_range[o + 1] ? stx_reading(o, number) : value;
    else if (value != STX_UNREAD && value != model_idle[v])
        commands[v] = value;
}

static void clear_step(void) {
    memcpy(commands, model_idle, MODEL_COMMANDS);
    memset(readings, STX_UNREAD, sizeof readings);
}

static void report_change(const uint16_t *faults) {
    if (faults[0] == STX_NO_FAULT)
        CFE_EVS_SendEvent(STETHOS_HOLDS_EID, CFE_EVS_EventType_INFORMATION, "No fault is open");
    for (int i = 0; i < MODEL_MAX_FAULTS && faults[i] != STX_NO_FAULT; i++)
        CFE_EVS_SendEvent(STETHOS_VIOLATED_EID, CFE_EVS_EventType_ERROR, "Fault: %s",
                          model_fault_names[faults[i]]);
}

/* A plan stands until the credible modes or the believed readings change. */
static uint64_t basis_of_plan(void) {
    uint64_t basis = stx_hash(1, diagnoser.now.believed, MODEL_OBSERVABLES);
    for (uint32_t place = 0; place < diagnoser.beam.count; place++)
        if (stx_candidate_of(&diagnoser, place) >= 0)
            basis += stx_hash(place == 0, diagnoser.beam.hypotheses[place].modes, MODEL_COMPONENTS);
    return basis;
}

static void step(void) {
    stx_advance(&diagnoser, STETHOS_TICKS, commands, readings);
    clear_step();
    const uint16_t *faults = stx_best(&diagnoser)->faults;
    if (memcmp(status.faults, faults, sizeof status.faults)) report_change(faults);
    memcpy(status.faults, faults, sizeof status.faults);
    /* A fault can be over while the plan that mended it still has steps to go. */
    const int needs_plan = MODEL_HAS_GOAL && (faults[0] != STX_NO_FAULT || status.length);
    const uint64_t basis = needs_plan ? basis_of_plan() : 0;
    if (basis != planned_for || !needs_plan)
        status.outlook = needs_plan ? stx_plan(&planner, &diagnoser) : STX_NO_PLAN;
    planned_for = basis;
    status.length = status.outlook < STX_NO_PLAN ? planner.length : 0;
    memcpy(status.plan, planner.steps, sizeof status.plan);
    status.steps++;
    status.closed = diagnoser.closed;
    CFE_SB_TimeStampMsg((CFE_MSG_Message_t *)&status);
    CFE_SB_TransmitMsg((CFE_MSG_Message_t *)&status, true);
}

static void receive(const CFE_SB_Buffer_t *buffer) {
    CFE_SB_MsgId_t id = CFE_SB_INVALID_MSG_ID;
    CFE_MSG_Size_t size = 0;
    CFE_MSG_GetMsgId(&buffer->Msg, &id);
    CFE_MSG_GetSize(&buffer->Msg, &size);
    if (CFE_SB_MsgIdToValue(id) == STETHOS_WAKEUP_MID) step();
    for (int i = 0; i < STETHOS_SIGNALS; i++) {
        const stx_field *field = &layout[i].field;
        if (layout[i].message_id == CFE_SB_MsgIdToValue(id) && stx_field_fits(field, size))
            take(field->name, stx_field_number(field, (const char *)buffer + field->offset));
    }
}

void STETHOS_AppMain(void) {
    uint32 run_status = CFE_ES_RunStatus_APP_RUN;
    CFE_SB_PipeId_t pipe_id = {0};
    int32 result = CFE_EVS_Register(NULL, 0, CFE_EVS_EventFilter_BINARY);
    CFE_MSG_Init((CFE_MSG_Message_t *)&status, CFE_SB_ValueToMsgId(STETHOS_STATUS_MID),
                 sizeof status);
    memset(status.faults, 0xFF, sizeof status.faults);
    if (result == CFE_SUCCESS)
        result = CFE_SB_CreatePipe(&pipe_id, STETHOS_PIPE_DEPTH, "STETHOS_PIPE");
    for (int i = 0; result == CFE_SUCCESS && i <= STETHOS_SIGNALS; i++) {
        const uint32 id = i < STETHOS_SIGNALS ? layout[i].message_id : STETHOS_WAKEUP_MID;
        if (i && id == layout[i - 1].message_id) continue; /* a message's fields are adjacent */
        result = CFE_SB_SubscribeEx(CFE_SB_ValueToMsgId(id), pipe_id, CFE_SB_DEFAULT_QOS,
                                    STETHOS_PIPE_DEPTH);
    }
    clear_step();
    stx_start(&diagnoser, readings);
    while (result == CFE_SUCCESS && CFE_ES_RunLoop(&run_status)) {
        CFE_SB_Buffer_t *buffer;
        result = CFE_SB_ReceiveBuffer(&buffer, pipe_id, CFE_SB_PEND_FOREVER);
        if (result == CFE_SUCCESS) receive(buffer);
    }
    CFE_ES_ExitApp(result == CFE_SUCCESS ? run_status : CFE_ES_RunStatus_APP_ERROR);
}
