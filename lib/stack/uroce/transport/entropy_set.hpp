#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <utility>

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
    // An untried value may well lead to the path that has just lost a packet.
    const std::size_t proven = std::min(deliveries_, proven_.size());
    for (std::size_t tries = 0; until_exploring_ != 0 && tries < proven; ++tries)
      if (const Index index = proven_[reused_++ % proven]; !bad_[index] && !take_skip(index)) return index;
    do last_ = last_ * 77 + 13;
    while (bad_[last_] || take_skip(last_));
    return last_;
  }

  void on_delivered(Index index) {
    if (delivered_.full()) delivered_.pop();
    delivered_.push() = index;
    proven_[deliveries_++ % proven_.size()] = index;
    if (until_exploring_ != 0) --until_exploring_;
  }
  void on_congested(Index index) { skipped_once_[index] = true; }
  /// Half always stay in use, because then it is not single paths that lose packets.
  void on_lost(Index index) {
    if (bad_.count() < size / 2) bad_[index] = true;
    until_exploring_ = size;
  }
  void on_probe_answered(Index index) {
    const bool was_bad = bad_[index];
    bad_[index] = false;
    // One that lost a packet works, so the loss was no broken path's.
    if (was_bad)
      until_exploring_ = 0;
    else
      on_delivered(index);
  }
  /// An answer has the value of the packet that it answers, so that value's paths work in both directions.
  void on_answer(Index index) { answered_ = index; }

  /// For a probe after a silence. If that one is lost too, the next tries another value.
  Index likeliest() {
    const std::optional<Index> answered = std::exchange(answered_, std::nullopt);
    return answered ? *answered : next();
  }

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
  std::optional<Index> answered_;
  std::bitset<size> skipped_once_;
  std::bitset<size> bad_;
  Ring<Index> delivered_{16};
  /// The latest that were delivered, whether or not they have been used again.
  std::array<Index, 16> proven_{};
  std::size_t deliveries_ = 0;
  std::uint8_t reused_ = 0;
  /// How many more packets must arrive after a loss before untried values are used again.
  std::size_t until_exploring_ = 0;
};

}  // namespace uroce::transport
