#pragma once

#include <array>

#include "flow.hpp"
#include "support/node_pair.hpp"

namespace uroce::test {

/// An RC QP on each node, with a modelled flow in each direction. Side 0 is the first node.
class Connection : Pinned {
 public:
  /// The QPs are numbered `number` and `number + 1`.
  Connection(NodePair& nodes, std::uint32_t number, const QpAttributes& attributes, Random& random,
             std::uint32_t longest_message);

  End& end(int side) { return ends_[side]; }
  Flow& flow_from(int side) { return flows_[side]; }
  bool owns(std::uint32_t qp) const { return qp == ends_[0].number || qp == ends_[1].number; }
  bool idle() const { return flows_[0].outstanding() == 0 && flows_[1].outstanding() == 0; }
  /// Whether a request has failed.
  bool failed() const { return failed_; }

  /// Until this is called, every request must succeed.
  void allow_failure() { may_fail_ = true; }
  void on_completion(const Completion& completion);

  void reset(int side);
  void destroy(int side);
  /// Moves what is left to ERR. The flushed receives must be passed in before `finish`.
  void close();
  /// Destroys the QPs, and checks all memory.
  void finish();

 private:
  std::array<End, 2> ends_;
  std::array<Flow, 2> flows_;
  bool may_fail_ = false;
  bool failed_ = false;
};

}  // namespace uroce::test
