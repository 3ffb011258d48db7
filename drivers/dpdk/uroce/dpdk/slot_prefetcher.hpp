#pragma once

#include <cstddef>
#include <cstdint>

namespace uroce::dpdk {

/// Follows a driver around a ring of equal slots that another core also uses, and fetches the start of each slot before
/// the driver needs it. Slots lie more than a page apart, where the processor's own prefetchers do not look, so short
/// frames would otherwise wait for the other core's cache one after another.
///
/// It only hints: with a wrong or stale address it loses speed and nothing else.
class SlotPrefetcher {
 public:
  /// The processor streams longer frames in by itself.
  static constexpr std::size_t longest_frame = 512;

  SlotPrefetcher() = default;
  /// `slot_count` is a power of two.
  SlotPrefetcher(const std::uint8_t* first_slot, std::size_t slot_bytes, std::size_t slot_count)
      : first_slot_(first_slot), slot_bytes_(slot_bytes), mask_(slot_count - 1) {}

  explicit operator bool() const { return first_slot_ != nullptr; }

  /// The driver has finished with `count` more slots.
  void advance(std::size_t count) { position_ += count; }
  // Inlined at once, because GCC deletes calls to a function that does nothing but prefetch.
  [[gnu::always_inline]] void fetch_to_read(std::size_t count) const { fetch<0>(count); }
  [[gnu::always_inline]] void fetch_to_write(std::size_t count) const { fetch<1>(count); }

 private:
  template <int ForWriting>
  [[gnu::always_inline]] void fetch(std::size_t count) const {
    for (std::size_t index = position_; index != position_ + count; ++index) {
      const std::uint8_t* slot = first_slot_ + (index & mask_) * slot_bytes_;
      __builtin_prefetch(slot, ForWriting);
      __builtin_prefetch(slot + 64, ForWriting);
    }
  }

  const std::uint8_t* first_slot_ = nullptr;
  std::size_t slot_bytes_ = 0;
  std::size_t mask_ = 0;
  std::size_t position_ = 0;
};

}  // namespace uroce::dpdk
