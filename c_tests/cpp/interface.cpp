// Every part of bufferkdtree.hpp, on points whose answers are plain to see. It writes files in the
// current folder. With an argument it also expects an OpenCL device.
#include <cerrno>
#include <cmath>

#include "checks.hpp"

using Point = std::array<float, 2>;
using Points = std::vector<Point>;

static const Points line{{0, 0}, {1, 0}, {3, 0}, {7, 0}}, spots{{0.75, 0}, {7, 2}};

static_assert(!std::is_copy_constructible_v<bkd::Index<float>>);
static_assert(std::is_nothrow_move_constructible_v<bkd::Index<float>>);
static_assert(!std::is_convertible_v<Points, bkd::Matrix<double>>);
static_assert(!std::is_convertible_v<std::vector<float>, bkd::Matrix<float>>);
static_assert(!std::is_convertible_v<std::vector<std::vector<float>>, bkd::Matrix<float>>);
static_assert(!std::is_convertible_v<const std::vector<float> &, bkd::Span<float>>);

static void views() {
    CHECK(bkd::view(line).data == line.data());
    const double table[2][3] = {{1, 2, 3}, {4, 5, 6}};
    SAME(bkd::Index(table).points(), 1, 2, 3, 4, 5, 6);
    SAME(bkd::Index(table[1]).points(), 4, 5, 6);
    SAME(bkd::Index<double>({table[0], 3, 1}).points(), 1, 2, 3);
    SAME(bkd::Index(bkd::Matrix(&table[0][2], 3, 1, -1, 0)).points(), 3, 2, 1);
    CHECK(bkd::Index(Points()).columns() == 2);

    const int8_t codes[] = {-3, 5};
    SAME(bkd::Index<double>::converted({codes, BKD_I8, 2, 1, 1, 1}).points(), -3, 5);
    const bkd::Index<float> coarse(bkd::Matrix(std::array{1e6f, 1e6f + 0.0625f}.data(), 2, 1));
    const double fine[] = {1e6 + 0.0313};
    SAME(coarse.query(bkd::Matrix<float>::unrounded(bkd::view(fine)), 1).distances, float(1e6 + 0.0625 - fine[0]));
    SAME(coarse.widened().query(fine, 1).indices, 1);
    SAME(bkd::copy_as<float>(bkd::view(fine)), 1e6f + 0.0625f);
    SAME(bkd::DynamicIndex<float>::converted({codes, BKD_I8, 2, 1, 1, 1}).widened().add(fine), 2);
    bkd::IndexOptions wide;
    wide.float_type = BKD_F64;
    REFUSED("float_type", bkd::Index(line, wide));

    struct Base { float x, y; };
    struct Star : Base { float z; char name[3]; float velocity[2], mass; };
    const std::vector<Star> stars{{{1, 2}, 3, "a", {4, 5}, 6}, {{7, 8}, 9, "b", {10, 11}, 12}};
    const auto places = bkd::view(stars, &Star::x, &Star::y, &Star::z);
    CHECK(places.data == &stars[0].x);
    SAME(bkd::Index(places).points(), 1, 2, 3, 7, 8, 9);
    SAME(bkd::Index(bkd::view(stars, &Star::z, &Star::x)).points(), 3, 1, 9, 7);
    SAME(bkd::Index(bkd::view(stars, &Star::mass)).points(), 6, 12);
    SAME(bkd::Index(bkd::view(stars, &Star::velocity)).points(), 4, 5, 10, 11);
    CHECK(bkd::Index(bkd::view(std::vector<Star>(), &Star::x, &Star::y)).size() == 0);
    REFUSED("evenly", bkd::view(stars, &Star::x, &Star::y, &Star::mass));
}

static void nearest(const bkd::Index<float> &index) {
    const auto [distances, rows] = index.query(spots, 1);
    SAME(distances, 0.25, 2);
    SAME(rows, 1, 3);
    SAME(index.query(spots[0], 3).indices, 1, 0, 2);
    SAME(index.query_self(1).distances, 1, 1, 2, 4);
    CHECK(index.query(Points(), 2).indices.empty());

    float own_distances[4];
    std::vector<int32_t> narrow(4), unsized;
    int64_t wide[4];
    index.query_into(spots[0], 4, own_distances, narrow);
    SAME(own_distances, 0.25, 0.75, 2.25, 6.25);
    SAME(narrow, 1, 0, 2, 3);
    index.query_self_into(1, {}, {wide, 4});
    SAME(wide, 1, 0, 1, 2);
    index.query_self_into(1, own_distances, {});
    SAME(own_distances, 1, 1, 2, 4);
    REFUSED("6", index.query_into(spots, 3, own_distances, {}));
    REFUSED("2", index.query_into(spots, 1, own_distances, unsized));

    bkd::QueryOptions options;
    const std::vector<uint8_t> mask{0, 1, 0, 0}, no_bytes;
    options.set_mask(mask);
    options.padding = BKD_PAD_LARGE_K;
    SAME(index.query(spots[0], 5, options).indices, 0, 2, 3, -1, -1);
    THROWS(BKD_ERROR_MEMORY, "memory", index.query(spots, SIZE_MAX / 2 + 2, options));
    options.set_mask(no_bytes);
    REFUSED("mask", index.query(spots, 1, options));
    REFUSED("k = 5", index.query(spots, 5));
    REFUSED("k must be", index.query_self(SIZE_MAX));
    CHECK(REFUSED("NaN", index.query(Points{{0, 0}, {NAN, 0}}, 1)).row() == 1);

    auto joined = index.query_keys(spots, 1), other = bkd::Index(Point{7, 1}).query_keys(spots[1], 1);
    other.indices[0] += 4;
    joined.merge(other, {1});
    SAME(joined.keys, 0.0625, 1);
    SAME(joined.indices, 1, 4);
    REFUSED("queries", joined.merge(other, {0, 1}));
}

static void within(const bkd::Index<float> &index) {
    const auto found = index.query_radius(spots, 2);
    CHECK(found.size() == 2);
    SAME(found.offsets(), 0, 2, 3);
    SAME(found.indices(), 1, 0, 3);
    SAME(found.indices(1), 3);
    SAME(found.distances(0), 0.25, 0.75);
    REFUSED("no query 2", found.indices(2));

    bkd::RadiusNeighbors<float> reused;
    SAME(reused.offsets(), 0);
    index.query_radius_into(spots, 100, reused);
    SAME(reused.offsets(), 0, 4, 8);
    index.query_radius_into(spots, 2, reused);
    SAME(reused.indices(), 1, 0, 3);
    REFUSED("expected 2", index.query_radius_into(spots, {1, 2, 3}, reused));
    CHECK(reused.size() == 0 && reused.indices().empty());

    bkd::RadiusOptions options;
    options.listing = BKD_LIST_PAIRS_ONCE | BKD_LIST_NO_DISTANCES;
    const auto pairs = index.query_radius_self(2, options);
    SAME(pairs.offsets(), 0, 1, 2, 2, 2);
    CHECK(pairs.distances(1).empty());

    SAME(index.count_radius(spots, {3, 1}), 3, 0);
    SAME(index.count_radius(index, 1), 2, 2, 1, 1);
    REFUSED("radi", index.count_radius(spots, std::vector<double>()));
    const auto at_own_row = [](size_t first, size_t count, float *rows) {
        for (size_t row = 0; row < count; row++) rows[2 * row] = float(first + row), rows[2 * row + 1] = 0;
    };
    SAME(index.count_radius({4, 2, at_own_row}, 0), 1, 1, 0, 1);
    THROWS(42, "mine", index.query_radius({4, 2, [](auto...) { throw bkd::Error(42, "mine"); }}, 1));
}

static void matching(const bkd::Index<float> &index) {
    bkd::MatchOptions options;
    options.find = BKD_FIND_ALL;
    const auto all = index.match(spots, 2, options);
    SAME(all.left_rows(), 0, 0, 1);
    SAME(all.right_rows(), 1, 0, 3);
    SAME(all.separations(), 0.25, 0.75, 2);

    const double catalogue[2][2] = {{180, 0}, {359.9999, 0}}, source[2] = {0.0001, 0};
    options.sky = 1;
    const auto found = bkd::Index<double>::sky(catalogue).match(source, 1, options);
    SAME(found.right_rows(), 1);
    CHECK(std::abs(found.separations()[0] - 0.72) < 1e-6);
}

static void groups(const bkd::Index<float> &index) {
    SAME(index.friends_of_friends(2), 0, 0, 0, 1);
    const auto clusters = index.dbscan(2, 3);
    SAME(clusters.labels, 0, 0, 0, -1);
    SAME(clusters.is_core, 0, 1, 0, 0);
    SAME(index.dbscan(2, 3, {1, 1, 1, 3}).labels, 0, 0, 0, 1);
    REFUSED("expected 4, received 0", index.dbscan(2, 3, std::vector<double>()));

    const auto tree = index.spanning_tree();
    SAME(tree.edges, 0, 1, 1, 2, 2, 3);
    SAME(tree.lengths, 1, 2, 4);
    bkd::HdbscanOptions options;
    options.min_cluster_size = 2;
    const auto two = bkd::Index(Points{{0, 0}, {9, 0}, {1, 0}, {10, 0}}).spanning_tree().hdbscan(options);
    SAME(two.labels, 0, 1, 0, 1);
    SAME(two.probabilities, 1, 1, 1, 1);
}

static void sums(const bkd::Index<float> &index) {
    const std::vector<double> weights{1, 2, 4, 8};
    const auto shells = index.count_pairs(spots, {1, 2}, {1, 10}, weights);
    SAME(shells.counts, 2, 1);
    SAME(shells.sums, 3, 80);
    REFUSED("query weights", index.count_pairs(spots, 1, weights));

    const auto own = index.pair_counts({{0, 2.5, 5}}, weights);
    SAME(own.counts, 2, 2);
    SAME(own.sums, 10, 36);
    const auto across = index.pair_counts(bkd::Index(spots), {{0, 1, 3}, {0, 1, 3}}, {}, {1, 10});
    SAME(across.sums, 2, 10, 1, 0);
    REFUSED("edges", index.pair_counts(bkd::PairBins{}));

    SAME(index.sum_within(spots, 2, weights), 3, 8);
    SAME(index.sum_within(spots, {0.5, 3}, weights, 2), 2, 7, 0, 8);
    const auto logs = index.kernel_sum(spots, {BKD_KERNEL_TOPHAT, 2.5}, weights);
    CHECK(std::abs(logs[0] - std::log(7)) < 1e-12 && std::abs(logs[1] - std::log(8)) < 1e-12);
}

static void sharding(const bkd::Index<float> &index) {
    const bkd::Sharding two(index, 2);
    const auto halves = two.divide(line, two.choose_splits(line, {0, 1, 2, 3}));
    SAME(halves.indices(0), 0, 1);
    SAME(halves.indices(1), 2, 3);
    REFUSED("splits", two.divide(line, {}));

    SAME(index.bounds(), 0, 7, 0, 0);
    const std::vector<float> boxes{0, 1, 0, 0, 3, 7, 0, 0};
    SAME(two.route(spots, boxes).indices(1), 1);
    SAME(two.route(spots, boxes, 2.5).indices(1), 0, 1);
    REFUSED("2 shards", two.route(spots, index.bounds()));
    SAME(two.finish(index.query_keys(spots, 1)).distances, 0.25, 2);

    auto others = index.query_keys(line, 2);
    others.drop_own_rows();
    SAME(others.indices, 1, 0, 1, 2);
    const std::vector<std::array<double, 2>> sky{{360, 0}, {45, 90}};
    SAME(bkd::sky_to_radians(sky), 0, 0, std::acos(0.0), 0);
}

static void files(const bkd::Index<float> &index) {
    const std::filesystem::path path = u8"\u661f \u00e9.bkd";
    index.save(path);
    CHECK(std::filesystem::file_size(path) == index.info().saved_bytes);
    bkd::Progress cancelled;
    cancelled.cancel();
    THROWS(BKD_ERROR_CANCELLED, "cancelled", bkd::Index(spots).save(path, cancelled.get()));
    using Narrow = bkd::Index<float>;
    for (const Narrow &copy : {Narrow::load(path), Narrow::map(path), Narrow::from_bytes(index.to_bytes())})
        CHECK(copy.points() == index.points());
    THROWS(BKD_ERROR_FORMAT, "holds float", bkd::Index<double>::load(path));
    CHECK(THROWS(BKD_ERROR_IO, "absent", Narrow::load("absent/index")).error_number() == ENOENT);
    REFUSED("null", index.save(std::string("a\0b", 3)));
}

static void updates() {
    bkd::DynamicIndex world(line);
    SAME(world.add(spots), 4, 5);
    world.remove({1});
    REFUSED("1", world.remove({0, 1}));
    SAME(world.remove_box({2, 0}, Point{7, 1}), 2, 3);
    REFUSED("high", world.remove_box({2, 0}, {7}));
    SAME(world.ids(), 0, 4, 5);
    SAME(world.points({5, 0}), 7, 2, 0, 0);
    REFUSED("removed", world.points({1}));
    CHECK(world.size() == 3 && world.columns() == 2);
    SAME(world.query(line[1], 2).indices, 4, 0);
    SAME(world.query_radius(line, 2).indices(3), 5);
    SAME(world.count_radius(line, 1), 2, 2, 0, 0);
    SAME(world.freeze().points(), 0, 0, 0.75, 0, 7, 2);

    world.save("world");
    SAME(bkd::DynamicIndex<float>::load("world").ids(), 0, 4, 5);
    SAME(bkd::DynamicIndex<float>::from_bytes(world.to_bytes()).add(line[0]), 6);
    THROWS(BKD_ERROR_FORMAT, "holds float", bkd::DynamicIndex<double>::load("world"));
    world.remove(world.ids());
    REFUSED("k = 1", world.query(spots, 1));
}

static void metrics() {
    const double weights[] = {4, 0}, inverse[] = {4, 2, 2, 1};
    bkd::IndexOptions options;
    options.weights = weights;
    options.p = 1;
    const bkd::Index weighted(line, options);
    SAME(weighted.query(spots, 1).distances, 1, 0);
    options.metric = BKD_METRIC_MAHALANOBIS;
    REFUSED("for minkowski", bkd::Index(line, options));

    bkd::IndexOptions whitened, products;
    whitened.metric = BKD_METRIC_MAHALANOBIS;
    whitened.inverse_covariance = inverse;
    SAME(bkd::Index(line, whitened).query(spots, 1).indices, 1, 3);
    products.metric = BKD_METRIC_INNER_PRODUCT;
    SAME(bkd::Index(line, products).query(spots[1], 2).distances, -49, -21);

    const double radii[] = {0.25, 1};
    bkd::QueryOptions near;
    near.radii = radii;
    SAME(bkd::Index(line).query(spots, 1, near).indices, 1, -1);
}

static void reports() {
    const double sides[] = {8, 0};
    bkd::IndexOptions periodic;
    periodic.box_sides = sides;
    const bkd::Box box = bkd::Index(spots, periodic).box();
    SAME(box.mins, 0.75, 0);
    SAME(box.maxes, 7, 2);
    SAME(box.sides, 8, 0);

    bkd::Index first(line);
    const bkd::Index<float> index = std::move(first);
    REFUSED("null", first.query(spots, 1));
    bkd::Progress progress;
    bkd::QueryOptions watched;
    watched.progress = progress.get();
    index.query(spots, 1, watched);
    CHECK(progress.done() == 2 && index.stats()["queries"] == 2);

    bkd::Stats total;
    total.add("queries", 5);
    total.add_phase("reading", 7);
    CHECK(total["queries"] == 5 && total["reading"] == 7 && total.names().back() == "reading");
    CHECK(total.report().find("reading") != std::string::npos && !total.summary().empty());
    total.reset();
    REFUSED("reading", total["reading"]);

    bkd::CostSettings settings;
    settings.threads = 2;
    for (const bkd::Plan &plan : {index.explain(spots, 1), bkd::estimate(1000, 1000, 3, 2, 1, settings)}) {
        const auto candidates = plan.candidates();
        CHECK(std::count_if(candidates.begin(), candidates.end(), [](auto &one) { return one.chosen; }) == 1);
        CHECK(plan.text().find(candidates[0].name) != std::string::npos);
    }
}

static void sets() {
    const std::vector<int64_t> labels{5, 2, 5, 5};
    bkd::SetOptions options;
    options.set_labels(labels);
    SAME(bkd::knn_graph(line, 1).distances, 1, 1, 2, 4);
    SAME(bkd::knn_graph(bkd::view(line), 1, options).indices, 2, -1, 0, 2);
    SAME(bkd::knn_graph(line, 2, spots, {5, 2}, options).indices, 0, 2, 1, -1);
    REFUSED("labels of the queries", bkd::knn_graph(line, 1, spots, {5}, options));
    REFUSED("labels of the points", bkd::knn_graph(spots, 1, options));

    const auto open = bkd::neighbor_list(line, 2);
    SAME(open.j(), 1, 0, 2, 1);
    CHECK(open.shifts().empty() && open.vectors().empty());
    const auto ring = bkd::neighbor_list(line, 2, {{9, 0}, {1, 0}}, BKD_PAIRS_HALF | BKD_PAIRS_VECTORS, options);
    SAME(ring.i(), 0);
    SAME(ring.j(), 3);
    SAME(ring.shifts(), -1, 0);
    SAME(ring.vectors(), -2, 0);
    SAME(ring.distances(), 2);
    REFUSED("singular", bkd::neighbor_list(line, 2, {{9, 0}}));
    REFUSED("flags", bkd::neighbor_list(line, 2, {}, 4));
}

static void machine(bool has_device) {
    CHECK(std::atof(bkd::version().c_str()) > 0 && bkd::available_threads() > 0);
    CHECK(std::strstr("avx512 avx2 neon fallback", bkd::instruction_set().c_str()) != nullptr);
    SAME(bkd::outer_product(spots[1], std::vector<float>{1, 2, 3}, "cpu"), 7, 14, 21, 2, 4, 6);
    CHECK(bkd::device_warning().empty() || has_device);
    if (!has_device) return;
    const bkd::Device device = bkd::devices().at(0);
    CHECK(device.id == "opencl:0:0" && device.memory > 1000000 && !device.name.empty());
}

int main(int argument_count, char **) {
    const bkd::Index index(line);
    views();
    nearest(index);
    within(index);
    matching(index);
    groups(index);
    sums(index);
    sharding(index);
    files(index);
    updates();
    sets();
    metrics();
    reports();
    machine(argument_count > 1);
}
