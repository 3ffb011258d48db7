#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/dpdk/port.hpp>
#include <uroce/host/control_thread.hpp>
#include <uroce/host/idler.hpp>
#include <uroce/link/capture_writer.hpp>
#include <uroce/link/impairment.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce {

struct HostOptions {
  dpdk::LinkSpec link{};
  /// With none, a kernel interface uses the kernel's addresses, routes and neighbours.
  std::vector<Subnet> addresses{};
  std::vector<IpAddress> gateways{};
  Vlan vlan{};
  /// The lcore's CPU. By default, the first that this thread may use.
  std::optional<unsigned> cpu{};
  std::vector<std::string> eal_arguments{};
  /// A pcap file of the frames as the engine sees them: sent ones before any impairment, received ones after.
  std::string capture_path{};
  std::optional<Impairment> impairment{};
  /// Puts a link of the caller's around the port.
  std::function<std::unique_ptr<Link>(std::unique_ptr<Link>)> wrap_link{};
  /// Takes sentences for the user, such as that there are no hugepages.
  std::function<void(std::string_view)> on_note = [](std::string_view) {};
  EngineSettings engine{};
};

/// Owns a DPDK port and a device on it, with a control thread. A process has at most one. The thread that makes it
/// becomes the lcore: it polls the device, in `run` or in any blocking call of the API.
class Host : Pinned {
 public:
  /// Throws std::invalid_argument for bad options, and std::runtime_error if the port cannot be had.
  explicit Host(const HostOptions& options);
  /// Waits a moment for peers to confirm that connections are closed.
  ~Host();

  Device& device() { return device_; }
  const Link& link() const { return *link_; }
  const std::vector<Subnet>& addresses() const { return interface_.subnets; }

  /// Polls with `step` (see `Device::poll`) until `done()`, and sleeps while there is nothing to do.
  void run(auto&& step, auto&& done) {
    while (!done()) poll(step, never);
  }
  /// Completes the capture file. Throws std::runtime_error if it could not all be written.
  void end_capture();

 private:
  void poll(auto&& step, Time limit) {
    const Time now = runtime_.now();
    const Time due = device_.poll(now, step);
    idler_.after_poll(now, std::min(due, limit), device_.counters().rx_packets + device_.counters().tx_packets);
  }

  std::unique_ptr<Link> open_link(const HostOptions& options);

  control::Interface interface_;
  std::optional<CaptureWriter> capture_;
  host::ControlThread control_;
  dpdk::Runtime runtime_;
  std::unique_ptr<Link> link_;
  HugepageAllocator allocator_;
  Device device_;
  host::Idler idler_;
};

}  // namespace uroce
