/* Threads for the scenarios, and a watch on those that the library starts. */
#ifndef THREADS_H
#define THREADS_H

#include <pthread.h>

#include "search.h"

/* Attempts to start a thread in this process, and the count at which starting one fails. */
extern int threads_started, thread_limit;

typedef struct { pthread_t id; void (*work)(const Search *); const Search *search; } Thread;

void start_thread(Thread *thread, void (*work)(const Search *), const Search *search);
void join_thread(Thread *thread);

#endif
