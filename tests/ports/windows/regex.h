/* As much of POSIX's header as the scenarios use. regex.cpp does the matching. */
typedef const char *regex_t;

int contains_pattern(const char *text, const char *pattern);

#define regcomp(compiled, pattern, flags) (*(compiled) = (pattern), 0)
#define regexec(compiled, text, count, matches, flags) !contains_pattern(text, *(compiled))
#define regfree(compiled) (void)0
