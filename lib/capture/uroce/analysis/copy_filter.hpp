#pragma once

#include <deque>
#include <unordered_map>

#include <uroce/inspect/dissection.hpp>

namespace uroce::analysis {

/// A capture of several interfaces shows one packet at each that it passes: a bond and its port, or both sides of a
/// router. A packet that was really sent again comes again at the same place.
class CopyFilter {
 public:
  enum class Sighting : std::uint8_t {
    first,
    copy,
    /// A copy that has got a CE mark on the way.
    marked_copy
  };

  /// For a pause frame, or a packet with a BTH.
  Sighting add(const inspect::CapturedFrame& frame, const inspect::Dissection& dissection);

 private:
  struct Place {
    std::uint64_t key = 0;
    std::uint32_t sightings = 0;
  };
  struct Recent {
    Time time{};
    std::uint64_t frame = 0;
    /// How often it was really sent: the most times that any one interface has shown it.
    std::uint32_t sendings = 0;
    bool is_marked = false;
    std::array<Place, 6> places{};
  };

  Recent& recent(std::uint64_t key);
  bool is_unlabelled_copy(const inspect::CapturedFrame& frame, const Recent& packet) const;

  std::unordered_map<std::uint64_t, Recent> recent_;
  std::deque<std::uint64_t> oldest_first_;
  bool has_several_places_ = false;
  std::uint64_t last_nak_frame_ = 0;
};

}  // namespace uroce::analysis
