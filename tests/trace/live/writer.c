/* A flight program's stand-in: it writes each row of its input to a file that it has mapped. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uint32_t sequence;
    int16_t gear;
    double time, alt;
    float climb;
} state;

int main(int argc, char **argv) {
    const int file = open(argv[argc - 1], O_RDWR);
    volatile state *shared = mmap(NULL, sizeof(state), PROT_WRITE, MAP_SHARED, file, 0);
    state next;
    while (scanf("%lf,%lf,%f,%hd", &next.time, &next.alt, &next.climb, &next.gear) == 4) {
        shared->sequence++;
        __sync_synchronize();
        shared->time = next.time;
        shared->alt = -1000; /* what a torn read would see */
        usleep(3000);
        shared->alt = next.alt;
        shared->climb = next.climb;
        shared->gear = next.gear;
        __sync_synchronize();
        shared->sequence++;
        usleep(60000);
    }
    return 0;
}
