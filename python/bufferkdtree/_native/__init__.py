"""The C library: its declarations, typed handles, errors, threads and Ctrl-C."""
