"""Calls the seven functions through the SWIG module. Usage: use_wrapped.py DTYPE"""

import sys

import numpy as np
import wrapped

dtype = sys.argv[1]
points = np.array([[0, 0], [1, 0], [0, 2], [3, 4]], dtype)
queries = np.array([[3, 0], [0, 1]], dtype)
distances, indices = np.empty((2, 2), dtype), np.empty((2, 2), np.int32)
params, record = wrapped.TREE_PARAMETERS(), wrapped.TREE_RECORD()

splitting = wrapped.SPLITTING_TYPE_CYCLIC
assert (splitting, wrapped.SPLITTING_TYPE_LONGEST_BOX) == (0, 1)
assert wrapped.extern_check_platform_device(0, 0) == 0
wrapped.init_extern(2, 9, 1, 1, 0, 0, 0.15, 0.55, splitting, "old/kernels", 0, params)
wrapped.build_bufferkdtree(points, record, params)
assert wrapped.get_max_nXtest_extern(record, params) >= 1
wrapped.neighbors_extern(queries, distances, indices, record, params)
wrapped.extern_free_query_buffers(record, params)
wrapped.extern_free_resources(record, params)

assert indices.tolist() == [[1, 0], [0, 2]]
assert distances.tolist() == [[2, 3], [1, 1]]
