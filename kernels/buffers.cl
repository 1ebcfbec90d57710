// Starts a slab of queries, and groups queries into buffers by a counting sort.
//
// A query is a row of the slab and never moves. A list holds queries, buffer after buffer.
// Whichever kernel reads list[i] writes tickets[i]; `sum_counts` and `group_queries` then make the
// next list from the tickets.

// Fills each best list with its query's limit. One work-item a place; a stride of 0 shares a limit.
kernel void reset_best(uint items, uint k, global const real *limits, uint limit_stride,
                       global real *keys, global uint *rows) {
    uint item = get_global_id(0);
    if (item >= items) return;
    keys[item] = limits[item / k * limit_stride];
    rows[item] = NO_ROW;
}

// Follows the splits, which are in heap order from 1, to each query's home leaf.
kernel void find_homes(uint items, uint columns, global const real *queries, uint depth,
                       global const real *split_values, global const ushort *split_columns,
                       global uint *homes, global uint *cursors, global uint *list,
                       uint leaves_per_buffer_bits, global uint *counts, global uint2 *tickets) {
    uint query = get_global_id(0);
    if (query >= items) return;
    global const real *cells = queries + (size_t)query * columns;
    uint split = 1;
    for (uint level = 0; level < depth; level++)
        split = 2 * split + (cells[split_columns[split]] > split_values[split]);
    uint home = split - (1u << depth);
    homes[query] = home;
    cursors[query] = 0;
    list[query] = query;
    tickets[query] = draw_ticket(counts, home >> leaves_per_buffer_bits);
}

// starts[0] is the sum of the counts and starts[1 + b] that of those before buffer b. The counts
// return to zero. It runs as one work-group, of at most 256.
kernel void sum_counts(uint buffers, global uint *counts, global uint *starts) {
    local uint sums[256];
    uint item = get_local_id(0), items = get_local_size(0);
    uint share = (buffers + items - 1) / items;
    uint first = min(item * share, buffers), end = min(first + share, buffers);
    uint sum = 0;
    for (uint buffer = first; buffer < end; buffer++) sum += counts[buffer];
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint start = 0;
    for (uint before = 0; before < item; before++) start += sums[before];
    for (uint buffer = first; buffer < end; buffer++) {
        starts[1 + buffer] = start;
        start += counts[buffer];
        counts[buffer] = 0;
    }
    if (item == items - 1) starts[0] = start;
}

kernel void group_queries(uint items, global const uint *list, global const uint2 *tickets,
                          global const uint *starts, global uint *grouped) {
    uint item = get_global_id(0);
    if (item >= items) return;
    uint2 ticket = tickets[item];
    if (ticket.x != NONE) grouped[starts[1 + ticket.x] + ticket.y] = list[item];
}
