#pragma once

#include <vector>

#include <uroce/wire/psn.hpp>

namespace uroce::analysis {

/// How many PSNs a READ uses up.
constexpr std::uint32_t read_psns(std::uint32_t length, std::uint32_t mtu) {
  return length == 0 ? 1 : (length - 1) / mtu + 1;
}

/// Follows the PSNs of one QP's requests, or of its responses, and remembers the latest gaps.
class Sequence {
 public:
  enum class Place : std::uint8_t {
    next,
    ahead,
    /// Behind, but not seen before.
    late,
    again,
    /// Too far off for loss or retransmission.
    restart
  };
  struct Step {
    Place place = Place::next;
    Psn expected{};

    bool is_newest() const { return place != Place::late && place != Place::again; }
  };
  /// For a READ whose RETH was not captured.
  static constexpr std::uint32_t unknown_length = UINT32_MAX;

  /// Sets the first PSN, which a CM message has announced.
  void start_at(Psn first);
  bool has_started() const { return started_; }
  /// `read_length` is 0 for all but a READ request, and `mtu` while it is not known.
  Step advance(Psn psn, std::uint32_t read_length, std::uint32_t mtu);
  /// What `advance` would say, without moving.
  Step place_of(Psn psn, std::uint32_t mtu) const;

 private:
  struct Hole {
    std::int64_t first;
    std::int64_t end;
  };

  Psn expected_for(Psn psn, std::uint32_t mtu) const;
  bool fill(std::int64_t first, std::int64_t end);
  void add_hole(std::int64_t first, std::int64_t end);

  bool started_ = false;
  /// The newest packet's PSN, which here does not wrap.
  std::int64_t newest_ = 0;
  std::uint32_t newest_read_length_ = 0;
  std::vector<Hole> holes_;
};

}  // namespace uroce::analysis
