// Initializes a batch of queries, and groups queries into buffers by a counting sort.
//
// A buffer holds the queries that need the same subtree next. A list is an array of query indices,
// one buffer after another. The queries' coordinates and top-k never move.
//
//     for i, query in list:                                // find_homes, or a kernel of traverse.cl
//         buffer = the subtree that the query needs next, if any
//         assignments[i] = (buffer, counts[buffer]++)
//     starts = exclusive prefix sums of counts             // sum_blocks, sum_counts
//     for i, query in list:                                // group_queries
//         (buffer, rank) = assignments[i]
//         grouped[starts[buffer] + rank] = query
//
// 1. The kernel that finds a query's buffer also counts it, and the atomic increment gives its rank.
//    So the sort needs no counting pass of its own, and `group_queries` needs no atomics.
// 2. `sum_counts` clears the counts for the next round, and puts their total where the host can read
//    it as one word.
// 3. The prefix sum has a work-group for each block of counts. A first kernel adds up each block, so
//    that the second knows where its block starts.

// Fills each top-k with placeholders whose key is the query's limit. One work-item writes one slot.
// `limit_stride` is 1 if each query has its own limit, and 0 if all use the first.
kernel void reset_top_k(uint items, uint k, global const real *limits, uint limit_stride,
                        global real *keys, global uint *rows) {
    uint item = get_global_id(0);
    if (item >= items) return;
    keys[item] = limits[item / k * limit_stride];
    rows[item] = NO_ROW;
}

// Descends to each query's home leaf, the one whose cell contains it, and assigns the query to the
// buffer of that leaf. The splits are in heap order, from 1. Also resets the cursors and the list.
kernel void find_homes(uint items, uint columns, global const real *queries, uint depth,
                       global const real *split_values, global const ushort *split_columns,
                       global uint *homes, global uint *cursors, global uint *list,
                       uint leaves_per_buffer_bits, global uint *counts,
                       global uint2 *assignments) {
    uint query = get_global_id(0);
    if (query >= items) return;
    global const real *coordinates = queries + (size_t)query * columns;
    uint split = 1;
    for (uint level = 0; level < depth; level++)
        split = 2 * split + (coordinates[split_columns[split]] > split_values[split]);
    uint home = split - (1u << depth);
    homes[query] = home;
    cursors[query] = 0;
    list[query] = query;
    assignments[query] = assign_to_buffer(counts, home >> leaves_per_buffer_bits);
}

// The first and the end of the consecutive buffers that this work-item sums. A work-group takes
// `block` buffers.
INLINE uint2 own_buffers(uint buffers, uint block) {
    uint items = get_local_size(0), per_item = (block + items - 1) / items;
    uint start = get_group_id(0) * block, first = start + get_local_id(0) * per_item;
    uint end = min(start + block, buffers);
    return (uint2)(min(first, end), min(first + per_item, end));
}

INLINE uint sum_of(global const uint *values, uint first, uint end) {
    uint sum = 0;
    for (uint i = first; i < end; i++) sum += values[i];
    return sum;
}

// Sets starts[1 + buffers + b] to the sum of the counts in block b.
kernel void sum_blocks(uint buffers, uint block, global const uint *counts, global uint *starts) {
    local uint sums[GROUP_SIZE];
    uint2 own = own_buffers(buffers, block);
    sums[get_local_id(0)] = sum_of(counts, own.x, own.y);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (get_local_id(0) > 0) return;
    uint total = 0;
    for (uint item = 0; item < get_local_size(0); item++) total += sums[item];
    starts[1 + buffers + get_group_id(0)] = total;
}

// Sets starts[0] to the sum of all counts and starts[1 + b] to the sum of those before buffer b, and
// clears the counts. `sum_blocks` must have run for every block but the last.
kernel void sum_counts(uint buffers, uint block, global uint *counts, global uint *starts) {
    local uint sums[GROUP_SIZE];
    uint2 own = own_buffers(buffers, block);
    sums[get_local_id(0)] = sum_of(counts, own.x, own.y);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint start = sum_of(starts + 1 + buffers, 0, get_group_id(0));
    for (uint before = 0; before < get_local_id(0); before++) start += sums[before];
    for (uint buffer = own.x; buffer < own.y; buffer++) {
        starts[1 + buffer] = start;
        start += counts[buffer];
        counts[buffer] = 0;
    }
    if (get_global_id(0) == get_global_size(0) - 1) starts[0] = start;
}

// Copies each query of `list` that has an assignment to its position in `grouped`.
kernel void group_queries(uint items, global const uint *list, global const uint2 *assignments,
                          global const uint *starts, global uint *grouped) {
    uint item = get_global_id(0);
    if (item >= items) return;
    uint2 assignment = assignments[item];
    if (assignment.x != NONE) grouped[starts[1 + assignment.x] + assignment.y] = list[item];
}
