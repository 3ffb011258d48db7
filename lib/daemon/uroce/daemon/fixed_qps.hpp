#pragma once

#include <unordered_map>

#include <uroce/daemon/exports.hpp>

namespace uroce::daemon {

/// One lcore's QPs for peers with no connection manager. They only answer, and their receives stay posted.
class FixedQps : Pinned {
 public:
  explicit FixedQps(Context& context);
  ~FixedQps();

  /// A QP whose own settings are the same keeps running, unless a region of its has just broken. Returns why one
  /// could not be made, or nothing.
  std::string apply(const std::vector<const QpConfig*>& configs, const Regions& regions);
  void step();
  void report_traffic();

  bool has(std::uint32_t number) const { return qps_.contains(number); }
  std::uint64_t rearms() const { return rearms_; }

 private:
  class Qp;

  Context& context_;
  CompletionQueue cq_;
  std::unordered_map<std::uint32_t, std::unique_ptr<Qp>> qps_;
  std::array<Completion, 32> completions_;
  std::vector<Qp*> failed_;
  std::uint64_t rearms_ = 0;
};

}  // namespace uroce::daemon
