#pragma once

#include <cstddef>

namespace uroce::verbs {

/// For `--strict`: a CQ shows new completions only once the program has polled for them in vain, and one at a time.
class CompletionDelay {
 public:
  /// How many of the `waiting` completions this poll may take.
  std::size_t on_poll(std::size_t waiting) {
    if (has_ended_ || waiting == 0) return waiting;
    if (shown_ == 0) {
      if (++vain_polls_ <= vain_polls_needed) return 0;
      vain_polls_ = 0;
      shown_ = waiting;
    }
    shown_ = (shown_ < waiting ? shown_ : waiting) - 1;
    return 1;
  }
  /// For a CQ that has been armed. An event promises that its completion can be polled.
  void end() { has_ended_ = true; }

 private:
  static constexpr unsigned vain_polls_needed = 2;

  std::size_t shown_ = 0;
  unsigned vain_polls_ = 0;
  bool has_ended_ = false;
};

}  // namespace uroce::verbs
