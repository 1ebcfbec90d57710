// bufferkdtree for C++17. SPDX-License-Identifier: MIT OR Apache-2.0
//
// Owning types and exceptions over the bkd_ functions of bufferkdtree.h, which documents each search
// and option. Every failure throws bufferkdtree::Error. Any number of threads may call the const
// members of one object at once.
#ifndef BUFFERKDTREE_HPP
#define BUFFERKDTREE_HPP

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "bufferkdtree.h"

namespace bufferkdtree {

using std::size_t;

// ---- Errors

class Error : public std::runtime_error {
  public:
    Error(int32_t status, const std::string &message, int64_t row = -1, int error_number = 0)
        : runtime_error(message), status_(status), row_(row), error_number_(error_number) {}

    /// A `BKD_ERROR_` value.
    int32_t status() const noexcept { return status_; }
    /// The row of the points or the queries that caused it, or -1.
    int64_t row() const noexcept { return row_; }
    /// The `errno` behind `BKD_ERROR_IO`, or 0.
    int error_number() const noexcept { return error_number_; }

  private:
    int32_t status_;
    int64_t row_;
    int error_number_;
};

namespace detail {

inline void check(int32_t status) {
    if (status != BKD_OK) throw Error(status, bkd_last_error(), bkd_last_error_row(), bkd_last_errno());
}

inline void expect_size(const char *what, size_t expected, size_t received) {
    if (expected == received) return;
    throw Error(BKD_ERROR_ARGUMENT, std::string(what) + ": expected " + std::to_string(expected) +
                                        ", received " + std::to_string(received));
}

/// Huge pages save a large result most of its page faults. The system may refuse them.
inline void prefer_huge_pages([[maybe_unused]] void *start, [[maybe_unused]] size_t bytes) {
#if defined(__linux__) && defined(MADV_HUGEPAGE)
    constexpr size_t page = size_t(2) << 20;
    if (std::align(page, page, start, bytes)) madvise(start, bytes / page * page, MADV_HUGEPAGE);
#endif
}

/// A result of `rows` x `columns` values.
template <class V> std::vector<V> allocate(size_t rows, size_t columns = 1) {
    try {
        if (columns == 0 || rows <= std::vector<V>().max_size() / columns) {
            std::vector<V> values;
            values.reserve(rows * columns);
            prefer_huge_pages(values.data(), rows * columns * sizeof(V));
            values.resize(rows * columns);
            return values;
        }
    } catch (const std::bad_alloc &) {
    }
    throw Error(BKD_ERROR_MEMORY, "out of memory: could not allocate " + std::to_string(rows) + " x " +
                                      std::to_string(columns) + " results");
}

struct Free {
    void operator()(char *text) const { bkd_text_free(text); }
    void operator()(bkd_dynamic *index) const { bkd_dynamic_free(index); }
    void operator()(bkd_ids *ids) const { bkd_ids_free(ids); }
    void operator()(bkd_index *index) const { bkd_index_free(index); }
    void operator()(bkd_matches *matches) const { bkd_matches_free(matches); }
    void operator()(bkd_neighbors *neighbors) const { bkd_neighbors_free(neighbors); }
    void operator()(bkd_pairs *pairs) const { bkd_pairs_free(pairs); }
    void operator()(bkd_plan *plan) const { bkd_plan_free(plan); }
    void operator()(bkd_progress *progress) const { bkd_progress_free(progress); }
    void operator()(bkd_stats *stats) const { bkd_stats_free(stats); }
};

template <class H> using Owned = std::unique_ptr<H, Free>;

/// Owns what `function` returns through its last argument.
template <class H, class Function, class... Arguments>
Owned<H> make(Function function, Arguments... arguments) {
    H *handle = nullptr;
    check(function(arguments..., &handle));
    return Owned<H>(handle);
}

template <class Function, class... Arguments> std::string text(Function function, Arguments... arguments) {
    return make<char>(function, arguments...).get();
}

inline std::vector<std::string> split(const std::string &text, char separator) {
    std::vector<std::string> parts;
    for (size_t start = 0, end; start < text.size(); start = end + 1) {
        end = (std::min)(text.find(separator, start), text.size());
        parts.push_back(text.substr(start, end - start));
    }
    return parts;
}

inline const char *c_text(const char *what, const std::string &text) {
    if (text.find('\0') == text.npos) return text.c_str();
    throw Error(BKD_ERROR_ARGUMENT, std::string(what) + " must hold no null character");
}

inline std::string path_bytes(const std::filesystem::path &path) {
#ifdef _WIN32
    const auto bytes = path.u8string();
#else
    const auto &bytes = path.native();
#endif
    return c_text("path", std::string(bytes.begin(), bytes.end()));
}

template <class T> constexpr bool is_float = std::is_same_v<T, float> || std::is_same_v<T, double>;

template <class T> constexpr int32_t float_type() {
    static_assert(is_float<T>, "coordinates must be float or double");
    return std::is_same_v<T, float> ? BKD_F32 : BKD_F64;
}

template <class Container> using Pointer = decltype(std::data(std::declval<Container &>()));
template <class Container> using Element = std::remove_cv_t<std::remove_pointer_t<Pointer<Container>>>;
template <bool condition> using If = std::enable_if_t<condition, int>;

/// Eigen's arrays are recognised by their members, so that this header need not include them.
template <class E, class = void> constexpr bool is_eigen = false;
template <class E>
constexpr bool is_eigen<E, std::void_t<decltype(std::declval<const E &>().rowStride())>> = true;

/// The number of coordinates in a type that holds one point within itself, or else 0.
template <class P, class = void> constexpr size_t point_size = 0;
template <class T, size_t N> constexpr size_t point_size<T[N]> = is_float<T> ? N : 0;
template <class T, size_t N> constexpr size_t point_size<std::array<T, N>> = is_float<T> ? N : 0;
template <class E>
constexpr size_t point_size<E, std::enable_if_t<std::is_same_v<E, typename E::PlainObject>>> =
    E::IsVectorAtCompileTime != 0 && E::SizeAtCompileTime > 0 ? size_t(E::SizeAtCompileTime) : 0;

} // namespace detail

// ---- Views. None owns or copies what it shows.

/// Consecutive values. As an argument, `{}` leaves an optional array out.
template <class V> class Span {
  public:
    Span() = default;
    Span(V *data, size_t size) : data_(data), size_(size), given_(true) {}
    template <class W = V, detail::If<std::is_const_v<W>> = 0>
    Span(const std::initializer_list<std::remove_const_t<V>> &values) : Span(values.begin(), values.size()) {}
    template <class Container, detail::If<!std::is_same_v<std::decay_t<Container>, Span>> = 0,
              detail::If<std::is_convertible_v<detail::Pointer<Container>, V *>> = 0>
    Span(Container &&values) : Span(std::data(values), size_t(std::size(values))) {
        if constexpr (detail::is_eigen<std::decay_t<Container>>) {
            const bool gaps = values.outerSize() > 1 && values.outerStride() != values.innerSize();
            if (size_ > 1 && (gaps || values.innerStride() != 1))
                throw Error(BKD_ERROR_ARGUMENT, "expected consecutive values, received a strided array");
        }
    }

    V *data() const { return data_; }
    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    bool given() const { return given_; }
    V *begin() const { return data_; }
    V *end() const { return data_ + size_; }
    V &operator[](size_t position) const { return data_[position]; }

  private:
    V *data_ = nullptr;
    size_t size_ = 0;
    bool given_ = false;
};

template <class T> class Matrix;

/// One point: a `T[N]`, a `std::array<T, N>` or an Eigen vector of fixed size.
template <class Point, detail::If<(detail::point_size<Point> > 0)> = 0>
Matrix<detail::Element<Point>> view(const Point &point) {
    return {std::data(point), 1, detail::point_size<Point>};
}

/// Consecutive points of such a type, as in a `std::vector<std::array<T, N>>`.
template <class Points, class Point = detail::Element<const Points>,
          detail::If<(detail::point_size<Point> > 0)> = 0>
Matrix<detail::Element<Point>> view(const Points &points) {
    const auto *first = std::size(points) ? std::data(*std::data(points)) : nullptr;
    return {first, std::size(points), detail::point_size<Point>, sizeof(Point) / sizeof *first, 1};
}

/// An Eigen matrix, block or map with a point in each row. For one in each column, pass its `transpose()`.
template <class E, detail::If<detail::is_eigen<E> && detail::point_size<E> == 0> = 0>
Matrix<std::remove_const_t<typename E::Scalar>> view(const E &matrix) {
    return {matrix.data(), size_t(matrix.rows()), size_t(matrix.cols()), matrix.rowStride(), matrix.colStride()};
}

/// Consecutive structs, by their evenly spaced coordinates: `view(cloud, &P::x, &P::y, &P::z)`.
template <class Structs, class T, class... Owners, detail::If<detail::is_float<T>> = 0>
Matrix<T> view(const Structs &structs, T Owners::*...members) {
    constexpr size_t columns = sizeof...(members), stride = sizeof *std::data(structs);
    static_assert(stride % sizeof(T) == 0, "the struct's size must be a multiple of a coordinate's");
    if (std::size(structs) == 0) return {nullptr, 0, columns};
    const T *const places[] = {&(std::data(structs)->*members)...};
    const auto offset = [&](size_t column) { return intptr_t(places[column]) - intptr_t(places[0]); };
    const intptr_t step = offset(1 % columns), bytes = sizeof(T);
    for (size_t column = 0; column < columns; column++)
        if (offset(column) != intptr_t(column) * step || step % bytes != 0)
            throw Error(BKD_ERROR_ARGUMENT, "the members must be evenly spaced in their struct");
    return {places[0], std::size(structs), columns, stride / sizeof(T), step / bytes};
}

/// Consecutive structs, by the member that is their point: `view(cloud, &P::position)`.
template <class Structs, class Point, class Owner, detail::If<(detail::point_size<Point> > 0)> = 0>
Matrix<detail::Element<Point>> view(const Structs &structs, Point Owner::*member) {
    const auto *first = std::size(structs) ? std::data(std::data(structs)->*member) : nullptr;
    constexpr size_t stride = sizeof *std::data(structs);
    static_assert(stride % sizeof *first == 0, "the struct's size must be a multiple of a coordinate's");
    return {first, std::size(structs), detail::point_size<Point>, stride / sizeof *first, 1};
}

/// Points or queries, one in each row. Whatever `view` takes alone converts to it.
template <class T> class Matrix : public bkd_matrix {
  public:
    using Scalar = T;

    /// Strides count values, and may be negative or zero.
    Matrix(const T *values, size_t row_count, size_t column_count, ptrdiff_t row_step, ptrdiff_t column_step)
        : bkd_matrix{values, detail::float_type<T>(), row_count, column_count, row_step, column_step} {}
    /// Packed rows.
    Matrix(const T *values, size_t row_count, size_t column_count)
        : Matrix(values, row_count, column_count, ptrdiff_t(column_count), 1) {}
    template <class Source,
              detail::If<std::is_same_v<decltype(bufferkdtree::view(std::declval<const Source &>())), Matrix>> = 0>
    Matrix(const Source &source) : Matrix(bufferkdtree::view(source)) {}

    /// Queries of another number type, such as `double` ones for an `Index<float>`. They are never rounded.
    static Matrix unrounded(const bkd_matrix &queries) {
        Matrix matrix(nullptr, 0, 0);
        static_cast<bkd_matrix &>(matrix) = queries;
        return matrix;
    }
};

/// Packed rows of `T`, from a matrix of any number type. It rounds them if it must.
template <class T> std::vector<T> copy_as(const bkd_matrix &matrix) {
    auto values = detail::allocate<T>(matrix.rows, matrix.columns);
    detail::check(bkd_matrix_copy(&matrix, "matrix", 0, detail::float_type<T>(), values.data(), values.size(), nullptr));
    return values;
}

/// One radius for all queries, or several.
class Radii {
  public:
    Radii(double radius) : one_(radius) {}
    Radii(const std::initializer_list<double> &radii) : several_(radii) {}
    template <class Container, detail::If<std::is_convertible_v<const Container &, Span<const double>>> = 0>
    Radii(const Container &radii) : several_(radii) {}

    const double *data() const { return several_.given() ? several_.data() : &one_; }
    size_t size() const { return several_.given() ? several_.size() : 1; }

  private:
    double one_ = 0;
    Span<const double> several_;
};

/// The caller's memory for the rows of neighbours, as `int64_t` or `int32_t`. `{}` asks for none.
struct IndexOutput {
    IndexOutput() = default;
    IndexOutput(int64_t *rows, size_t count) : data(rows), size(count) {}
    IndexOutput(int32_t *rows, size_t count) : data(rows), size(count), type(BKD_I32) {}
    template <class Container, class = detail::Pointer<Container>>
    IndexOutput(Container &&rows)
        : IndexOutput(Span<detail::Element<Container>>(rows).data(), size_t(std::size(rows))) {}

    void *data = nullptr;
    size_t size = SIZE_MAX;
    int32_t type = BKD_I64;
};

template <class T> class Index;

/// The queries of a search within radii: a matrix, the points of an index, or rows made on demand.
template <class T> class Queries {
  public:
    /// Writes `count` packed rows from row `first` on. Several threads may be in it at once, and it
    /// must give the same values if it is asked twice. Its exception ends the search and is rethrown.
    using Reader = std::function<void(size_t first, size_t count, T *rows)>;

    template <class Source, detail::If<std::is_convertible_v<const Source &, Matrix<T>>> = 0>
    Queries(const Source &source) : matrix_(source) {}
    Queries(const T *values, size_t rows, size_t columns) : matrix_(values, rows, columns) {}
    Queries(const Index<T> &index) : matrix_(nullptr, index.size(), index.columns()), index_(&index) {}
    Queries(size_t rows, size_t columns, Reader reader)
        : matrix_(nullptr, rows, columns), reader_(std::move(reader)) {}

    size_t size() const { return matrix_.rows; }

    /// Calls `search(matrix, options)`, a C function that returns a status, for these queries.
    template <class Search> void pass_to(bkd_radius_options options, Search search) const {
        Reading reading{reader_, {}, {}};
        if (index_) options.query_index = index_->get();
        if (reader_) options.reader = read, options.reader_context = &reading;
        const int32_t status = search(index_ ? nullptr : &matrix_, &options);
        if (reading.failure) std::rethrow_exception(reading.failure);
        detail::check(status);
    }

  private:
    struct Reading {
        const Reader &reader;
        std::once_flag first_failure;
        std::exception_ptr failure;
    };

    static int32_t read(void *context, size_t first, size_t count, void *rows) noexcept {
        Reading &reading = *static_cast<Reading *>(context);
        try {
            reading.reader(first, count, static_cast<T *>(rows));
            return 0;
        } catch (...) {
            std::call_once(reading.first_failure, [&] { reading.failure = std::current_exception(); });
            return 1;
        }
    }

    Matrix<T> matrix_;
    const Index<T> *index_ = nullptr;
    Reader reader_;
};

// ---- Options: the C structs, filled with their defaults

namespace detail {

template <class Struct> struct Defaults : Struct {
    explicit Defaults(int32_t (*fill)(Struct *, size_t)) { check(fill(this, sizeof(Struct))); }
};

/// An empty vector has no address, and must not pass for an array that was left out.
template <class V> const V *address(Span<const V> values) {
    static const V none = 0;
    return values.given() && values.empty() ? &none : values.data();
}

template <class Struct> struct SearchOptions : Defaults<Struct> {
    using Defaults<Struct>::Defaults;

    /// A byte for each point: non-zero leaves it out. The bytes must outlast the searches.
    void set_mask(Span<const uint8_t> bytes) {
        this->mask = address(bytes);
        this->mask_length = bytes.size();
    }
};

inline const double *weights(const char *what, Span<const double> values, size_t expected) {
    if (values.given()) expect_size(what, expected, values.size());
    return values.data();
}

} // namespace detail

struct IndexOptions : detail::Defaults<bkd_index_options> {
    IndexOptions() : Defaults(bkd_index_options_init) {}
};

/// The type of the output sets `index_type`.
struct QueryOptions : detail::SearchOptions<bkd_query_options> {
    QueryOptions() : SearchOptions(bkd_query_options_init) {}
};

struct RadiusOptions : detail::SearchOptions<bkd_radius_options> {
    RadiusOptions() : SearchOptions(bkd_radius_options_init) {}
};

struct MatchOptions : detail::SearchOptions<bkd_match_options> {
    MatchOptions() : SearchOptions(bkd_match_options_init) {}
};

struct HdbscanOptions : detail::Defaults<bkd_hdbscan_options> {
    HdbscanOptions() : Defaults(bkd_hdbscan_options_init) {}
};

/// The type of the points sets `float_type`.
struct SetOptions : detail::Defaults<bkd_set_options> {
    SetOptions() : Defaults(bkd_set_options_init) {}

    /// The set of each point. The labels must outlast the searches.
    void set_labels(Span<const int64_t> labels) {
        sets = detail::address(labels);
        sets_length = labels.size();
    }
};

struct CostSettings : detail::Defaults<bkd_cost_settings> {
    CostSettings() : Defaults(bkd_cost_settings_init) {}
};

/// The ascending edges of bins, as `bkd_pair_bins` describes them.
struct PairBins {
    std::vector<double> edges, pi_edges = {}, mu_edges = {};
    int32_t line_of_sight = BKD_SIGHT_LAST_COLUMN;
};

struct Kernel {
    /// A `BKD_KERNEL_` value.
    int32_t shape;
    double bandwidth, rtol = 0, atol = 0;
};

// ---- Results

/// Packed rows of k neighbours, nearest first.
template <class T> struct Neighbors {
    std::vector<T> distances;
    std::vector<int64_t> indices;
};

/// Neighbours whose keys are `keys[i]` x 2 ^ `exponents[i]`, for joining the answers of several indexes.
template <class T> struct KeyedNeighbors {
    size_t k;
    std::vector<T> keys;
    std::vector<int16_t> exponents;
    std::vector<int64_t> indices;

    /// Keeps the nearest of both. `queries` says which of these each of the other's queries is.
    void merge(const KeyedNeighbors &other, Span<const int64_t> queries = {}) {
        const bkd_keyed_neighbors ours = describe(), theirs = other.describe();
        if (queries.given()) detail::expect_size("number of queries", theirs.queries, queries.size());
        if (queries.given() && queries.empty()) return;
        detail::check(bkd_keyed_neighbors_merge(&ours, &theirs, queries.data()));
    }
    /// For queries that are the points from `first_row` on: leaves out each one's own row, and lowers `k`.
    void drop_own_rows(int64_t first_row = 0) {
        const bkd_keyed_neighbors ours = describe();
        detail::check(bkd_keyed_neighbors_drop_own_rows(&ours, first_row));
        k -= 1;
        keys.resize(ours.queries * k);
        exponents.resize(keys.size());
        indices.resize(keys.size());
    }

    /// For C functions.
    bkd_keyed_neighbors describe() const {
        const size_t queries = k ? keys.size() / k : 0;
        for (size_t size : {keys.size(), exponents.size(), indices.size()})
            detail::expect_size("number of slots", queries * k, size);
        auto &self = const_cast<KeyedNeighbors &>(*this);
        return {self.keys.data(), self.exponents.data(), self.indices.data(), detail::float_type<T>(), queries, k};
    }
};

/// The neighbours within a radius. Its spans last until it is destroyed or filled again.
template <class T> class RadiusNeighbors {
  public:
    /// The result for no queries, which `query_radius_into` can fill.
    RadiusNeighbors() = default;
    RadiusNeighbors(detail::Owned<bkd_neighbors> handle, size_t queries)
        : handle_(std::move(handle)), queries_(queries) {}

    /// The number of queries.
    size_t size() const { return queries_; }
    /// The neighbours of query i are slots `offsets()[i]` up to `offsets()[i + 1]`.
    Span<const int64_t> offsets() const {
        static const int64_t zero = 0;
        if (!handle_) return {&zero, 1};
        return {bkd_neighbors_offsets(handle_.get()), queries_ + 1};
    }
    Span<const int64_t> indices() const { return slots(bkd_neighbors_indices(handle_.get()), 0, queries_); }
    Span<const int64_t> indices(size_t query) const { return slots(indices().data(), query, query + 1); }
    /// Empty under `BKD_LIST_NO_DISTANCES`.
    Span<const T> distances() const {
        return slots(static_cast<const T *>(bkd_neighbors_distances(handle_.get())), 0, queries_);
    }
    Span<const T> distances(size_t query) const { return slots(distances().data(), query, query + 1); }

    /// Gives up the C handle, and is then the result for no queries.
    bkd_neighbors *release() {
        queries_ = 0;
        return handle_.release();
    }

  private:
    template <class V> Span<const V> slots(const V *all, size_t first, size_t end) const {
        if (first > end || end > queries_)
            throw Error(BKD_ERROR_ARGUMENT, "there is no query " + std::to_string(first));
        if (!all) return {};
        return {all + offsets()[first], size_t(offsets()[end] - offsets()[first])};
    }

    detail::Owned<bkd_neighbors> handle_;
    size_t queries_ = 0;
};

/// Pairs by (left row, separation, right row). Its spans last as long as it does.
template <class T> class Matches {
  public:
    explicit Matches(detail::Owned<bkd_matches> handle) : handle_(std::move(handle)) {}

    size_t size() const { return bkd_matches_count(handle_.get()); }
    Span<const int64_t> left_rows() const { return {bkd_matches_left_rows(handle_.get()), size()}; }
    Span<const int64_t> right_rows() const { return {bkd_matches_right_rows(handle_.get()), size()}; }
    Span<const T> separations() const {
        return {static_cast<const T *>(bkd_matches_separations(handle_.get())), size()};
    }

  private:
    detail::Owned<bkd_matches> handle_;
};

/// Ascending ids of a `DynamicIndex`.
class Ids {
  public:
    explicit Ids(detail::Owned<bkd_ids> handle) : handle_(std::move(handle)) {}

    const int64_t *data() const { return bkd_ids_values(handle_.get()); }
    size_t size() const { return bkd_ids_count(handle_.get()); }
    const int64_t *begin() const { return data(); }
    const int64_t *end() const { return data() + size(); }
    int64_t operator[](size_t position) const { return data()[position]; }

  private:
    detail::Owned<bkd_ids> handle_;
};

/// For each bin, the number of pairs and the sum of their weights' products.
struct PairCounts {
    std::vector<uint64_t> counts;
    std::vector<double> sums;
};

struct DbscanClusters {
    std::vector<int64_t> labels;
    std::vector<uint8_t> is_core;
};

struct HdbscanClusters {
    std::vector<int64_t> labels;
    std::vector<double> probabilities;
};

template <class T> struct SpanningTree {
    size_t points;
    /// Two rows for each edge, the lower one first.
    std::vector<int64_t> edges;
    std::vector<T> lengths;

    HdbscanClusters hdbscan(const HdbscanOptions &options = {}) const {
        detail::expect_size("rows of the edges", 2 * lengths.size(), edges.size());
        HdbscanClusters found{detail::allocate<int64_t>(points), detail::allocate<double>(points)};
        detail::check(bkd_hdbscan(edges.data(), lengths.data(), detail::float_type<T>(), lengths.size(), &options,
                                  found.labels.data(), found.probabilities.data(), points));
        return found;
    }
};

/// For each column, the least and the greatest of the points, and the periodic side or 0.
struct Box {
    std::vector<double> mins, maxes, sides;
};

// ---- Progress, statistics and plans

/// Pass `get()` to a call or in its options; any thread may then watch or cancel the call.
class Progress {
  public:
    const bkd_progress *get() const { return handle_.get(); }
    uint64_t done() const { return bkd_progress_done(get()); }
    void cancel() const noexcept { bkd_progress_cancel(get()); }

  private:
    detail::Owned<bkd_progress> handle_ = detail::make<bkd_progress>(bkd_progress_create);
};

/// Live counters, of an index or on their own. Times are nanoseconds.
class Stats {
  public:
    Stats() : Stats(detail::make<bkd_stats>(bkd_stats_create)) {}
    explicit Stats(detail::Owned<bkd_stats> handle) : handle_(std::move(handle)) {}

    std::vector<std::string> names() const { return detail::split(detail::text(bkd_stats_names, get()), '\n'); }
    uint64_t operator[](const std::string &name) const {
        uint64_t value = 0;
        detail::check(bkd_stats_get(get(), detail::c_text("name", name), &value));
        return value;
    }
    void add(const std::string &name, uint64_t amount) const {
        detail::check(bkd_stats_add(get(), detail::c_text("name", name), amount));
    }
    void add_phase(const std::string &name, uint64_t nanoseconds) const {
        detail::check(bkd_stats_add_phase(get(), detail::c_text("name", name), nanoseconds));
    }
    void reset() const { detail::check(bkd_stats_reset(get())); }
    std::string summary() const { return detail::text(bkd_stats_summary, get()); }
    std::string report() const { return detail::text(bkd_stats_report, get()); }
    const bkd_stats *get() const { return handle_.get(); }

  private:
    detail::Owned<bkd_stats> handle_;
};

class Plan {
  public:
    explicit Plan(detail::Owned<bkd_plan> handle) : handle_(std::move(handle)) {}

    /// Their names last as long as the plan.
    std::vector<bkd_candidate> candidates() const {
        std::vector<bkd_candidate> all(bkd_plan_count(handle_.get()));
        for (size_t position = 0; position < all.size(); position++)
            detail::check(bkd_plan_get_candidate(handle_.get(), position, &all[position], sizeof all[0]));
        return all;
    }
    std::string text() const { return detail::text(bkd_plan_text, handle_.get()); }

  private:
    detail::Owned<bkd_plan> handle_;
};

/// Plans a search from its sizes alone.
inline Plan estimate(uint64_t points, uint64_t queries, size_t columns, size_t k, size_t workers = 1,
                     const CostSettings &settings = {}) {
    return Plan(detail::make<bkd_plan>(bkd_plan_estimate, points, queries, columns, k, workers, &settings));
}

// ---- The indexes

namespace detail {

template <class Handle> struct Functions;

template <> struct Functions<bkd_index> {
    static constexpr auto &query = bkd_index_query;
    static constexpr auto &query_radius = bkd_index_query_radius;
    static constexpr auto &count_radius = bkd_index_count_radius;
    static constexpr auto &to_bytes = bkd_index_to_bytes;
};

template <> struct Functions<bkd_dynamic> {
    static constexpr auto &query = bkd_dynamic_query;
    static constexpr auto &query_radius = bkd_dynamic_query_radius;
    static constexpr auto &count_radius = bkd_dynamic_count_radius;
    static constexpr auto &to_bytes = bkd_dynamic_to_bytes;
};

/// Builds an index of `T`, whatever the type of the points.
template <class T, class Handle, class Function>
Owned<Handle> build(Function function, const bkd_matrix &points, IndexOptions options) {
    if (options.float_type != 0 && options.float_type != float_type<T>())
        throw Error(BKD_ERROR_ARGUMENT, "float_type must be 0, or that of the index's class");
    options.float_type = float_type<T>();
    return make<Handle>(function, &points, &options);
}

/// The members that `Index` and `DynamicIndex` share. `Self` is the one that derives from it.
template <class T, class Self, class Handle> class Searchable {
    using C = Functions<Handle>;

  public:
    /// The handle, for C functions. It stays this object's.
    const Handle *get() const { return handle_.get(); }

    Neighbors<T> query(Matrix<T> queries, size_t k, const QueryOptions &options = {}) const {
        auto found = room_for(queries.rows, k, options);
        query_into(queries, k, found.distances, found.indices, options);
        return found;
    }
    void query_into(Matrix<T> queries, size_t k, Span<T> distances, IndexOutput indices,
                    QueryOptions options = {}) const {
        options.index_type = indices.type;
        check(C::query(get(), &queries, k, &options, distances.data(), indices.data, capacity(distances, indices)));
    }
    RadiusNeighbors<T> query_radius(const Queries<T> &queries, Radii radii, const RadiusOptions &options = {}) const {
        RadiusNeighbors<T> found;
        query_radius_into(queries, radii, found, options);
        return found;
    }
    /// Reuses the memory of `found`, which makes a loop of single queries faster. After an error it is empty.
    void query_radius_into(const Queries<T> &queries, Radii radii, RadiusNeighbors<T> &found,
                           RadiusOptions options = {}) const {
        options.listing |= BKD_LIST_REUSE;
        Owned<bkd_neighbors> filled;
        queries.pass_to(options, [&](auto *matrix, auto *all) {
            bkd_neighbors *handle = found.release();
            const int32_t status = C::query_radius(get(), matrix, radii.data(), radii.size(), all, &handle);
            filled.reset(handle);
            return status;
        });
        found = {std::move(filled), queries.size()};
    }
    std::vector<int64_t> count_radius(const Queries<T> &queries, Radii radii, const RadiusOptions &options = {}) const {
        auto counts = allocate<int64_t>(queries.size());
        count_radius_into(queries, radii, counts, options);
        return counts;
    }
    void count_radius_into(const Queries<T> &queries, Radii radii, Span<int64_t> counts,
                           const RadiusOptions &options = {}) const {
        queries.pass_to(options, [&](auto *matrix, auto *all) {
            return C::count_radius(get(), matrix, radii.data(), radii.size(), all, counts.data(), counts.size());
        });
    }
    std::vector<uint8_t> to_bytes() const {
        auto bytes = allocate<uint8_t>(self().info().saved_bytes);
        check(C::to_bytes(get(), bytes.data(), bytes.size()));
        return bytes;
    }

  protected:
    explicit Searchable(Owned<Handle> handle) : handle_(std::move(handle)) {}

    void expect_float_type() const {
        if (self().info().float_type == float_type<T>()) return;
        throw Error(BKD_ERROR_FORMAT, std::is_same_v<T, float> ? "the saved index holds double, not float"
                                                               : "the saved index holds float, not double");
    }

    /// No room for a k that the search is about to refuse.
    Neighbors<T> room_for(size_t queries, size_t k, const QueryOptions &options) const {
        if (!(options.padding & BKD_PAD_LARGE_K) && k > self().size()) return {};
        const size_t width = options.ranks ? options.rank_count : k;
        return {allocate<T>(queries, width), allocate<int64_t>(queries, width)};
    }

    static size_t capacity(Span<T> distances, IndexOutput indices) {
        return (std::min)(distances.given() ? distances.size() : SIZE_MAX, indices.size);
    }

    Owned<Handle> handle_;

  private:
    const Self &self() const { return static_cast<const Self &>(*this); }
};

} // namespace detail

template <class T> class DynamicIndex;

/// An index over a copy of some points, which are `float` or `double`. It can be moved, but not copied.
template <class T> class Index : public detail::Searchable<T, Index<T>, bkd_index> {
  public:
    using detail::Searchable<T, Index, bkd_index>::get;

    explicit Index(Matrix<T> points, const IndexOptions &options = {}) : Index(converted(points, options)) {}

    /// A copy in `double`, with the same rows.
    Index<double> widened() const { return Index<double>(detail::make<bkd_index>(bkd_index_widen, this->get())); }

    /// From points of any number type, which are rounded to `T`.
    static Index converted(const bkd_matrix &points, const IndexOptions &options = {}) {
        return Index(detail::build<T, bkd_index>(bkd_index_build, points, options));
    }

    /// An index of (RA, Dec) in degrees, for `match` with the option `sky`.
    static Index sky(Matrix<T> positions, const IndexOptions &options = {}) {
        static_assert(std::is_same_v<T, double>, "positions on the sky must be double");
        return Index(detail::make<bkd_index>(bkd_index_build_sky, &positions, &options));
    }

    // Saving and loading

    static Index load(const std::filesystem::path &path, const IndexOptions &options = {}) {
        return Index(detail::make<bkd_index>(bkd_index_load, detail::path_bytes(path).c_str(), &options));
    }
    /// The points stay in the file, which must not change during a call. Calls after a change throw.
    static Index map(const std::filesystem::path &path, const IndexOptions &options = {}) {
        return Index(detail::make<bkd_index>(bkd_index_map, detail::path_bytes(path).c_str(), &options));
    }
    static Index from_bytes(Span<const uint8_t> bytes, const IndexOptions &options = {}) {
        return Index(detail::make<bkd_index>(bkd_index_from_bytes, bytes.data(), bytes.size(), &options));
    }
    void save(const std::filesystem::path &path, const bkd_progress *progress = nullptr) const {
        const std::string name = detail::path_bytes(path);
        detail::check(progress ? bkd_index_save_cancellable(get(), name.c_str(), progress)
                               : bkd_index_save(get(), name.c_str()));
    }

    // What it holds

    size_t size() const { return info_.points; }
    size_t columns() const { return info_.columns; }
    const bkd_index_info &info() const { return info_; }
    Stats stats() const { return Stats(detail::make<bkd_stats>(bkd_index_get_stats, get())); }
    /// A copy, as packed rows.
    std::vector<T> points() const {
        auto values = detail::allocate<T>(size(), columns());
        detail::check(bkd_index_copy_points(get(), values.data(), values.size()));
        return values;
    }
    Box box() const {
        auto rows = detail::allocate<double>(3, columns());
        detail::check(bkd_index_copy_box(get(), rows.data(), columns()));
        const double *mins = rows.data(), *maxes = mins + columns(), *sides = maxes + columns();
        return {{mins, maxes}, {maxes, sides}, {sides, sides + columns()}};
    }
    /// The least and the greatest value of each coordinate, for `Sharding::route`.
    std::vector<T> bounds() const {
        auto values = detail::allocate<T>(2, info_.metric == BKD_METRIC_HAVERSINE ? 3 : columns());
        detail::check(bkd_index_copy_bounds(get(), values.data(), values.size()));
        return values;
    }

    // The k nearest

    /// Each point's nearest other points.
    Neighbors<T> query_self(size_t k, const QueryOptions &options = {}) const {
        auto found = this->room_for(size(), k, options);
        query_self_into(k, found.distances, found.indices, options);
        return found;
    }
    void query_self_into(size_t k, Span<T> distances, IndexOutput indices, QueryOptions options = {}) const {
        options.index_type = indices.type;
        detail::check(bkd_index_query_self(get(), k, &options, distances.data(), indices.data,
                                           this->capacity(distances, indices)));
    }
    KeyedNeighbors<T> query_keys(Matrix<T> queries, size_t k, QueryOptions options = {}) const {
        auto [keys, indices] = this->room_for(queries.rows, k, options);
        auto exponents = detail::allocate<int16_t>(keys.size());
        options.return_keys = 1;
        options.key_exponents = exponents.data();
        this->query_into(queries, k, keys, indices, options);
        return {options.ranks ? options.rank_count : k, std::move(keys), std::move(exponents), std::move(indices)};
    }
    /// Plans a query without running it. If `queries` is a sample, `query_count` is the size of the whole.
    Plan explain(Matrix<T> queries, size_t k, const QueryOptions &options = {}, const CostSettings &settings = {},
                 size_t query_count = 0) const {
        return Plan(detail::make<bkd_plan>(bkd_index_explain, get(), &queries, query_count, k, &options, &settings));
    }

    // Within a radius

    RadiusNeighbors<T> query_radius_self(Radii radii, const RadiusOptions &options = {}) const {
        return {detail::make<bkd_neighbors>(bkd_index_query_radius_self, get(), radii.data(), radii.size(), &options),
                size()};
    }
    Matches<T> match(Matrix<T> left, Radii radii, const MatchOptions &options = {}) const {
        return Matches<T>(detail::make<bkd_matches>(bkd_index_match, get(), &left, radii.data(), radii.size(), &options));
    }

    // Groups and trees

    std::vector<int64_t> friends_of_friends(double radius, const RadiusOptions &options = {}) const {
        auto labels = detail::allocate<int64_t>(size());
        detail::check(bkd_index_friends_of_friends(get(), radius, &options, labels.data(), size()));
        return labels;
    }
    DbscanClusters dbscan(double radius, size_t min_samples, Span<const double> weights = {},
                          const RadiusOptions &options = {}) const {
        DbscanClusters found{detail::allocate<int64_t>(size()), detail::allocate<uint8_t>(size())};
        detail::check(bkd_index_dbscan(get(), radius, min_samples, point_weights(weights), &options,
                                       found.labels.data(), found.is_core.data(), size()));
        return found;
    }
    SpanningTree<T> spanning_tree(size_t min_samples = 1, const RadiusOptions &options = {}) const {
        SpanningTree<T> tree{size(), detail::allocate<int64_t>(size(), 2), detail::allocate<T>(size())};
        size_t edges = 0;
        detail::check(bkd_index_spanning_tree(get(), min_samples, &options, tree.edges.data(), tree.lengths.data(),
                                              size(), &edges));
        tree.edges.resize(2 * edges);
        tree.lengths.resize(edges);
        return tree;
    }

    // Pair counts and sums. Weights that are left out are ones.

    /// For each ascending radius, the pairs of a query and a point within it and beyond the one before.
    PairCounts count_pairs(const Queries<T> &queries, Radii radii, Span<const double> query_weights = {},
                           Span<const double> weights = {}, const RadiusOptions &options = {}) const {
        PairCounts found{detail::allocate<uint64_t>(radii.size()), detail::allocate<double>(radii.size())};
        queries.pass_to(options, [&](auto *matrix, auto *all) {
            return bkd_index_count_pairs(get(), matrix, radii.data(), radii.size(),
                                         detail::weights("number of query weights", query_weights, queries.size()),
                                         point_weights(weights), all, found.counts.data(), found.sums.data());
        });
        return found;
    }
    /// Each unordered pair of the points, once.
    PairCounts pair_counts(const PairBins &bins, Span<const double> weights = {},
                           const RadiusOptions &options = {}) const {
        return count_in_bins(nullptr, bins, weights, nullptr, options);
    }
    /// The pairs with one point from each index.
    PairCounts pair_counts(const Index &other, const PairBins &bins, Span<const double> weights = {},
                           Span<const double> other_weights = {}, const RadiusOptions &options = {}) const {
        return count_in_bins(other.get(), bins, weights, other.point_weights(other_weights), options);
    }
    /// `radii_per_query` sums for each query. All queries share that many radii, or each has its own.
    std::vector<double> sum_within(const Queries<T> &queries, Radii radii, Span<const double> weights,
                                   size_t radii_per_query = 1, const RadiusOptions &options = {}) const {
        auto sums = detail::allocate<double>(queries.size(), radii_per_query);
        sum_within_into(queries, radii, weights, sums, radii_per_query, options);
        return sums;
    }
    void sum_within_into(const Queries<T> &queries, Radii radii, Span<const double> weights, Span<double> sums,
                         size_t radii_per_query = 1, const RadiusOptions &options = {}) const {
        detail::expect_size("number of weights", size(), weights.size());
        queries.pass_to(options, [&](auto *matrix, auto *all) {
            return bkd_index_sum_within(get(), matrix, radii.data(), radii.size(), radii_per_query, weights.data(),
                                        all, sums.data(), sums.size());
        });
    }
    /// For each query, the natural logarithm of the sum of weight x kernel.
    std::vector<double> kernel_sum(const Queries<T> &queries, Kernel kernel, Span<const double> weights = {},
                                   const RadiusOptions &options = {}) const {
        auto log_sums = detail::allocate<double>(queries.size());
        kernel_sum_into(queries, kernel, weights, log_sums, options);
        return log_sums;
    }
    void kernel_sum_into(const Queries<T> &queries, Kernel kernel, Span<const double> weights, Span<double> log_sums,
                         const RadiusOptions &options = {}) const {
        queries.pass_to(options, [&](auto *matrix, auto *all) {
            return bkd_index_kernel_sum(get(), matrix, kernel.shape, kernel.bandwidth, kernel.rtol, kernel.atol,
                                        point_weights(weights), all, log_sums.data(), log_sums.size());
        });
    }

  private:
    using Base = detail::Searchable<T, Index, bkd_index>;
    friend class DynamicIndex<T>;
    template <class> friend class Index;

    explicit Index(detail::Owned<bkd_index> handle) : Base(std::move(handle)) {
        detail::check(bkd_index_get_info(get(), &info_, sizeof info_));
        this->expect_float_type();
    }

    const double *point_weights(Span<const double> weights) const {
        return detail::weights("number of weights", weights, size());
    }

    PairCounts count_in_bins(const bkd_index *other, const PairBins &bins, Span<const double> weights,
                             const double *other_weights, const RadiusOptions &options) const {
        const auto start = [](const std::vector<double> &edges) { return edges.empty() ? nullptr : edges.data(); };
        const auto count = [](const std::vector<double> &edges) { return (std::max)(edges.size(), size_t(2)) - 1; };
        const bkd_pair_bins given{start(bins.edges),    bins.edges.size(),    start(bins.pi_edges), bins.pi_edges.size(),
                                  start(bins.mu_edges), bins.mu_edges.size(), bins.line_of_sight};
        const size_t rows = count(bins.edges), across = (std::max)(count(bins.pi_edges), count(bins.mu_edges));
        PairCounts found{detail::allocate<uint64_t>(rows, across), detail::allocate<double>(rows, across)};
        detail::check(bkd_index_pair_counts(get(), other, &given, point_weights(weights), other_weights, &options,
                                            found.counts.data(), found.sums.data(), found.counts.size()));
        return found;
    }

    bkd_index_info info_{};
};

template <class Source, class View = decltype(bufferkdtree::view(std::declval<const Source &>()))>
Index(const Source &, const IndexOptions & = {}) -> Index<typename View::Scalar>;

/// An index that gains and loses points. Ids take the place of rows. Any threads may search and
/// update it at once, and an update that fails leaves it as it was.
template <class T> class DynamicIndex : public detail::Searchable<T, DynamicIndex<T>, bkd_dynamic> {
  public:
    using detail::Searchable<T, DynamicIndex, bkd_dynamic>::get;

    explicit DynamicIndex(Matrix<T> points, const IndexOptions &options = {})
        : DynamicIndex(converted(points, options)) {}

    /// A copy in `double`, with the same ids.
    DynamicIndex<double> widened() const {
        return DynamicIndex<double>(detail::make<bkd_dynamic>(bkd_dynamic_widen, this->get()));
    }

    static DynamicIndex converted(const bkd_matrix &points, const IndexOptions &options = {}) {
        return DynamicIndex(detail::build<T, bkd_dynamic>(bkd_dynamic_build, points, options));
    }
    static DynamicIndex load(const std::filesystem::path &path, const IndexOptions &options = {}) {
        return DynamicIndex(detail::make<bkd_dynamic>(bkd_dynamic_load, detail::path_bytes(path).c_str(), &options));
    }
    static DynamicIndex from_bytes(Span<const uint8_t> bytes, const IndexOptions &options = {}) {
        return DynamicIndex(detail::make<bkd_dynamic>(bkd_dynamic_from_bytes, bytes.data(), bytes.size(), &options));
    }
    void save(const std::filesystem::path &path, const bkd_progress *progress = nullptr) const {
        detail::check(bkd_dynamic_save(get(), detail::path_bytes(path).c_str(), progress));
    }

    bkd_index_info info() const {
        bkd_index_info found;
        detail::check(bkd_dynamic_get_info(get(), &found, sizeof found));
        return found;
    }
    size_t size() const { return info().points; }
    size_t columns() const { return info().columns; }
    /// Of the live points, ascending.
    Ids ids() const { return Ids(detail::make<bkd_ids>(bkd_dynamic_get_ids, get())); }
    /// A copy of the live points with these ids, as packed rows.
    std::vector<T> points(Span<const int64_t> wanted) const {
        auto values = detail::allocate<T>(wanted.size(), columns());
        detail::check(bkd_dynamic_copy_points(get(), wanted.data(), wanted.size(), values.data(), values.size()));
        return values;
    }
    /// A static index of the live points, in the order of their ids.
    Index<T> freeze(const bkd_progress *progress = nullptr) const {
        return Index<T>(detail::make<bkd_index>(bkd_dynamic_freeze, get(), progress));
    }

    /// Returns an id for each row, which is -1 for one that is skipped.
    std::vector<int64_t> add(Matrix<T> points, const bkd_progress *progress = nullptr) {
        auto added = detail::allocate<int64_t>(points.rows);
        detail::check(bkd_dynamic_add(this->handle_.get(), &points, progress, added.data()));
        return added;
    }
    void remove(Span<const int64_t> unwanted, const bkd_progress *progress = nullptr) {
        detail::check(bkd_dynamic_remove(this->handle_.get(), unwanted.data(), unwanted.size(), progress));
    }
    /// Removes the points from `low` to `high`, faces included, and returns their ids.
    Ids remove_box(Span<const T> low, Span<const T> high, const bkd_progress *progress = nullptr) {
        detail::expect_size("columns of high", low.size(), high.size());
        return Ids(detail::make<bkd_ids>(bkd_dynamic_remove_box, this->handle_.get(), low.data(), high.data(),
                                         low.size(), progress));
    }

  private:
    using Base = detail::Searchable<T, DynamicIndex, bkd_dynamic>;
    template <class> friend class DynamicIndex;

    explicit DynamicIndex(detail::Owned<bkd_dynamic> handle) : Base(std::move(handle)) { this->expect_float_type(); }
};

template <class Source, class View = decltype(bufferkdtree::view(std::declval<const Source &>()))>
DynamicIndex(const Source &, const IndexOptions & = {}) -> DynamicIndex<typename View::Scalar>;

/// (RA, Dec) in degrees as packed rows of (latitude, longitude) in radians, for a `Sharding` of the sky.
inline std::vector<double> sky_to_radians(Matrix<double> positions) {
    auto angles = detail::allocate<double>(positions.rows, 2);
    detail::check(bkd_sky_to_radians(&positions, angles.data(), angles.size()));
    return angles;
}

/// Divides points among several indexes, the shards, and finds those that a query needs. A result
/// lists positions in the input for each shard, as `indices(shard)`.
template <class T> class Sharding : public bkd_sharding {
  public:
    /// `model` is any index with the shards' metric, box and columns, and must outlive this object.
    Sharding(const Index<T> &model, size_t shard_count)
        : bkd_sharding{model.get(), shard_count, 2, 0, 0}, box_size_(model.bounds().size()) {}
    Sharding(Index<T> &&, size_t) = delete;

    /// `rows` has each sampled point's row.
    std::vector<bkd_split> choose_splits(Matrix<T> sample, Span<const int64_t> rows) const {
        detail::expect_size("number of rows", sample.rows, rows.size());
        auto splits = detail::allocate<bkd_split>(split_count());
        detail::check(bkd_sharding_choose_splits(this, &sample, rows.data(), splits.data()));
        return splits;
    }
    RadiusNeighbors<T> divide(Matrix<T> points, Span<const bkd_split> splits) const {
        detail::expect_size("number of splits", split_count(), splits.size());
        return {detail::make<bkd_neighbors>(bkd_sharding_divide, this, &points, splits.data()), shards};
    }
    /// `boxes` is the shards' `bounds()`, one after the other. Without radii, a query goes to the nearest.
    RadiusNeighbors<T> route(Matrix<T> queries, Span<const T> boxes, Radii radii = Span<const double>(nullptr, 0)) const {
        if (boxes.size() % box_size_ || boxes.size() / box_size_ != shards)
            throw Error(BKD_ERROR_ARGUMENT, "boxes: expected the bounds of " + std::to_string(shards) + " shards");
        return {detail::make<bkd_neighbors>(bkd_sharding_route, this, &queries, boxes.data(), radii.data(), radii.size()),
                shards};
    }
    /// Turns merged keys into distances.
    Neighbors<T> finish(KeyedNeighbors<T> merged, int64_t missing_index = -1) const {
        const bkd_keyed_neighbors described = merged.describe();
        detail::check(bkd_sharding_finish(this, &described, missing_index));
        return {std::move(merged.keys), std::move(merged.indices)};
    }

  private:
    size_t split_count() const { return shards ? shards - 1 : 0; }

    size_t box_size_;
};

// ---- Many sets in one call

namespace detail {

template <class T> Matrix<T> as_matrix(const Matrix<T> &matrix);
template <class Source> auto as_matrix(const Source &source) -> decltype(bufferkdtree::view(source));
template <class Source> using ScalarOf = typename decltype(as_matrix(std::declval<const Source &>()))::Scalar;

template <class T>
Neighbors<T> knn_graph(Matrix<T> points, size_t k, const bkd_matrix *queries, const int64_t *query_sets,
                       SetOptions options) {
    const size_t lists = queries ? queries->rows : points.rows;
    Neighbors<T> found{allocate<T>(lists, k), allocate<int64_t>(lists, k)};
    options.float_type = float_type<T>();
    check(bkd_knn_graph(&points, k, queries, query_sets, &options, -1, found.distances.data(),
                        found.indices.data(), found.indices.size()));
    return found;
}

} // namespace detail

/// Each point's k nearest others in its own set. An empty slot holds infinity and -1.
template <class Points, class T = detail::ScalarOf<Points>>
Neighbors<T> knn_graph(const Points &points, size_t k, const SetOptions &options = {}) {
    return detail::knn_graph<T>(points, k, nullptr, nullptr, options);
}

/// Each query's k nearest points in its set. `query_sets` is `{}` if the points have no labels.
template <class Points, class T = detail::ScalarOf<Points>>
Neighbors<T> knn_graph(const Points &points, size_t k, Matrix<detail::ScalarOf<Points>> queries,
                       Span<const int64_t> query_sets, const SetOptions &options = {}) {
    if (query_sets.given()) detail::expect_size("labels of the queries", queries.rows, query_sets.size());
    return detail::knn_graph<T>(points, k, &queries, detail::address(query_sets), options);
}

/// As `bkd_cell` describes it. `{}` is open space.
struct Cell {
    Span<const double> values = {};
    Span<const uint8_t> periodic = {};
};

/// Pairs in order of i. Its spans last as long as it does.
template <class T> class NeighborList {
  public:
    NeighborList(detail::Owned<bkd_pairs> handle, size_t columns) : handle_(std::move(handle)), columns_(columns) {}

    size_t size() const { return bkd_pairs_count(handle_.get()); }
    Span<const int64_t> i() const { return {bkd_pairs_i(handle_.get()), size()}; }
    Span<const int64_t> j() const { return {bkd_pairs_j(handle_.get()), size()}; }
    Span<const T> distances() const { return {static_cast<const T *>(bkd_pairs_distances(handle_.get())), size()}; }
    /// Packed rows. Empty without a cell.
    Span<const int32_t> shifts() const { return rows(bkd_pairs_shifts(handle_.get())); }
    /// Packed rows. Empty without `BKD_PAIRS_VECTORS`.
    Span<const T> vectors() const { return rows(static_cast<const T *>(bkd_pairs_vectors(handle_.get()))); }

  private:
    template <class V> Span<const V> rows(const V *all) const { return {all, all ? size() * columns_ : 0}; }

    detail::Owned<bkd_pairs> handle_;
    size_t columns_;
};

/// Every pair in one set within the cutoff, with all images. `flags` is a sum of `BKD_PAIRS_` values.
template <class Points, class T = detail::ScalarOf<Points>>
NeighborList<T> neighbor_list(const Points &points, double cutoff, Cell cell = {}, uint64_t flags = 0,
                              SetOptions options = {}) {
    const Matrix<T> matrix = points;
    const bkd_cell described{detail::address(cell.values), cell.values.size(), detail::address(cell.periodic),
                             cell.periodic.size()};
    options.float_type = detail::float_type<T>();
    return {detail::make<bkd_pairs>(bkd_neighbor_list, &matrix, cutoff, &described, flags, &options), matrix.columns};
}

// ---- The machine

struct Device {
    /// For `IndexOptions::device`, such as "opencl:0:0".
    std::string id;
    /// "gpu", "cpu", "accelerator" or "other".
    std::string kind;
    uint64_t memory;
    bool has_float64;
    std::string platform, name;
};

inline std::string version() { return bkd_version(); }
inline std::string instruction_set() { return detail::text(bkd_instruction_set); }
inline size_t available_threads() { return bkd_available_threads(); }

/// Why a GPU whose driver is installed could not be used, or else nothing.
inline std::string device_warning() { return detail::text(bkd_device_warning); }

/// The OpenCL devices. With none it throws, and says what to install.
inline std::vector<Device> devices() {
    std::vector<Device> all;
    for (const std::string &line : detail::split(detail::text(bkd_devices), '\n')) {
        auto fields = detail::split(line, '\t');
        fields.resize(6);
        all.push_back({fields[0], fields[1], std::stoull(fields[2]), fields[3] == "1", fields[4], fields[5]});
    }
    return all;
}

/// `a[i] * b[j]`, as packed rows.
template <class A, class B, class T = detail::Element<const A>>
std::vector<T> outer_product(const A &a, const B &b, const char *device = nullptr) {
    const Span<const T> left(a), right(b);
    auto product = detail::allocate<T>(left.size(), right.size());
    detail::check(bkd_outer_product(left.data(), left.size(), right.data(), right.size(), detail::float_type<T>(),
                                    device, product.data(), product.size()));
    return product;
}

} // namespace bufferkdtree

#endif
