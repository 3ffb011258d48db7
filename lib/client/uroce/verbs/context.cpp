// Finding and opening devices, and their asynchronous events.
#include <fcntl.h>

#include <uroce/attach/device_files.hpp>

#include "call.hpp"
#include "query.hpp"
#include "unknown_calls.hpp"
#include "xrc.hpp"

namespace uroce::verbs {
namespace {

ibv_device* device_of(PortIndex port) {
  struct Padded {
    ibv_device device;
    /// Vendors' libraries look behind a device to see whether it is theirs.
    std::array<void*, 32> private_part;
  };
  static std::array<Padded, attach::max_ports> all = [] {
    std::array<Padded, attach::max_ports> made{};
    for (PortIndex index = 0; index < attach::max_ports; ++index) {
      ibv_device& device = made[index].device;
      device.node_type = IBV_NODE_CA;
      device.transport_type = IBV_TRANSPORT_IB;
      attach::device_name(index).copy(device.name, IBV_SYSFS_NAME_MAX - 1);
      attach::verbs_file_name(index).copy(device.dev_name, IBV_SYSFS_NAME_MAX - 1);
      attach::verbs_file_folder(index).copy(device.dev_path, IBV_SYSFS_PATH_MAX - 1);
      attach::device_folder(index).copy(device.ibdev_path, IBV_SYSFS_PATH_MAX - 1);
    }
    return made;
  }();
  return &all.at(port).device;
}

PortIndex port_of(const ibv_device* device) {
  for (PortIndex port = 0; port < attach::max_ports; ++port)
    if (device == device_of(port)) return port;
  refuse(ENODEV, "the device is not from ibv_get_device_list");
}

/// As the kernel does when a context's descriptor is closed.
void free_objects_of(Session& session, const ibv_context* context) {
  Objects& objects = session.objects();
  const auto belongs = [&](const auto& object) { return object.context == context; };
  std::vector<XrcTarget*> handles;
  objects.xrc_targets.for_each([&](XrcTarget& handle) {
    if (belongs(handle)) handles.push_back(&handle);
  });
  for (XrcTarget* handle : handles) close_xrc_target(session, *handle);
  objects.qps.remove_if([&](const Qp& qp) {
    if (!belongs(qp.qp_base)) return false;
    objects.memberships -= qp.groups.size();
    if (qp.strict != nullptr) qp.strict->forget(qp);
    return true;
  });
  objects.cqs.remove_if([&](Cq& cq) {
    if (belongs(cq)) leave_channel(cq);
    return belongs(cq);
  });
  std::erase_if(objects.xrc_srqs, [&](const auto& entry) { return belongs(*entry.second); });
  objects.srqs.remove_if(belongs);
  objects.xrcds.remove_if(belongs);
  objects.ahs.remove_if(belongs);
  objects.mws.remove_if(belongs);
  objects.mrs.remove_if(belongs);
  objects.dms.remove_if(belongs);
  objects.pds.remove_if(belongs);
  objects.tds.remove_if(belongs);
}

}  // namespace

Context::Context(Session& of) : verbs_context{}, session(of), command_file(open("/dev/null", O_RDWR | O_CLOEXEC)) {
  if (!command_file) throw_errno("cannot open /dev/null");
  sz = sizeof(verbs_context);
  refuse_unknown_calls(*this);
  context.device = device_of(of.port().index);
  context.cmd_fd = command_file.get();
  context.async_fd = events.descriptor();
  context.num_comp_vectors = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;  // NOLINT(performance-no-int-to-ptr)
  for (const auto add : {add_query_calls, add_domain_calls, add_memory_calls, add_device_memory_calls, add_cq_calls,
                         add_qp_calls, add_qp_state_calls, add_srq_calls, add_xrc_calls, add_post_calls})
    add(*this);
}

ibv_context* open_context(Session& session) {
  return &session.objects().contexts.emplace_back(std::make_unique<Context>(session))->context;
}

extern "C" {

ibv_device** ibv_get_device_list(int* num_devices) {
  PortIndex count = 0;
  with_devices([&](DeviceSet& devices) { count = devices.count_ports(); });
  if (num_devices != nullptr) *num_devices = count;
  auto* const list = new (std::nothrow) ibv_device* [count + 1] {};
  for (PortIndex port = 0; list != nullptr && port < count; ++port) list[port] = device_of(port);
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int ibv_get_device_index(ibv_device* /*device*/) { return -1; }

__be64 ibv_get_device_guid(ibv_device* device) {
  std::uint64_t guid = 0;
  with_devices([&](DeviceSet& devices) { guid = devices.port(port_of(device)).guid; });
  return htobe64(guid);
}

ibv_context* ibv_open_device(ibv_device* device) {
  Session* session = nullptr;
  with_devices([&](DeviceSet& devices) { session = &devices.attach(port_of(device)); });
  return session != nullptr ? create(*session, open_context) : nullptr;
}

int ibv_close_device(ibv_context* context) {
  return minus_one_for(attempt(session_of(context), [&](Session& session) {
    constexpr std::size_t most_closed = 64;
    Objects& objects = session.objects();
    const auto open = std::ranges::find(objects.contexts, &own(context), &std::unique_ptr<Context>::get);
    if (open == objects.contexts.end()) refuse_destroyed(EBADF);
    free_objects_of(session, context);
    own(context).close();
    if (objects.closed_contexts.size() == most_closed) objects.closed_contexts.pop_front();
    objects.closed_contexts.push_back(std::move(*open));
    objects.contexts.erase(open);
  }));
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return next_event(session_of(context).devices(), context->async_fd, [&] {
    const std::optional<ibv_async_event> next = own(context).events.pop();
    if (!next) return false;
    *event = *next;
    if (EventCounts* counts = counts_named_by(*event)) counts->on_read();
    return true;
  });
}

void ibv_ack_async_event(ibv_async_event* event) {
  EventCounts* counts = counts_named_by(*event);
  if (counts == nullptr) return;
  // A CQ, an SRQ and a QP all begin with their context.
  ibv_context* const context = event->element.qp->context;
  locked(session_of(context), [&](Session& session) {
    if (own(context).is_closed) refuse_destroyed(EINVAL);
    counts->on_acknowledged(1);
    session.devices().announce_change();
  });
}

}  // extern "C"
}  // namespace uroce::verbs
