// Event channels, and the life of IDs.
#include "cm_state.hpp"

namespace uroce::verbs {
namespace {

constexpr std::size_t closed_channels_kept = 64;

/// A request counts as its listener's event, since the new ID is not the program's until it has seen that.
CmId& owner_of(const CmEvent& event) {
  return own(event.listen_id != nullptr && !event.is_handed_over ? event.listen_id : event.id);
}

auto extract_events_of(CmId& id) {
  return own(id.channel).events.extract_if([&](const auto& event) {
    return &owner_of(*event) == &id || event->id == &id;
  });
}

rdma_event_channel* new_channel(DeviceSet& devices) {
  auto* channel = new CmChannel{{-1}, devices};
  channel->fd = channel->events.descriptor();
  devices.channel_writers.insert(channel->events.writer());
  return channel;
}

void close_channel(CmChannel& channel) {
  channel.devices.channel_writers.erase(channel.events.writer());
  channel.events.close();
  channel.fd = -1;
  auto& closed = cm_of(channel.devices).closed_channels;
  closed.emplace_back(&channel);
  if (closed.size() > closed_channels_kept) closed.pop_front();
}

/// As in Linux, the backlog counts the requests that the program has not read.
void leave_backlog(const CmEvent& request) {
  const CmId& callee = own(request.id);
  --own(request.listen_id).unread_requests;
  if (callee.handle) callee.session->submit({.kind = control::Request::Kind::request_seen, .handle = *callee.handle});
}

void acknowledge_own_event(rdma_cm_id* id) {
  if (id->event != nullptr) rdma_ack_cm_event(std::exchange(id->event, nullptr));
}

/// With no `channel`, the ID gets one of its own.
void change_channel(CmId& id, rdma_event_channel* channel) {
  CmChannel& earlier = own(id.channel);
  CmChannel& next = own(channel != nullptr ? channel : new_channel(id.devices));
  for (auto& event : extract_events_of(id)) {
    // An unread request takes its new ID along.
    if (event->listen_id == &id) change_channel(own(event->id), &next);
    next.events.push(std::move(event));
  }
  id.channel = &next;
  if (std::exchange(id.is_synchronous, channel == nullptr)) close_channel(earlier);
}

}  // namespace

CmState& cm_of(DeviceSet& devices) {
  if (devices.cm) return *devices.cm;
  devices.cm = std::make_shared<CmState>(CmState{new_channel(devices)});
  devices.on_daemon_lost = [&devices] {
    for (const auto& [key, id] : devices.cm->ids)
      raise_event(*id, RDMA_CM_EVENT_DEVICE_REMOVAL, id->is_synchronous ? -ENODEV : 0);
  };
  return *devices.cm;
}

CmDevice& cm_of(Session& session) {
  CmDevice& device = cm_of(session.devices()).devices.at(session.port().index);
  if (device.context == nullptr) device.context = open_context(session);
  if (device.default_pd == nullptr) device.default_pd = new_domain(device.context);
  return device;
}

CmId& add_id(DeviceSet& devices, rdma_event_channel* channel, void* context, rdma_port_space space) {
  CmState& cm = cm_of(devices);
  auto id = std::make_unique<CmId>(devices);
  id->is_synchronous = channel == nullptr;
  id->channel = channel != nullptr ? channel : new_channel(devices);
  id->context = context;
  id->ps = space;
  id->qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC;
  const CmId* key = id.get();
  return *(cm.ids[key] = std::move(id));
}

void remove_id(CmId& id) {
  close_exchange(id);
  if (id.handle) id.session->forget(*id.handle);
  unbind_port(id);
  for (const auto& event : extract_events_of(id))
    if (event->listen_id == &id) remove_id(own(event->id));
  if (id.is_synchronous) close_channel(own(id.channel));
  cm_of(id.devices).ids.erase(&id);
}

CmEvent& raise_event(CmId& id, rdma_cm_event_type type, int status) {
  auto event = std::make_unique<CmEvent>();
  event->id = &id;
  event->event = type;
  event->status = status;
  CmEvent& raised = *event;
  own(id.channel).events.push(std::move(event));
  return raised;
}

int await_event(rdma_cm_id* id) {
  if (!own(id).is_synchronous) return 0;
  acknowledge_own_event(id);
  if (rdma_get_cm_event(id->channel, &id->event) != 0) return -1;
  if (id->event->status == 0) return 0;
  errno = id->event->event == RDMA_CM_EVENT_REJECTED ? ECONNREFUSED : std::abs(id->event->status);
  return -1;
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  DeviceSet* devices = find_devices();
  return devices != nullptr ? create(*devices, new_channel) : nullptr;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  locked(own(channel).devices, [&](DeviceSet& devices) {
    for (auto& [key, id] : cm_of(devices).ids)
      if (id->channel == channel) id->channel = devices.cm->unread;
    close_channel(own(channel));
  });
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space ps) {
  DeviceSet* devices = channel != nullptr ? &own(channel).devices : find_devices();
  if (devices == nullptr) return -1;
  *id = create(*devices, [&](DeviceSet&) -> rdma_cm_id* {
    require(ps == RDMA_PS_TCP || ps == RDMA_PS_UDP || ps == RDMA_PS_IB, "the port spaces are TCP, UDP and IB",
            EOPNOTSUPP);
    return &add_id(*devices, channel, context, ps);
  });
  return *id != nullptr ? 0 : -1;
}

int rdma_destroy_id(rdma_cm_id* id) {
  acknowledge_own_event(id);
  return minus_one_for(attempt(own(id).devices, [&](DeviceSet& devices) {
    devices.wait_until([&] { return own(id).unacknowledged == 0; });
    remove_id(own(id));
  }));
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  if (channel != nullptr && own(id).is_synchronous) acknowledge_own_event(id);
  return on_id(id, [&](CmId& moved) {
    require(channel != nullptr || !moved.is_synchronous, "the ID is synchronous already");
    require(channel == nullptr || &own(channel).devices == &moved.devices, "the channel is of an earlier daemon");
    moved.devices.wait_until([&] { return moved.unacknowledged == 0; });
    change_channel(moved, channel);
  });
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  CmEvent* taken = nullptr;
  DeviceSet& devices = own(channel).devices;
  const auto take = [&] {
    taken = own(channel).events.pop().value_or(nullptr).release();
    if (taken != nullptr) ++owner_of(*taken).unacknowledged;
    if (taken != nullptr && taken->listen_id != nullptr) leave_backlog(*taken);
    if (taken != nullptr && owner_of(*taken).is_synchronous && taken->listen_id != nullptr)
      change_channel(own(taken->id), nullptr);
    require(taken != nullptr || devices.has_daemon(), "the daemon has ended", ENODEV);
    return taken != nullptr;
  };
  if (next_event(devices, channel->fd, take) != 0) return -1;
  finish_connecting(*taken);
  finish_joining(*taken);
  *event = taken;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  if (event == nullptr) return minus_one_for(errno = EINVAL);
  const std::unique_ptr<CmEvent> finished(static_cast<CmEvent*>(event));
  CmId& owner = owner_of(*finished);
  return minus_one_for(locked(owner.devices, [&](DeviceSet& devices) {
    --owner.unacknowledged;
    devices.announce_change();
  }));
}

ibv_context** rdma_get_devices(int* num_devices) {
  std::vector<ibv_context*> contexts;
  const DeviceSet* const found = with_devices([&](DeviceSet& devices) {
    for (PortIndex port = 0, count = devices.count_ports(); port < count; ++port)
      contexts.push_back(cm_of(devices.attach(port)).context);
  });
  auto* const list = found != nullptr ? new (std::nothrow) ibv_context* [contexts.size() + 1] {} : nullptr;
  if (list != nullptr) std::ranges::copy(contexts, list);
  if (num_devices != nullptr) *num_devices = list != nullptr ? static_cast<int>(contexts.size()) : 0;
  return list;
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval, std::size_t optlen) {
  return on_id(id, [&](CmId& changed) {
    require(level == RDMA_OPTION_ID && optname >= 0 && optname <= RDMA_OPTION_ID_ACK_TIMEOUT,
            "the option is not supported", EOPNOTSUPP);
    const bool is_switch = optname == RDMA_OPTION_ID_REUSEADDR || optname == RDMA_OPTION_ID_AFONLY;
    require(optval != nullptr && optlen == (is_switch ? sizeof(int) : 1), "the option's value has the wrong size");
    const auto* bytes = static_cast<const std::uint8_t*>(optval);
    if (optname == RDMA_OPTION_ID_AFONLY) {
      require(changed.state <= CmId::State::bound, "AFONLY must be set before listening or resolving");
      changed.only_own_family = load<int>(bytes) != 0;
    }
    if (optname == RDMA_OPTION_ID_REUSEADDR) {
      const bool wanted = load<int>(bytes) != 0;
      require(wanted ? changed.state != CmId::State::listening : changed.state == CmId::State::idle,
              "REUSEADDR must be set before listening, and cleared before binding");
      changed.reuses_address = wanted;
    }
    if (optname == RDMA_OPTION_ID_TOS) changed.type_of_service = *bytes;
    if (optname == RDMA_OPTION_ID_ACK_TIMEOUT) changed.ack_timeout = check_range("the ACK timeout", *bytes, 0, 31);
  });
}

}  // extern "C"
}  // namespace uroce::verbs
