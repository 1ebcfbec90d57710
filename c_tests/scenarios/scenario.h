/* A scenario is one test, run in a process of its own. test_scenarios.py finds them by name. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "search.h"

void register_scenario(const char *name, void (*body)(void));

#define SCENARIO(name)                                               \
    static void name(void);                                          \
    __attribute__((constructor)) static void register_##name(void) { \
        register_scenario(#name, name);                              \
    }                                                                \
    static void name(void)

/* A pattern for a whole number in an error message. */
#define NUMBER(digits) "\\b" #digits "\\b"

#endif
