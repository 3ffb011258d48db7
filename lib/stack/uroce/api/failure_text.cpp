#include "failure_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/control/connection_manager.hpp>

namespace uroce::api {
namespace {

std::string describe_rejection(const CmId& cm_id, std::uint16_t reason) {
  const std::string peer = cm_id.path.destination.to_string();
  const std::string_view said = text_in(cm_id.peer.private_data.bytes());
  const bool is_sentence = !cm_id.incoming && said.find(' ') != std::string_view::npos &&
                           std::ranges::all_of(said, [](char letter) { return letter >= ' ' && letter <= '~'; });
  const std::string cause = is_sentence ? std::string(said) : wire::describe_reject_reason(reason);
  if (cm_id.incoming) return fmt::format("{} withdrew its connection request: {}", peer, cause);
  std::string text = fmt::format("{} refused the connection to port {}: {}", peer, cm_id.port, cause);
  if (reason == wire::reject_reason::stale_connection) text += "; try again in a few seconds, or with a new QP";
  if (reason != wire::reject_reason::no_listener) return text;
  if (cm_id.own.type == QpType::rc) return text + "; start the server, or check the port";
  return fmt::format("{}; {} {} QP needs a listener in PortSpace::{}", text, is_xrc(cm_id.own.type) ? "an" : "a",
                     name_of(cm_id.own.type), cm_id.own.type == QpType::ud ? "udp" : "ib");
}

std::string describe_silence(const IpAddress& peer, const std::optional<IpAddress>& gateway) {
  const std::string_view question = peer.is_v4() ? "ARP" : "neighbour discovery";
  if (gateway)
    return fmt::format("no answer to {} from {}, the gateway to {}; check the gateway's address, link and VLAN",
                       question, gateway->to_string(), peer.to_string());
  return fmt::format("no answer from {} to {}; check that the peer is running, on the same link and VLAN",
                     peer.to_string(), question);
}

}  // namespace

std::string describe_failure(const CmId& cm_id, const control::Notice& notice) {
  using control::Failure;
  const std::string peer = cm_id.path.destination.to_string();
  switch (notice.failure) {
    case Failure::none:
      break;
    case Failure::no_route:
      return fmt::format("no route to {}: it is on none of this port's subnets; check the address, or give a gateway",
                         peer);
    case Failure::no_kernel_route:
      return fmt::format("no route to {} from this port; check the address, and `ip route`", peer);
    case Failure::not_allowed:
      return fmt::format("{} is on no allowed subnet; name its subnet with --allow, or with `allow` in a file", peer);
    case Failure::own_address:
      return fmt::format("{} is this port's own address; give the peer's", peer);
    case Failure::no_neighbour:
      return describe_silence(cm_id.path.destination, notice.gateway);
    case Failure::port_in_use:
      return fmt::format("port {} already has a listener; choose another", notice.port);
    case Failure::rejected:
      return describe_rejection(cm_id, notice.reject_reason);
    case Failure::left_waiting:
      return fmt::format("the request of {} expired; accept or reject each within {:g} s", peer,
                         to_seconds(control::ConnectionManager::application_timeout));
    case Failure::no_answer:
      return fmt::format("no answer from the connection manager at {}; check that an RDMA stack is running there",
                         peer);
    case Failure::too_many:
      return "this device has too many connections or lookups; close some first";
  }
  return {};
}

}  // namespace uroce::api
