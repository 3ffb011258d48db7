#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include <uroce/memory/key_table.hpp>
#include <uroce/transport/work_request.hpp>

namespace uroce::transport {

/// Copies with the last byte last, because programs spin on it. `from` must not be empty.
inline void place(std::uint8_t* to, Bytes from) {
  const std::size_t last = from.size() - 1;
  // One aligned store is seen whole.
  if (from.size() == sizeof(std::uint64_t) && reinterpret_cast<std::uintptr_t>(to) % sizeof(std::uint64_t) == 0) {
    std::atomic_ref(*reinterpret_cast<std::uint64_t*>(to))
        .store(load<std::uint64_t>(from.data()), std::memory_order_release);
    return;
  }
  copy_payload(to, from.first(last));
  std::atomic_ref(to[last]).store(from[last], std::memory_order_release);
}

inline std::uint64_t total_length(std::span<const Sge> sges) {
  std::uint64_t length = 0;
  for (const Sge& sge : sges) length += sge.length;
  return length;
}

/// A work request's scatter/gather list. Keys are looked up at every use, so that deregistration takes effect at once.
/// Each call returns false for a key, range or right that is wrong.
struct LocalMemory {
  const memory::KeyTable& keys;
  memory::DomainId domain;
  std::span<const Sge> sges;

  bool check(Access needed) const {
    return std::ranges::all_of(sges, [&](const Sge& sge) {
      return sge.length == 0 || keys.local(sge.lkey, sge.address, sge.length, needed, domain) != nullptr;
    });
  }

  bool gather(std::uint32_t offset, MutableBytes to) const {
    return for_each_piece(offset, to.size(), Access::none, [&](MutableBytes piece, std::size_t done) {
      std::memcpy(&to[done], piece.data(), piece.size());
    });
  }

  bool scatter(std::uint32_t offset, Bytes from) const {
    return for_each_piece(offset, from.size(), Access::local_write, [&](MutableBytes piece, std::size_t done) {
      place(piece.data(), from.subspan(done, piece.size()));
    });
  }

  /// For a list of one element.
  const std::uint8_t* start_of_only() const {
    return keys.local(sges[0].lkey, sges[0].address, sges[0].length, Access::none, domain);
  }

  /// Empty unless the range lies within one element, whose region is mapped for DMA.
  Bytes mapped_range(std::uint32_t offset, std::uint32_t length) const {
    auto sge = sges.begin();
    for (; sge != sges.end() && offset >= sge->length; ++sge) offset -= sge->length;
    if (sge == sges.end() || length > sge->length - offset || !keys.is_mapped_for_dma(sge->lkey, domain)) return {};
    const std::uint8_t* start = keys.local(sge->lkey, sge->address, sge->length, Access::none, domain);
    return start != nullptr ? Bytes(start + offset, length) : Bytes{};
  }

  bool for_each_piece(std::uint32_t offset, std::uint32_t length, Access needed, auto&& use) const {
    std::uint32_t done = 0;
    for (auto sge = sges.begin(); done < length && sge != sges.end(); ++sge) {
      if (offset >= sge->length) {
        offset -= sge->length;
        continue;
      }
      std::uint8_t* start = keys.local(sge->lkey, sge->address, sge->length, needed, domain);
      if (start == nullptr) return false;
      const std::uint32_t size = std::min(sge->length - offset, length - done);
      use(MutableBytes(start + offset, size), done);
      done += size;
      offset = 0;
    }
    return done == length;
  }
};

}  // namespace uroce::transport
