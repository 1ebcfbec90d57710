// Brute force, fused with selection. A work-item is a query, and its work-group reads each leaf
// once, a tile of columns at a time, through local memory.

#define TILE_COLUMNS (COLUMNS ? COLUMNS : 32)

// Measures the queries from `first` up to `end` against the chunk's leaves from `first_leaf` up to
// `end_leaf`. Spare work-items only help to load: every one must reach the barriers.
kernel void scan(uint first, uint end, uint columns, global const real *queries, uint k,
                 global real *keys, global uint *rows, global const uint *mask,
                 global const real *cells, global const uint *point_rows, uint first_leaf,
                 uint end_leaf) {
    local real16 tile[2 * TILE_COLUMNS];
    uint row = first + get_global_id(0);
    bool active = row < end;
    Query query;
    load_query(&query, queries, columns, min(row, end - 1));
    Stored stored = stored_best(keys, rows, k, row);
    Best best;
    if (active) load_best(&best, stored);

    // One flat loop over the tiles: some compilers mishandle barriers in nested loops.
    uint leaf = first_leaf, start = 0;
    LeafKeys leaf_keys = {0, 0};
    do {
        uint width = COLUMNS ? COLUMNS : min(columns - start, (uint)TILE_COLUMNS);
        global const real *source = cells + ((size_t)leaf * columns + start) * LEAF;
        for (uint cell = get_local_id(0); cell < width * LEAF; cell += get_local_size(0))
            ((local real *)tile)[cell] = source[cell];
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL_COLUMNS for (uint column = 0; column < width; column++) {
            real x = query.cells[COLUMNS ? column : start + column];
            add_column(&leaf_keys, tile[2 * column], tile[2 * column + 1], x);
        }
        start += width;
        if (start == columns) {
            if (active) keep_best(&best, &leaf_keys, point_rows + (size_t)leaf * LEAF, mask);
            leaf_keys.front = leaf_keys.back = 0;
            start = 0;
            leaf++;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (leaf < end_leaf);
    if (active) store_best(&best, stored);
}
