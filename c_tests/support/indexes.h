/* A Search through the bkd_ interface. */
#ifndef INDEXES_H
#define INDEXES_H

#include "search.h"

#define BKD_FLOAT (sizeof(FLOAT_TYPE) == sizeof(float) ? BKD_F32 : BKD_F64)

#define EXPECT_OK(call) CHECK((call) == BKD_OK && !failed() && bkd_last_errno() == 0)
/* The call returns this status, with a message that matches every extended regular expression. */
#define EXPECT_STATUS(call, status, ...) \
    (CHECK((call) == (status)),          \
     expect_message(__FILE__, __LINE__, (const char *[]){__VA_ARGS__, NULL}))
#define EXPECT_REFUSAL(call, ...) EXPECT_STATUS(call, BKD_ERROR_ARGUMENT, __VA_ARGS__)

/* The array starts with exactly these values. */
#define SAME(array, type, ...) \
    (memcmp(array, (type[]){__VA_ARGS__}, sizeof(type[]){__VA_ARGS__}) == 0)

bkd_matrix packed(Floats floats);
/* The defaults, on the tested platform. */
bkd_index_options index_options(void);
/* The defaults, with the 32-bit indices that a Search holds. */
bkd_query_options query_options(void);
bkd_radius_options radius_options(void);

bkd_index *index_of(Floats points);
/* Fills the search's outputs, which it zeroes first. */
int32_t query_index(const bkd_index *index, const Search *search, bkd_query_options options);
void query_index_exactly(const bkd_index *index, const Search *search);
uint64_t counter(const bkd_stats *stats, const char *name);

#endif
