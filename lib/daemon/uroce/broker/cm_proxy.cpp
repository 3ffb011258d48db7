#include "cm_proxy.hpp"

#include <uroce/attach/host_addresses.hpp>

namespace uroce::broker {

using control::Handle;
using control::Notice;
using control::Request;

namespace {

// The control plane knows a program's handle with the program's serial above it.
constexpr int serial_shift = 32;

std::uint64_t bits_in(Handle handle) { return static_cast<std::uint64_t>(handle); }
bool came_from_peer(Handle handle) { return bits_in(handle) >= control::first_incoming_handle; }
Handle own_part(Handle handle) { return came_from_peer(handle) ? handle : Handle{bits_in(handle) & UINT32_MAX}; }
Handle shared_name(const Program& program, Handle own) {
  return came_from_peer(own) ? own : Handle{(std::uint64_t{program.serial} << serial_shift) | bits_in(own)};
}

/// A request is raw bytes from a program, so its bools and its PSN may hold invalid values.
bool sanitized(const bool& flag) { return *reinterpret_cast<const std::uint8_t*>(&flag) != 0; }

control::Offer sanitized(control::Offer offer) {
  offer.srq = sanitized(offer.srq);
  offer.psn = Psn(offer.psn.value());
  return offer;
}

bool fits(const control::Offer& offer, wire::CmKind message, std::size_t taken = 0) {
  return offer.private_data.size() + taken <= wire::private_data_room(message);
}

bool can_connect(const control::Offer& offer) {
  if (offer.type == QpType::ud) return fits(offer, wire::CmKind::sidr_req, wire::CmIpHeader::size);
  return (offer.type == QpType::rc || offer.type == QpType::uc || offer.type == QpType::xrc_initiator) &&
         wire::is_path_mtu(offer.path_mtu) && fits(offer, wire::CmKind::req, wire::CmIpHeader::size);
}

}  // namespace

bool CmProxy::on_request(Program& program, const Request& asked) {
  using enum Request::Kind;
  using enum Program::Use;
  Request request{.kind = asked.kind,
                  .handle = asked.handle,
                  .path = {.source = asked.path.source, .destination = asked.path.destination},
                  .space = asked.space,
                  .port = asked.port,
                  .backlog = asked.backlog,
                  .offer = sanitized(asked.offer),
                  .source_port = asked.source_port,
                  .local = true,
                  .only_own_family = sanitized(asked.only_own_family),
                  .reuses_address = sanitized(asked.reuses_address)};
  const control::Offer& offer = request.offer;
  if (request.kind == resolve && is_on_this_host(request.path.destination)) {
    resolve_locally(program, request);
    return true;
  }
  if (request.kind == resolve) return open(program, request, lookup);
  if (request.kind == listen || request.kind == bind) return open(program, request, listener);
  if (request.kind == connect)
    return can_connect(offer) && (offer.type == QpType::ud || program.owns(offer.qp)) &&
           take_path(program, asked.path, request.path) &&
           open(program, request, offer.type == QpType::ud ? datagram_service : connection);

  // An unknown handle is no error: the notice that closed it may not have reached the program yet.
  const auto found = program.handles.find(request.handle);
  if (found == program.handles.end() || found->second == lookup) return true;
  const bool is_service = found->second == datagram_service;
  if (request.kind == accept &&
      !(program.owns(offer.qp) && fits(offer, is_service ? wire::CmKind::sidr_rep : wire::CmKind::rep)))
    return false;
  if (request.kind == reject && !fits(offer, is_service ? wire::CmKind::sidr_rep : wire::CmKind::rej)) return false;
  if (request.kind == close && found->second == listener) program.handles.erase(found);
  request.handle = shared_name(program, request.handle);
  channel_.submit(request);
  return true;
}

bool CmProxy::open(Program& program, Request& request, Program::Use use) {
  if (bits_in(request.handle) > UINT32_MAX || program.handles.contains(request.handle)) return false;
  if (program.handles.size() >= max_handles) {
    program.send(Notice{.handle = request.handle, .failure = control::Failure::too_many});
    return true;
  }
  program.handles[request.handle] = use;
  users_[program.serial] = &program;
  request.handle = shared_name(program, request.handle);
  channel_.submit(request);
  return true;
}

bool CmProxy::is_on_this_host(const IpAddress& address) const {
  return address.is_loopback() || std::ranges::any_of(programs_, [&](const Program* one) {
           return one != nullptr && one->addresses.holds(address);
         });
}

void CmProxy::resolve_locally(Program& program, const Request& request) const {
  const IpAddress& destination = request.path.destination;
  // Only a daemon's first port has the loopback addresses.
  if (destination.is_loopback() && !program.addresses.holds(attach::canonical(destination))) {
    program.send(Notice{.handle = request.handle, .failure = control::Failure::no_route});
    return;
  }
  program.send(Notice{.kind = Notice::Kind::resolved,
                      .handle = request.handle,
                      .path = {.source_mac = port_.mac,
                               .destination_mac = port_.mac,
                               .vlan = port_.vlan,
                               .source = program.addresses.source_for(destination),
                               .destination = destination}});
}

bool CmProxy::take_path(const Program& program, const Path& asked, Path& path) const {
  path = asked;
  path.link = 0;
  path.source_mac = port_.mac;
  path.vlan = port_.vlan;
  path.version = asked.version == RoceVersion::v1 ? RoceVersion::v1 : RoceVersion::v2;
  path.flow_label &= 0xFFFFF;
  if (path.source.is_v4() != path.destination.is_v4() || path.destination.is_zero() || path.destination.is_multicast())
    return false;
  if (!path.is_local()) return port_.holds(path.source) && !path.destination_mac.is_multicast();
  // With no wire there is no other host to pose as, and the destination's program may just have ended.
  return program.addresses.holds(attach::canonical(path.source)) &&
         (!port_.has_wire() || program.addresses.holds(attach::canonical(path.destination)));
}

void CmProxy::on_notice(Notice notice) {
  using enum Notice::Kind;
  Program* program = nullptr;
  if (came_from_peer(notice.handle) && notice.kind != requested) {
    if (const auto found = incoming_.find(notice.handle); found != incoming_.end()) program = found->second;
  } else {
    const Handle named = notice.kind == requested ? notice.listener : notice.handle;
    if (const auto found = users_.find(bits_in(named) >> serial_shift); found != users_.end()) program = found->second;
  }
  // Remote peers must not be able to fill the socket of a program that is stopped.
  if (notice.kind == requested &&
      (program == nullptr || program->handles.size() >= max_handles || program->socket.waiting() >= 2 * max_backlog)) {
    channel_.submit({.kind = Request::Kind::close, .handle = notice.handle});
    return;
  }
  if (program == nullptr) return;

  notice.handle = own_part(notice.handle);
  notice.listener = own_part(notice.listener);
  if (notice.kind == requested) {
    incoming_[notice.handle] = program;
    program->handles[notice.handle] =
        notice.offer.type == QpType::ud ? Program::Use::datagram_service : Program::Use::connection;
  } else if (const auto found = program->handles.find(notice.handle); found != program->handles.end()) {
    if (notice.kind == closed || found->second == Program::Use::lookup ||
        found->second == Program::Use::datagram_service) {
      program->handles.erase(found);
      incoming_.erase(notice.handle);
    }
  }
  program->send(notice);
}

void CmProxy::on_gone(Program& program) {
  for (const auto& [handle, use] : program.handles) {
    if (use != Program::Use::lookup)
      channel_.submit({.kind = Request::Kind::close, .handle = shared_name(program, handle)});
    incoming_.erase(handle);
  }
  users_.erase(program.serial);
}

}  // namespace uroce::broker
