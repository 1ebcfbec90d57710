// The search of the nodes above the bottom ones, and what else both traversals share. A bottom node
// is a node whose 16 children are leaves, and a query's home is the leaf, or the bottom node, whose
// cell contains it.
//
//     next_node(cursor):
//         while cursor is not past the last bottom node:
//             subtree = the largest one that starts at position `cursor` of the query's visiting order
//             while subtree is in the chunk and (key of its box, its lowest row) < threshold:
//                 if subtree is a bottom node: return cursor
//                 subtree = its first child in that order
//             move cursor past subtree
//
// 1. There is no stack. The visiting order is a function of the home node (`in_order`), so the cursor
//    is the whole state.
// 2. A box is tested together with the lowest row under it. Ties go to the lower row, so this prunes
//    subtrees whose points could only tie with the threshold and lose.
// 3. The nodes above the bottom ones are always on the device. Bottom nodes and their leaves are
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

// Whether a query has done the work of `leaf_limit` leaves. 16 box tests count as one leaf.
INLINE bool is_spent(Effort effort, uint leaf_limit) {
    return effort.leaves + effort.boxes / WIDTH >= leaf_limit;
}

// Whether a subtree, `height` levels over the bottom nodes, has one of first_node..end_node.
INLINE bool overlaps(uint subtree, uint height, uint first_node, uint end_node) {
    uint bits = height * NODE_SPLITS;
    return subtree << bits < end_node && (subtree + 1) << bits > first_node;
}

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
// Returns the new cursor, or NONE.
INLINE uint next_node(const UpperTree *upper, const Query *query, Candidate threshold,
                      uint home_node, uint cursor, Effort *effort) {
    uint height = height_at(cursor, upper->depth);
    while (cursor < 1u << upper->depth) {
        uint bits = height * NODE_SPLITS, subtree = in_order(cursor, home_node) >> bits;
        bool wanted = overlaps(subtree, height, upper->first_node, upper->end_node);
        if (wanted) {
            size_t parent = upper->level_starts[height] + subtree / WIDTH;
            Candidate bound =
                child_bound(query, upper->boxes, upper->lowest_rows, parent, subtree % WIDTH);
            wanted = precedes(bound, threshold);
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

// Adds to a 64-bit counter with 32-bit atomics, carrying by hand. A counter is COUNTER_STRIPES low
// words and then as many high words, so that work-items rarely contend. The host adds them up.
INLINE void add_to_counter(global uint *low, uint amount) {
    if (amount && atomic_add(low, amount) > ~amount) atomic_inc(low + COUNTER_STRIPES);
}

INLINE void count_effort(global uint *counters, uint item, Effort effort) {
    global uint *stripe = counters + item % COUNTER_STRIPES;
    add_to_counter(stripe, effort.boxes);
    add_to_counter(stripe + 2 * COUNTER_STRIPES, effort.leaves);
}

// A launch handles the queries in list[first..end].
#define TRAVERSAL_PARAMETERS                                                                   \
    QUERY_PARAMETERS, global const uint *list, global const uint *homes, global uint *cursors, \
    global uint *counts, global uint2 *assignments, global uint *counters,                     \
    global const real *upper_boxes, global const uint *upper_lowest_rows,                      \
    constant uint *level_starts, uint depth, uint top_leaf_bits, uint first_node, uint end_node

// When a query must stop, and the bottom nodes and leaves that are on the device.
#define CHUNK_PARAMETERS                                                               \
    uint buffered, uint leaf_limit, global const uint *mask, global const real *boxes, \
    global const uint *lowest_rows, global const real *coordinates, global const uint *point_rows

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
        load_query(&query, queries, sides, columns, row);
        Effort effort = {0, 0};
        Candidate kth = stored_threshold(stored_for(keys, rows, k, limits, row));
        cursor = next_node(&upper, &query, kth, home_node, 0, &effort);
        cursors[row] = cursor;
        count_effort(counters, item, effort);
    }
    assignments[item] = assign_at_cursor(cursor, home_node, top_leaf_bits, counts);
}
