#include "neighbour_listener.hpp"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/icmp6.h>
#include <rte_mbuf.h>
#include <sys/socket.h>

#include <array>

#include <uroce/wire/ip.hpp>

namespace uroce::dpdk {
namespace {

/// Longer than any of these messages with its usual options.
constexpr std::uint32_t copied_bytes = 256;

/// The kernel has taken any VLAN tag out of the frame by the time that it runs the filter.
void pass_only_neighbour_messages(const FileDescriptor& socket) {
  constexpr std::uint32_t next_header = wire::ethernet_bytes + 6;
  constexpr std::uint32_t icmp_type = wire::ethernet_bytes + wire::ipv6_bytes;
  std::array<sock_filter, 10> filter{{
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(ethhdr, h_proto)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wire::ether_type::arp, 6, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wire::ether_type::ipv6, 0, 6),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, next_header),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, wire::ip_protocol::icmpv6, 0, 4),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, icmp_type),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ND_NEIGHBOR_SOLICIT, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ND_NEIGHBOR_ADVERT, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, copied_bytes),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  if (setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0)
    throw_errno("cannot filter a packet socket");
}

/// 0 for a frame that had no tag.
std::uint16_t vlan_tag_of(msghdr& message) {
  const cmsghdr* const part = CMSG_FIRSTHDR(&message);
  if (part == nullptr) return 0;
  const auto details = load<tpacket_auxdata>(CMSG_DATA(part));
  return (details.tp_status & TP_STATUS_VLAN_VALID) != 0 ? details.tp_vlan_tci : 0;
}

/// Null if there is no free mbuf.
rte_mbuf* copy_with_tag(rte_mempool* pool, Bytes frame, std::uint16_t tag) {
  rte_mbuf* const mbuf = rte_pktmbuf_alloc(pool);
  if (mbuf == nullptr) return nullptr;
  const std::size_t tag_bytes = tag != 0 ? wire::vlan_tag_bytes : 0;
  auto* const copy = reinterpret_cast<std::uint8_t*>(rte_pktmbuf_append(mbuf, frame.size() + tag_bytes));
  constexpr std::size_t addresses = 2 * sizeof(MacAddress);
  std::ranges::copy(frame.first(addresses), copy);
  if (tag != 0) store_be32(copy + addresses, (std::uint32_t{wire::ether_type::vlan} << 16) | tag);
  std::ranges::copy(frame.subspan(addresses), copy + addresses + tag_bytes);
  return mbuf;
}

}  // namespace

NeighbourListener::NeighbourListener(const KernelInterface& interface, std::uint16_t vlan, const Device& device)
    : socket_(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)), vlan_(vlan), pool_(device.pool()) {
  if (!socket_) throw_errno("cannot open a packet socket");
  pass_only_neighbour_messages(socket_);
  // Only a socket for all protocols sees a frame before a VLAN interface, bond or bridge takes it.
  sockaddr_ll address{};
  address.sll_family = AF_PACKET;
  address.sll_protocol = htons(ETH_P_ALL);
  address.sll_ifindex = interface.index();
  const int yes = 1;
  if (setsockopt(socket_.get(), SOL_PACKET, PACKET_AUXDATA, &yes, sizeof yes) != 0 ||
      setsockopt(socket_.get(), SOL_PACKET, PACKET_IGNORE_OUTGOING, &yes, sizeof yes) != 0 ||
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw_errno("cannot listen for ARP on " + interface.name());
}

void NeighbourListener::read() {
  // A ring's worth at a time, so that a flood cannot keep the thread from its other work.
  for (unsigned count = 0; count < held_mbufs; ++count) {
    std::array<std::uint8_t, copied_bytes> frame{};
    alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(sizeof(tpacket_auxdata))> details{};
    iovec part{frame.data(), frame.size()};
    msghdr message{nullptr, 0, &part, 1, details.data(), details.size(), 0};
    const ssize_t size = recvmsg(socket_.get(), &message, 0);
    if (size < static_cast<ssize_t>(wire::ethernet_bytes)) return;

    const std::uint16_t tag = vlan_tag_of(message);
    rte_mbuf** const slot = frames_.vacant();
    if (slot == nullptr || (tag & 0xFFF) != vlan_) continue;
    *slot = copy_with_tag(pool_, Bytes(frame).first(size), tag);
    if (*slot != nullptr) frames_.publish();
  }
}

}  // namespace uroce::dpdk
