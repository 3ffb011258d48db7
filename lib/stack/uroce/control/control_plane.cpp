#include "control_plane.hpp"

#include <uroce/control/neighbours.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::control {
namespace {

/// A group needs no neighbour, only an address to send from.
Route route_to_group(const Interface& interface, const IpAddress& group) {
  for (const Subnet& subnet : interface.subnets)
    if (subnet.address.is_v4() == group.is_v4()) return {.source = subnet.address, .next_hop = group.multicast_mac()};
  return {.failure = Failure::no_route};
}

}  // namespace

void ControlPlane::add_interface(const Interface& interface, std::unique_ptr<Router> router) {
  if (!router) router = std::make_unique<Neighbours>(interface, interfaces_.size(), outbox_);
  interfaces_.push_back(interface);
  routers_.push_back(std::move(router));
}

void ControlPlane::on_request(const Request& request, Time now) {
  if (request.kind == Request::Kind::resolve)
    lookups_[request.path.destination].push_back(request.handle);
  else
    connections_.on_request(request, now);
}

void ControlPlane::on_frame(std::uint16_t link, Bytes frame, Time now) {
  wire::Packet packet;
  const Fault fault = wire::parse_frame(frame, packet);
  if (fault.reason == Drop::not_roce) routers_.at(link)->on_frame(packet.ethernet, now);
  if (fault || wire::check_cm_packet(packet.headers, packet.payload)) return;

  Path from = packet.return_path(link);
  from.source_mac = interfaces_.at(link).mac;
  const bool can_answer = !from.destination.is_zero() && !from.destination.is_multicast() &&
                          from.destination.is_v4() == from.source.is_v4() && !from.destination_mac.is_multicast() &&
                          !from.is_local();
  if (const auto message = wire::parse_cm(packet.payload); message && can_answer)
    connections_.on_message(*message, from, now);
}

Time ControlPlane::poll(Time now) {
  Time deadline = connections_.poll(now);
  std::erase_if(lookups_, [&](const auto& lookup) {
    Notice notice;
    const Time ask_again = resolve(lookup.first, notice, now);
    deadline = std::min(deadline, ask_again);
    if (ask_again != never) return false;
    for (const Handle handle : lookup.second) {
      notice.handle = handle;
      outbox_.notices.push_back(notice);
    }
    return true;
  });
  return deadline;
}

Time ControlPlane::resolve(const IpAddress& destination, Notice& notice, Time now) {
  notice.failure = Failure::no_route;
  // The link whose subnet has the destination comes before another's gateway.
  const auto nearest = std::ranges::find_if(interfaces_, [&](const Interface& interface) {
    return std::ranges::any_of(interface.subnets, [&](const Subnet& subnet) { return subnet.contains(destination); });
  });
  for (std::size_t tried = 0; tried < interfaces_.size() && notice.failure == Failure::no_route; ++tried) {
    const std::size_t link = (nearest - interfaces_.begin() + tried) % interfaces_.size();
    const Interface& interface = interfaces_[link];
    Route route{.failure = Failure::own_address};
    if (destination.is_multicast())
      route = route_to_group(interface, destination);
    else if (!interface.holds(destination))
      route = routers_[link]->find(destination, now);
    if (route.ask_again != never) return route.ask_again;

    notice.kind = route.failure == Failure::none ? Notice::Kind::resolved : Notice::Kind::closed;
    notice.failure = route.failure;
    notice.gateway = route.gateway;
    notice.path = {.link = static_cast<std::uint16_t>(link),
                   .source_mac = interface.mac,
                   .destination_mac = route.next_hop,
                   .vlan = interface.vlan,
                   .source = route.source,
                   .destination = destination};
  }
  return never;
}

}  // namespace uroce::control
