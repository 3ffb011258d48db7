#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/host/host_options.hpp>
#include <uroce/host/lcore.hpp>

namespace uroce {
namespace control {
struct Interface;
}

/// Owns up to four ports, each with its own addresses, control thread and lcores, and a device on each lcore. A process
/// has at most one. The thread that makes it becomes lcore 0. Lcores are numbered through all ports, in order.
///
/// Inside `on_each_lcore`, a device belongs to its lcore's thread. Outside, all belong to the host's thread, and `run`
/// or a blocking call on any of them polls them all.
class Host : Pinned {
 public:
  /// Throws std::invalid_argument for bad options, and std::runtime_error if the port cannot be had.
  explicit Host(const HostOptions& options) : Host(std::span(&options, 1)) {}
  explicit Host(std::span<const HostOptions> ports);
  /// Waits a moment for peers to confirm that connections are closed.
  ~Host();

  std::size_t port_count() const { return first_lcores_.size(); }
  std::size_t lcores_on(std::size_t port) const;
  Lcore& first_lcore_on(std::size_t port) { return lcore(first_lcores_.at(port)); }
  std::size_t lcore_count() const { return group_.lcores.size(); }
  Lcore& lcore(std::size_t index) { return *group_.lcores.at(index); }
  /// The index of the lcore that must own a QP whose number the user chooses.
  std::size_t lcore_of(std::uint32_t qp_number, std::size_t port = 0) const;
  /// Runs `work` on all lcores at once, and polls those that have finished until all have. Rethrows the first
  /// exception.
  void on_each_lcore(const std::function<void(Lcore&)>& work);

  // Lcore 0's.
  Device& device() { return group_.lcores.front()->device(); }
  const Link& link() const { return group_.lcores.front()->link(); }
  void run(auto&& step, auto&& done) { group_.lcores.front()->run(step, done); }

  const LinkSpec& link_spec(std::size_t port) const;
  const std::vector<Subnet>& addresses(std::size_t port = 0) const;
  const control::Interface& interface(std::size_t port = 0) const;
  /// Why a port copies every payload that it sends. Empty if it can send straight from registered hugepages.
  const std::string& zero_copy_obstacle(std::size_t port = 0) const;
  /// A further channel to a port's control plane, for its first lcore to use on behalf of other processes.
  control::Channel& guest_channel(std::size_t port = 0);
  /// Completes the capture files. Throws std::runtime_error if one could not all be written.
  void end_capture();

 private:
  struct Resources;

  void poll_from_host_thread();

  std::unique_ptr<Resources> resources_;
  host::LcoreGroup group_;
  /// By port.
  std::vector<std::size_t> first_lcores_;
};

}  // namespace uroce
