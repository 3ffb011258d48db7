#include "session.hpp"

#include <fmt/format.h>

#include <uroce/base/no_cancellation.hpp>

#include "device_set.hpp"

namespace uroce::verbs {
namespace {

ibv_event_type verbs_type_of(EventKind kind) {
  static constexpr std::array types{
      IBV_EVENT_CQ_ERR,      IBV_EVENT_QP_FATAL,   IBV_EVENT_QP_REQ_ERR,          IBV_EVENT_QP_ACCESS_ERR,
      IBV_EVENT_COMM_EST,    IBV_EVENT_SQ_DRAINED, IBV_EVENT_QP_LAST_WQE_REACHED, IBV_EVENT_SRQ_LIMIT_REACHED,
      IBV_EVENT_DEVICE_FATAL};
  return types.at(static_cast<std::size_t>(kind));
}

}  // namespace

bool is_verbose() {
  static const bool verbose = attach::variable::value_of(attach::variable::verbose) != nullptr;
  return verbose;
}

bool is_strict() {
  static const bool strict = attach::variable::value_of(attach::variable::strict) != nullptr;
  return strict;
}

EventCounts* counts_named_by(const ibv_async_event& event) {
  for (const ibv_event_type type :
       {IBV_EVENT_DEVICE_FATAL, IBV_EVENT_GID_CHANGE, IBV_EVENT_PORT_ACTIVE, IBV_EVENT_PORT_ERR})
    if (event.event_type == type) return nullptr;
  if (event.event_type == IBV_EVENT_CQ_ERR) return &own(event.element.cq).async_events;
  if (event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED) return &own(event.element.srq).async_events;
  if (event.element.qp->qp_type == IBV_QPT_XRC_RECV) return &static_cast<XrcTarget*>(event.element.qp)->async_events;
  return &own(event.element.qp).async_events;
}

Session::Session(DeviceSet& devices, DeviceLock& mutex, const AttachOptions& options)
    : devices_(devices), mutex_(mutex), attachment_(options), progress_(attachment_, mutex, devices.mutex(), *this) {
  attachment_.take_over([this](const control::Notice& notice) { on_notice(notice); });
  if (is_strict()) {
    strict_ = std::make_unique<StrictMode>(*this);
    join_all_shards();
  }
  attachment_.on_gid_change = [this] { raise_port_event(IBV_EVENT_GID_CHANGE); };
  attachment_.on_link_change = [this] {
    raise_port_event(port().link.is_up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
  };
  progress_.start();
}

void Session::raise_port_event(ibv_event_type type) {
  ibv_async_event event{.element = {}, .event_type = type};
  event.element.port_num = only_port;
  for (const auto& open : objects_.contexts) open->events.push(event);
}

void Session::require_daemon() const { devices_.require_daemon(); }

void Session::wait_for_daemon() {
  // It takes requests in order.
  ask({.handle = fresh_handle(), .path = {.destination = attach::loopback_address(true)}});
}

void Session::join(ShardIndex one, ShardIndex other) {
  const bool were_apart = !mutex_.are_joined(one, other);
  mutex_.join(one, other);
  if (were_apart) progress_.look_again();
}

void Session::join_all_shards() {
  for (ShardIndex shard = 1; shard < attach::shard_count; ++shard) join(0, shard);
}

void Session::split() {
  const std::lock_guard lock(devices_.mutex());
  mutex_.split();
  progress_.look_again();
}

control::Handle Session::fresh_handle() {
  while (handlers_.contains(control::Handle{++last_handle_})) continue;
  return control::Handle{last_handle_};
}

control::Notice Session::ask(const control::Request& request) {
  std::optional<control::Notice> answer;
  expect(request.handle, [&](const control::Notice& notice) {
    if (!answer) answer = notice;
  });
  submit(request);
  devices_.wait_until([&] { return answer || !has_daemon(); });
  forget(request.handle);
  require_daemon();
  return answer.value_or(control::Notice{});
}

void Session::on_notice(const control::Notice& notice) {
  const bool is_request = notice.kind == control::Notice::Kind::requested;
  if (const auto found = handlers_.find(is_request ? notice.listener : notice.handle); found != handlers_.end())
    OnNotice(found->second)(notice);  // a copy, because it may forget itself
  else if (is_request)
    submit({.kind = control::Request::Kind::close, .handle = notice.handle});
  devices_.announce_change();
}

void Session::deliver(ShardIndex shard) {
  // A QP's CQ may report to another shard of the group.
  for_each_shard_in(mutex_.members_of(mutex_.leader_of(shard)) & attachment_.shards(), [this](ShardIndex member) {
    Device& device = attachment_.shard(member).device();
    const transport::Environment& pending = device.engine().environment();
    if (!pending.events.empty() || !pending.notified_cqs.empty() || !pending.recent_drops.empty()) [[unlikely]]
      deliver_from(device);
  });
}

void Session::deliver_from(Device& device) {
  const NoCancellation uninterrupted;
  while (const std::optional<std::uint32_t> id = device.take_notification()) {
    Cq* cq = objects_.cqs.find(*id);
    if (cq == nullptr || !std::exchange(cq->is_awaited, false)) continue;
    progress_.end_wait(cq->placement.shard);
    ++cq->channel_events.queued;
    own(cq->channel).events.push(cq);
  }
  while (const std::optional<Event> event = device.take_event()) report(*event);
  while (const std::optional<DropRecord> drop = device.take_drop())
    if (is_verbose()) std::fputs(fmt::format("uroce: {}\n", drop->to_string()).c_str(), stderr);
}

void Session::report(const Event& event) {
  ibv_async_event shown{.element = {}, .event_type = verbs_type_of(event.kind)};
  const auto queue_for = [&](auto*& element, auto* object) {
    element = object;
    ++counts_named_by(shown)->queued;
    own(object->context).events.push(shown);
  };
  if (event.kind == EventKind::device_fatal) {
    for (const auto& open : objects_.contexts) open->events.push(shown);
    devices_.lose_daemon();
  } else if (event.kind == EventKind::cq_error) {
    if (Cq* cq = objects_.cqs.find(event.source)) queue_for(shown.element.cq, cq->plain());
  } else if (event.kind == EventKind::srq_limit_reached) {
    if (Srq* srq = objects_.srqs.find(event.source)) queue_for(shown.element.srq, srq);
  } else if (Qp* qp = objects_.qps.find(event.source)) {
    if (event.kind == EventKind::send_queue_drained && qp->shown.en_sqd_async_notify == 0) return;
    if (!qp->xrc_domain) queue_for(shown.element.qp, &qp->qp_base);
    for (XrcTarget* handle : qp->handles) queue_for(shown.element.qp, handle);
  }
}

void Session::retire(ibv_context* context, const void* object, const EventCounts& counts) {
  devices_.wait_until([&] { return counts.unacknowledged == 0; });
  if (counts.queued != 0)
    own(context).events.extract_if([&](const ibv_async_event& event) { return event.element.qp == object; });
}

}  // namespace uroce::verbs
