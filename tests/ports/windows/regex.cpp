#include <regex>

extern "C" int contains_pattern(const char *text, const char *pattern) {
    return std::regex_search(text, std::regex(pattern, std::regex::icase));
}
