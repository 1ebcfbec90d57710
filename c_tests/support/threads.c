#include "threads.h"

#ifndef _WIN32
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>

int threads_started, thread_limit = INT_MAX;

/* Stands in front of the C library's function, since RLIMIT_NPROC does not bind root. */
int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    void *symbol = dlsym(RTLD_NEXT, "pthread_create");
    memcpy(&create, &symbol, sizeof create);
    if (__sync_fetch_and_add(&threads_started, 1) >= thread_limit) return EAGAIN;
    return create(id, attributes, body, argument);
}
#endif

static void *run(void *argument) {
    Thread *thread = argument;
    thread->work(thread->search);
    return NULL;
}

void start_thread(Thread *thread, void (*work)(const Search *), const Search *search) {
    thread->work = work;
    thread->search = search;
    CHECK(pthread_create(&thread->id, NULL, run, thread) == 0);
}

void join_thread(Thread *thread) {
    CHECK(pthread_join(thread->id, NULL) == 0);
}
