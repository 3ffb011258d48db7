#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

#include <uroce/base/ring.hpp>
#include <uroce/wire/mrc.hpp>

namespace uroce::transport {

/// The entropy values over which an MRC QP sprays its packets. Each stands for whatever path the switches hash it to.
class EntropySet {
 public:
  using Index = std::uint8_t;

  /// The values are consecutive UDP ports, from this one.
  explicit EntropySet(std::uint16_t first_port) : first_port_(first_port) {}

  wire::mrc::Entropy value_of(Index index) const {
    const std::uint16_t port = 0xC000 | (first_port_ + index);
    return wire::mrc::entropy_of(port, port);
  }
  std::optional<Index> find(wire::mrc::Entropy entropy) const {
    const unsigned index = ((entropy >> 16) - first_port_) & 0x3FFF;
    return index < size ? std::optional<Index>(index) : std::nullopt;
  }

  /// One that has just carried a packet, or else the next in a shuffled order. It leaves out the bad ones, and the
  /// congested ones once. So traffic leaves a slow or broken path within a round trip, as in REPS (Bonato et al.).
  Index next() {
    while (!delivered_.empty()) {
      const Index index = delivered_.front();
      delivered_.pop();
      if (!bad_[index] && !take_skip(index)) return index;
    }
    do last_ = last_ * 77 + 13;
    while (bad_[last_] || take_skip(last_));
    return last_;
  }

  void on_delivered(Index index) {
    if (delivered_.full()) delivered_.pop();
    delivered_.push() = index;
  }
  void on_congested(Index index) { skipped_once_[index] = true; }
  /// Half always stay in use, because then it is not single paths that lose packets.
  void on_lost(Index index) {
    if (bad_.count() < size / 2) bad_[index] = true;
  }
  void on_probe_answered(Index index) { bad_[index] = false; }

  /// Each bad one in turn.
  std::optional<Index> next_to_probe() {
    if (bad_.none()) return std::nullopt;
    while (!bad_[++probed_]) {
    }
    return probed_;
  }

 private:
  static constexpr std::size_t size = 256;

  bool take_skip(Index index) {
    const bool is_skipped = skipped_once_[index];
    skipped_once_[index] = false;
    return is_skipped;
  }

  std::uint16_t first_port_;
  Index last_ = 0;
  Index probed_ = 0;
  std::bitset<size> skipped_once_;
  std::bitset<size> bad_;
  Ring<Index> delivered_{16};
};

}  // namespace uroce::transport
