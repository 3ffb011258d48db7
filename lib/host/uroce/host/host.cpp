#include "host.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/kernel_network.hpp>
#include <uroce/host/open_link.hpp>
#include <uroce/link/hand_off_link.hpp>
#include <uroce/link/lossy_link.hpp>

namespace uroce {
namespace {

constexpr Duration closing_patience = std::chrono::milliseconds(600);

control::Interface checked_interface(const HostOptions& options, bool kernel_has_port) {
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
  if (options.addresses.empty() && (!kernel_has_port || options.vlan.id != 0))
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

/// From the address, so that a process that comes back is where its peer remembers it.
MacAddress mac_for(const std::vector<Subnet>& addresses) {
  MacAddress mac{{0x02}};
  if (!addresses.empty()) std::copy_n(&addresses.front().address.bytes[12], 4, &mac.bytes[2]);
  return mac;
}

/// Those whose ARP and ping a NIC must not leave to the kernel.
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

Host::Host(const HostOptions& options) : Host(options, host::survey_link(options.link, count_lcores(options))) {}

Host::Host(const HostOptions& options, const dpdk::PortSurvey& survey)
    : interface_(checked_interface(options, !survey.kernel_interface.empty())),
      cpus_(cpus_for(options, survey)),
      capture_(open_capture(options.capture_path)),
      control_(cpus_.size()),
      runtime_({cpus_, options.eal_arguments, survey.pci_device}),
      allocator_(options.on_note) {
  std::vector<std::unique_ptr<Link>> queues =
      host::open_link(options.link, {cpus_.size(), mac_for(options.addresses), own_addresses(options, survey),
                                     options.on_note, options.engine.pfc.priorities != 0});
  interface_.mac = queues.front()->mac();
  interface_.mtu = queues.front()->mtu();
  std::unique_ptr<control::Router> router = share_with_kernel(survey.kernel_interface, interface_);
  control_.add_interface(interface_, std::move(router));

  const auto rings = std::make_shared<HandOffRings>(cpus_.size());
  for (std::size_t index = 0; index < cpus_.size(); ++index) {
    Lcore::Setup setup{.index = index,
                       .cpu = cpus_[index],
                       .busy_poll = options.busy_poll,
                       .engine = options.engine,
                       .addresses = {interface_.subnets, interface_.vlan},
                       .link = std::move(queues[index])};
    // The lcores' frames meet in one ring at the peer.
    setup.engine.link_window_bytes = (options.engine.link_window_bytes + cpus_.size() - 1) / cpus_.size();
    if (cpus_.size() > 1) {
      auto link = std::make_unique<HandOffLink>(std::move(setup.link), rings, index);
      setup.handed_off = &link->handed_off();
      setup.link = std::move(link);
    }
    setup.link = wrap(std::move(setup.link), index, options);
    crew_.lcores.push_back(
        std::make_unique<Lcore>(std::move(setup), crew_, runtime_, allocator_, control_.channel(index)));
  }
  rest();
}

Host::~Host() {
  const auto settled = [this] {
    return std::ranges::all_of(crew_.lcores, [](const auto& lcore) { return lcore->device().settled(); });
  };
  try {
    device().wait_until([&] { return settled() || !link().up(); }, closing_patience);
    // The answer to a peer's last DREQ may still be on its way from the control thread.
    if (link().up()) device().wait_until([] { return false; }, std::chrono::milliseconds(2));
  } catch (const std::exception& failure) {
    fmt::print(stderr, "uroce: while closing: {}\n", failure.what());
  }
}

void Host::on_each_lcore(const std::function<void(Lcore&)>& work) {
  using State = host::Crew::State;
  std::atomic<std::size_t> working = lcore_count();
  std::exception_ptr first_failure;
  crew_.state = State::at_work;
  runtime_.on_each_lcore([&](std::size_t index) noexcept {
    try {
      work(lcore(index));
      --working;
      lcore(index).run([](Time) { return never; }, [&] { return working == 0; });
    } catch (...) {
      if (crew_.state.exchange(State::failed) != State::failed) first_failure = std::current_exception();
    }
  });
  rest();
  if (first_failure) std::rethrow_exception(first_failure);
}

void Host::rest() { crew_.state = lcore_count() == 1 ? host::Crew::State::at_work : host::Crew::State::resting; }

void Host::end_capture() {
  const std::scoped_lock lock(capture_mutex_);
  if (capture_) capture_->commit();
  capture_.reset();
}

std::unique_ptr<Link> Host::wrap(std::unique_ptr<Link> link, std::size_t index, const HostOptions& options) {
  if (std::optional<Impairment> impairment = options.impairment) {
    impairment->seed += index;
    link = impaired(std::move(link), *impairment);
  }
  if (options.wrap_link) link = options.wrap_link(std::move(link));
  if (!capture_) return link;
  const Link* const inner = link.get();
  return std::make_unique<TapLink>(std::move(link), [this, inner](Bytes frame, Direction direction, Time now) {
    if (direction == Direction::sent && !inner->up()) return;  // it goes nowhere
    const std::scoped_lock lock(capture_mutex_);
    if (capture_) capture_->write(frame, now);
  });
}

}  // namespace uroce
