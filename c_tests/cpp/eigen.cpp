// Eigen's arrays as points, queries and outputs.
#include <Eigen/Core>

#include "checks.hpp"

static_assert(!std::is_convertible_v<std::vector<Eigen::VectorXf>, bkd::Matrix<float>>);

int main() {
    Eigen::MatrixXd table(3, 2);
    table << 0, 1, 2, 3, 4, 5;
    const Eigen::Matrix<double, Eigen::Dynamic, 2, Eigen::RowMajor> by_rows = table;
    CHECK(bkd::view(table).data == table.data() && bkd::view(by_rows).data == by_rows.data());
    const bkd::Index index(table);
    SAME(index.points(), 0, 1, 2, 3, 4, 5);
    SAME(bkd::Index(by_rows).points(), 0, 1, 2, 3, 4, 5);
    SAME(bkd::Index(table.transpose()).points(), 0, 2, 4, 1, 3, 5);
    SAME(bkd::Index(table.bottomRows(2)).points(), 2, 3, 4, 5);
    SAME(bkd::Index(by_rows.col(1)).points(), 1, 3, 5);
    SAME(bkd::Index(Eigen::Map<const Eigen::Matrix2d>(table.data())).points(), 0, 4, 2, 1);
    SAME(index.query(table.row(1), 1).indices, 1);

    const std::vector<Eigen::Vector2d> spots{{4, 4}, {0, 0}};
    CHECK(bkd::view(spots).data == spots.data());
    SAME(index.query(spots[0], 1).indices, 2);
    SAME(index.count_radius(spots, Eigen::Vector2d(3, 1)), 2, 1);

    Eigen::VectorXd distances(2);
    Eigen::VectorXi rows(2);
    index.query_into(spots, 1, distances, rows);
    SAME(distances, 1, 1);
    SAME(rows, 2, 0);
    REFUSED("strided", index.query_into(spots, 1, table.row(0), rows));
}
