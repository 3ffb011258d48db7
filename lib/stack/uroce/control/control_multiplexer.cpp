#include "control_multiplexer.hpp"

namespace uroce::control {
namespace {

/// The plane knows a client's handle with the client's index above it.
constexpr int client_shift = 48;
constexpr std::uint64_t own_bits = (std::uint64_t{1} << client_shift) - 1;

Handle plane_handle(std::size_t client, Handle own) {
  return Handle{(std::uint64_t{client} << client_shift) | (static_cast<std::uint64_t>(own) & own_bits)};
}

bool is_incoming(Handle handle) { return static_cast<std::uint64_t>(handle) >= first_incoming_handle; }

}  // namespace

void ControlMultiplexer::on_request(std::size_t client, Request request, Time now) {
  last_active_ = client;
  const Owner owner{client, request.handle};
  if (is_incoming(request.handle)) {
    const auto found = incoming_.find(request.handle);
    if (found != incoming_.end() && found->second.listener.client == client) plane_.on_request(request, now);
  } else if (request.kind == Request::Kind::listen || request.kind == Request::Kind::bind) {
    listen(owner, request, now);
  } else if (request.kind != Request::Kind::close || !stop_listening(owner, now)) {
    request.handle = plane_handle(client, request.handle);
    // A shared listener outlives its first member, and keeps that one's handle.
    if (request.kind == Request::Kind::listen_on_bound || !listeners_.contains(request.handle))
      plane_.on_request(request, now);
  }
  distribute_outbox();
}

void ControlMultiplexer::on_frame(std::size_t client, std::uint16_t link, Bytes frame, Time now) {
  last_active_ = client;
  plane_.on_frame(link, frame, now);
  distribute_outbox();
}

Time ControlMultiplexer::poll(Time now) {
  const Time due = plane_.poll(now);
  distribute_outbox();
  return due;
}

void ControlMultiplexer::listen(const Owner& owner, Request request, Time now) {
  const auto joinable = [&](const auto& entry) {
    const Listener& listener = entry.second;
    return listener.shared && listener.space == request.space && listener.port == request.port &&
           std::ranges::none_of(listener.members, [&](auto& member) { return member.owner.client == owner.client; });
  };
  if (const auto found = request.shared ? std::ranges::find_if(listeners_, joinable) : listeners_.end();
      found != listeners_.end()) {
    found->second.members.push_back({owner});
    memberships_[owner] = found->first;
    outbox(owner.client)
        .notices.push_back({.kind = Notice::Kind::listening, .handle = owner.handle, .port = request.port});
    return;
  }
  request.handle = plane_handle(owner.client, owner.handle);
  plane_.on_request(request, now);
  // The plane answers a listener at once.
  const Notice& answer = plane_.outbox().notices.back();
  if (answer.failure != Failure::none) return;
  listeners_[request.handle] = {request.space, answer.port, request.shared, {{owner}}};
  memberships_[owner] = request.handle;
}

bool ControlMultiplexer::stop_listening(const Owner& owner, Time now) {
  const auto membership = memberships_.extract(owner);
  if (!membership) return false;
  std::vector<Member>& members = listeners_.at(membership.mapped()).members;
  std::erase_if(members, [&](const Member& member) { return member.owner == owner; });
  if (members.empty()) {
    listeners_.erase(membership.mapped());
    plane_.on_request({.kind = Request::Kind::close, .handle = membership.mapped()}, now);
  }
  return true;
}

/// Each member gets one request per round. Within a round, the one on whose queue the request arrived goes first: over
/// a memory link the connection's other frames will arrive there too.
ControlMultiplexer::Owner ControlMultiplexer::choose_member(Listener& listener) const {
  if (std::ranges::all_of(listener.members, &Member::had_turn))
    for (Member& member : listener.members) member.had_turn = false;
  Member& chosen = *std::ranges::min_element(listener.members, {}, [&](const Member& member) {
    return std::pair(member.had_turn, member.owner.client != last_active_);
  });
  chosen.had_turn = true;
  return chosen.owner;
}

void ControlMultiplexer::distribute_outbox() {
  auto& [frames, notices] = plane_.outbox();
  for (; !frames.empty(); frames.pop_front())
    outbox(last_active_).send(frames.front().link, std::move(frames.front().bytes));
  for (; !notices.empty(); notices.pop_front()) forward(notices.front());
}

void ControlMultiplexer::forward(Notice notice) {
  if (!is_incoming(notice.handle)) {
    const auto bits = static_cast<std::uint64_t>(notice.handle);
    notice.handle = Handle{bits & own_bits};
    outbox(bits >> client_shift).notices.push_back(notice);
    return;
  }
  if (notice.kind == Notice::Kind::requested)
    incoming_[notice.handle] = {choose_member(listeners_.at(notice.listener)), notice.offer.type == QpType::ud};
  const Incoming incoming = incoming_.at(notice.handle);
  notice.listener = incoming.listener.handle;
  outbox(incoming.listener.client).notices.push_back(notice);
  if (notice.kind == Notice::Kind::closed || (incoming.is_lookup && notice.kind == Notice::Kind::established))
    incoming_.erase(notice.handle);
}

}  // namespace uroce::control
