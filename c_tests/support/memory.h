/* This process's memory, as Linux reports it. */
#ifndef MEMORY_H
#define MEMORY_H

#include <stddef.h>

#define MIB ((size_t)1 << 20)

size_t resident_bytes(void);
/* Lets the address space grow by this much and no more, until the limit is lifted. */
void limit_address_space(size_t spare_bytes);
void lift_address_space_limit(void);

#endif
