#pragma once

#include <uroce/base/ring.hpp>
#include <uroce/traffic/driver.hpp>

namespace uroce::traffic {

/// Keeps every QP's send queue full, at the plan's rate, and checks what READs and atomics bring back.
class Stream final : public Driver {
 public:
  Stream(Workspace& workspace, Time now);

  Time step(std::span<const Completion> completions, Time now) override;
  bool finished() const override;
  std::uint64_t bytes_outstanding() const override { return (posted_ - tally.completed) * space.layout.slot_bytes; }
  bool awaits_round() const override;
  void next_round() override;

 private:
  struct Lane {
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
    /// One batch at a time is timed: the one that ends here.
    std::uint64_t timed_end = 0;
    Time timed_from{};
    bool is_ready = false;
  };

  void on_completion(RequestId id, Time now);
  void check_result(std::uint32_t qp, std::uint64_t message) const;
  /// How many messages the QP could post now, or 0 if it should wait for room for a whole batch.
  std::uint32_t room(const Lane& lane) const;
  void enlist_if_ready(std::uint32_t qp);
  void post(std::uint32_t qp, std::uint32_t count, Time now);
  void prepare(SendRequest& request, std::uint32_t qp, std::uint64_t message) const;

  std::vector<Lane> lanes_;
  Ring<std::uint32_t> ready_;
  std::vector<SendRequest> requests_;
  std::uint32_t requests_per_message_;
  bool requests_vary_;
  /// For each QP: in all, and until the peer has caught up.
  std::uint64_t count_;
  std::uint64_t limit_;
  std::uint64_t posted_ = 0;
  /// 0 without a rate.
  double nanoseconds_per_message_;
};

}  // namespace uroce::traffic
