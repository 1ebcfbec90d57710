// Brute force, fused with selection. A work-item is a query, and its work-group reads the points
// once, through local memory.
//
// The leaves are one stream of columns, of 32 coordinates each. A tile is the next run of those:
// whole leaves if the query is in registers, and otherwise cut anywhere.

#define TILE_BYTES 16384
#define TILE_STEP (COLUMNS ? COLUMNS : 1)
#define TILE_COLUMNS ((uint)(TILE_BYTES / (LEAF * sizeof(real)) / TILE_STEP * TILE_STEP))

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

    global const real *source = cells + (size_t)first_leaf * columns * LEAF;
    global const uint *leaf_rows = point_rows + (size_t)first_leaf * LEAF;
    LeafKeys leaf_keys = {0, 0};
    uint left = (end_leaf - first_leaf) * columns, measured = 0;
    do {
        uint loaded = min(left, TILE_COLUMNS);
        for (uint cell = get_local_id(0); cell < loaded * LEAF; cell += get_local_size(0))
            ((local real *)tile)[cell] = source[cell];
        barrier(CLK_LOCAL_MEM_FENCE);

        for (uint place = active ? 0 : loaded; place < loaded;) {
            uint width = COLUMNS ? COLUMNS : min(columns - measured, loaded - place);
            local const real16 *part = tile + 2 * place;
            UNROLL_COLUMNS for (uint column = 0; column < width; column++) {
                real x = query.cells[COLUMNS ? column : measured + column];
                add_column(&leaf_keys, part[2 * column], part[2 * column + 1], x);
            }
            place += width;
            measured += width;
            if (COLUMNS || measured == columns) {
                keep_best(&best, &leaf_keys, leaf_rows, mask);
                leaf_keys.front = leaf_keys.back = 0;
                leaf_rows += LEAF;
                measured = 0;
            }
        }
        source += loaded * LEAF;
        left -= loaded;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (left);
    if (active) store_best(&best, stored);
}
