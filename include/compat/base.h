/* The seven functions under their old include name; ../bufferkdtree.h documents them. */
#ifndef BUFFERKDTREE_COMPAT_BASE_H
#define BUFFERKDTREE_COMPAT_BASE_H

#ifdef SWIG

/* SWIG follows no #include, and existing typemaps match these parameter names and the
 * unexpanded FLOAT_TYPE and INT_TYPE. So the macros stay undefined and nothing is const. */
void init_extern(int n_neighbors, int tree_depth, int num_threads, int num_nXtrain_chunks,
                 int platform_id, int device_id, double allowed_train_mem_percent_chunk,
                 double allowed_test_mem_percent, int splitting_type,
                 char *kernels_source_directory, int verbosity_level, TREE_PARAMETERS *params);
void build_bufferkdtree(FLOAT_TYPE *Xtrain, INT_TYPE nXtrain, INT_TYPE dXtrain,
                        TREE_RECORD *tree_record, TREE_PARAMETERS *params);
void neighbors_extern(FLOAT_TYPE *Xtest, INT_TYPE nXtest, INT_TYPE dXtest,
                      FLOAT_TYPE *distances, INT_TYPE ndistances, INT_TYPE ddistances,
                      INT_TYPE *indices, INT_TYPE nindices, INT_TYPE dindices,
                      TREE_RECORD *tree_record, TREE_PARAMETERS *params);
void extern_free_resources(TREE_RECORD *tree_record, TREE_PARAMETERS *params);
void extern_free_query_buffers(TREE_RECORD *tree_record, TREE_PARAMETERS *params);
long get_max_nXtest_extern(TREE_RECORD *tree_record, TREE_PARAMETERS *params);
int extern_check_platform_device(int platform_id, int device_id);

#else

#include "types.h"

#endif /* SWIG */
#endif /* BUFFERKDTREE_COMPAT_BASE_H */
