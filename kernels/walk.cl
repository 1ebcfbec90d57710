// A query's walk through the tree: the direct and the buffered schedule.
//
// The walk goes from one bottom node (16 leaves) to the next and needs no stack. Its whole state is
// a cursor, which counts the bottom nodes in the query's own order, so it can stop anywhere and go
// on in another launch, in another work-item.
//
// The nodes above the bottom ones are always on the device. Bottom nodes and their leaves are there
// for one chunk, the nodes from `first_node` up to `end_node`, and are indexed from its start.

typedef struct {
    global const real *boxes;
    global const uint *lowest_rows;
    constant uint *level_starts; // where each level of nodes starts, lowest first
    uint depth;                  // binary splits from the root to a bottom node
    uint first_node, end_node;
} Upper;

typedef struct {
    uint boxes, leaves;
} Work;

// Home comes first, then its sibling, then their parent's sibling, and so on. A sibling's own parts
// come in ascending order, which meets the lowest rows of tied points first.
INLINE uint in_order(uint step, uint home) {
    uint inside_sibling = 31 - clz(step | 1);
    return step ^ (home >> inside_sibling << inside_sibling);
}

// The height, in levels over the bottom nodes, of the largest subtree that starts at a cursor.
INLINE uint height_at(uint cursor, uint depth) {
    return lowest_bit(cursor | 1u << (max(depth, 1u) - 1)) / NODE_SPLITS;
}

// The first cursor from this one on whose node is in the chunk and may improve on `worst`, or NONE.
INLINE uint seek(const Upper *upper, const Query *query, Candidate worst, uint home_node,
                 uint cursor, Work *work) {
    uint height = height_at(cursor, upper->depth);
    while (cursor < 1u << upper->depth) {
        uint bits = height * NODE_SPLITS, subtree = in_order(cursor, home_node) >> bits;
        bool wanted = subtree << bits < upper->end_node && (subtree + 1) << bits > upper->first_node;
        if (wanted) {
            size_t parent = upper->level_starts[height] + subtree / WIDTH;
            uint child = subtree % WIDTH;
            real key = child_key(query, upper->boxes + parent * COLUMNS_OF(query) * 2 * WIDTH, child);
            wanted = precedes(candidate(key, upper->lowest_rows[parent * WIDTH + child]), worst);
            work->boxes++;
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

typedef struct {
    global const real16 *boxes;
    global const uint *lowest_rows;
    global const real16 *cells;
    global const uint *rows;
} Chunk;

// Work-items that share a node step through its leaves together, so each read is one broadcast.
INLINE void search_node(const Chunk *chunk, size_t node, uint first_leaf, const Query *query,
                        Best *best, global const uint *mask, Work *work) {
    real bounds[WIDTH];
    vstore16(child_keys(query, chunk->boxes + node * COLUMNS_OF(query) * 2), 0, bounds);
    work->boxes += WIDTH;
    for (uint step = 0; step < WIDTH; step++) {
        uint child = in_order(step, first_leaf);
        size_t leaf = node * WIDTH + child;
        if (!precedes(candidate(bounds[child], chunk->lowest_rows[leaf]), worst(best))) continue;
        global const real16 *cells = chunk->cells + leaf * COLUMNS_OF(query) * 2;
        LeafKeys keys = {0, 0};
        EACH_COLUMN(query)
            add_column(&keys, cells[2 * column], cells[2 * column + 1], query->cells[column]);
        keep_best(best, &keys, chunk->rows + leaf * LEAF, mask);
        work->leaves++;
    }
}

// 64-bit sums from 32-bit atomics, spread over TALLIES places so that work-items rarely collide.
INLINE void tally(global uint *tallies, uint which, uint amount) {
    global uint *low = tallies + 2 * which * TALLIES + get_global_id(0) % TALLIES;
    if (amount && atomic_add(low, amount) > ~amount) atomic_inc(low + TALLIES);
}

// What both kernels take. They serve the queries list[first] to list[end - 1].
#define WALK_PARAMETERS                                                                         \
    uint first, uint end, global const uint *list, uint columns, global const real *queries,    \
    uint k, global real *keys, global uint *rows, global const uint *homes,                     \
    global uint *cursors, global uint *counts, global uint2 *tickets, global uint *tallies,     \
    global const real *upper_boxes, global const uint *upper_lowest_rows,                       \
    constant uint *level_starts, uint depth, uint top_leaf_bits, uint first_node, uint end_node

#define UPPER {upper_boxes, upper_lowest_rows, level_starts, depth, first_node, end_node}

// The ticket for the buffer of the top leaf, a run of 2^top_leaf_bits nodes, that a cursor is in.
INLINE uint2 ticket_at(uint cursor, uint home_node, uint top_leaf_bits, global uint *counts) {
    if (cursor == NONE) return (uint2)(NONE, 0);
    return draw_ticket(counts, in_order(cursor, home_node) >> top_leaf_bits);
}

// Puts queries into the buffer of the first top leaf that they need in a chunk: those whose home is
// in the chunk, or else the others. It reads nothing of the chunk itself.
kernel void enlist(WALK_PARAMETERS, uint at_home) {
    uint item = first + get_global_id(0);
    if (item >= end) return;
    uint row = list[item], home_node = homes[row] / WIDTH, cursor = NONE;
    if ((first_node <= home_node && home_node < end_node) == at_home) {
        Upper upper = UPPER;
        Query query;
        load_query(&query, queries, columns, row);
        Work work = {0, 0};
        cursor = seek(&upper, &query, stored_worst(stored_best(keys, rows, k, row)), home_node, 0, &work);
        cursors[row] = cursor;
        tally(tallies, 0, work.boxes);
    }
    tickets[item] = ticket_at(cursor, home_node, top_leaf_bits, counts);
}

// Takes each query on from its cursor, to the end of the chunk or, if `buffered`, of its top leaf.
// A query also stops once it has used up `allowance`, counted in leaves, which bounds the launch.
// One that has more to visit goes into a buffer.
kernel void walk(WALK_PARAMETERS, uint buffered, uint allowance, global const uint *mask,
                 global const real16 *boxes, global const uint *lowest_rows,
                 global const real16 *cells, global const uint *point_rows) {
    uint item = first + get_global_id(0);
    if (item >= end) return;
    uint row = list[item], home = homes[row], home_node = home / WIDTH, cursor = cursors[row];
    Upper upper = UPPER;
    Chunk chunk = {boxes, lowest_rows, cells, point_rows};
    Query query;
    load_query(&query, queries, columns, row);
    Stored stored = stored_best(keys, rows, k, row);
    Best best;
    load_best(&best, stored);

    Work work = {0, 0};
    uint stop = buffered ? ((cursor >> top_leaf_bits) + 1) << top_leaf_bits : NONE;
    do {
        uint node = in_order(cursor, home_node), first_leaf = cursor == 0 ? home % WIDTH : 0;
        search_node(&chunk, node - first_node, first_leaf, &query, &best, mask, &work);
        cursor = seek(&upper, &query, worst(&best), home_node, cursor + 1, &work);
    } while (cursor < stop && work.leaves + work.boxes / WIDTH < allowance);

    store_best(&best, stored);
    cursors[row] = cursor;
    tickets[item] = ticket_at(cursor, home_node, top_leaf_bits, counts);
    tally(tallies, 0, work.boxes);
    tally(tallies, 1, work.leaves);
}
