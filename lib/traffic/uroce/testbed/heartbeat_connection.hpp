#pragma once

#include <uroce/base/time.hpp>
#include <uroce/testbed/line.hpp>

namespace uroce::testbed {

inline Time steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

/// Notices by its silence that the other end has died, which neither MPI nor a cut cable tells. Both ends must keep
/// calling `receive`.
class WatchedLine final : public Line {
 public:
  static constexpr Duration beat = std::chrono::milliseconds(100);
  static constexpr Duration usual_patience = std::chrono::seconds(5);
  /// For a process that is starting, taking its memory or writing a report.
  static constexpr Duration long_patience = std::chrono::minutes(2);

  explicit WatchedLine(Line& line) : line_(line) {}

  /// Also once it is lost, since its other end may only have been slow.
  void send(const Message& message) override { line_.send(message); }
  std::optional<Message> receive() override;
  bool has_unsent() const override { return !lost_ && line_.has_unsent(); }
  bool is_lost() const { return lost_; }

  Duration patience = long_patience;

 private:
  Line& line_;
  Time looked_at_ = steady_now();
  Duration silence_{};
  Time next_beat_{};
  bool lost_ = false;
};

/// Until all is sent, the line is lost, or `usual_patience` has passed. What arrives meanwhile is dropped.
void drain(Line& line);

}  // namespace uroce::testbed
