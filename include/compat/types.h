/* The types and macros that programs written for the original base.c expect. */
#ifndef BUFFERKDTREE_COMPAT_TYPES_H
#define BUFFERKDTREE_COMPAT_TYPES_H

#ifdef SWIG

/* SWIG follows no #include, and needs these to give the structs constructors. */
typedef struct { uint64_t opaque[7]; } TREE_PARAMETERS;
typedef struct { uint64_t opaque[7]; } TREE_RECORD;

#else

/* Old sources get these from here and do not include them themselves. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../bufferkdtree.h"

#define INT_TYPE int
#define UINT_TYPE unsigned int

#define SPLITTING_TYPE_CYCLIC 0
#define SPLITTING_TYPE_LONGEST_BOX 1

#if defined(USE_DOUBLE) && USE_DOUBLE > 0
#define FLOAT_TYPE double
#define build_bufferkdtree build_bufferkdtree_f64
#define neighbors_extern neighbors_extern_f64
#else
#define FLOAT_TYPE float
#endif

#endif /* SWIG */
#endif /* BUFFERKDTREE_COMPAT_TYPES_H */
