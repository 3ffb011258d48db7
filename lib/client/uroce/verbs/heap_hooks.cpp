// Preloaded hooks on free and realloc. glibc's malloc gives pages back by internal calls, which the hooks of
// page_hooks.cpp do not see, so these tell from a chunk's header what freeing it may give back. A freed block whose
// pages stay in the heap keeps its keys, as with a NIC: MPI's registration caches rely on that.
#include <sys/mman.h>

#include <array>
#include <utility>

#include "page_hooks.hpp"

/// What `sbrk(0)` would return.
extern "C" void* program_break __asm__("__curbrk");

namespace uroce::verbs::hooks {

UROCE_HOOK(void, free, void* block);
UROCE_HOOK(void*, realloc, void* block, std::size_t size);
UROCE_HOOK(int, malloc_trim, std::size_t pad);

namespace {

/// glibc's chunk: the size of a free chunk before it, its own size with three flags, and then the program's block.
class Chunk {
 public:
  explicit Chunk(const void* block) : start_(address_of(block) - 2 * word), size_and_flags_(read(start_ + word)) {}

  bool has_own_mapping() const { return (size_and_flags_ & 2) != 0; }
  bool is_in_main_heap() const { return (size_and_flags_ & 4) == 0; }
  PageRange mapping() const { return {start_ - read(start_), end()}; }

  /// A heap shrinks only when its last chunk is free and large. That chunk ends where a page does.
  PageRange pages_that_may_be_trimmed() const {
    constexpr std::size_t least_trimmed = 64 << 10;
    const std::uintptr_t merged_end = end() + (read(end() + word) & ~flags);
    if (is_in_main_heap() ? merged_end != address_of(program_break) : merged_end != page_down(merged_end)) return {};
    const std::size_t size_before = read(start_);
    // Read second, because another thread may take the chunk before, and then that word is its data.
    const bool follows_free_chunk = (read(start_ + word) & 1) == 0;
    const std::uintptr_t merged_start = start_ - (follows_free_chunk ? size_before : 0);
    return merged_end - merged_start >= least_trimmed ? PageRange{page_up(merged_start), merged_end} : PageRange{};
  }

 private:
  static constexpr std::size_t word = sizeof(std::size_t);
  static constexpr std::size_t flags = 7;

  static std::size_t read(std::uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return std::atomic_ref(*reinterpret_cast<std::size_t*>(address)).load(std::memory_order_acquire);
  }
  std::uintptr_t end() const { return start_ + (size_and_flags_ & ~flags); }

  std::uintptr_t start_;
  std::size_t size_and_flags_;
};

/// Which pages are in memory. Other threads' heaps, of up to 64 MiB each, shrink by discarding pages.
class Residency {
 public:
  bool read(PageRange range) {
    const int error = errno;
    const std::size_t size = range.end - range.start;
    const bool is_mapped = size <= pages_.size() * getpagesize() &&
                           // NOLINTNEXTLINE(performance-no-int-to-ptr)
                           mincore(reinterpret_cast<void*>(range.start), size, pages_.data()) == 0;
    errno = error;
    return is_mapped;
  }
  bool has(std::size_t page) const { return (pages_[page] & 1) != 0; }

 private:
  std::array<unsigned char, 1 << 14> pages_{};
};

void* resizing_mapping(void* block, std::size_t size, auto&& call) {
  const PageRange old = Chunk(block).mapping();
  const PageChange change(old);
  void* const result = call();
  if (result == block)
    change.report({Chunk(block).mapping().end, old.end});
  else if (result != nullptr || size == 0)
    change.report(old);
  return result;
}

void* trimming_main_heap(PageRange at_risk, auto&& call) {
  const std::uintptr_t before = address_of(program_break);
  const PageChange change(at_risk);
  void* const result = call();
  if (address_of(program_break) >= before) return result;
  const auto trimmed = [&] { return PageRange{page_up(address_of(program_break)), page_up(before)}; };
  change.report(trimmed());
  // Merging small chunks can free more than the header showed.
  if (!change) PageChange(trimmed()).report(trimmed());
  return result;
}

void* trimming_other_heap(PageRange at_risk, auto&& call) {
  // Guarded by the lock. Allocating them would keep the heap from shrinking.
  static constinit Residency before;
  static constinit Residency after;
  const PageChange change(at_risk);
  if (!change || !before.read(at_risk)) return call();
  void* const result = call();
  if (!after.read(at_risk)) {
    // The whole heap has gone, with the page that held its header.
    change.report({at_risk.start - getpagesize(), at_risk.end});
    return result;
  }
  for (std::uintptr_t start = at_risk.start, page = 0; start < at_risk.end; start += getpagesize(), ++page) {
    if (!before.has(page) || after.has(page)) continue;
    change.report({start, at_risk.end});
    break;
  }
  return result;
}

/// Other allocators call munmap and madvise as a program does.
constinit std::atomic<bool> uses_glibc_malloc = false;

bool watches_heap() { return active_observer() != nullptr && uses_glibc_malloc.load(std::memory_order_relaxed); }

/// `resize` gives the block this size, as realloc does.
void* resizing(void* block, std::size_t size, auto&& resize) {
  if (block == nullptr || !watches_heap()) return resize();
  // UCX patches glibc so that its calls do reach the other hooks, which must not wait for the engine with a heap
  // locked.
  const auto call = [&] {
    const bool was_inside = std::exchange(is_inside_hook, true);
    void* const result = resize();
    is_inside_hook = was_inside;
    return result;
  };
  const Chunk chunk(block);
  if (chunk.has_own_mapping()) return resizing_mapping(block, size, call);
  const PageRange at_risk = chunk.pages_that_may_be_trimmed();
  return chunk.is_in_main_heap() ? trimming_main_heap(at_risk, call) : trimming_other_heap(at_risk, call);
}

/// Null while dlsym, which may itself free something, is looking for it.
auto original_free() -> decltype(&hooked_free) {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local volatile bool is_looking = false;
  if (is_looking) return nullptr;
  is_looking = true;
  const auto found = UROCE_ORIGINAL(free);
  is_looking = false;
  return found;
}

[[gnu::tls_model("initial-exec")]] constinit thread_local bool holds_frees = false;
/// Each block's first word points to the next.
[[gnu::tls_model("initial-exec")]] constinit thread_local void* held_blocks = nullptr;

void* library_of(void* function) {
  Dl_info found{};
  return dladdr(function, &found) != 0 ? found.dli_fbase : nullptr;
}

[[gnu::constructor]] void find_original_heap_calls() {
  find_original(next_realloc, "realloc");
  find_original(next_malloc_trim, "malloc_trim");
  uses_glibc_malloc =
      library_of(reinterpret_cast<void*>(original_free())) == library_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
}

}  // namespace

extern "C" {

void hooked_free(void* block) {
  const auto original = original_free();
  if (original == nullptr) return;
  if (holds_frees && block != nullptr && uses_glibc_malloc.load(std::memory_order_relaxed)) {
    *static_cast<void**>(block) = std::exchange(held_blocks, block);
    return;
  }
  resizing(block, 0, [&]() -> void* {
    original(block);
    return nullptr;
  });
}

void uroce_pause_hooks(bool is_paused) {
  is_inside_hook = holds_frees = is_paused;
  while (!is_paused && held_blocks != nullptr)
    hooked_free(std::exchange(held_blocks, *static_cast<void**>(held_blocks)));
}

void* hooked_realloc(void* block, std::size_t size) {
  return resizing(block, size, [&] { return UROCE_ORIGINAL(realloc)(block, size); });
}

int hooked_malloc_trim(std::size_t pad) {
  const PageChange change(watches_heap() ? active_observer() : nullptr);
  const std::uintptr_t before = address_of(program_break);
  const int result = UROCE_ORIGINAL(malloc_trim)(pad);
  change.report({page_up(address_of(program_break)), page_up(before)});
  return result;
}

}  // extern "C"
}  // namespace uroce::verbs::hooks
