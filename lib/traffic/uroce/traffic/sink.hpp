#pragma once

#include <unordered_map>

#include <uroce/traffic/workspace.hpp>

namespace uroce::traffic {

/// The receiving side of a stream: it keeps receives posted, and checks what arrives. Wrong data is a
/// std::runtime_error.
class Sink : Pinned {
 public:
  explicit Sink(Workspace& workspace);

  /// Takes successful completions.
  void step(std::span<const Completion> completions);
  /// Checks that a reliable peer's messages have all had their effect, once.
  void check_total(std::uint64_t sent) const;
  std::uint64_t received() const { return received_; }

 private:
  void check(const Completion& completion, RequestId id);
  std::uint64_t identify(const Completion& completion, RequestId id, std::uint32_t qp) const;

  Workspace& space_;
  /// Each QP's next message.
  std::vector<std::uint64_t> expected_;
  std::unordered_map<std::uint32_t, std::uint32_t> index_of_qp_;
  std::uint64_t received_ = 0;
};

}  // namespace uroce::traffic
