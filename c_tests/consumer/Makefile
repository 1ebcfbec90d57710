# Run it in a build folder, as `make -f` with this file.
VPATH = $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS = $(shell pkg-config --cflags bufferkdtree)
LIBS = $(shell pkg-config --libs bufferkdtree)
STATIC_LIBS = $(shell pkg-config --libs --static bufferkdtree)

all: shared static old_names

shared: main.c
	$(CC) $(CFLAGS) $< $(LIBS) -o $@

static: main.c
	$(CC) $(CFLAGS) $< $(STATIC_LIBS:-lbufferkdtree=-l:libbufferkdtree.a) -o $@

old_names: old_names.c
	$(CC) -I$(shell pkg-config --variable=compatdir bufferkdtree) $< $(LIBS) -o $@
