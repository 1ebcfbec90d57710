/* Wraps the compat headers as existing SWIG files do: base.h first, no #include followed, and
 * typemaps matched on the unexpanded type macros and the parameter names. */
%module wrapped

%{
#include "base.h"
#include "types.h"
%}

%typemap(in) (void *CELLS, int ROWS, int COLUMNS) (Py_buffer view = {0}) {
    if (PyObject_GetBuffer($input, &view, PyBUF_C_CONTIGUOUS) != 0) SWIG_fail;
    if (view.ndim != 2 || view.itemsize != sizeof *$1)
        SWIG_exception_fail(SWIG_TypeError, "expected a matrix of $1_basetype");
    $1 = view.buf;
    $2 = view.shape[0];
    $3 = view.shape[1];
}
%typemap(freearg) (void *CELLS, int ROWS, int COLUMNS) {
    PyBuffer_Release(&view$argnum);
}

%apply (void *CELLS, int ROWS, int COLUMNS) {
    (FLOAT_TYPE* Xtrain, INT_TYPE nXtrain, INT_TYPE dXtrain),
    (FLOAT_TYPE* Xtest, INT_TYPE nXtest, INT_TYPE dXtest),
    (FLOAT_TYPE* distances, INT_TYPE ndistances, INT_TYPE ddistances),
    (INT_TYPE* indices, INT_TYPE nindices, INT_TYPE dindices)
}

%include "base.h"
%include "types.h"
