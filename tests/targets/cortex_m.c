/* Starts newlib's semihosted runtime on an emulated Cortex-M4. */
extern void _start(void);

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20400000, _start};
