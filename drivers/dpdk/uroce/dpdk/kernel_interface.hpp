#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>
#include <uroce/wire/address.hpp>

namespace uroce::dpdk {

/// An Ethernet interface that the kernel owns, and whose settings are only read.
class KernelInterface {
 public:
  /// Throws unless the interface exists, is Ethernet and is up, and this process may open packet sockets.
  explicit KernelInterface(std::string name);

  const std::string& name() const { return name_; }
  int index() const { return index_; }
  MacAddress mac() const { return mac_; }
  std::uint32_t mtu() const { return mtu_; }
  /// Up, and with a carrier.
  bool running() const;
  struct Sent {
    std::size_t sent = 0;
    std::size_t refused = 0;
  };
  /// Sends frames from the front until the kernel has no room. One that it refuses, as for its length, is dropped.
  Sent send(std::span<const Bytes> frames) const;
  /// Lasts as long as this object, however the process ends.
  void join(const MacAddress& group);
  /// This process's newest packet socket that is bound to the interface. The caller does not own it.
  int find_bound_socket() const;

 private:
  std::string name_;
  /// Bound to no protocol, so it receives nothing.
  FileDescriptor socket_;
  int index_ = 0;
  MacAddress mac_{};
  std::uint32_t mtu_ = 0;
};

/// Runs `action` on a thread where two things that af_packet does unasked succeed and do nothing:
/// - Starting a port writes its address and promiscuous flag to the interface, which also needs CAP_NET_ADMIN.
/// - It joins the fanout group numbered PID ^ ifindex, which fails when another process has reached the same number.
void without_side_effects(const std::function<void()>& action);

}  // namespace uroce::dpdk
