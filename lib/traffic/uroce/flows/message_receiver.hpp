#pragma once

#include <unordered_map>

#include <uroce/flows/host_result.hpp>
#include <uroce/flows/message_layout.hpp>

namespace uroce::flows {

/// The side of a `[[flow]]` that messages reach. It offers memory, keeps receives posted, and checks what arrives.
class MessageReceiver {
 public:
  MessageReceiver(HostResources& resources, const MessageLayout& layout, const std::vector<FlowQp*>& qps);

  /// Takes a receive's completion. Throws WrongData.
  void take(const FlowQp& qp, const Completion& completion) {
    ++received_;
    receives_.push_back(layout_.load.verify ? check(qp, completion) : qp.receive(0, scratch_));
  }
  /// Posts a receive for each that `take` was given. They must all be of this QP.
  void replenish(const FlowQp& qp) {
    if (!receives_.empty()) qp.endpoint->post(receives_);
    receives_.clear();
  }
  void report(FlowTally& into) const;

 private:
  MemoryArea area_of(const FlowQp& qp) const { return memory_.from(layout_.bytes_per_qp() * qp.index_in_flow); }
  ReceiveRequest receive_into(const FlowQp& qp, std::uint32_t slot) const;
  /// Returns the receive that replaces it.
  ReceiveRequest check(const FlowQp& qp, const Completion& completion);
  std::uint64_t identify(const FlowQp& qp, const Completion& completion, Bytes data) const;

  const Plan& plan_;
  MessageLayout layout_;
  const std::vector<FlowQp*>& qps_;
  MemoryArea memory_;
  SgeList scratch_;
  /// For each QP of a checked flow: the number of its next push.
  std::vector<std::uint64_t> expected_;
  /// With an SRQ, by QP number.
  std::unordered_map<std::uint32_t, const FlowQp*> qps_by_number_;
  std::vector<ReceiveRequest> receives_;
  std::uint64_t received_ = 0;
};

}  // namespace uroce::flows
