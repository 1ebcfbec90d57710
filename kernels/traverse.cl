// k-nearest search by tree traversal, for the direct and the buffered schedule. Each work-item
// handles one query. A bottom node is a node whose 16 children are leaves, and a query's home is
// the leaf, or the bottom node, whose cell contains it.
//
//     top_k, cursor = load the query's state
//     do:
//         node = the bottom node at position `cursor` of the query's visiting order
//         for each leaf of node:
//             if (key of the leaf's box, its lowest row) < threshold:
//                 scan the leaf into top_k
//         advance cursor, skipping each subtree that fails the same test or is outside the chunk
//     while a node is left, the leaf limit is not reached and, if buffered, the top leaf is the same
//     store top_k, cursor
//     if a node is left: assign the query to the buffer of that node's top leaf
//
// 1. There is no stack. The visiting order is a function of the home node (`in_order`), so the cursor
//    is the whole state. A traversal can stop after any node and resume in another launch.
// 2. A box is tested together with the lowest row under it. Ties go to the lower row, so this prunes
//    subtrees whose points could only tie with the threshold and lose.
// 3. Queries are listed by home leaf, or by the top leaf that they need next. Neighbouring work-items
//    then step through the same leaves together, and one read from memory serves them all.
// 4. The nodes above the bottom ones are always on the device. Bottom nodes and their leaves are
//    there for one chunk, the nodes first_node..end_node, and are indexed from its start.

// The nodes above the bottom ones, and the range of bottom nodes in the current chunk.
typedef struct {
    global const real *boxes;
    global const uint *lowest_rows;
    constant uint *level_starts; // where each level of nodes starts, lowest first
    uint depth;                  // binary splits from the root to a bottom node
    uint first_node, end_node;
} UpperTree;

// The boxes that a query has tested and the leaves that it has scanned in this launch.
typedef struct {
    uint boxes, leaves;
} Effort;

// The node, or leaf, that a query visits at `step`. Home comes first, then its sibling, then the
// subtree of their parent's sibling, and so on. Within such a subtree the order is ascending, so
// that among tied points the lowest rows are found first.
INLINE uint in_order(uint step, uint home) {
    uint inside_sibling = 31 - clz(step | 1);
    return step ^ (home >> inside_sibling << inside_sibling);
}

// The height, in levels over the bottom nodes, of the largest subtree that starts at a cursor.
INLINE uint height_at(uint cursor, uint depth) {
    return trailing_zeros(cursor | 1u << (max(depth, 1u) - 1)) / NODE_SPLITS;
}

// Advances `cursor` to the first bottom node that is in the chunk and whose box precedes `threshold`.
// Returns the new cursor, or NONE. It tests the largest subtree that starts at the cursor, and then
// either skips that subtree or descends into it.
INLINE uint next_node(const UpperTree *upper, const Query *query, Candidate threshold,
                      uint home_node, uint cursor, Effort *effort) {
    uint height = height_at(cursor, upper->depth);
    while (cursor < 1u << upper->depth) {
        uint bits = height * NODE_SPLITS, subtree = in_order(cursor, home_node) >> bits;
        bool wanted = subtree << bits < upper->end_node && (subtree + 1) << bits > upper->first_node;
        if (wanted) {
            size_t parent = upper->level_starts[height] + subtree / WIDTH;
            uint child = subtree % WIDTH;
            real key = child_key(query, upper->boxes + parent * COLUMNS_OF(query) * 2 * WIDTH, child);
            wanted = precedes(candidate(key, upper->lowest_rows[parent * WIDTH + child]), threshold);
            effort->boxes++;
        }
        if (!wanted) {
            cursor += 1u << bits;
            height = height_at(cursor, upper->depth);
        } else if (height-- == 0) {
            return cursor;
        }
    }
    return NONE;
}

// The bottom nodes and leaves that are on the device.
typedef struct {
    global const real16 *boxes;
    global const uint *lowest_rows;
    global const real16 *coordinates;
    global const uint *rows;
} Chunk;

// Scans those leaves of a bottom node whose boxes precede the threshold, starting with `first_leaf`.
INLINE void scan_leaves(const Chunk *chunk, size_t node, uint first_leaf, const Query *query,
                        TopK *top_k, global const uint *mask, Effort *effort) {
    real bounds[WIDTH];
    vstore16(child_keys(query, chunk->boxes + node * COLUMNS_OF(query) * 2), 0, bounds);
    effort->boxes += WIDTH;
    for (uint step = 0; step < WIDTH; step++) {
        uint child = in_order(step, first_leaf);
        size_t leaf = node * WIDTH + child;
        if (!precedes(candidate(bounds[child], chunk->lowest_rows[leaf]), threshold(top_k)))
            continue;
        global const real16 *coordinates = chunk->coordinates + leaf * COLUMNS_OF(query) * 2;
        LeafKeys keys = {0, 0};
        EACH_COLUMN(query)
            add_column(&keys, coordinates[2 * column], coordinates[2 * column + 1],
                       query->coordinates[column]);
        update_top_k(top_k, &keys, chunk->rows + leaf * LEAF, mask);
        effort->leaves++;
    }
}

// Adds to a 64-bit counter with 32-bit atomics, carrying by hand. A counter is COUNTER_STRIPES low
// words and then as many high words, so that work-items rarely contend. The host adds them up.
INLINE void add_to_counter(global uint *counters, uint which, uint amount) {
    global uint *low = counters + 2 * which * COUNTER_STRIPES + get_global_id(0) % COUNTER_STRIPES;
    if (amount && atomic_add(low, amount) > ~amount) atomic_inc(low + COUNTER_STRIPES);
}

// The parameters that both kernels start with. A launch handles the queries in list[first..end].
#define TRAVERSAL_PARAMETERS                                                                     \
    uint first, uint end, global const uint *list, uint columns, global const real *queries,     \
    uint k, global real *keys, global uint *rows, global const uint *homes,                      \
    global uint *cursors, global uint *counts, global uint2 *assignments, global uint *counters, \
    global const real *upper_boxes, global const uint *upper_lowest_rows,                        \
    constant uint *level_starts, uint depth, uint top_leaf_bits, uint first_node, uint end_node

#define UPPER_TREE {upper_boxes, upper_lowest_rows, level_starts, depth, first_node, end_node}

// Assigns a query to the buffer of the top leaf that its cursor is in. A top leaf is a subtree of
// 2^top_leaf_bits bottom nodes.
INLINE uint2 assign_at_cursor(uint cursor, uint home_node, uint top_leaf_bits, global uint *counts) {
    if (cursor == NONE) return (uint2)(NONE, 0);
    return assign_to_buffer(counts, in_order(cursor, home_node) >> top_leaf_bits);
}

// Starts the traversal of a chunk: assigns each query to the buffer of the first top leaf that it
// needs there. With `at_home` it considers only the queries whose home is in the chunk, and without
// it only the others. It reads only the upper tree, so the chunk need not be on the device yet.
kernel void assign_buffers(TRAVERSAL_PARAMETERS, uint at_home) {
    uint item = first + get_global_id(0);
    if (item >= end) return;
    uint row = list[item], home_node = homes[row] / WIDTH, cursor = NONE;
    if ((first_node <= home_node && home_node < end_node) == at_home) {
        UpperTree upper = UPPER_TREE;
        Query query;
        load_query(&query, queries, columns, row);
        Effort effort = {0, 0};
        Candidate kth = stored_threshold(stored_top_k(keys, rows, k, row));
        cursor = next_node(&upper, &query, kth, home_node, 0, &effort);
        cursors[row] = cursor;
        add_to_counter(counters, 0, effort.boxes);
    }
    assignments[item] = assign_at_cursor(cursor, home_node, top_leaf_bits, counts);
}

// Resumes each query at its cursor, and runs to the end of the chunk or, if `buffered`, of its top
// leaf. To bound the launch's time, a query also stops after the work of `leaf_limit` leaves, where
// 16 box tests count as one leaf. A query that has more to visit is assigned to a buffer.
kernel void traverse(TRAVERSAL_PARAMETERS, uint buffered, uint leaf_limit, global const uint *mask,
                     global const real16 *boxes, global const uint *lowest_rows,
                     global const real16 *coordinates, global const uint *point_rows) {
    uint item = first + get_global_id(0);
    if (item >= end) return;
    uint row = list[item], home = homes[row], home_node = home / WIDTH, cursor = cursors[row];
    UpperTree upper = UPPER_TREE;
    Chunk chunk = {boxes, lowest_rows, coordinates, point_rows};
    Query query;
    load_query(&query, queries, columns, row);
    StoredTopK stored = stored_top_k(keys, rows, k, row);
    TopK top_k;
    load_top_k(&top_k, stored);

    Effort effort = {0, 0};
    uint stop = buffered ? ((cursor >> top_leaf_bits) + 1) << top_leaf_bits : NONE;
    do {
        uint node = in_order(cursor, home_node), first_leaf = cursor == 0 ? home % WIDTH : 0;
        scan_leaves(&chunk, node - first_node, first_leaf, &query, &top_k, mask, &effort);
        cursor = next_node(&upper, &query, threshold(&top_k), home_node, cursor + 1, &effort);
    } while (cursor < stop && effort.leaves + effort.boxes / WIDTH < leaf_limit);

    store_top_k(&top_k, stored);
    cursors[row] = cursor;
    assignments[item] = assign_at_cursor(cursor, home_node, top_leaf_bits, counts);
    add_to_counter(counters, 0, effort.boxes);
    add_to_counter(counters, 1, effort.leaves);
}
