#include "allocator.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

namespace uroce {
namespace {

constexpr int hugepage_shift = 21;
constexpr std::size_t hugepage_bytes = std::size_t{1} << hugepage_shift;
constexpr std::size_t smallest_on_hugepages = 64 << 10;

Buffer map(std::size_t bytes, std::size_t mapped_bytes, bool huge) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (huge ? MAP_HUGETLB | (hugepage_shift << MAP_HUGE_SHIFT) : 0);
  void* start = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) return {};
  return {{static_cast<std::uint8_t*>(start), bytes}, huge, [mapped_bytes](void* data) { munmap(data, mapped_bytes); }};
}

}  // namespace

Buffer PageAllocator::allocate(std::size_t bytes) {
  Buffer buffer = map(bytes, std::max<std::size_t>(bytes, 1), false);
  if (buffer.data() == nullptr) throw_errno(fmt::format("cannot allocate {}", format_size(bytes)));
  if (bytes >= hugepage_bytes) madvise(buffer.data(), bytes, MADV_HUGEPAGE);
  return buffer;
}

Buffer HugepageAllocator::allocate(std::size_t bytes) {
  if (bytes < smallest_on_hugepages) return PageAllocator::allocate(bytes);
  Buffer buffer = map(bytes, (bytes + hugepage_bytes - 1) & ~(hugepage_bytes - 1), true);
  if (buffer.data() != nullptr) return buffer;
  if (!told_.test_and_set())
    on_fallback_("no free hugepages, so buffers use ordinary pages (to reserve some: sysctl vm.nr_hugepages=128)");
  return PageAllocator::allocate(bytes);
}

}  // namespace uroce
