#pragma once

#include <uroce/daemon/context.hpp>

namespace uroce::daemon {

struct TimedDrop {
  Duration unix_time{};
  DropRecord record{};
};

/// Logs and remembers dropped frames, by reason, so that a flood of one kind hides no other.
class DropLog {
 public:
  explicit DropLog(Context& context) : context_(context) {}

  void step(Time now) {
    while (const std::optional<DropRecord> drop = context_.device.take_drop()) note(*drop, now);
  }
  std::vector<TimedDrop> recent() const;

 private:
  struct Reason {
    Ring<TimedDrop> latest{4};
    Time next_line{};
    std::uint64_t count_at_last_line = 0;
  };

  void note(const DropRecord& drop, Time now);

  Context& context_;
  std::array<Reason, drop_reason_count> reasons_;
};

}  // namespace uroce::daemon
