/* The outer product of two random vectors, on the device that BUFFERKDTREE_DEVICE names, or else on
 * the best one.
 *
 *   cc outer_product.c $(pkg-config --cflags --libs bufferkdtree) -o outer_product
 *   ./outer_product SEED N
 */
#define _POSIX_C_SOURCE 199309L

#include <bufferkdtree.h>
#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SHOWN = 4 };

static int parse(const char *text, unsigned long long *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0;
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}

/* Uniform in [-10, 10], and the same on every system. */
static void draw(float *vector, size_t length, uint64_t *state) {
    for (size_t place = 0; place < length; place++) {
        *state = *state * 6364136223846793005u + 1442695040888963407u;
        vector[place] = (float)(20.0 * (*state >> 32) / UINT32_MAX - 10.0);
    }
}

static void show(const float *a, const float *b, const float *c, size_t n) {
    const size_t places[SHOWN] = {0, 1, n - 2, n - 1};
    for (int i = 0; i < SHOWN; i++) printf("a[%zu] = %.9g\n", places[i], a[places[i]]);
    for (int j = 0; j < SHOWN; j++) printf("b[%zu] = %.9g\n", places[j], b[places[j]]);
    for (int i = 0; i < SHOWN; i++)
        for (int j = 0; j < SHOWN; j++)
            printf("c[%zu][%zu] = %.9g\n", places[i], places[j], c[places[i] * n + places[j]]);
}

/* Returns the cause of a failure, or null. */
static const char *run(float *a, float *b, float *c, size_t n, uint64_t state) {
    double start = milliseconds();
    draw(a, n, &state);
    draw(b, n, &state);
    /* The first call starts the device and compiles the kernel, which belongs to the time before. */
    if (bkd_outer_product(a, 1, b, 1, BKD_F32, NULL, c, 1) != BKD_OK) return bkd_last_error();

    double ready = milliseconds();
    if (bkd_outer_product(a, n, b, n, BKD_F32, NULL, c, n * n) != BKD_OK) return bkd_last_error();

    double done = milliseconds();
    show(a, b, c, n);
    printf("%.3f ms before the kernel\n", ready - start);
    printf("%.3f ms for the kernel and its transfers\n", done - ready);
    printf("%.3f ms after the kernel\n", milliseconds() - done);
    return NULL;
}

int main(int argc, char **argv) {
    unsigned long long seed, n;
    if (argc != 3 || !parse(argv[1], &seed) || !parse(argv[2], &n) || n < 2 ||
        n > SIZE_MAX / sizeof(float) / n) {
        fputs("Usage: outer_product SEED N\n"
              "  SEED  the seed of the random vectors, 0 or more\n"
              "  N     their length, 2 or more\n",
              stderr);
        return 2;
    }
    float *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), *c = malloc(n * n * sizeof *c);
    const char *failure = a && b && c ? run(a, b, c, n, seed) : "out of memory";
    if (failure) fprintf(stderr, "outer_product: %s\n", failure);
    free(a);
    free(b);
    free(c);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
