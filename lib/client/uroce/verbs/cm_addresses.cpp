// Binding, listening and resolving.
#include <fstream>

#include <uroce/attach/host_addresses.hpp>

#include "cm_state.hpp"
#include "paths.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

using IdState = CmId::State;

/// Linux's net.rdma_ucm.max_backlog, which is also its default.
constexpr int longest_backlog = 1024;

IpAddress ip_in(const sockaddr& address) {
  const std::optional<IpAddress> ip = attach::address_in(&address);
  if (!ip) refuse(EAFNOSUPPORT, "the address must be IPv4 or IPv6");
  return *ip;
}

sockaddr_storage copy_of(const sockaddr& address) {
  sockaddr_storage copy{};
  std::memcpy(&copy, &address, address.sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return copy;
}

bool keeps_to_own_family(const CmId& id) {
  if (id.only_own_family) return *id.only_own_family;
  return ip_in(id.route.addr.src_addr).is_v4() || std::ifstream("/proc/sys/net/ipv6/bindv6only").get() == '1';
}

bool is_own_address(Session& session, const IpAddress& address) {
  if (address.is_zero() || address.is_loopback() || session.port().addresses.holds(address)) return true;
  // The host may have gained it a moment ago.
  session.attachment().report_addresses();
  session.wait_for_daemon();
  return session.port().addresses.holds(address);
}

void on_peers_request(CmId& listener, const control::Notice& request) {
  // The daemon's backlog leaves out requests whose callers have given up.
  if (listener.unread_requests == 2 * std::size_t{longest_backlog}) {
    listener.session.submit({.kind = control::Request::Kind::close, .handle = request.handle});
    return;
  }
  ++listener.unread_requests;
  take_request(listener, request);
}

/// Asks the daemon to bind or to listen, and returns the port.
std::uint16_t ask_for_port(CmId& id, control::Request request) {
  Session& session = id.session;
  request.path.source = ip_in(id.route.addr.src_addr);
  request.only_own_family = keeps_to_own_family(id);
  // The program may be held up between the daemon's answer and a first request, so one handler takes both.
  const auto answer = std::make_shared<std::optional<control::Notice>>();
  session.expect(request.handle, [&id, answer](const control::Notice& notice) {
    if (notice.kind == control::Notice::Kind::requested)
      on_peers_request(id, notice);
    else
      *answer = notice;
  });
  session.submit(request);
  session.wait_until([&] { return *answer || !session.has_daemon(); });
  session.require_daemon();
  const control::Notice notice = answer->value_or(control::Notice{});
  if (notice.failure == control::Failure::none) return notice.port;
  if (notice.kind == control::Notice::Kind::closed) session.forget(request.handle);
  require(notice.failure == control::Failure::port_in_use, "the program has too many IDs", ENOMEM);
  // Linux tells these two apart.
  require(!request.path.source.is_zero() && !notice.path.source.is_zero(),
          "another ID has the port, and one of the two wants it on all addresses", EADDRNOTAVAIL);
  refuse(EADDRINUSE, "another ID has the port on that address");
}

void bind_id(CmId& id, const sockaddr& address) {
  require(id.state == IdState::idle, "the ID is bound already");
  const IpAddress ip = ip_in(address);
  require(is_own_address(id.session, ip), "the address is not this host's", EADDRNOTAVAIL);
  sockaddr_storage& source = id.route.addr.src_storage = copy_of(address);
  const control::Handle handle = id.session.fresh_handle();
  id.bound_port = ask_for_port(id, {.kind = control::Request::Kind::bind,
                                    .handle = handle,
                                    .space = static_cast<PortSpace>(id.ps),
                                    .port = be16toh(port_in(source)),
                                    .reuses_address = id.reuses_address});
  id.binding = handle;
  port_in(source) = htobe16(id.bound_port);
  id.state = IdState::bound;
  if (!ip.is_zero()) put_on_device(id);
}

void listen_on(CmId& id, int backlog) {
  if (id.state == IdState::idle) bind_id(id, {AF_INET, {}});
  if (id.state != IdState::bound || !id.binding) refuse(EINVAL, "only a bound ID can listen");
  const std::uint32_t room = backlog > 0 ? std::min(backlog, longest_backlog) : longest_backlog;
  ask_for_port(id, {.kind = control::Request::Kind::listen_on_bound, .handle = *id.binding, .backlog = room});
  id.state = IdState::listening;
}

void on_path(CmId& id, Path path) {
  if (id.binding && !ip_in(id.route.addr.src_addr).is_zero()) path.source = ip_in(id.route.addr.src_addr);
  if (!can_send_from(id.session, path, path.source)) {
    id.state = id.binding ? IdState::bound : IdState::idle;
    raise_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
    return;
  }
  id.path = path;
  id.state = IdState::resolved;
  // The daemon tells connections apart by their IDs, so a port that nobody asked for needs no reserving.
  set_addresses(id, id.binding ? id.bound_port : 0x8000 | system_entropy()(),
                be16toh(port_in(id.route.addr.dst_storage)));
  raise_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

void resolve_id(CmId& id, const sockaddr* source, const sockaddr& destination) {
  require(id.state == IdState::idle || id.state == IdState::bound, "the ID is past resolving its address");
  IpAddress peer = ip_in(destination);
  if (peer.is_zero()) peer = attach::loopback_address(peer.is_v4());
  if (source != nullptr && source->sa_family != AF_UNSPEC && id.state == IdState::idle) bind_id(id, *source);
  require(!id.binding || id.route.addr.src_addr.sa_family == destination.sa_family,
          "the addresses are of two families");
  id.route.addr.dst_storage = copy_of(destination);
  if (std::optional<Path> known = known_path(id.session, peer)) {
    known->destination = peer;  // the addresses of 127.0.0.0/8 share a GID, but not their ports
    on_path(id, *known);
    return;
  }
  id.state = IdState::resolving;
  const control::Handle handle = id.handle.emplace(id.session.fresh_handle());
  id.session.expect(handle, [&id](const control::Notice& answer) {
    id.session.forget(answer.handle);
    id.handle.reset();
    id.state = id.binding ? IdState::bound : IdState::idle;
    if (answer.kind == control::Notice::Kind::resolved)
      on_path(id, answer.path);
    else
      raise_event(id, RDMA_CM_EVENT_ADDR_ERROR,
                  answer.failure == control::Failure::no_neighbour ? -ETIMEDOUT : -ENETUNREACH);
  });
  id.session.submit({.handle = handle, .path = {.destination = peer}});
}

}  // namespace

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
  id.verbs = cm_of(id.session).context;
  if (id.pd == nullptr) id.pd = cm_of(id.session).default_pd;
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
  record.mtu = verbs_mtu_of(active_mtu(id.session));
  record.rate = IBV_RATE_100_GBPS;
  record.packet_life_time = 16;
  id.route.path_rec = &record;
  id.route.num_paths = 1;
}

void unbind_port(CmId& id) {
  if (!id.binding) return;
  id.session.submit({.kind = control::Request::Kind::close, .handle = *id.binding});
  id.session.forget(*id.binding);
}

extern "C" {

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  return on_id(id, [&](CmId& bound) {
    require(addr != nullptr, "the address is null");
    bind_id(bound, *addr);
  });
}

int rdma_listen(rdma_cm_id* id, int backlog) {
  return on_id(id, [&](CmId& listener) { listen_on(listener, backlog); });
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
