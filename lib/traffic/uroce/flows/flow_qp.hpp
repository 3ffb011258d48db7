#pragma once

#include <memory>

#include <uroce/provider/provider.hpp>

namespace uroce::flows {

class FlowEndpoint;

/// One QP of a flow, at one of its ends.
struct FlowQp {
  /// The id of a work request: which QP it is on, and 31 bits of its owner's own.
  std::uint64_t send_id(std::uint32_t value) const { return (std::uint64_t{index} << 32) | (value << 1); }
  std::uint64_t receive_id(std::uint32_t value) const { return send_id(value) | 1; }
  static std::uint32_t index_in(const Completion& completion) { return completion.id >> 32; }
  static std::uint32_t value_in(const Completion& completion) { return static_cast<std::uint32_t>(completion.id) >> 1; }
  static bool is_receive(const Completion& completion) { return (completion.id & 1) != 0; }

  void post(const SendRequest& request) const { endpoint->post(std::span(&request, 1)); }
  ReceiveRequest receive(std::uint32_t value, const SgeList& into) const { return {receive_id(value), into}; }
  void expect(std::uint32_t value, const SgeList& into = {}) const {
    const ReceiveRequest request = receive(value, into);
    endpoint->post(std::span(&request, 1));
  }
  std::string why_closed() const {
    return endpoint->error().empty() ? "the peer closed the connection" : endpoint->error();
  }

  /// Among all QPs of the host.
  std::uint32_t index = 0;
  std::uint32_t flow = 0;
  /// Among the flow's QPs.
  std::uint32_t index_in_flow = 0;
  bool is_source = false;
  FlowEndpoint* owner = nullptr;
  std::unique_ptr<provider::Endpoint> endpoint{};
  /// What each end told the other when they connected.
  RemoteAddress own_memory{};
  RemoteAddress peer_memory{};
};

}  // namespace uroce::flows
