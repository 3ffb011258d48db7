#pragma once

#include <vector>

#include <uroce/provider/provider.hpp>
#include <uroce/traffic/bench_plan.hpp>
#include <uroce/traffic/pattern.hpp>

namespace uroce::traffic {

enum class Role : std::uint8_t { client, server };

/// A request's ID: whether it is a receive, its QP's index, and a slot or a count.
struct RequestId {
  bool is_receive = false;
  std::uint32_t qp = 0;
  std::uint32_t value = 0;

  std::uint64_t packed() const { return (std::uint64_t{is_receive} << 63) | (std::uint64_t{qp} << 32) | value; }
  static RequestId unpack(std::uint64_t id) {
    return {id >> 63 != 0, static_cast<std::uint32_t>(id >> 32) & 0xFFFFFF, static_cast<std::uint32_t>(id)};
  }
};

/// One end's memory and QPs for a plan, with its receives posted.
class Workspace : Pinned {
 public:
  Workspace(provider::Provider& provider, const BenchPlan& valid_plan, Role role);

  /// Roughly what one takes, queues included.
  static std::uint64_t bytes_needed(const BenchPlan& plan, Role role);

  std::uint8_t* target(std::size_t slot) const { return memory_.data() + slot * layout.slot_bytes; }
  std::uint8_t* source(std::size_t slot) const { return target(slot) + source_offset_; }
  /// A message's bytes in the slot where it was received.
  MutableBytes arrived(std::size_t slot) const { return {target(slot) + layout.header_bytes, plan.size}; }
  Sge message_at(const std::uint8_t* start) const {
    return {reinterpret_cast<std::uintptr_t>(start), plan.size, keys_.lkey};
  }
  RemoteAddress own_target() const { return {reinterpret_cast<std::uintptr_t>(target(0)), keys_.rkey}; }
  Pattern pattern(std::uint32_t qp, std::uint64_t message) const { return {plan.seed, qp, message}; }
  /// An unsignaled request for the plan's operation, from the first source slot to the peer's first target slot.
  SendRequest first_request() const;

  /// Posts a completed receive again, by the next `post_receives` at the latest.
  void repost(RequestId receive) {
    if (receive.qp != reposts_qp_) post_receives();
    reposts_qp_ = receive.qp;
    const std::uint32_t length = plan.operation == BenchOperation::send ? plan.size + layout.header_bytes : 0;
    reposts_.push_back(
        {receive.packed(), Sge{reinterpret_cast<std::uintptr_t>(target(receive.value)), length, keys_.lkey}});
  }
  void post_receives() {
    if (!reposts_.empty()) endpoints[reposts_qp_]->post(reposts_);
    reposts_.clear();
  }

  const BenchPlan plan;
  const BenchLayout layout;
  /// Whether this end sends the plan's messages, and whether it receives them.
  const bool initiates;
  const bool is_target;
  RemoteAddress peer_target;

 private:
  std::size_t source_offset_;
  Buffer memory_;
  provider::Registration keys_;
  std::vector<ReceiveRequest> reposts_;
  std::uint32_t reposts_qp_ = 0;

 public:
  // Last, so that they go before the memory.
  std::unique_ptr<provider::Domain> domain;
  std::vector<std::unique_ptr<provider::Endpoint>> endpoints;
};

}  // namespace uroce::traffic
