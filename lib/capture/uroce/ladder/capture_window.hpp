#pragma once

#include <deque>

#include <uroce/inspect/capture_reader.hpp>
#include <uroce/ladder/ladder_page.hpp>

namespace uroce::ladder {

/// Keeps as much of a capture as a page can show: its start, or what surrounds its first error.
class CaptureWindow {
 public:
  static constexpr std::size_t max_frames = 1000;

  /// With `first`, the window starts at that frame, errors or not.
  explicit CaptureWindow(std::optional<std::uint64_t> first) : first_(first) {}

  /// Each frame that the page might show.
  void add(const inspect::CapturedFrame& frame, std::span<const analysis::Finding> findings);
  /// Moves what it has kept to a page, whose notices say what is left out. A `notice` that is not empty comes first.
  LadderPage take_page(std::string title, const std::string& notice, const inspect::CaptureReader& reader,
                       const analysis::Report& report);

 private:
  bool is_full() const;
  void keep(Rung rung);

  std::optional<std::uint64_t> first_;
  std::vector<Rung> shown_;
  std::size_t shown_bytes_ = 0;
  /// The frames just before this one, until the first error.
  std::deque<Rung> recent_;
  bool has_seen_error_ = false;
  bool has_moved_ = false;
  std::uint64_t offered_ = 0;
  std::vector<analysis::Finding> findings_;
  std::array<std::size_t, analysis::kind_names.size()> listed_{};
  bool has_unlisted_findings_ = false;
};

}  // namespace uroce::ladder
