#ifndef KILN_SERVER_WORKER_ALLOCATOR_H_
#define KILN_SERVER_WORKER_ALLOCATOR_H_

#include <malloc.h>

namespace kiln {

// Suits malloc to a process that builds and frees one graph after another.
inline void TuneAllocatorForCompiling() {
  // Memory that one compile frees, the next would have to fault in again.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  // Small blocks are merged as they are freed, while still in the cache, not in a sweep later.
  mallopt(M_MXFAST, 0);
}

}  // namespace kiln

#endif  // KILN_SERVER_WORKER_ALLOCATOR_H_
