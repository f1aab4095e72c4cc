// From glibc 2.32. The C++ archives skip their atomic operations while it is set, so 0 is always safe.
char __libc_single_threaded = 0;
