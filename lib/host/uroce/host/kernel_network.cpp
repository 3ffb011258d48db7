#include "kernel_network.hpp"

#include <fmt/format.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <netlink/netlink.h>
#include <netlink/route/link/vlan.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>

#include <map>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/udp/host_addresses.hpp>
#include <uroce/udp/socket.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::host {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void check_netlink(int result) {
  if (result < 0)
    throw std::runtime_error(fmt::format("cannot ask the kernel about its network: {}", nl_geterror(result)));
}

Owned<nl_sock> open_netlink() {
  Owned<nl_sock> socket(nl_socket_alloc(), nl_socket_free);
  check_netlink(nl_connect(socket.get(), NETLINK_ROUTE));
  nl_socket_disable_auto_ack(socket.get());
  return socket;
}

Owned<nl_cache> dump(int (*allocate)(nl_sock*, nl_cache**)) {
  nl_cache* cache = nullptr;
  check_netlink(allocate(open_netlink().get(), &cache));
  return {cache, nl_cache_free};
}

int family_of(const IpAddress& address) { return address.is_v4() ? AF_INET : AF_INET6; }

IpAddress address_in(const nl_addr* address) {
  const auto* bytes = static_cast<const std::uint8_t*>(nl_addr_get_binary_addr(address));
  return nl_addr_get_family(address) == AF_INET ? IpAddress::load_v4(bytes) : IpAddress::load_v6(bytes);
}

using udp::SocketAddress;

class KernelRouter : public control::Router {
 public:
  KernelRouter(const std::string& interface, std::vector<Subnet> subnets)
      : index_(static_cast<int>(if_nametoindex(interface.c_str()))), subnets_(std::move(subnets)) {
    for (const Subnet& subnet : subnets_)
      if (!sockets_.contains(family_of(subnet.address))) hold_roce_port(interface, subnet.address.is_v4());
  }

  control::Route find(const IpAddress& destination, Time now) override {
    Search& search = searches_.try_emplace(destination, Search{now + resolve_timeout, now, now}).first->second;
    if (now < search.next_look) return {.ask_again = search.next_look};
    const control::Route route = look(destination, search, now);
    if (route.ask_again == never) searches_.erase(destination);
    return route;
  }

 private:
  struct Search {
    Time expires;
    Time next_look;
    Time next_probe;
  };

  void hold_roce_port(const std::string& interface, bool v4) {
    const SocketAddress any(IpAddress::parse(v4 ? "0.0.0.0" : "::"), wire::roce_udp_port);
    const FileDescriptor& held = sockets_[any.any.sa_family] =
        FileDescriptor(socket(any.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const auto set = [&](int level, int option, const auto& value) {
      if (setsockopt(held.get(), level, option, &value, sizeof value) != 0) throw_errno("cannot set up a UDP socket");
    };
    sock_filter take_nothing = BPF_STMT(BPF_RET | BPF_K, 0);
    set(SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{1, &take_nothing});
    set(SOL_SOCKET, SO_BINDTOIFINDEX, index_);
    if (!v4) set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (!v4) set(IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
    if (bind(held.get(), &any.any, sizeof any) != 0)
      throw_errno(fmt::format(
          "cannot take UDP port 4791 on {}; stop the RoCE stack that has it, or give uroce an --address of its own",
          interface));
  }

  control::Route look(const IpAddress& destination, Search& search, Time now) {
    const Owned<rtnl_route> route = route_to(destination);
    const auto own =
        std::ranges::find(subnets_, destination.is_v4(), [](const Subnet& s) { return s.address.is_v4(); });
    if (!route || rtnl_route_get_type(route.get()) != RTN_UNICAST || own == subnets_.end())
      return {.failure = control::Failure::no_route};

    const nl_addr* preferred = rtnl_route_get_pref_src(route.get());
    const bool is_ours = preferred != nullptr && control::Interface{.subnets = subnets_}.holds(address_in(preferred));
    const nl_addr* gateway = rtnl_route_nh_get_gateway(rtnl_route_nexthop_n(route.get(), 0));
    const IpAddress neighbour = gateway != nullptr ? address_in(gateway) : destination;
    if (const std::optional<MacAddress> mac = mac_of(neighbour))
      return {.source = is_ours ? address_in(preferred) : own->address, .next_hop = *mac};
    if (now >= search.expires) return {.failure = control::Failure::no_neighbour};

    if (now >= search.next_probe) {
      // An empty datagram to the discard port makes the kernel ask, and needs no privilege.
      const SocketAddress discard(neighbour, 9);
      sendto(sockets_.at(family_of(neighbour)).get(), "", 0, 0, &discard.any, sizeof discard);
      search.next_probe = now + std::chrono::milliseconds(500);
    }
    search.next_look = now + std::chrono::milliseconds(10);
    return {.ask_again = search.next_look};
  }

  Owned<rtnl_route> route_to(const IpAddress& destination) const {
    const Bytes address = destination.on_wire();
    rtmsg header{};
    header.rtm_family = family_of(destination);
    header.rtm_dst_len = address.size() * 8;
    const Owned<nl_msg> question(nlmsg_alloc_simple(RTM_GETROUTE, 0), nlmsg_free);
    check_netlink(nlmsg_append(question.get(), &header, sizeof header, NLMSG_ALIGNTO));
    check_netlink(nla_put(question.get(), RTA_DST, static_cast<int>(address.size()), address.data()));
    check_netlink(nla_put_u32(question.get(), RTA_OIF, index_));

    const Owned<nl_sock> netlink = open_netlink();
    check_netlink(nl_send_auto(netlink.get(), question.get()));
    sockaddr_nl sender{};
    unsigned char* received = nullptr;
    check_netlink(nl_recv(netlink.get(), &sender, &received, nullptr));
    const Owned<void> answer(received, free);
    auto* message = static_cast<nlmsghdr*>(answer.get());
    rtnl_route* route = nullptr;
    if (message != nullptr && message->nlmsg_type == RTM_NEWROUTE) check_netlink(rtnl_route_parse(message, &route));
    return {route, rtnl_route_put};
  }

  std::optional<MacAddress> mac_of(const IpAddress& neighbour) const {
    const Bytes bytes = neighbour.on_wire();
    const Owned<nl_addr> address(nl_addr_build(family_of(neighbour), bytes.data(), bytes.size()), nl_addr_put);
    const Owned<rtnl_neigh> entry(rtnl_neigh_get(dump(rtnl_neigh_alloc_cache).get(), index_, address.get()),
                                  rtnl_neigh_put);
    // The kernel reports a MAC address only while the entry is usable.
    const nl_addr* mac = entry ? rtnl_neigh_get_lladdr(entry.get()) : nullptr;
    if (mac == nullptr || nl_addr_get_len(mac) != sizeof(MacAddress)) return std::nullopt;
    return load<MacAddress>(static_cast<const std::uint8_t*>(nl_addr_get_binary_addr(mac)));
  }

  int index_;
  std::vector<Subnet> subnets_;
  /// By family.
  std::map<int, FileDescriptor> sockets_;
  std::map<IpAddress, Search> searches_;
};

}  // namespace

std::vector<Subnet> kernel_addresses(const std::string& interface) {
  std::vector<Subnet> subnets;
  for (const udp::HostAddress& own : udp::host_addresses())
    if (own.interface == interface) subnets.push_back(own.subnet);
  return subnets;
}

bool kernel_is_on_vlan(const std::string& interface, std::uint16_t vlan) {
  const Owned<nl_cache> all =
      dump([](nl_sock* socket, nl_cache** cache) { return rtnl_link_alloc_cache(socket, AF_UNSPEC, cache); });
  const Owned<rtnl_link> port(rtnl_link_get_by_name(all.get(), interface.c_str()), rtnl_link_put);
  if (!port) return false;
  for (nl_object* object = nl_cache_get_first(all.get()); object != nullptr; object = nl_cache_get_next(object)) {
    auto* link = reinterpret_cast<rtnl_link*>(object);
    if (rtnl_link_is_vlan(link) == 0 || rtnl_link_vlan_get_id(link) != vlan) continue;
    const int parent = rtnl_link_get_link(link);
    if (parent == rtnl_link_get_ifindex(port.get()) || parent == rtnl_link_get_master(port.get())) return true;
  }
  return false;
}

std::unique_ptr<control::Router> make_kernel_router(const std::string& interface, const std::vector<Subnet>& subnets) {
  return std::make_unique<KernelRouter>(interface, subnets);
}

}  // namespace uroce::host
