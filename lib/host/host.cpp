#include "host.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/kernel_network.hpp>
#include <uroce/link/impaired_link.hpp>

namespace uroce {
namespace {

constexpr Duration closing_patience = std::chrono::milliseconds(600);

control::Interface checked_interface(const HostOptions& options) {
  limits::checked("the VLAN", options.vlan.id, 0, 4094);
  limits::checked("the VLAN priority", options.vlan.priority, 0, 7);
  for (const Subnet& subnet : options.addresses)
    if (subnet.address.is_zero() || subnet.address.is_multicast())
      throw std::invalid_argument(fmt::format("{} cannot be a port's address; give a unicast one", subnet.to_string()));
  for (const IpAddress& gateway : options.gateways)
    if (!gateway.is_link_local() &&
        std::ranges::none_of(options.addresses, [&](auto& own) { return own.contains(gateway); }))
      throw std::invalid_argument(
          fmt::format("the gateway {} is on none of this port's subnets; give an address such as 192.0.2.2/24",
                      gateway.to_string()));
  if (options.addresses.empty() && (options.link.kind != dpdk::LinkSpec::Kind::iface || options.vlan.id != 0))
    throw std::invalid_argument(fmt::format("{} needs an address{}; give one such as 192.0.2.2/24",
                                            printable(options.link.to_string()),
                                            options.vlan.id != 0 ? " on a VLAN" : ""));
  return {.vlan = options.vlan, .subnets = options.addresses, .gateways = options.gateways};
}

/// Null unless the interface shares the kernel's addresses. With none of its own, it is given them.
std::unique_ptr<control::Router> share_with_kernel(const HostOptions& options, control::Interface& interface) {
  if (options.link.kind != dpdk::LinkSpec::Kind::iface || options.vlan.id != 0) return nullptr;
  const std::string& name = options.link.name;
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

std::optional<CaptureWriter> open_capture(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return CaptureWriter(path, std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

Host::Host(const HostOptions& options)
    : interface_(checked_interface(options)),
      capture_(open_capture(options.capture_path)),
      runtime_({options.cpu.value_or(host::allowed_cpus().front()), options.eal_arguments}),
      link_(open_link(options)),
      allocator_(options.on_note),
      device_(allocator_, control_, system_entropy(), options.engine) {
  interface_.mac = link_->mac();
  interface_.mtu = link_->mtu();
  std::unique_ptr<control::Router> router = share_with_kernel(options, interface_);
  control_.add_interface(interface_, std::move(router));
  device_.add_link(*link_, {interface_.subnets, interface_.vlan});
  device_.set_progress([this](Time deadline) { poll([](Time) { return never; }, deadline); });
}

Host::~Host() {
  try {
    device_.wait_until([this] { return device_.settled() || !link_->up(); }, closing_patience);
    // The answer to a peer's last DREQ may still be on its way from the control thread.
    if (link_->up()) device_.wait_until([] { return false; }, std::chrono::milliseconds(2));
  } catch (const std::exception& failure) {
    fmt::print(stderr, "uroce: while closing: {}\n", failure.what());
  }
}

void Host::end_capture() {
  if (capture_) capture_->flush();
  capture_.reset();
}

std::unique_ptr<Link> Host::open_link(const HostOptions& options) {
  std::unique_ptr<Link> link = dpdk::open_port(runtime_, {options.link, mac_for(options.addresses)});
  if (options.impairment) link = std::make_unique<ImpairedLink>(std::move(link), *options.impairment);
  if (options.wrap_link) link = options.wrap_link(std::move(link));
  if (!capture_) return link;
  return std::make_unique<TapLink>(std::move(link), [this](Bytes frame, Direction, Time now) {
    if (capture_) capture_->write(frame, now);
  });
}

}  // namespace uroce
