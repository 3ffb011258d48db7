// Binding and listening. Each device's connection manager has ports of its own, so a wildcard takes its port in all.
#include <fstream>

#include "cm_state.hpp"
#include "port_choice.hpp"

namespace uroce::verbs {
namespace {

/// Linux's net.rdma_ucm.max_backlog, which is also its default.
constexpr int longest_backlog = 1024;

bool keeps_to_own_family(const CmId& id) {
  if (id.only_own_family) return *id.only_own_family;
  return ip_in(id.route.addr.src_addr).is_v4() || std::ifstream("/proc/sys/net/ipv6/bindv6only").get() == '1';
}

bool is_own_address(Session& session, const IpAddress& address) {
  if (address.is_loopback() || session.port().addresses.holds(address)) return true;
  // The host may have gained it a moment ago.
  session.attachment().report_addresses();
  session.wait_for_daemon();
  return session.port().addresses.holds(address);
}

/// The devices on which an ID with this address has its port.
std::vector<Session*> devices_for(DeviceSet& devices, const IpAddress& address) {
  std::vector<Session*> sessions;
  if (address.is_zero()) {
    for (PortIndex port = 0, count = devices.count_ports(); port < count; ++port)
      sessions.push_back(&devices.attach(port));
  } else {
    sessions.push_back(&devices.attach(port_with(devices, address)));
    require(is_own_address(*sessions.front(), address), "the address is not this host's", EADDRNOTAVAIL);
  }
  return sessions;
}

void on_peers_request(CmId& listener, Session& session, const control::Notice& request) {
  // The daemon's backlog leaves out requests whose callers have given up.
  if (listener.unread_requests >= 2 * listener.bindings.size() * longest_backlog) {
    session.submit({.kind = control::Request::Kind::close, .handle = request.handle});
    return;
  }
  ++listener.unread_requests;
  take_request(listener, session, request);
}

/// Asks one device's connection manager to bind or to listen, and returns its answer.
control::Notice ask_for_port(CmId& id, Session& session, control::Request request) {
  request.path.source = ip_in(id.route.addr.src_addr);
  request.only_own_family = keeps_to_own_family(id);
  // The program may be held up between the daemon's answer and a first request, so one handler takes both.
  const auto answer = std::make_shared<std::optional<control::Notice>>();
  session.expect(request.handle, [&id, &session, answer](const control::Notice& notice) {
    if (notice.kind == control::Notice::Kind::requested)
      on_peers_request(id, session, notice);
    else
      *answer = notice;
  });
  session.submit(request);
  id.devices.wait_until([&] { return *answer || !session.has_daemon(); });
  session.require_daemon();
  const control::Notice notice = answer->value_or(control::Notice{});
  if (notice.kind == control::Notice::Kind::closed) session.forget(request.handle);
  return notice;
}

[[noreturn]] void refuse_port(const CmId& id, const control::Notice& refusal) {
  require(refusal.failure == control::Failure::port_in_use, "the program has too many IDs", ENOMEM);
  // Linux tells these two apart.
  require(!ip_in(id.route.addr.src_addr).is_zero() && !refusal.path.source.is_zero(),
          "another ID has the port, and one of the two wants it on all addresses", EADDRNOTAVAIL);
  refuse(EADDRINUSE, "another ID has the port on that address");
}

/// Takes the port on all of the devices or on none, and returns the last answer. With 0, the first device chooses it.
control::Notice bind_on(CmId& id, std::span<Session* const> sessions, std::uint16_t port) {
  control::Notice answer{.port = port};
  for (Session* session : sessions) {
    const control::Handle handle = session->fresh_handle();
    answer = ask_for_port(id, *session,
                          {.kind = control::Request::Kind::bind,
                           .handle = handle,
                           .space = static_cast<PortSpace>(id.ps),
                           .port = answer.port,
                           .reuses_address = id.reuses_address});
    if (answer.failure != control::Failure::none) {
      unbind_port(id);
      break;
    }
    id.bindings.push_back({session, handle});
  }
  return answer;
}

/// For an ID that listens on only some of its devices. Only giving up the port ends the listening.
void bind_anew(CmId& id) {
  unbind_port(id);
  const std::vector<Session*> sessions = devices_for(id.devices, ip_in(id.route.addr.src_addr));
  if (bind_on(id, sessions, id.bound_port).failure != control::Failure::none) id.state = CmId::State::idle;
}

void listen_on(CmId& id, int backlog) {
  if (id.state == CmId::State::idle) bind_id(id, {AF_INET, {}});
  require(id.state == CmId::State::bound, "only a bound ID can listen");
  const std::uint32_t room = backlog > 0 ? std::min(backlog, longest_backlog) : longest_backlog;
  for (std::size_t index = 0; index < id.bindings.size(); ++index) {
    const auto [session, handle] = id.bindings[index];
    const control::Notice answer = ask_for_port(
        id, *session, {.kind = control::Request::Kind::listen_on_bound, .handle = handle, .backlog = room});
    if (answer.failure == control::Failure::none) continue;
    if (index != 0) bind_anew(id);
    refuse_port(id, answer);
  }
  id.state = CmId::State::listening;
}

}  // namespace

void bind_id(CmId& id, const sockaddr& address) {
  constexpr int most_tries = 100;
  require(id.state == CmId::State::idle, "the ID is bound already");
  const IpAddress ip = ip_in(address);
  const std::vector<Session*> sessions = devices_for(id.devices, ip);
  sockaddr_storage& source = id.route.addr.src_storage = copy_of(address);
  const std::uint16_t wanted = be16toh(port_in(source));
  control::Notice answer = bind_on(id, sessions, wanted);
  // A port that is free on the first device may be taken on another.
  for (int tries = 1; wanted == 0 && answer.failure == control::Failure::port_in_use && tries < most_tries; ++tries)
    answer = bind_on(id, sessions, 0);
  if (answer.failure != control::Failure::none) refuse_port(id, answer);
  id.bound_port = answer.port;
  port_in(source) = htobe16(id.bound_port);
  id.state = CmId::State::bound;
  if (ip.is_zero()) return;
  id.session = sessions.front();
  put_on_device(id);
}

void unbind_port(CmId& id) {
  for (const auto& [session, handle] : std::exchange(id.bindings, {})) {
    session->submit({.kind = control::Request::Kind::close, .handle = handle});
    session->forget(handle);
  }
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

}  // extern "C"
}  // namespace uroce::verbs
