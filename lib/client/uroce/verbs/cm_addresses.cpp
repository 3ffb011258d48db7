// Binding, listening and resolving.
#include <uroce/attach/host_addresses.hpp>

#include "cm_state.hpp"
#include "paths.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

using IdState = CmId::State;

/// Fixed, because the daemon starts listening at `rdma_bind_addr`, before `rdma_listen` gives the program's backlog.
constexpr std::uint32_t daemon_backlog = 1024;

IpAddress ip_in(const sockaddr& address) {
  const std::optional<IpAddress> ip = attach::address_in(&address);
  if (!ip) refuse(EAFNOSUPPORT, "the address must be IPv4 or IPv6");
  return attach::canonical(*ip);
}

sockaddr_storage copy_of(const sockaddr& address) {
  sockaddr_storage copy{};
  std::memcpy(&copy, &address, address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return copy;
}

/// An ID with an IPv6 address sees IPv4 peers as mapped addresses.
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

bool covers(const CmId& id, const IpAddress& address) {
  const IpAddress bound = ip_in(id.route.addr.src_addr);
  if (!bound.is_zero()) return bound == address;
  return bound.is_v4() == address.is_v4() || (!bound.is_v4() && !id.only_own_family);
}

bool overlap(const CmId& one, const CmId& other) {
  return covers(one, ip_in(other.route.addr.src_addr)) || covers(other, ip_in(one.route.addr.src_addr));
}

BoundPort& port_of(CmId& id) { return cm_of(id.session).ports.at({id.ps, id.bound_port.value_or(0)}); }

void offer_request(Session& session, BoundPort& port, const control::Notice& request) {
  const auto is_for = [&](const CmId* id, IdState state) {
    return id->state == state && covers(*id, request.path.source);
  };
  const auto listener = std::ranges::find_if(port.ids, [&](const CmId* id) { return is_for(id, IdState::listening); });
  // The daemon's backlog leaves out requests whose callers have given up.
  if (listener != port.ids.end() && (*listener)->unread_requests < 2 * std::size_t{daemon_backlog}) {
    ++(*listener)->unread_requests;
    take_request(**listener, request);
  } else if (port.awaits_first_id ||
             std::ranges::any_of(port.ids, [&](const CmId* id) { return is_for(id, IdState::bound); })) {
    // Some programs tell their peer the port before they listen on it.
    port.held.push_back(request);
    session.expect(request.handle, [&session, &port](const control::Notice& closed) {
      session.forget(closed.handle);
      std::erase_if(port.held, [&](const control::Notice& held) { return held.handle == closed.handle; });
    });
  } else {
    session.submit({.kind = control::Request::Kind::close, .handle = request.handle});
  }
}

void offer_held_requests(Session& session, BoundPort& port) {
  for (const control::Notice& request : std::exchange(port.held, {})) {
    session.forget(request.handle);
    offer_request(session, port, request);
  }
}

std::uint16_t reserve_port(Session& session, rdma_port_space space, std::uint16_t wanted) {
  // The program may be held up between the daemon's answer and a first request, so one handler takes both.
  const control::Handle handle = session.fresh_handle();
  const auto answer = std::make_shared<std::optional<control::Notice>>();
  session.expect(handle, [&session, space, answer](const control::Notice& notice) {
    if (!*answer) *answer = notice;
    if (notice.kind == control::Notice::Kind::listening)
      cm_of(session).ports[{space, notice.port}].handle = notice.handle;
    if (notice.kind == control::Notice::Kind::requested)
      offer_request(session, cm_of(session).ports.at({space, (*answer)->port}), notice);
  });
  session.submit({.kind = control::Request::Kind::listen,
                  .handle = handle,
                  .space = static_cast<PortSpace>(space),
                  .port = wanted,
                  .backlog = daemon_backlog});
  session.wait_until([&] { return *answer || !session.has_daemon(); });
  const control::Notice notice = answer->value_or(control::Notice{});
  if (notice.kind == control::Notice::Kind::listening) return notice.port;
  session.forget(handle);
  session.require_daemon();
  refuse(EADDRINUSE, "another program has the port");
}

void bind_id(CmId& id, const sockaddr& address) {
  require(id.state == IdState::idle, "the ID is bound already");
  const IpAddress ip = ip_in(address);
  require(ip.is_zero() || id.session.port().addresses.holds(ip), "the address is not this host's", EADDRNOTAVAIL);
  id.route.addr.src_storage = copy_of(address);
  std::uint16_t number = be16toh(port_in(id.route.addr.src_storage));
  auto& ports = cm_of(id.session).ports;
  if (!ports.contains({id.ps, number})) number = reserve_port(id.session, id.ps, number);

  BoundPort& port = ports.at({id.ps, number});
  for (const CmId* other : port.ids)
    require(!overlap(id, *other) || (id.reuses_address && other->reuses_address && other->state != IdState::listening),
            "another ID has the port", EADDRINUSE);
  port.ids.push_back(&id);
  port.awaits_first_id = false;
  id.bound_port = number;
  port_in(id.route.addr.src_storage) = htobe16(number);
  id.state = IdState::bound;
  if (!ip.is_zero()) put_on_device(id);
}

void on_path(CmId& id, Path path) {
  sockaddr_storage& source = id.route.addr.src_storage;
  const bool has_source = source.ss_family != AF_UNSPEC && !ip_in(id.route.addr.src_addr).is_zero();
  if (has_source) path.source = ip_in(id.route.addr.src_addr);
  if (!can_send_from(id.session, path, path.source)) {
    id.state = id.bound_port ? IdState::bound : IdState::idle;
    raise_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
    return;
  }
  id.path = path;
  id.state = IdState::resolved;
  // The daemon tells connections apart by their IDs, so a port that nobody asked for needs no reserving.
  set_addresses(id, id.bound_port.value_or(0x8000 | system_entropy()()), be16toh(port_in(id.route.addr.dst_storage)));
  raise_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

void resolve_id(CmId& id, const sockaddr* source, const sockaddr& destination) {
  require(id.state == IdState::idle || id.state == IdState::bound, "the ID is past resolving its address");
  IpAddress peer = ip_in(destination);
  if (peer.is_zero()) peer = attach::loopback_address(peer.is_v4());
  if (source != nullptr && source->sa_family != AF_UNSPEC && id.state == IdState::idle) bind_id(id, *source);
  require(!id.bound_port || id.route.addr.src_addr.sa_family == destination.sa_family,
          "the addresses are of two families");
  id.route.addr.dst_storage = copy_of(destination);
  if (const std::optional<Path> known = known_path(id.session, peer)) {
    on_path(id, *known);
    return;
  }
  id.state = IdState::resolving;
  const control::Handle handle = id.handle.emplace(id.session.fresh_handle());
  id.session.expect(handle, [&id](const control::Notice& answer) {
    id.session.forget(answer.handle);
    id.handle.reset();
    id.state = id.bound_port ? IdState::bound : IdState::idle;
    if (answer.kind == control::Notice::Kind::resolved)
      on_path(id, answer.path);
    else
      raise_event(id, RDMA_CM_EVENT_ADDR_ERROR,
                  answer.failure == control::Failure::no_neighbour ? -ETIMEDOUT : -ENETUNREACH);
  });
  id.session.submit({.handle = handle, .path = {.destination = peer}});
}

}  // namespace

void put_on_device(CmId& id) {
  id.verbs = cm_of(id.session).context;
  if (id.pd == nullptr) id.pd = cm_of(id.session).default_pd;
  id.port_num = only_port;
  id.route.addr.addr.ibaddr.sgid = gid_of(ip_in(id.route.addr.src_addr));
  id.route.addr.addr.ibaddr.pkey = htobe16(wire::default_pkey);
}

void set_addresses(CmId& id, std::uint16_t source_port, std::uint16_t destination_port) {
  rdma_addr& addresses = id.route.addr;
  const sa_family_t family = addresses.dst_addr.sa_family;
  addresses.src_storage = socket_address(id.path.source, source_port, family);
  addresses.dst_storage = socket_address(id.path.destination, destination_port, family);
  addresses.addr.ibaddr.dgid = gid_of(id.path.destination);
  put_on_device(id);
}

void set_route(CmId& id) {
  constexpr std::uint8_t exactly = 2;
  ibv_sa_path_rec& record = id.path_record;
  record.dgid = gid_of(id.path.destination);
  record.sgid = gid_of(id.path.source);
  record.flow_label = htobe32(id.path.flow_label);
  record.hop_limit = id.path.hop_limit;
  record.traffic_class = id.path.traffic_class;
  record.reversible = record.numb_path = 1;
  record.pkey = htobe16(wire::default_pkey);
  record.mtu_selector = record.rate_selector = record.packet_life_time_selector = exactly;
  record.mtu = verbs_mtu_of(active_mtu(id.session));
  record.rate = IBV_RATE_100_GBPS;
  record.packet_life_time = 16;
  id.route.path_rec = &record;
  id.route.num_paths = 1;
}

void unbind_port(CmId& id) {
  if (!id.bound_port) return;
  BoundPort& port = port_of(id);
  std::erase(port.ids, &id);
  // This comes first, so that the daemon does not treat the held requests as refused.
  if (port.ids.empty()) id.session.submit({.kind = control::Request::Kind::close, .handle = port.handle});
  offer_held_requests(id.session, port);
  if (!port.ids.empty()) return;
  id.session.forget(port.handle);
  cm_of(id.session).ports.erase({id.ps, *id.bound_port});
}

extern "C" {

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return on_id(id, [&](CmId& bound) {
    require(addr != nullptr, "the address is null");
    bind_id(bound, *addr);
  });
}

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  return on_id(id, [](CmId& listener) {
    if (listener.state == IdState::idle) bind_id(listener, {AF_INET, {}});
    require(listener.state == IdState::bound, "only a bound ID can listen");
    BoundPort& port = port_of(listener);
    for (const CmId* other : port.ids)
      require(other->state != IdState::listening || !overlap(listener, *other), "another ID listens there", EADDRINUSE);
    listener.state = IdState::listening;
    offer_held_requests(listener.session, port);
  });
}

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
