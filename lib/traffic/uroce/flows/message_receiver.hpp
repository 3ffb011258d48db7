#pragma once

#include <unordered_map>

#include <uroce/flows/host_result.hpp>
#include <uroce/flows/message_layout.hpp>

namespace uroce::flows {

/// The side of a `[[flow]]` that messages reach. It offers memory, keeps receives posted, and checks what arrives.
class MessageReceiver {
 public:
  MessageReceiver(Site& site, const MessageLayout& layout, const std::vector<Channel*>& lanes);

  /// Takes a receive's completion. Throws WrongData.
  void take(const Channel& channel, const Completion& completion) {
    ++received_;
    receives_.push_back(layout_.load.verify ? check(channel, completion) : channel.receive(0, scratch_));
  }
  /// Posts a receive for each that `take` was given. They must all be of this QP.
  void replenish(const Channel& channel) {
    if (!receives_.empty()) channel.endpoint->post(receives_);
    receives_.clear();
  }
  void report(FlowTally& into) const;

 private:
  Area area_of(const Channel& channel) const { return memory_.from(layout_.lane_bytes() * channel.lane); }
  ReceiveRequest receive_into(const Channel& channel, std::uint32_t slot) const;
  /// Returns the receive that replaces it.
  ReceiveRequest check(const Channel& channel, const Completion& completion);
  std::uint64_t identify(const Channel& channel, const Completion& completion, Bytes data) const;

  const Plan& plan_;
  MessageLayout layout_;
  const std::vector<Channel*>& lanes_;
  Area memory_;
  SgeList scratch_;
  /// For each QP of a checked flow: the number of its next push.
  std::vector<std::uint64_t> expected_;
  /// With an SRQ, by QP number.
  std::unordered_map<std::uint32_t, const Channel*> channels_;
  std::vector<ReceiveRequest> receives_;
  std::uint64_t received_ = 0;
};

}  // namespace uroce::flows
