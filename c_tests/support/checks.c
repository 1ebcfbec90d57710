#include <regex.h>

#include "search.h"

int failed(void) {
    return *bkd_last_error() != '\0';
}

void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: expected %s; last error: \"%s\"\n", file, line, what, bkd_last_error());
    abort();
}

void expect_message(const char *file, int line, const char **patterns) {
    const char *message = bkd_last_error();
    if (!failed() || strchr(message, '\n')) fail(file, line, "an error of one line");
    for (; *patterns; patterns++) {
        regex_t pattern;
        CHECK(regcomp(&pattern, *patterns, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0);
        if (regexec(&pattern, message, 0, NULL, 0) != 0) fail(file, line, *patterns);
        regfree(&pattern);
    }
}

void expect_error(const char *file, int line, const char **patterns) {
    expect_message(file, line, patterns);
    printf("bufferkdtree: %s\n", bkd_last_error());
}
