#pragma once

#include <uroce/attach/attachment.hpp>

namespace uroce::verbs {

/// The steady clock, up to a microsecond or two late. The cycle counter, which says when to read that clock again,
/// takes a fraction of its time.
class CoarseClock {
 public:
  Time now() {
#if defined(__x86_64__)
    constexpr std::uint64_t longest_lag = 4096;
    const std::uint64_t cycles = __builtin_ia32_rdtsc();
    if (cycles - read_at_ < longest_lag) return now_;
    read_at_ = cycles;
#endif
    return now_ = Attachment::clock();
  }
  /// It never gives an earlier time than this again.
  void catch_up(Time exact) { now_ = exact; }
  /// What `now` last returned.
  Time last() const { return now_; }

 private:
  [[maybe_unused]] std::uint64_t read_at_ = 0;
  Time now_{};
};

}  // namespace uroce::verbs
