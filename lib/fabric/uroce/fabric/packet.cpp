#include "packet.hpp"

#include <sys/mman.h>

#include <cstdlib>

namespace uroce::fabric {

void PacketPool::grow(std::uint8_t size_class) {
  constexpr std::size_t count = 64;
  auto* const packets = static_cast<Packet*>(carve(count * sizeof(Packet)));
  auto* const buffers = static_cast<std::uint8_t*>(carve(count * capacities[size_class]));
  for (std::size_t index = 0; index < count; ++index)
    spare_[size_class].push_back(new (&packets[index]) Packet{.data = &buffers[index * capacities[size_class]]});
}

void* PacketPool::carve(std::size_t bytes) {
  constexpr std::size_t slab_bytes = 2 << 20;
  if (unused_.size() < bytes) {
    void* const slab = slabs_.emplace_back(std::aligned_alloc(slab_bytes, slab_bytes), std::free).get();
    if (slab == nullptr) throw std::bad_alloc();
    // A large fabric has more in flight than the TLB covers in small pages.
    if (slabs_.size() > 1) madvise(slab, slab_bytes, MADV_HUGEPAGE);
    unused_ = {static_cast<std::uint8_t*>(slab), slab_bytes - max_frame_bytes};  // see `copy_headers_of`
  }
  return std::exchange(unused_, unused_.subspan(bytes)).data();
}

}  // namespace uroce::fabric
