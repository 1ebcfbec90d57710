// Brute-force search. Each work-item handles one query.
//
//     collector = load the query's state
//     for each tile of the leaves:
//         the work-group copies the tile to local memory
//         for each column of a leaf in the tile:
//             for each of the leaf's 32 points:
//                 add this column to keys[point]
//             if that was the leaf's last column:
//                 collect the hits among keys, and clear keys
//     store collector
//
// 1. A work-group reads each point from global memory once, for all of its queries.
// 2. Selection is fused with the distances, so no distance matrix is ever stored.
// 3. The leaves are read as one sequence of columns, of 32 coordinates each. If the query is in
//    registers, a tile holds whole leaves. Otherwise it may end inside a leaf, and the partial keys
//    carry over to the next tile, so any number of columns fits in local memory.

#define TILE_BYTES 16384
#define TILE_STEP (COLUMNS ? COLUMNS : 1)
#define TILE_COLUMNS ((uint)(TILE_BYTES / (LEAF * sizeof(real)) / TILE_STEP * TILE_STEP))

DEFINE_SCAN_LEAF(scan_leaf, local)

// Collects the hits among the keys of a whole leaf, and clears the keys.
INLINE void collect_sums(Collector *collector, Vector *sums, global const uint *rows,
                         global const uint *mask) {
    real limit = key_of(threshold(collector)), listed[LEAF];
    uint hits = 0;
    UNROLL for (uint v = 0; v < LEAF_VECTORS; v += RUN)
        hits |= list_hits(sums + v, limit, listed + v * LANES) << v * LANES;
    collect(collector, hits, listed, rows, mask);
    EACH_VECTOR(LEAF_VECTORS) sums[v] = 0;
}

// Compares the queries first..end with the chunk's leaves first_leaf..end_leaf. A work-item with no
// query still helps to load the tiles, because every work-item must reach the barriers.
kernel void scan(QUERY_PARAMETERS, global const uint *mask, global const real *coordinates,
                 global const uint *point_rows, uint first_leaf, uint end_leaf) {
    local Vector tile[LEAF_VECTORS * TILE_COLUMNS];
    uint row = first + get_global_id(0);
    bool active = row < end;
    Query query;
    load_query(&query, queries, sides, columns, min(row, end - 1));
    Collector collector;
    if (active) load_collector(&collector, stored_for(keys, rows, k, limits, row));

    global const real *source = coordinates + (size_t)first_leaf * columns * LEAF;
    global const uint *leaf_rows = point_rows + (size_t)first_leaf * LEAF;
    Vector sums[LEAF_VECTORS];
    EACH_VECTOR(LEAF_VECTORS) sums[v] = 0;
    uint left = (end_leaf - first_leaf) * columns, columns_done = 0;
    do {
        uint loaded = min(left, TILE_COLUMNS);
        for (uint i = get_local_id(0); i < loaded * LEAF; i += get_local_size(0))
            ((local real *)tile)[i] = source[i];
        barrier(CLK_LOCAL_MEM_FENCE);

        for (uint position = active ? 0 : loaded; position < loaded; position += TILE_STEP) {
            local const Vector *part = tile + LEAF_VECTORS * position;
#if COLUMNS
            scan_leaf(&collector, &query, part, leaf_rows, mask);
#else
            EACH_VECTOR(LEAF_VECTORS) sums[v] = add_points(sums[v], &query, columns_done, part[v]);
            if (++columns_done < columns) continue;
            collect_sums(&collector, sums, leaf_rows, mask);
            columns_done = 0;
#endif
            leaf_rows += LEAF;
        }
        source += loaded * LEAF;
        left -= loaded;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (left);
    if (active) store_collector(&collector, stored_for(keys, rows, k, limits, row));
}
