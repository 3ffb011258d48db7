#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <uroce/link/link.hpp>

#include "link_spec.hpp"
#include "runtime.hpp"

namespace uroce::dpdk {

/// What is known of a link before DPDK starts.
struct PortSurvey {
  /// The kernel's interface on the same port, if it has one.
  std::string kernel_interface{};
  /// Those on the device's NUMA node. Empty if none is nearer than another.
  std::vector<unsigned> local_cpus{};
  /// For `RuntimeSettings`.
  std::string pci_device{};
};

/// Throws std::invalid_argument for a bad link, and std::runtime_error for a NIC that this machine is not set up for.
PortSurvey survey_port(const LinkSpec& link, std::size_t lcores);

struct PortSettings {
  LinkSpec link{};
  /// For links with no address of their own: memif.
  MacAddress mac{};
  /// Those for which uroce answers ARP and ping itself. A NIC that the kernel shares must be told.
  std::vector<IpAddress> own_addresses{};
  /// Takes sentences for the user.
  std::function<void(std::string_view)> on_note = [](std::string_view) {};
  /// The user has asked for PFC.
  bool lossless = false;
};

/// A link for each of the runtime's lcores. A frame may arrive on any of them, whichever lcore owns its QP.
///
/// Never waits for a peer: `up()` says when one is there. The port finds and loses its peer inside the first link's
/// `receive`, so poll that while it is down too.
std::vector<std::unique_ptr<Link>> open_port(Runtime& runtime, const PortSettings& settings);

}  // namespace uroce::dpdk
