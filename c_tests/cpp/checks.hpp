// Checks for the programs that use bufferkdtree.hpp.
#include <bufferkdtree.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace bkd = bufferkdtree;

inline void expect(bool holds, int line, const char *what) {
    if (holds) return;
    std::fprintf(stderr, "line %d: %s\n", line, what);
    std::exit(EXIT_FAILURE);
}

template <class Values> bool same(const Values &values, std::initializer_list<double> expected) {
    return std::equal(std::begin(values), std::end(values), expected.begin(), expected.end(),
                      [](auto value, double other) { return double(value) == other; });
}

template <class Call> bkd::Error error_of(Call call, int32_t status, const char *words, int line) {
    try {
        call();
    } catch (const bkd::Error &error) {
        expect(error.status() == status && std::strstr(error.what(), words), line, error.what());
        return error;
    }
    expect(false, line, "nothing was thrown");
    std::abort();
}

#define CHECK(...) expect(__VA_ARGS__, __LINE__, #__VA_ARGS__)
#define SAME(values, ...) CHECK(same(values, {__VA_ARGS__}))
// The call throws this status, with a message that contains the words.
#define THROWS(status, words, ...) error_of([&] { (void)(__VA_ARGS__); }, status, words, __LINE__)
#define REFUSED(words, ...) THROWS(BKD_ERROR_ARGUMENT, words, __VA_ARGS__)
