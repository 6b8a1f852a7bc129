// Makes mimalloc the C allocator of a whole program, its shared libraries included. The packaged
// mimalloc does not do that itself, and glibc's is slow at librdkafka's pattern of allocating each
// record on one thread and freeing it on another.
#include <cstddef>
#include <cstdint>
#include <utility>

#include <mimalloc.h>

#include "base/memory_guard.h"
#include "base/prefetch.h"

namespace {

// librdkafka clears one of these for each record, in memory that the consuming core has last written, and
// then stalls on an atomic until it owns the lines. Blocks come in step, so a later one is asked for early.
void prefetch_successor(const void* block, size_t size) {
  constexpr ptrdiff_t blocks_ahead = 3;
  if (size <= 256 || size >= 512) return;
  thread_local intptr_t last = 0;
  const auto address = reinterpret_cast<intptr_t>(block);
  const ptrdiff_t step = address - std::exchange(last, address);
  for (ptrdiff_t at = 0; std::cmp_less(at, size + calve::cache_line_bytes); at += calve::cache_line_bytes)
    calve::prefetch_for_writing(block, (blocks_ahead * step) + at);
}

}  // namespace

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
void* calloc(size_t count, size_t size) noexcept {
  void* block = mi_calloc(count, size);
  prefetch_successor(block, count * size);
  return block;
}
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
