/* Usage: scenarios NAME PLATFORM */
#include "scenario.h"

enum { MOST_SCENARIOS = 200 };

static struct { const char *name; void (*body)(void); } scenarios[MOST_SCENARIOS];
static int registered;

void register_scenario(const char *name, void (*body)(void)) {
    CHECK(registered < MOST_SCENARIOS);
    scenarios[registered].name = name;
    scenarios[registered++].body = body;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    tested_platform = atoi(argv[2]);
    for (int scenario = 0; scenario < registered; scenario++) {
        if (strcmp(scenarios[scenario].name, argv[1]) == 0) {
            scenarios[scenario].body();
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "no scenario is named %s\n", argv[1]);
    return EXIT_FAILURE;
}
