// Makes mimalloc the C allocator of a whole program, its shared libraries included. The packaged
// mimalloc does not do that itself, and glibc's is slow at librdkafka's pattern of allocating each
// record on one thread and freeing it on another.
#include <cstddef>

#include <mimalloc.h>

#include "base/memory_guard.h"

void calve::set_allocator_frugal(bool is_frugal) {
  // Longer than a commit cycle, or each batch would fault the same pages in again.
  constexpr long usual_delay_ms = 10'000;
  // This comes first, since with no delay mimalloc no longer looks for what is waiting.
  if (is_frugal) mi_collect(true);
  mi_option_set(mi_option_purge_delay, is_frugal ? 0 : usual_delay_ms);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" {
void* malloc(size_t size) noexcept { return mi_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return mi_calloc(count, size); }
void* realloc(void* block, size_t size) noexcept { return mi_realloc(block, size); }
void free(void* block) noexcept { mi_free(block); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return mi_aligned_alloc(alignment, size); }
void* memalign(size_t alignment, size_t size) noexcept { return mi_memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return mi_posix_memalign(block, alignment, size);
}
void* valloc(size_t size) noexcept { return mi_valloc(size); }
void* pvalloc(size_t size) noexcept { return mi_pvalloc(size); }
size_t malloc_usable_size(void* block) noexcept { return mi_usable_size(block); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
