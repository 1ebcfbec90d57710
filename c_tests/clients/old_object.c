/* An object that is only relinked: it saw none of our headers, and its structs have the
 * original's sizes. The library touches no byte of either beyond the first 56. */
#include <assert.h>
#include <string.h>

typedef struct { double bytes[56 / 8]; } Parameters;
typedef struct { double bytes[1272 / 8]; } Record;

void init_extern(int, int, int, int, int, int, double, double, int, char *, int, Parameters *);
void build_bufferkdtree(float *, int, int, Record *, Parameters *);
void neighbors_extern(float *, int, int, float *, int, int, int *, int, int,
                      Record *, Parameters *);
void extern_free_resources(Record *, Parameters *);
void extern_free_query_buffers(Record *, Parameters *);
long get_max_nXtest_extern(Record *, Parameters *);
int extern_check_platform_device(int, int);

int main(void) {
    float points[] = {0, 3, 7}, query = 6, distances[2];
    int rows[2];
    struct { Parameters params; double fence; Record tree; } now, before;
    memset(&now, 0xa5, sizeof now);
    before = now;

    assert(extern_check_platform_device(-2, 0) == 0);
    init_extern(2, 9, 1, 1, -2, 0, 0.15, 0.55, 0, "old/kernels", 0, &now.params);
    build_bufferkdtree(points, 3, 1, &now.tree, &now.params);
    assert(get_max_nXtest_extern(&now.tree, &now.params) >= 1);
    neighbors_extern(&query, 1, 1, distances, 1, 2, rows, 1, 2, &now.tree, &now.params);
    assert(rows[0] == 2 && rows[1] == 1 && distances[0] == 1 && distances[1] == 3);
    extern_free_query_buffers(&now.tree, &now.params);
    extern_free_resources(&now.tree, &now.params);

    assert(now.fence == before.fence);
    assert(memcmp(now.tree.bytes + 7, before.tree.bytes + 7, sizeof now.tree - 56) == 0);
    return 0;
}
