#pragma once

#include <mutex>

#include <uroce/control/router.hpp>
#include <uroce/host/control_thread.hpp>
#include <uroce/host/host_options.hpp>
#include <uroce/host/lcore.hpp>
#include <uroce/host/open_link.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce::host {

/// What the lcores of one port share: its link, addresses, control plane and capture. Make it before DPDK starts, so
/// that its control thread is not pinned to lcore 0's CPU.
class Port : Pinned {
 public:
  /// Where the options name no CPU, it avoids those that are `taken`.
  Port(const HostOptions& options, std::span<const unsigned> taken);

  const LinkSpec& link() const { return link_; }
  const dpdk::PortSurvey& survey() const { return survey_; }
  const std::vector<unsigned>& cpus() const { return cpus_; }
  const control::Interface& interface() const { return interface_; }
  /// Once it is open: why its link copies every payload that it sends. Empty if it need not.
  const std::string& zero_copy_obstacle() const { return zero_copy_obstacle_; }
  /// One for each lcore, and then the guests'.
  control::Channel& channel(std::size_t index) { return control_thread_.channel(index); }

  /// Once DPDK has started: opens the link, and returns what each lcore is made from.
  std::vector<Lcore::Setup> open(const HostOptions& options);
  void end_capture();

 private:
  dpdk::PortLinks open_udp_links(const HostOptions& options);
  dpdk::PortLinks open_links(const HostOptions& options);
  std::unique_ptr<Link> wrap(std::unique_ptr<Link> link, std::size_t index, const HostOptions& options);

  LinkSpec link_;
  dpdk::PortSurvey survey_;
  control::Interface interface_;
  std::vector<unsigned> cpus_;
  std::string zero_copy_obstacle_;
  std::mutex capture_mutex_;
  std::optional<CaptureWriter> capture_;
  ControlThread control_thread_;
};

}  // namespace uroce::host
