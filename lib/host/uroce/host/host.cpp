#include "host.hpp"

#include <fmt/format.h>

#include <mutex>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/host/control_thread.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/kernel_network.hpp>
#include <uroce/host/open_link.hpp>
#include <uroce/link/hand_off_link.hpp>
#include <uroce/link/impaired_link.hpp>
#include <uroce/link/tap_link.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce {
namespace {

constexpr Duration close_timeout = std::chrono::milliseconds(600);

void check_udp_options(const HostOptions& options) {
  const auto refuse = [&](bool is_given, std::string_view setting, std::string_view reason) {
    if (is_given) throw std::invalid_argument(fmt::format("leave out {}: {}", setting, reason));
  };
  const bool is_udp = options.link.is_udp();
  refuse(!is_udp && !options.allow.empty(), "allow", "only a udp link has a list of allowed subnets");
  refuse(is_udp && !options.gateways.empty(), "gateway", "a udp link has the kernel's routes");
  refuse(is_udp && options.vlan.tagged(), "vlan and priority",
         "a udp link cannot tag frames, but it can use the kernel's interface on the VLAN, as in udp:eth0.100");
  refuse(is_udp && options.engine.pfc.priorities != 0, "pfc", "a udp link cannot send or receive pause frames");
}

control::Interface checked_interface(const HostOptions& options, bool kernel_has_port) {
  check_udp_options(options);
  check_range("the VLAN", options.vlan.id, 0, 4094);
  check_range("the VLAN priority", options.vlan.priority, 0, 7);
  for (const Subnet& subnet : options.addresses)
    if (subnet.address.is_zero() || subnet.address.is_multicast())
      throw std::invalid_argument(fmt::format("{} cannot be a port's address; give a unicast one", subnet.to_string()));
  for (const IpAddress& gateway : options.gateways)
    if (!gateway.is_link_local() &&
        std::ranges::none_of(options.addresses, [&](auto& own) { return own.contains(gateway); }))
      throw std::invalid_argument(
          fmt::format("the gateway {} is on none of this port's subnets; give an address such as 192.0.2.2/24",
                      gateway.to_string()));
  if (options.addresses.empty() && !options.link.is_udp() && (!kernel_has_port || options.vlan.id != 0))
    throw std::invalid_argument(fmt::format("{} needs an address{}; give one such as 192.0.2.2/24",
                                            printable(options.link.to_string()),
                                            options.vlan.id != 0 ? " on a VLAN" : ""));
  return {.vlan = options.vlan, .subnets = options.addresses, .gateways = options.gateways};
}

/// Null unless the interface shares the kernel's addresses. With none of its own, it is given them.
std::unique_ptr<control::Router> share_with_kernel(const std::string& name, control::Interface& interface) {
  if (name.empty() || interface.vlan.id != 0) return nullptr;
  const control::Interface kernel{.subnets = host::kernel_addresses(name)};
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
  return host::make_kernel_router(name, interface.subnets);
}

/// Derived from the IP address, so that the peer's ARP entry stays right when this process restarts.
MacAddress mac_for(const std::vector<Subnet>& addresses) {
  MacAddress mac{{0x02}};
  if (!addresses.empty()) std::copy_n(&addresses.front().address.bytes[12], 4, &mac.bytes[2]);
  return mac;
}

/// The addresses that the kernel does not hold. The NIC must pass their ARP and ping to uroce.
std::vector<IpAddress> own_addresses(const HostOptions& options, const dpdk::PortSurvey& survey) {
  if (survey.pci_device.empty() || survey.kernel_interface.empty()) return {};
  control::Interface kernel;
  if (options.vlan.id == 0) kernel.subnets = host::kernel_addresses(survey.kernel_interface);
  std::vector<IpAddress> own;
  for (const Subnet& subnet : options.addresses)
    if (!kernel.holds(subnet.address)) own.push_back(subnet.address);
  return own;
}

std::size_t count_lcores(const HostOptions& options) {
  return check_range("the number of lcores", std::max<std::size_t>(options.cpus.size(), 1), 1, QpOwners::max_lcores);
}

std::vector<unsigned> cpus_for(const HostOptions& options, const dpdk::PortSurvey& survey) {
  const auto is_local = [&](unsigned cpu) {
    return survey.local_cpus.empty() || std::ranges::binary_search(survey.local_cpus, cpu);
  };
  std::vector<unsigned> cpus = options.cpus;
  if (cpus.empty()) {
    const std::vector<unsigned> allowed = host::allowed_cpus();
    const auto local = std::ranges::find_if(allowed, is_local);
    cpus = {local != allowed.end() ? *local : allowed.front()};
  }
  if (const auto far = std::ranges::find_if_not(cpus, is_local); far != cpus.end())
    options.on_note(fmt::format("CPU {} is not on the NIC's NUMA node, which costs speed; CPU {} is", *far,
                                survey.local_cpus.front()));
  return cpus;
}

std::optional<CaptureWriter> open_capture(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return std::make_optional<CaptureWriter>(path, std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

void HostOptions::validate() const {
  // Only the machine can tell whether the kernel has a NIC too.
  checked_interface(*this, link.kind == LinkSpec::Kind::iface || link.kind == LinkSpec::Kind::pci);
  count_lcores(*this);
}

Subnet parse_port_address(std::string_view text) {
  const Subnet subnet = Subnet::parse(text);
  if (text.find('/') == std::string_view::npos)
    throw std::invalid_argument(fmt::format("add the subnet's prefix length, as in {}/{}", subnet.address.to_string(),
                                            subnet.address.is_v4() ? 24 : 64));
  return subnet;
}

std::vector<Subnet> memif_addresses(int host) {
  return {Subnet::parse(fmt::format("192.0.2.{}/24", host)), Subnet::parse(fmt::format("2001:db8::{}/64", host))};
}

/// What the lcores share. The control thread starts before DPDK does, so that it is not pinned to lcore 0's CPU.
struct Host::Resources {
  explicit Resources(const HostOptions& options)
      : survey(host::survey_link(options.link, count_lcores(options))),
        interface(checked_interface(options, !survey.kernel_interface.empty())),
        cpus(cpus_for(options, survey)),
        capture(open_capture(options.capture_path)),
        control_thread(cpus.size()),
        runtime({cpus, options.eal_arguments, survey.pci_device}),
        allocator(options.on_note) {}

  dpdk::PortLinks open_udp_port(const HostOptions& options) {
    const udp::Settings settings{options.link.name, options.addresses, options.allow};
    interface = udp::describe_port(settings);
    control_thread.add_interface(interface, udp::make_router(settings, interface));
    return host::open_udp({.settings = settings, .port = interface, .lcores = cpus.size(), .on_note = options.on_note});
  }

  dpdk::PortLinks open_port(const HostOptions& options) {
    if (options.link.is_udp()) return open_udp_port(options);
    dpdk::PortLinks links =
        host::open_link(options.link, {cpus.size(), mac_for(options.addresses), own_addresses(options, survey),
                                       options.on_note, options.engine.pfc.priorities != 0});
    interface.mac = links.front()->mac();
    interface.mtu = links.front()->mtu();
    std::unique_ptr<control::Router> router = share_with_kernel(survey.kernel_interface, interface);
    control_thread.add_interface(interface, std::move(router));
    return links;
  }

  /// From the inside out: the impairment, the caller's wrapper and the capture.
  std::unique_ptr<Link> wrap(std::unique_ptr<Link> link, std::size_t index, const HostOptions& options) {
    if (std::optional<Impairment> impairment = options.impairment) {
      impairment->seed += index;
      link = impaired(std::move(link), *impairment);
    }
    if (options.wrap_link) link = options.wrap_link(std::move(link));
    if (!capture) return link;
    const Link* const inner = link.get();
    return std::make_unique<TapLink>(std::move(link), [this, inner](Bytes frame, Direction direction, Time now) {
      if (direction == Direction::sent && !inner->up()) return;  // the link will discard it
      const std::scoped_lock lock(capture_mutex);
      if (capture) capture->write(frame, now);
    });
  }

  dpdk::PortSurvey survey;
  control::Interface interface;
  std::vector<unsigned> cpus;
  std::mutex capture_mutex;
  std::optional<CaptureWriter> capture;
  host::ControlThread control_thread;
  dpdk::Runtime runtime;
  HugepageAllocator allocator;
};

Host::Host(const HostOptions& options) : resources_(std::make_unique<Resources>(options)) {
  dpdk::PortLinks links = resources_->open_port(options);
  const std::size_t count = resources_->cpus.size();
  const auto rings = std::make_shared<HandOffRings>(count);
  for (std::size_t index = 0; index < count; ++index) {
    Lcore::Setup setup{.index = index,
                       .cpu = resources_->cpus[index],
                       .busy_poll = options.busy_poll,
                       .engine = options.engine,
                       .addresses = {interface().subnets, interface().vlan, interface().has_host_addresses},
                       .link = std::move(links[index]),
                       .wake_event = resources_->control_thread.wake_event(index)};
    // The frames of all lcores go into one receive ring at the peer, so they share one window.
    setup.engine.link_window_bytes = (options.engine.link_window_bytes + count - 1) / count;
    if (count > 1) {
      auto link = std::make_unique<HandOffLink>(std::move(setup.link), rings, index);
      setup.handed_off = &link->handed_off();
      setup.link = std::move(link);
    }
    setup.link = resources_->wrap(std::move(setup.link), index, options);
    group_.lcores.push_back(std::make_unique<Lcore>(std::move(setup), group_, resources_->runtime,
                                                    resources_->allocator, resources_->control_thread.channel(index)));
  }
  poll_from_host_thread();
}

Host::~Host() {
  const auto settled = [this] {
    return std::ranges::all_of(group_.lcores, [](const auto& lcore) { return lcore->device().settled(); });
  };
  try {
    device().wait_until([&] { return settled() || !link().up(); }, close_timeout);
    // The answer to a peer's last DREQ may still be on its way from the control thread.
    if (link().up()) device().wait_until([] { return false; }, std::chrono::milliseconds(2));
  } catch (const std::exception& failure) {
    fmt::print(stderr, "uroce: while closing: {}\n", failure.what());
  }
}

void Host::on_each_lcore(const std::function<void(Lcore&)>& work) {
  using State = host::LcoreGroup::State;
  std::atomic<std::size_t> working = lcore_count();
  std::exception_ptr first_failure;
  group_.state = State::parallel;
  resources_->runtime.on_each_lcore([&](std::size_t index) noexcept {
    try {
      work(lcore(index));
      --working;
      lcore(index).run([](Time) { return never; }, [&] { return working == 0; });
    } catch (...) {
      if (group_.state.exchange(State::failed) != State::failed) first_failure = std::current_exception();
    }
  });
  poll_from_host_thread();
  if (first_failure) std::rethrow_exception(first_failure);
}

void Host::poll_from_host_thread() {
  group_.state = lcore_count() == 1 ? host::LcoreGroup::State::parallel : host::LcoreGroup::State::host_thread_only;
}

std::size_t Host::lcore_of(std::uint32_t qp_number) const { return QpOwners(lcore_count()).of(qp_number); }
const std::vector<Subnet>& Host::addresses() const { return interface().subnets; }
const control::Interface& Host::interface() const { return resources_->interface; }
control::Channel& Host::guest_channel() { return resources_->control_thread.channel(lcore_count()); }

void Host::end_capture() {
  const std::scoped_lock lock(resources_->capture_mutex);
  std::optional<CaptureWriter>& capture = resources_->capture;
  if (capture) capture->commit();
  capture.reset();
}

}  // namespace uroce
