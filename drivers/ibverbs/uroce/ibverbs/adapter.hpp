#pragma once

#include <string>
#include <vector>

#include <uroce/ibverbs/handles.hpp>
#include <uroce/wire/address.hpp>

namespace uroce::ibverbs {

/// An open RDMA device.
class Adapter {
 public:
  /// Throws std::invalid_argument, listing the devices, if none has the name.
  explicit Adapter(std::string name);

  const std::string& name() const { return name_; }
  ibv_context* context() const { return context_.get(); }
  const ibv_device_attr& limits() const { return limits_; }
  ibv_mtu active_mtu(std::uint8_t port) const;
  /// The IP addresses in its RoCE GID table, but for link-local ones.
  std::vector<IpAddress> addresses() const;
  /// Whether the kernel's routes have put the ID on this device.
  bool carries(const rdma_cm_id& id) const { return id.verbs != nullptr && name_ == id.verbs->device->name; }

 private:
  std::string name_;
  Owned<ibv_context> context_;
  ibv_device_attr limits_{};
};

}  // namespace uroce::ibverbs
