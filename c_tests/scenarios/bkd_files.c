/* Saved indexes through the bkd_ interface. A scenario runs in an empty folder of its own. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexes.h"
#include "scenario.h"

#ifdef _WIN32
#define ODD_NAME "outside any code page \xc3\xa9\xe6\x98\x9f\xf0\x9f\x8c\x8c"
#else
#include <sys/resource.h>
#define ODD_NAME "not UTF-8: \xff"
#endif

static void check_and_free(bkd_index *index, const Search *search) {
    query_index_exactly(index, search);
    bkd_index_free(index);
}

SCENARIO(bkd_an_index_comes_back_from_a_file_or_from_bytes) {
    Search search = new_search(600, 10, 3, 5);
    bkd_index *index = index_of(search.points);
    bkd_index_info info;
    EXPECT_OK(bkd_index_get_info(index, &info, sizeof info));
    /* One byte in, because a caller's bytes need no alignment. */
    size_t length = info.saved_bytes;
    char *block = malloc(length + 1), *bytes = block + 1;
    EXPECT_REFUSAL(bkd_index_to_bytes(index, bytes, length - 1), "expected");
    EXPECT_OK(bkd_index_to_bytes(index, bytes, length));
    EXPECT_OK(bkd_index_save(index, ODD_NAME));
    bkd_index_free(index);

    EXPECT_OK(bkd_index_load(ODD_NAME, NULL, &index));
    check_and_free(index, &search);
    EXPECT_OK(bkd_index_map(ODD_NAME, NULL, &index));
    check_and_free(index, &search);
    EXPECT_OK(bkd_index_from_bytes(bytes, length, NULL, &index));
    bytes[length / 2] ^= 1;
    check_and_free(index, &search);

    EXPECT_STATUS(bkd_index_from_bytes(bytes, length, NULL, &index), BKD_ERROR_FORMAT, "altered");
    CHECK(index == NULL);
    EXPECT_STATUS(bkd_index_from_bytes(bytes, 100, NULL, &index), BKD_ERROR_FORMAT, "truncated");
    EXPECT_STATUS(bkd_index_load("absent", NULL, &index), BKD_ERROR_IO, "absent");
    CHECK(bkd_last_errno() == ENOENT);
    bkd_index_options options = index_options();
    options.metric = BKD_METRIC_COSINE;
    EXPECT_REFUSAL(bkd_index_load(ODD_NAME, &options, &index), "metric");
    free(block);
    free_unbuilt_search(&search);
}

#ifndef _WIN32
SCENARIO(bkd_a_failed_save_leaves_the_old_file) {
    Search search = new_search(2000, 10, 3, 5);
    bkd_index *large = index_of(search.points), *small;
    search.points.rows = 50;
    small = index_of(search.points);
    CHECK(mkdir("folder", 0700) == 0);
    EXPECT_OK(bkd_index_save(small, "folder/index"));
    bkd_index_free(small);

    /* A limit on the file's size fails a write half-way, as a full disk does. */
    CHECK(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, 10000}) == 0);
    EXPECT_STATUS(bkd_index_save(large, "folder/index"), BKD_ERROR_IO, "write folder/index");
    CHECK(bkd_last_errno() == EFBIG);
    EXPECT_OK(bkd_index_load("folder/index", NULL, &small));
    check_and_free(small, &search);
    /* The folder can be removed only if no temporary file is left in it. */
    CHECK(unlink("folder/index") == 0 && rmdir("folder") == 0);
    bkd_index_free(large);
    free_unbuilt_search(&search);
}
#endif
