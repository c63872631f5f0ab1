/* The monitor as a cFS application.
 *
 * One pipe carries signals, wake-ups and commands, so a step sees just what came before it. A new
 * image is loaded beside the running one, which goes on if the new one is refused.
 */
#include <stdlib.h>

#include "stethos_layout.h"
#include "stethos_stage.h"

#define INFORMATION CFE_EVS_EventType_INFORMATION
#define ERROR CFE_EVS_EventType_ERROR
#define IMAGE_SIZE_OFFSET 8

void STETHOS_AppMain(void);

const stethos_signal stethos_layout[] = STETHOS_LAYOUT;
const int stethos_layout_count = STETHOS_SIGNALS;

static stethos_stage stages[2], *running = stages, *spare = stages + 1;
static char latest[STETHOS_SIGNALS][STX_FIELD_BYTES];
static bool has_come[STETHOS_SIGNALS], was_short[STETHOS_SIGNALS];
static bool is_violated[STETHOS_OUTPUTS], is_likeliest[STETHOS_POSTERIORS];
static STETHOS_StatusTlm_t status;
static STETHOS_VerdictTlm_t verdict_message;
static CFE_SB_PipeId_t pipe_id;
static CFE_TBL_Handle_t table;

static void transmit(CFE_MSG_TelemetryHeader_t *header) {
    CFE_SB_TimeStampMsg((CFE_MSG_Message_t *)header);
    CFE_SB_TransmitMsg((CFE_MSG_Message_t *)header, true);
}

static void on_verdict(void *context, uint32_t output, int64_t first, int64_t last, stx_verdict v) {
    const stethos_port *port = running->outputs[output];
    (void)context;
    if (!port) return;
    verdict_message.first = first;
    verdict_message.last = last;
    verdict_message.output = output;
    verdict_message.verdict = v;
    transmit(&verdict_message.header);
    if (v == STX_UNKNOWN || is_violated[output] == (v == STX_FALSE)) return;
    is_violated[output] = v == STX_FALSE;
    if (v == STX_TRUE) {
        CFE_EVS_SendEvent(STETHOS_HOLDS_EID, INFORMATION, "Requirement %u holds from step %ld",
                          (unsigned)output, (long)first);
    } else {
        CFE_EVS_SendEvent(
            STETHOS_VIOLATED_EID, strcmp(port->text[LEVEL], "fail") ? INFORMATION : ERROR,
            "Requirement %u is violated from step %ld", (unsigned)output, (long)first);
    }
}

/* An event for each node whose most likely state has changed. */
static void report_health(void) {
    const stethos_port *const *ports = running->posteriors;
    size_t end;
    for (size_t first = 0; first < running->posterior_count; first = end) {
        size_t best = first;
        for (end = first; end < running->posterior_count; end++) {
            if (strcmp(ports[end]->text[NAME], ports[first]->text[NAME])) break;
            const char *node = ports[end]->text[running->feed.has_moments ? WRITTEN_NODE : NODE];
            status.posteriors[end] =
                stx_feed_number(&running->feed, (uint32_t)strtoul(node, NULL, 10));
            if (status.posteriors[end] > status.posteriors[best]) best = end;
        }
        if (is_likeliest[best] || isnan(status.posteriors[best])) continue;
        for (size_t i = first; i < end; i++) is_likeliest[i] = i == best;
        CFE_EVS_SendEvent(STETHOS_HEALTH_EID, INFORMATION, "%s is %s (%d%%)",
                          ports[best]->text[NAME], ports[best]->text[STATE],
                          (int)(100 * status.posteriors[best]));
    }
}

/* The wake-ups are the clock, so a message has the time of the next one. */
static void end_row(void) {
    stx_feed_row(&running->feed,
                 (double)running->feed.steps * (SPEC_PERIOD_SECONDS > 0 ? SPEC_PERIOD_SECONDS : 1),
                 on_verdict, NULL);
}

static void step(void) {
    end_row();
    stx_feed_hurry(&running->feed, on_verdict, NULL);
    report_health();
    for (uint32_t i = 0; i < STETHOS_OUTPUTS; i++)
        status.now[i] =
            (uint8)(running->outputs[i] ? stx_feed_now(&running->feed, i) : STX_UNKNOWN);
    status.steps = running->feed.steps;
    transmit(&status.header);
}

/* Loads the spare stage from its image, or says why not. */
static bool prepare(const char *origin) {
    const char *detail, *reason = stethos_stage_load(spare, &detail);
    if (!reason) return true;
    status.images_refused++;
    CFE_EVS_SendEvent(STETHOS_BAD_IMAGE_EID, ERROR, "Refused %s: %s%s", origin, reason, detail);
    return false;
}

/* Ends the running stage, and starts the spare one at step 0 with the signals' latest values. */
static void switch_stage(const char *origin) {
    stethos_stage *const ended = running;
    if (ended->size) stx_feed_close(&ended->feed, STX_OPEN, on_verdict, NULL);
    running = spare;
    spare = ended;
    for (int i = 0; i < STETHOS_SIGNALS; i++)
        if (has_come[i]) stethos_stage_take(running, i, latest[i], false);
    memset(is_violated, 0, sizeof is_violated);
    memset(is_likeliest, 0, sizeof is_likeliest);
    memset(status.posteriors, 0, sizeof status.posteriors);
    status.images_loaded++;
    CFE_EVS_SendEvent(STETHOS_LOADED_EID, INFORMATION, "Running %s", origin);
}

static bool prepare_bytes(const uint8 *bytes, size_t size, const char *origin) {
    memcpy(spare->image, bytes, size);
    spare->size = size;
    return prepare(origin);
}

static bool prepare_table(const STETHOS_ImageTbl_t *content) {
    const uint8 *at = content->bytes + IMAGE_SIZE_OFFSET;
    const uint32 stated = at[0] | (uint32)at[1] << 8 | (uint32)at[2] << 16 | (uint32)at[3] << 24;
    const size_t room =
        sizeof *content < STETHOS_IMAGE_BYTES ? sizeof *content : STETHOS_IMAGE_BYTES;
    return prepare_bytes(content->bytes, stated < room ? stated : room, "the table");
}

static int32 validate_table(void *content) { return prepare_table(content) ? CFE_SUCCESS : -1; }

static void manage_table(void) {
    void *content;
    CFE_TBL_Manage(table);
    const int32 result = CFE_TBL_GetAddress(&content, table);
    if (result == CFE_TBL_INFO_UPDATED && prepare_table(content)) switch_stage("the table");
    CFE_TBL_ReleaseAddress(table);
}

static void load_file(const STETHOS_LoadCmd_t *command) {
    char path[sizeof command->path + 1] = {0};
    osal_id_t file;
    int32 size = -1;
    memcpy(path, command->path, sizeof command->path);
    if (OS_OpenCreate(&file, path, OS_FILE_FLAG_NONE, OS_READ_ONLY) == OS_SUCCESS) {
        size = OS_read(file, spare->image, sizeof spare->image);
        OS_close(file);
    }
    if (size < 0) {
        status.images_refused++;
        CFE_EVS_SendEvent(STETHOS_BAD_IMAGE_EID, ERROR, "Refused %s: it cannot be read", path);
        return;
    }
    spare->size = (size_t)size;
    if (prepare(path)) switch_stage(path);
}

static void obey(const CFE_SB_Buffer_t *buffer, size_t size) {
    CFE_MSG_FcnCode_t code = 0;
    CFE_MSG_GetFcnCode(&buffer->Msg, &code);
    const size_t due =
        code == STETHOS_LOAD_CC ? sizeof(STETHOS_LoadCmd_t) : sizeof(CFE_MSG_CommandHeader_t);
    if (size != due || code > STETHOS_RESTART_CC) {
        status.bad_commands++;
        CFE_EVS_SendEvent(STETHOS_BAD_COMMAND_EID, ERROR, "There is no command %u of %lu bytes",
                          (unsigned)code, (unsigned long)size);
    } else if (code == STETHOS_NOOP_CC) {
        CFE_EVS_SendEvent(STETHOS_NOOP_EID, INFORMATION, "No-op");
    } else if (code == STETHOS_RESET_COUNTERS_CC) {
        status.images_loaded = status.images_refused = 0;
        status.bad_messages = status.bad_commands = 0;
    } else if (code == STETHOS_LOAD_CC) {
        load_file((const STETHOS_LoadCmd_t *)buffer);
    } else if (prepare_bytes(running->image, running->size, "the same image")) {
        switch_stage("the same image");
    }
}

/* A message that is too short for any of its fields gives none, and is named once in a row. */
static void take_signals(uint32 message_id, const char *bytes, size_t size) {
    for (int i = 0; i < STETHOS_SIGNALS; i++) {
        const stx_field *field = &stethos_layout[i].field;
        if (stethos_layout[i].message_id != message_id || stx_field_fits(field, size)) continue;
        status.bad_messages++;
        if (!was_short[i])
            CFE_EVS_SendEvent(STETHOS_BAD_MESSAGE_EID, ERROR, "Message 0x%04X is too short for %s",
                              (unsigned)message_id, field->name);
        was_short[i] = true;
        return;
    }
    for (int i = 0; i < STETHOS_SIGNALS; i++) {
        const stx_field *field = &stethos_layout[i].field;
        if (stethos_layout[i].message_id != message_id) continue;
        memcpy(latest[i], bytes + field->offset, field->size);
        has_come[i] = true;
        was_short[i] = false;
        stethos_stage_take(running, i, latest[i], true);
    }
    if (SPEC_PERIOD_SECONDS > 0) end_row(); /* without a rate, a row is a step */
}

static void receive(const CFE_SB_Buffer_t *buffer) {
    CFE_SB_MsgId_t id = CFE_SB_INVALID_MSG_ID;
    CFE_MSG_Size_t size = 0;
    CFE_MSG_GetMsgId(&buffer->Msg, &id);
    CFE_MSG_GetSize(&buffer->Msg, &size);
    const uint32 value = CFE_SB_MsgIdToValue(id);
    if (value == STETHOS_WAKEUP_MID) {
        manage_table();
        step();
    } else if (value == STETHOS_CMD_MID) {
        obey(buffer, size);
    } else {
        take_signals(value, (const char *)buffer, size);
    }
}

static int32 subscribe(uint32 message_id) {
    const CFE_SB_MsgId_t id = CFE_SB_ValueToMsgId(message_id);
    return CFE_SB_SubscribeEx(id, pipe_id, CFE_SB_DEFAULT_QOS, STETHOS_PIPE_DEPTH);
}

static int32 start(void) {
    int32 result = CFE_EVS_Register(NULL, 0, CFE_EVS_EventFilter_BINARY);
    CFE_MSG_Init((CFE_MSG_Message_t *)&status, CFE_SB_ValueToMsgId(STETHOS_STATUS_MID),
                 sizeof status);
    CFE_MSG_Init((CFE_MSG_Message_t *)&verdict_message, CFE_SB_ValueToMsgId(STETHOS_VERDICT_MID),
                 sizeof verdict_message);
    if (result == CFE_SUCCESS)
        result = CFE_SB_CreatePipe(&pipe_id, STETHOS_PIPE_DEPTH, "STETHOS_PIPE");
    if (result == CFE_SUCCESS) result = subscribe(STETHOS_CMD_MID);
    if (result == CFE_SUCCESS) result = subscribe(STETHOS_WAKEUP_MID);
    for (int i = 0; result == CFE_SUCCESS && i < STETHOS_SIGNALS; i++) {
        const uint32 id = stethos_layout[i].message_id; /* a message's fields are adjacent */
        if (!i || id != stethos_layout[i - 1].message_id) result = subscribe(id);
    }
    if (result == CFE_SUCCESS)
        result = CFE_TBL_Register(&table, "Image", sizeof(STETHOS_ImageTbl_t), CFE_TBL_OPT_DEFAULT,
                                  validate_table);
    if (result != CFE_SUCCESS) return result;
    if (!prepare_bytes(spec_image, SPEC_IMAGE_BYTES, "the built-in image")) return -1;
    switch_stage("the built-in image");
    CFE_EVS_SendEvent(STETHOS_STARTED_EID, INFORMATION, "Stethos has started");
    return CFE_SUCCESS;
}

void STETHOS_AppMain(void) {
    uint32 run_status = CFE_ES_RunStatus_APP_RUN;
    int32 result = start();
    while (result == CFE_SUCCESS && CFE_ES_RunLoop(&run_status)) {
        CFE_SB_Buffer_t *buffer;
        result = CFE_SB_ReceiveBuffer(&buffer, pipe_id, CFE_SB_PEND_FOREVER);
        if (result == CFE_SUCCESS) receive(buffer);
    }
    if (running->size) stx_feed_close(&running->feed, STX_OPEN, on_verdict, NULL);
    if (result != CFE_SUCCESS) {
        CFE_EVS_SendEvent(STETHOS_STOPPED_EID, ERROR, "Stethos stops: 0x%08lX",
                          (unsigned long)(uint32)result);
        run_status = CFE_ES_RunStatus_APP_ERROR;
    }
    CFE_ES_ExitApp(run_status);
}
