/* The types and macros that programs written for the original base.c expect. */
#ifndef BUFFERKDTREE_COMPAT_TYPES_H
#define BUFFERKDTREE_COMPAT_TYPES_H

#define SPLITTING_TYPE_CYCLIC 0
#define SPLITTING_TYPE_LONGEST_BOX 1

#ifdef SWIG

/* SWIG follows no #include, and needs these to give the structs constructors. */
typedef struct { uint64_t opaque[7]; } TREE_PARAMETERS;
typedef struct { uint64_t opaque[7]; } TREE_RECORD;

#else

/* Old sources get these from here and do not include them themselves. */
#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../bufferkdtree.h"

#define INT_TYPE int
#define UINT_TYPE unsigned int

/* The old tag, as in `struct tree_parameters`. */
#define tree_parameters TREE_PARAMETERS

/* Callers often have their own, so these come only on request. */
#ifdef BUFFERKDTREE_MIN_MAX
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#endif
#ifndef MAX
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#endif

/* A module built without USE_GPU passes the ids (0, 0), and means the CPU. */
#if !defined(USE_GPU) || USE_GPU + 0 <= 0
#define init_extern init_extern_prefer_cpu
#endif

#if defined(USE_DOUBLE) && USE_DOUBLE > 0
#define FLOAT_TYPE double
#define build_bufferkdtree build_bufferkdtree_f64
#define neighbors_extern neighbors_extern_f64
#else
#define FLOAT_TYPE float
#endif

/* A program may have defined these itself. */
#ifndef MAX_FLOAT_TYPE
#if defined(USE_DOUBLE) && USE_DOUBLE > 0
#define MAX_FLOAT_TYPE DBL_MAX
#else
#define MAX_FLOAT_TYPE FLT_MAX
#endif
#endif
#ifndef MIN_FLOAT_TYPE
#define MIN_FLOAT_TYPE (-MAX_FLOAT_TYPE)
#endif
#ifndef PARSE_FLOAT
#if defined(USE_DOUBLE) && USE_DOUBLE > 0
#define PARSE_FLOAT strtod
#else
#define PARSE_FLOAT strtof
#endif
#endif

#endif /* SWIG */
#endif /* BUFFERKDTREE_COMPAT_TYPES_H */
