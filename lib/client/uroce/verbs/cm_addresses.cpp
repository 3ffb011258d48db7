// An ID's addresses, and resolving them.
#include <uroce/attach/host_addresses.hpp>
#include <uroce/udp/host_addresses.hpp>

#include "cm_state.hpp"
#include "paths.hpp"
#include "port_choice.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

using IdState = CmId::State;

void report_address_error(CmId& id, int error) {
  id.state = id.bindings.empty() ? IdState::idle : IdState::bound;
  raise_event(id, RDMA_CM_EVENT_ADDR_ERROR, -error);
}

void on_path(CmId& id, Path path) {
  const bool is_bound = !id.bindings.empty();
  if (is_bound && !ip_in(id.route.addr.src_addr).is_zero()) path.source = ip_in(id.route.addr.src_addr);
  if (!can_send_from(*id.session, path, path.source)) {
    report_address_error(id, ENETUNREACH);
    return;
  }
  id.path = path;
  id.state = IdState::resolved;
  // The daemon tells connections apart by their IDs, so a port that nobody asked for needs no reserving.
  set_addresses(id, is_bound ? id.bound_port : 0x8000 | system_entropy()(),
                be16toh(port_in(id.route.addr.dst_storage)));
  raise_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

/// Asks the devices in turn, until one finds the way.
void resolve_through(CmId& id, const IpAddress& peer, std::vector<PortIndex> ports) {
  Session& session = id.devices.attach(ports.front());
  id.session = &session;
  if (std::optional<Path> known = known_path(session, peer)) {
    known->destination = peer;  // the addresses of 127.0.0.0/8 share a GID, but not their ports
    on_path(id, *known);
    return;
  }
  ports.erase(ports.begin());
  id.state = IdState::resolving;
  const control::Handle handle = id.handle.emplace(session.fresh_handle());
  session.expect(handle, [&id, peer, rest = std::move(ports)](const control::Notice& answer) {
    id.session->forget(answer.handle);
    id.handle.reset();
    if (answer.kind == control::Notice::Kind::resolved)
      on_path(id, answer.path);
    else if (rest.empty() || guarded([&] { resolve_through(id, peer, rest); }, "rdma_resolve_addr") != 0)
      report_address_error(id, answer.failure == control::Failure::no_neighbour ? ETIMEDOUT : ENETUNREACH);
  });
  session.submit({.handle = handle, .path = {.destination = peer}});
}

void resolve_id(CmId& id, const sockaddr* source, const sockaddr& destination) {
  require(id.state == IdState::idle || id.state == IdState::bound, "the ID is past resolving its address");
  IpAddress peer = ip_in(destination);
  if (peer.is_zero()) peer = attach::loopback_address(peer.is_v4());
  if (source != nullptr && source->sa_family != AF_UNSPEC && id.state == IdState::idle) bind_id(id, *source);
  require(id.bindings.empty() || id.route.addr.src_addr.sa_family == destination.sa_family,
          "the addresses are of two families");
  id.route.addr.dst_storage = copy_of(destination);
  resolve_through(id, peer,
                  id.verbs != nullptr ? std::vector{id.session->port().index} : ports_towards(id.devices, peer));
}

}  // namespace

IpAddress ip_in(const sockaddr& address) {
  const std::optional<IpAddress> ip = udp::address_in(&address);
  if (!ip) refuse(EAFNOSUPPORT, "the address must be IPv4 or IPv6");
  return *ip;
}

sockaddr_storage copy_of(const sockaddr& address) {
  sockaddr_storage copy{};
  std::memcpy(&copy, &address, address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return copy;
}

sockaddr_storage socket_address(const IpAddress& address, std::uint16_t port, sa_family_t family) {
  sockaddr_storage made{};
  made.ss_family = address.is_v4() && family != AF_INET6 ? AF_INET : AF_INET6;
  if (made.ss_family == AF_INET)
    std::memcpy(&reinterpret_cast<sockaddr_in&>(made).sin_addr, address.on_wire().data(), sizeof(in_addr));
  else
    std::memcpy(&reinterpret_cast<sockaddr_in6&>(made).sin6_addr, address.bytes.data(), sizeof(in6_addr));
  port_in(made) = htobe16(port);
  return made;
}

void put_on_device(CmId& id) {
  id.verbs = cm_of(*id.session).context;
  if (id.pd == nullptr) id.pd = cm_of(*id.session).default_pd;
  id.port_num = only_port;
  id.route.addr.addr.ibaddr.sgid = gid_of(attach::canonical(ip_in(id.route.addr.src_addr)));
  id.route.addr.addr.ibaddr.pkey = htobe16(wire::default_pkey);
}

void set_addresses(CmId& id, std::uint16_t source_port, std::uint16_t destination_port) {
  rdma_addr& addresses = id.route.addr;
  const sa_family_t family = addresses.dst_addr.sa_family;
  addresses.src_storage = socket_address(id.path.source, source_port, family);
  addresses.dst_storage = socket_address(id.path.destination, destination_port, family);
  addresses.addr.ibaddr.dgid = gid_of(attach::canonical(id.path.destination));
  put_on_device(id);
}

void set_route(CmId& id) {
  constexpr std::uint8_t exactly = 2;
  ibv_sa_path_rec& record = id.path_record;
  record.dgid = id.route.addr.addr.ibaddr.dgid;
  record.sgid = id.route.addr.addr.ibaddr.sgid;
  record.flow_label = htobe32(id.path.flow_label);
  record.hop_limit = id.path.hop_limit;
  record.traffic_class = id.path.traffic_class;
  record.reversible = record.numb_path = 1;
  record.pkey = htobe16(wire::default_pkey);
  record.mtu_selector = record.rate_selector = record.packet_life_time_selector = exactly;
  record.mtu = verbs_mtu_of(active_mtu(*id.session));
  record.rate = port_rate(*id.session).path_code;
  record.packet_life_time = 16;
  id.route.path_rec = &record;
  id.route.num_paths = 1;
}

extern "C" {

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  const int result = on_id(id, [&](CmId& asking) {
    require(dst_addr != nullptr, "the destination is null");
    resolve_id(asking, src_addr, *dst_addr);
  });
  return result != 0 ? result : await_event(id);
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  const int result = on_id(id, [](CmId& asking) {
    require(asking.state == IdState::resolved, "the address must be resolved first, and the route only once");
    asking.path.traffic_class = asking.type_of_service;
    asking.state = IdState::routed;
    set_route(asking);
    raise_event(asking, RDMA_CM_EVENT_ROUTE_RESOLVED);
  });
  return result != 0 ? result : await_event(id);
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return port_in(id->route.addr.src_storage); }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return port_in(id->route.addr.dst_storage); }

}  // extern "C"
}  // namespace uroce::verbs
