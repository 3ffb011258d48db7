#include "host_port.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/kernel_network.hpp>
#include <uroce/link/hand_off_link.hpp>
#include <uroce/link/impaired_link.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce::host {
namespace {

control::Interface interface_for(const HostOptions& options, const dpdk::PortSurvey& survey) {
  options.check_has_address(!survey.kernel_interface.empty());
  return {.vlan = options.vlan, .subnets = options.addresses, .gateways = options.gateways};
}

/// Null unless the interface shares the kernel's addresses. With none of its own, it is given them.
std::unique_ptr<control::Router> share_with_kernel(const std::string& name, control::Interface& interface) {
  if (name.empty() || interface.vlan.id != 0) return nullptr;
  const control::Interface kernel{.subnets = kernel_addresses(name)};
  if (interface.subnets.empty()) interface.subnets = kernel.subnets;
  if (interface.subnets.empty())
    throw std::invalid_argument(fmt::format("{} has no address; give one such as 192.0.2.2/24", printable(name)));

  const std::size_t shared =
      std::ranges::count_if(interface.subnets, [&](auto& own) { return kernel.holds(own.address); });
  if (shared == 0) return nullptr;
  if (shared < interface.subnets.size() || !interface.gateways.empty())
    throw std::invalid_argument(
        fmt::format("an address that the kernel holds on {} brings the kernel's routes, so it goes with no gateway and "
                    "no other address",
                    printable(name)));
  return make_kernel_router(name, interface.subnets);
}

/// Derived from the IP address, so that the peer's ARP entry stays right when this process restarts.
MacAddress mac_for(const std::vector<Subnet>& addresses) {
  MacAddress mac{{0x02}};
  if (!addresses.empty()) std::copy_n(&addresses.front().address.bytes[12], 4, &mac.bytes[2]);
  return mac;
}

/// The addresses that the kernel does not hold. The NIC must pass their ARP and ping to uroce.
std::vector<IpAddress> own_addresses(const HostOptions& options, const dpdk::PortSurvey& survey) {
  if (options.link.kind != LinkSpec::Kind::pci && options.link.kind != LinkSpec::Kind::vdev) return {};
  control::Interface kernel;
  if (options.vlan.id == 0 && !survey.kernel_interface.empty())
    kernel.subnets = kernel_addresses(survey.kernel_interface);
  std::vector<IpAddress> own;
  for (const Subnet& subnet : options.addresses)
    if (!kernel.holds(subnet.address)) own.push_back(subnet.address);
  return own;
}

std::vector<unsigned> cpus_for(const HostOptions& options, const dpdk::PortSurvey& survey,
                               std::span<const unsigned> taken) {
  std::vector<unsigned> cpus = options.cpus;
  if (cpus.empty()) cpus = {choose_cpu(allowed_cpus(), survey.local_cpus, taken)};
  const auto is_local = [&](unsigned cpu) {
    return survey.local_cpus.empty() || std::ranges::binary_search(survey.local_cpus, cpu);
  };
  if (const auto far = std::ranges::find_if_not(cpus, is_local); far != cpus.end())
    options.on_note(fmt::format("CPU {} is not on the NUMA node of {}, which costs speed; CPU {} is", *far,
                                options.link.to_string(), survey.local_cpus.front()));
  return cpus;
}

std::optional<CaptureWriter> open_capture(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return std::make_optional<CaptureWriter>(path, std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

Port::Port(const HostOptions& options, std::span<const unsigned> taken)
    : link_(options.link),
      survey_(survey_link(options.link, options.lcore_count())),
      interface_(interface_for(options, survey_)),
      cpus_(cpus_for(options, survey_, taken)),
      capture_(open_capture(options.capture_path)),
      control_thread_(cpus_.size()) {}

std::vector<Lcore::Setup> Port::open(const HostOptions& options) {
  dpdk::PortLinks links = options.link.is_udp() ? open_udp_links(options) : open_links(options);
  zero_copy_obstacle_ = dpdk::zero_copy_obstacle(*links.front());
  const std::size_t count = cpus_.size();
  const auto rings = std::make_shared<HandOffRings>(count);
  std::vector<Lcore::Setup> setups;
  for (std::size_t index = 0; index < count; ++index) {
    Lcore::Setup setup{.index_in_port = index,
                       .cpu = cpus_[index],
                       .busy_poll = options.busy_poll,
                       .engine = options.engine,
                       .addresses = {interface_.subnets, interface_.vlan, interface_.has_host_addresses},
                       .link = std::move(links[index]),
                       .wake_event = control_thread_.wake_event(index)};
    // The frames of all lcores go into one receive ring at the peer, so they share one window.
    setup.engine.link_window_bytes = (options.engine.link_window_bytes + count - 1) / count;
    if (count > 1) {
      auto link = std::make_unique<HandOffLink>(std::move(setup.link), rings, index);
      setup.handed_off = &link->handed_off();
      setup.link = std::move(link);
    }
    setup.link = wrap(std::move(setup.link), index, options);
    setups.push_back(std::move(setup));
  }
  return setups;
}

dpdk::PortLinks Port::open_udp_links(const HostOptions& options) {
  const udp::Settings settings{options.link.name, options.addresses, options.allow};
  interface_ = udp::describe_port(settings);
  control_thread_.add_interface(interface_, udp::make_router(settings, interface_));
  return open_udp({.settings = settings, .port = interface_, .lcores = cpus_.size(), .on_note = options.on_note});
}

dpdk::PortLinks Port::open_links(const HostOptions& options) {
  const std::uint16_t vlan = options.vlan.id;
  dpdk::PortLinks links = open_link(
      options.link, {.lcores = cpus_.size(),
                     .mac = mac_for(options.addresses),
                     .own_addresses = own_addresses(options, survey_),
                     .on_note = options.on_note,
                     .lossless = options.engine.pfc.priorities != 0,
                     .vlan = vlan,
                     .kernel_is_on_vlan = vlan != 0 && kernel_is_on_vlan(survey_.kernel_interface, vlan),
                     .start_task = [this](dpdk::ControlTask task) { return control_thread_.start(std::move(task)); }});
  interface_.mac = links.front()->mac();
  interface_.mtu = links.front()->mtu();
  std::unique_ptr<control::Router> router = share_with_kernel(survey_.kernel_interface, interface_);
  control_thread_.add_interface(interface_, std::move(router), links.front()->clock());
  return links;
}

/// From the inside out: the impairment, the caller's wrapper and the capture.
std::unique_ptr<Link> Port::wrap(std::unique_ptr<Link> link, std::size_t index, const HostOptions& options) {
  if (std::optional<Impairment> impairment = options.impairment) {
    impairment->seed += index;
    link = impaired(std::move(link), *impairment);
  }
  if (options.wrap_link) link = options.wrap_link(std::move(link));
  if (!capture_) return link;
  const Link* const inner = link.get();
  return std::make_unique<TapLink>(std::move(link), [this, inner](Bytes frame, Direction direction, Time now) {
    if (direction == Direction::sent && !inner->up()) return;  // the link will discard it
    const std::scoped_lock lock(capture_mutex_);
    if (capture_) capture_->write(frame, now);
  });
}

void Port::end_capture() {
  const std::scoped_lock lock(capture_mutex_);
  if (capture_) capture_->commit();
  capture_.reset();
}

}  // namespace uroce::host
