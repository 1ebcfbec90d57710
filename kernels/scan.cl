// Brute-force k-nearest search. Each work-item handles one query.
//
//     top_k = load the query's top-k
//     for each tile of the leaves:
//         the work-group copies the tile to local memory
//         for each column of a leaf in the tile:
//             for each of the leaf's 32 points:
//                 keys[point] += (point[column] - query[column])^2
//             if that was the leaf's last column:
//                 update top_k from keys, and clear keys
//     store top_k
//
// 1. A work-group reads each point from global memory once, for all of its queries.
// 2. Selection is fused with the distances, so no distance matrix is ever stored.
// 3. The leaves are read as one sequence of columns, of 32 coordinates each. If the query is in
//    registers, a tile holds whole leaves. Otherwise it may end inside a leaf, and the partial keys
//    carry over to the next tile, so any number of columns fits in local memory.

#define TILE_BYTES 16384
#define TILE_STEP (COLUMNS ? COLUMNS : 1)
#define TILE_COLUMNS ((uint)(TILE_BYTES / (LEAF * sizeof(real)) / TILE_STEP * TILE_STEP))

// Compares the queries first..end with the chunk's leaves first_leaf..end_leaf. A work-item with no
// query still helps to load the tiles, because every work-item must reach the barriers.
kernel void scan(uint first, uint end, uint columns, global const real *queries, uint k,
                 global real *keys, global uint *rows, global const uint *mask,
                 global const real *coordinates, global const uint *point_rows,
                 uint first_leaf, uint end_leaf) {
    local real16 tile[2 * TILE_COLUMNS];
    uint row = first + get_global_id(0);
    bool active = row < end;
    Query query;
    load_query(&query, queries, columns, min(row, end - 1));
    StoredTopK stored = stored_top_k(keys, rows, k, row);
    TopK top_k;
    if (active) load_top_k(&top_k, stored);

    global const real *source = coordinates + (size_t)first_leaf * columns * LEAF;
    global const uint *leaf_rows = point_rows + (size_t)first_leaf * LEAF;
    LeafKeys leaf_keys = {0, 0};
    uint left = (end_leaf - first_leaf) * columns, columns_done = 0;
    do {
        uint loaded = min(left, TILE_COLUMNS);
        for (uint i = get_local_id(0); i < loaded * LEAF; i += get_local_size(0))
            ((local real *)tile)[i] = source[i];
        barrier(CLK_LOCAL_MEM_FENCE);

        for (uint position = active ? 0 : loaded; position < loaded;) {
            uint width = COLUMNS ? COLUMNS : min(columns - columns_done, loaded - position);
            local const real16 *part = tile + 2 * position;
            UNROLL_COLUMNS for (uint column = 0; column < width; column++) {
                real x = query.coordinates[COLUMNS ? column : columns_done + column];
                add_column(&leaf_keys, part[2 * column], part[2 * column + 1], x);
            }
            position += width;
            columns_done += width;
            if (COLUMNS || columns_done == columns) {
                update_top_k(&top_k, &leaf_keys, leaf_rows, mask);
                leaf_keys.front = leaf_keys.back = 0;
                leaf_rows += LEAF;
                columns_done = 0;
            }
        }
        source += loaded * LEAF;
        left -= loaded;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (left);
    if (active) store_top_k(&top_k, stored);
}
