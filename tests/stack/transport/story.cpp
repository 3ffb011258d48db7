#include "story.hpp"

namespace uroce::test {

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

Story::Story(QpType of) : type(of) {
  attributes.dest_qp = peer_qp;
  start();
}

void Story::start() {
  region.reset();
  node = std::make_unique<Node>(link, attributes.path, settings, control_sink);
  region = std::make_unique<Region>(node->keys(), node->domain, region_bytes, region_access, region_options);
  qp = &node->create_qp(own_qp, type, capacity);
  node->bring_up(*qp, attributes);
  link.sent.clear();
  requests_ = receives_ = 0;
  drops_seen_ = {};
}

Qp& Story::add_qp(std::uint32_t number, std::shared_ptr<transport::ReceiveQueue> srq) {
  Qp& added = node->create_qp(number, type, capacity, std::move(srq));
  QpAttributes own = attributes;
  own.dest_qp = number + peer_qp - own_qp;
  node->bring_up(added, own);
  return added;
}

void Story::post(SendRequest request) {
  if (request.id == 0) request.id = ++requests_;
  EXPECT_EQ(node->engine.post(*qp, request), PostResult::ok);
}

void Story::post(Opcode opcode, std::uint32_t size) {
  post({.opcode = opcode, .local = region->sge(0, size), .remote = far});
}

void Story::post_receives(std::uint32_t count, std::uint32_t size) {
  for (; count > 0; --count, ++receives_)
    EXPECT_EQ(qp->post(ReceiveRequest{receives_ + 1, region->sge(receives_ * 4096 % region_bytes, size)}),
              PostResult::ok);
}

ByteVector Story::frame_of(Incoming incoming) const {
  if (incoming.dest_qp == 0) incoming.dest_qp = own_qp;
  if (wire::service_of(incoming.opcode) == wire::Service::rc)
    incoming.opcode = wire::opcode_in(service_of(type), incoming.opcode);
  if (!is_xrc(type)) incoming.source_qp = peer_qp;
  return wire::make_frame(reversed(attributes.path), incoming, incoming.payload);
}

void Story::receive_burst(const std::vector<Incoming>& burst) {
  wait(0s);
  for (const Incoming& incoming : burst) link.arriving.push_back(frame_of(incoming));
  wait(0s);
}

void Story::receive_frame(ByteVector frame) {
  wait(0s);
  link.arriving.push_back(std::move(frame));
  wait(0s);
}

void Story::wait(Duration duration) {
  const Time end = now + duration;
  for (Time next = now; next <= end; next = node->engine.poll(now)) now = std::max(now, next);
  now = end;
}

std::vector<Seen> Story::sent() {
  wait(0s);
  std::vector<Seen> seen;
  for (ByteVector& frame : std::exchange(link.sent, {})) seen.emplace_back(std::move(frame));
  return seen;
}

std::vector<std::uint32_t> Story::sent_psns() {
  std::vector<std::uint32_t> psns;
  for (const Seen& seen : sent()) psns.push_back(seen.psn.value());
  return psns;
}

std::vector<Completion> Story::completions() {
  wait(0s);
  return node->completions();
}

std::vector<Event> Story::events() {
  wait(0s);
  const std::deque<Event> raised = std::exchange(node->environment().events, {});
  return {raised.begin(), raised.end()};
}

/// From the counters, so in the order of the reasons and not of the frames.
std::vector<Drop> Story::drops() {
  std::vector<Drop> reasons;
  for (std::size_t reason = 0; reason < drop_reason_count; ++reason)
    for (; drops_seen_[reason] < counters().drops[reason]; ++drops_seen_[reason])
      reasons.push_back(static_cast<Drop>(reason));
  return reasons;
}

std::string Story::last_drop() {
  const Ring<DropRecord>& recent = node->environment().recent_drops;
  return recent.empty() ? "none" : recent[recent.end_index() - 1].to_string();
}

}  // namespace uroce::test
