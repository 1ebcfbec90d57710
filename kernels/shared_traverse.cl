// k-nearest search by tree traversal, in which 32 lanes share one query. A lane is a point of a leaf,
// a child of a node and a part of the top-k, so all lanes take the same branches.
//
//     visit(node):
//         each lane bounds one child: (key of its box, its lowest row)
//         while an unvisited child in the chunk has a bound below the threshold:
//             child = the nearest of those
//             if child is a leaf:
//                 each lane measures one point, and the hits go into the top-k
//             else if child is a bottom node and the query must stop:
//                 cursor = child, and return from all levels
//             else:
//                 visit(child)
//
// 1. A child's rank is the leading bits of its key with its number in the lowest four, so one minimum
//    finds the nearest child. Ranks only give the order. Pruning uses the exact bounds.
// 2. The recursion is a loop. A lane keeps its child's bound for each level above in local memory,
//    where no other lane reads it.
// 3. Ranks depend only on the query, so the next bottom node is the whole state. To resume, the query
//    descends to that node, and takes the children of lower rank on the way as visited.
// 4. The loop has one exit, and no barrier is under a condition, because PoCL miscompiles those.

#define MAX_UPPER_LEVELS 6
// Marks a cursor that is a bottom node. Any other, as upper_tree.cl leaves it, starts at the root.
#define RESUMES 0x80000000u
#define VISITED ((Candidate)ULONG_MAX)

// Has the parameters of `traverse`, and stops a query for the same reasons.
kernel WITH_32_LANES void traverse_shared(TRAVERSAL_PARAMETERS, CHUNK_PARAMETERS) {
    local Candidate ancestors[GROUP_SIZE / LANES][MAX_UPPER_LEVELS][WIDTH];
    DECLARE_LANES(lanes);
#if GROUP_SIZE > LANES
    uint item = first + get_global_id(0) / LANES, in_group = get_local_id(0) / LANES;
    if (item >= end) return;
#else
    uint item = first + get_group_id(0), in_group = 0;
#endif
    uint row = list[item], child = lanes.lane % WIDTH;
#if HAS_BARRIERS
    // The barriers do not order global memory, so only the lane that will write the cursor reads it.
    uint cursor = shuffle_word(lanes, lanes.lane == 0 ? cursors[row] : 0, 0);
#else
    // Each lane uses it before the first `minimum`, so before lane 0 writes it. That shuffle would
    // cost 8 registers on sm_90.
    uint cursor = cursors[row];
#endif
    Query query;
    load_query(&query, queries, sides, columns, row);
    SharedTopK top_k;
    load_top_k(lanes, &top_k, stored_for(keys, rows, k, limits, row));

    // Level 0 is that of the bottom nodes.
    uint root_level = (depth + NODE_SPLITS - 1) / NODE_SPLITS, level = root_level, node = 0;
    uint top_leaf = NONE, next = NONE;
    Effort effort = {0, 0};
    Candidate bound = VISITED;
    bool enters = true, is_done = false;
    do {
        if (enters) {
            bound = child_bound(&query, level ? upper_boxes : boxes,
                                level ? upper_lowest_rows : lowest_rows,
                                level ? level_starts[level - 1] + node : node - first_node, child);
            if (level && !overlaps(node * WIDTH + child, level - 1, first_node, end_node))
                bound = VISITED;
            effort.boxes += WIDTH;
            enters = false;
        }
        bool wanted = precedes(bound, top_k.threshold);
        if (cursor & RESUMES) wanted = child == (cursor >> (level - 1) * NODE_SPLITS) % WIDTH;
        uint rank = (leading_bits(bound) & -WIDTH) | child;
        uint nearest = minimum(lanes, wanted ? rank : NONE), below = node * WIDTH + nearest % WIDTH;
        if (rank <= nearest) bound = VISITED;

        bool scans = nearest != NONE && level == 0, is_hit = false;
        Candidate found = VISITED;
        if (scans) {
            size_t leaf = below - first_node * WIDTH;
            real key = point_key(&query, coordinates + leaf * COLUMNS_OF(&query) * LEAF, lanes.lane);
            if (key <= key_of(top_k.threshold)) {
                found = candidate(key, point_rows[leaf * LEAF + lanes.lane]);
                is_hit = row_of(found) != NO_ROW && !is_masked(mask, row_of(found));
            }
            effort.leaves++;
        } else if (nearest == NONE) {
            is_done = level == root_level;
            // The other lanes keep a bound that has failed, and thresholds never rise.
            if (!is_done && lanes.lane < WIDTH) bound = ancestors[in_group][level][child];
            level++;
            node /= WIDTH;
        } else {
            if (level == 1) {
                bool has_left_top_leaf = buffered && below >> top_leaf_bits != top_leaf;
                is_done = top_leaf != NONE && (has_left_top_leaf || is_spent(effort, leaf_limit));
                next = is_done ? below : NONE;
                top_leaf = below >> top_leaf_bits;
                cursor = 0;
            }
            level--;
            if (lanes.lane < WIDTH) ancestors[in_group][level][child] = bound;
            node = below;
            enters = true;
        }
        if (scans || HAS_BARRIERS) insert_all(lanes, &top_k, found, is_hit);
    } while (!is_done);

    store_top_k(lanes, &top_k, stored_for(keys, rows, k, limits, row));
    if (lanes.lane > 0) return;
    cursors[row] = next | RESUMES;
    assignments[item] =
        next == NONE ? (uint2)(NONE, 0) : assign_to_buffer(counts, next >> top_leaf_bits);
    count_effort(counters, item, effort);
}
