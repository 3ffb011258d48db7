#include "port.hpp"

#include <fmt/format.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <uroce/base/text.hpp>

#include "host_addresses.hpp"
#include "socket.hpp"

namespace uroce::udp {
namespace {

/// Those of the interfaces that are up, or of one, with IPv4 first. A link-local address would need a scope, which a
/// frame does not carry.
std::vector<HostAddress> usable_addresses(const std::string& interface = "") try {
  std::vector<HostAddress> found = host_addresses();
  std::erase_if(found, [&](const HostAddress& own) {
    return !own.is_up || own.subnet.address.is_link_local() || (!interface.empty() && own.interface != interface);
  });
  return found;
} catch (const std::system_error&) {
  return {};
}

std::uint32_t mtu_of(const std::string& interface) {
  const FileDescriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(any.get(), SIOCGIFMTU, &request) != 0) throw_errno("cannot read the MTU of " + printable(interface));
  return request.ifr_mtu;
}

std::vector<HostAddress> chosen_addresses(const Settings& settings) {
  const std::string place = settings.interface.empty() ? "this host" : printable(settings.interface);
  if (!settings.interface.empty() && if_nametoindex(settings.interface.c_str()) == 0)
    throw std::invalid_argument(fmt::format("there is no interface {}; `ip link` lists them", place));
  const std::vector<HostAddress> all = usable_addresses(settings.interface);
  std::vector<HostAddress> chosen;
  for (const Subnet& asked : settings.addresses) {
    const auto holder = std::ranges::find_if(all, [&](const HostAddress& own) {
      return own.subnet.address == asked.address || (asked.address.is_loopback() && own.subnet.contains(asked.address));
    });
    if (holder == all.end())
      throw std::invalid_argument(
          fmt::format("a udp link has the kernel's addresses, and {} is not one on {}; "
                      "`ip address` lists them",
                      asked.address.to_string(), place));
    chosen.push_back({asked, holder->interface, holder->is_up});
  }
  if (settings.addresses.empty())
    std::ranges::copy_if(all, std::back_inserter(chosen), [](auto& own) { return !own.subnet.address.is_loopback(); });
  if (chosen.empty())
    throw std::invalid_argument(
        fmt::format("{} has no address that another host could reach, so a udp link is of no use; `ip address` lists "
                    "those that it has",
                    place));
  return chosen;
}

/// It is also the port's GUID, so it must differ from other hosts'. Those may all have one address in common, as that
/// of a container bridge.
MacAddress mac_from(const std::vector<Subnet>& subnets) {
  std::string all;
  for (const Subnet& subnet : subnets) all += subnet.to_string();
  std::array<std::uint8_t, 8> hash{};
  store_be64(hash.data(), std::hash<std::string>()(all));
  return {{0x02, hash[3], hash[4], hash[5], hash[6], hash[7]}};
}

class SocketRouter final : public control::Router {
 public:
  SocketRouter(const Settings& settings, control::Interface port)
      : interface_(settings.interface), port_(std::move(port)), allowed_(settings) {}

  control::Route find(const IpAddress& destination, Time now) override {
    const std::optional<IpAddress> preferred = source_for(destination, interface_);
    if (!preferred) return {.failure = control::Failure::no_kernel_route};
    if (!allowed_.allows(destination, now)) return {.failure = control::Failure::not_allowed};
    if (port_.has_host_addresses && destination.is_loopback()) return {.failure = control::Failure::own_address};
    if (port_.has_host_addresses || port_.holds(*preferred)) return {.source = *preferred, .next_hop = peer_mac};
    for (const Subnet& own : port_.subnets)
      if (own.address.is_v4() == destination.is_v4()) return {.source = own.address, .next_hop = peer_mac};
    return {.failure = control::Failure::no_kernel_route};
  }

 private:
  std::string interface_;
  control::Interface port_;
  AllowList allowed_;
};

}  // namespace

control::Interface describe_port(const Settings& settings) {
  control::Interface port{.mtu = wire::max_path_mtu + wire::path_mtu_overhead,
                          .has_host_addresses = settings.interface.empty() && settings.addresses.empty()};
  for (const auto& [subnet, interface, is_up] : chosen_addresses(settings)) {
    port.subnets.push_back(subnet);
    port.mtu = std::min(port.mtu, mtu_of(interface));
  }
  port.mac = mac_from(port.subnets);
  return port;
}

FileDescriptor open_port(const Settings& settings) {
  const bool has_one = chosen_addresses(settings).size() == 1 && !settings.addresses.empty();
  return open_socket(has_one ? std::optional(settings.addresses.front().address) : std::nullopt, settings.interface);
}

std::unique_ptr<control::Router> make_router(const Settings& settings, const control::Interface& port) {
  return std::make_unique<SocketRouter>(settings, port);
}

int interface_index_of(const IpAddress& address) {
  for (const auto& [subnet, interface, is_up] : usable_addresses())
    if (subnet.address == address) return static_cast<int>(if_nametoindex(interface.c_str()));
  return 0;
}

AllowList::AllowList(const Settings& settings)
    : interface_(settings.interface), subnets_(settings.allow), next_look_(subnets_.empty() ? Time::min() : never) {
  if (subnets_.empty()) read_hosts_subnets();
}

/// Asking takes a descriptor, and a process that has none to spare keeps the subnets that it knows.
void AllowList::read_hosts_subnets() {
  const std::vector<HostAddress> all = usable_addresses(interface_);
  if (!all.empty()) subnets_.clear();
  for (const HostAddress& own : all) subnets_.push_back(own.subnet);
}

bool AllowList::allows(const IpAddress& address, Time now) {
  const auto holds_it = [&](const Subnet& subnet) { return subnet.contains(address); };
  if (std::ranges::any_of(subnets_, holds_it)) return true;
  if (now < next_look_) return false;
  next_look_ = now + std::chrono::seconds(1);
  read_hosts_subnets();
  return std::ranges::any_of(subnets_, holds_it);
}

}  // namespace uroce::udp
