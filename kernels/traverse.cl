// Search by tree traversal, in which each work-item handles one query.
//
//     collector, cursor = load the query's state
//     do:
//         node = the bottom node at position `cursor` of the query's visiting order
//         for each leaf of node:
//             if (key of the leaf's box, its lowest row) < threshold:
//                 scan the leaf into the collector
//         cursor = next_node(cursor + 1)
//     while a node is left, the leaf limit is not reached and, if buffered, the top leaf is the same
//     store collector, cursor
//     if a node is left: assign the query to the buffer of that node's top leaf
//
// 1. A traversal can stop after any node, and resume in another launch and another work-item.
// 2. Queries are listed by home leaf, or by the top leaf that they need next. Neighbouring work-items
//    then step through the same leaves together, and one read from memory serves them all.

// The bottom nodes and leaves that are on the device.
typedef struct {
    global const Vector *boxes;
    global const uint *lowest_rows;
    global const Vector *coordinates;
    global const uint *rows;
} Chunk;

#define NODE_VECTORS (WIDTH / LANES)

DEFINE_SCAN_LEAF(scan_leaf, global)

// Scans those leaves of a bottom node whose boxes precede the threshold, starting with `first_leaf`.
INLINE void scan_leaves(const Chunk *chunk, size_t node, uint first_leaf, const Query *query,
                        Collector *collector, global const uint *mask, Effort *effort) {
    real bounds[WIDTH];
    ROLLED for (uint v = 0; v < NODE_VECTORS; v++) {
        global const Vector *lows = chunk->boxes + node * COLUMNS_OF(query) * 2 * NODE_VECTORS + v;
        Vector keys = 0;
        EACH_COLUMN(query)
            keys = add_boxes(keys, query, column, lows[2 * column * NODE_VECTORS],
                             lows[(2 * column + 1) * NODE_VECTORS]);
        VECTOR(vstore)(keys, v, bounds);
    }
    effort->boxes += WIDTH;
    for (uint step = 0; step < WIDTH; step++) {
        uint child = in_order(step, first_leaf);
        size_t leaf = node * WIDTH + child;
        if (!precedes(candidate(bounds[child], chunk->lowest_rows[leaf]), threshold(collector)))
            continue;
        scan_leaf(collector, query, chunk->coordinates + leaf * COLUMNS_OF(query) * LEAF_VECTORS,
                  chunk->rows + leaf * LEAF, mask);
        effort->leaves++;
    }
}

// Resumes each query at its cursor, and runs to the end of the chunk or, if `buffered`, of its top
// leaf. To bound the launch's time, a query also stops after the work of `leaf_limit` leaves. A query
// that has more to visit is assigned to a buffer.
kernel void traverse(TRAVERSAL_PARAMETERS, CHUNK_PARAMETERS) {
    uint item = first + get_global_id(0);
    if (item >= end) return;
    uint row = list[item], home = homes[row], home_node = home / WIDTH, cursor = cursors[row];
    UpperTree upper = UPPER_TREE;
    Chunk chunk = {(global const Vector *)boxes, lowest_rows, (global const Vector *)coordinates,
                   point_rows};
    Query query;
    load_query(&query, queries, sides, columns, row);
    Collector collector;
    load_collector(&collector, stored_for(keys, rows, k, limits, row));

    Effort effort = {0, 0};
    uint stop = buffered ? ((cursor >> top_leaf_bits) + 1) << top_leaf_bits : NONE;
    do {
        uint node = in_order(cursor, home_node), first_leaf = cursor == 0 ? home % WIDTH : 0;
        scan_leaves(&chunk, node - first_node, first_leaf, &query, &collector, mask, &effort);
        cursor = next_node(&upper, &query, threshold(&collector), home_node, cursor + 1, &effort);
    } while (cursor < stop && !is_spent(effort, leaf_limit));

    store_collector(&collector, stored_for(keys, rows, k, limits, row));
    cursors[row] = cursor;
    assignments[item] = assign_at_cursor(cursor, home_node, top_leaf_bits, counts);
    count_effort(counters, item, effort);
}
