#include "sender.hpp"

#include <netinet/udp.h>

#include <uroce/base/valgrind.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/headers.hpp>

namespace uroce::udp {
namespace {

/// What an IP packet's length field leaves, in either family.
constexpr std::size_t max_datagram_bytes = 0xFFFF - wire::ipv6_bytes - wire::udp_bytes;
/// A datagram goes to one process of the peer, and a daemon divides QP numbers among them in runs of this many.
constexpr std::uint32_t qps_of_one_process = 512;
/// After the socket has had no room for this long, datagrams are discarded so that the sender can go on.
constexpr Duration stall_timeout = std::chrono::milliseconds(100);

/// The IP packet of a frame that a socket can send as it is: RoCEv2, with no VLAN tag. Otherwise it is empty.
Bytes roce_packet_in(Bytes frame, wire::IpHeader& ip) {
  if (frame.size() < wire::min_frame_bytes) return {};
  const Bytes packet = frame.subspan(wire::ethernet_bytes);
  const std::uint16_t type = load_be16(&frame[12]);
  const bool is_v4 = type == wire::ether_type::ipv4;
  if (is_v4 && packet[0] == 0x45 && wire::ipv4_checksum_ok(packet.data()))
    wire::read_ipv4(packet.data(), ip);
  else if (type == wire::ether_type::ipv6)
    wire::read_ipv6(packet.data(), ip);
  else
    return {};
  const std::size_t udp = is_v4 ? wire::ipv4_bytes : wire::ipv6_bytes;
  const bool is_roce = ip.protocol == wire::ip_protocol::udp && load_be16(&packet[udp + 2]) == wire::roce_udp_port &&
                       ip.payload_length >= wire::udp_bytes + wire::bth_bytes + wire::icrc_bytes &&
                       ip.payload_length <= packet.size() - udp && ip.destination.is_v4() == is_v4;
  return is_roce ? packet.first(udp + ip.payload_length) : Bytes();
}

/// Whether it has the same size and the same headers through UDP as a frame that holds a RoCE packet.
bool is_like(const Frame& frame, const Frame& model, bool is_v4) {
  constexpr std::size_t others = wire::ethernet_bytes + wire::udp_bytes;
  return frame.size == model.size && (is_v4 ? std::memcmp(frame.data, model.data, others + wire::ipv4_bytes) == 0
                                            : std::memcmp(frame.data, model.data, others + wire::ipv6_bytes) == 0);
}

}  // namespace

Sender::Sender(Sources& sources, AllowList& allowed, OnRefusal on_refusal)
    : sources_(sources),
      allowed_(allowed),
      on_refusal_(std::move(on_refusal)),
      buffer_(std::make_unique_for_overwrite<decltype(buffer_)::element_type>()) {}

bool Sender::continues(const wire::IpHeader& ip, std::uint32_t qp) const {
  if (count_ == 0) return false;
  const Datagram& last = datagrams_[count_ - 1];
  const std::size_t segment_bytes = last.ip.payload_length - wire::udp_bytes;
  // Only the last segment may be shorter than the first.
  return last.segments < most_segments_ && last.bytes.iov_len == last.segments * segment_bytes &&
         ip.payload_length <= last.ip.payload_length && last.bytes.iov_len + segment_bytes <= max_datagram_bytes &&
         ip.destination == last.ip.destination && ip.source == last.ip.source &&
         ip.traffic_class == last.ip.traffic_class && ip.hop_limit == last.ip.hop_limit &&
         qp / qps_of_one_process == last.qp / qps_of_one_process;
}

std::uint32_t Sender::icrc_on_wire(Bytes packet, bool is_v4, std::uint16_t port, std::uint16_t segment) {
  const std::size_t end = packet.size() - wire::icrc_bytes;
  const std::size_t udp = is_v4 ? wire::ipv4_bytes : wire::ipv6_bytes;
  const std::uint32_t icrc = wire::load_icrc(&packet[end]) ^ port_patch_.get(load_be16(&packet[udp]) ^ port, end - udp);
  return is_v4 ? icrc ^ id_patches_[segment].get(load_be16(&packet[4]) ^ segment, end - 4) : icrc;
}

void Sender::add(std::span<const Frame> frames, Time now) {
  if (!has_unsent()) count_ = sent_ = used_ = 0;
  // The last datagram may grow.
  const std::size_t first_changed = std::max<std::size_t>(count_, 1) - 1;
  std::uint8_t* const start = buffer_->data() + used_;
  std::uint8_t* end = start;
  wire::IpHeader ip;
  Bytes packet;
  for (const Frame& frame : frames) {
    // Most frames are like the one before, and need no parsing.
    packet = !packet.empty() && is_like(frame, (&frame)[-1], ip.destination.is_v4())
                 ? frame.bytes().subspan(wire::ethernet_bytes, packet.size())
                 : roce_packet_in(frame.bytes(), ip);
    const Bytes payload = packet.empty() ? packet : packet.last(ip.payload_length - wire::udp_bytes);
    const std::uint32_t qp = packet.empty() ? 0 : wire::BthView(payload).dest_qp();
    if (packet.empty() || !continues(ip, qp)) {
      if (packet.empty() || !(ip.destination.is_multicast() || allowed_.allows(ip.destination, now))) {
        ++discarded_;
        if (load_be16(frame.data + 12) == wire::ether_type::roce_v1) on_refusal_({}, EPROTONOSUPPORT);
        continue;
      }
      datagrams_[count_++] = {.ip = ip, .qp = qp, .from = sources_.for_qp(qp), .bytes = {end, 0}};
    }
    Datagram& datagram = datagrams_[count_ - 1];
    std::memcpy(end, payload.data(), payload.size());
    end += payload.size();
    wire::store_icrc(end - wire::icrc_bytes,
                     icrc_on_wire(packet, ip.destination.is_v4(), datagram.from.port, datagram.segments++));
    datagram.bytes.iov_len += payload.size();
  }
  used_ += end - start;
  mark_initialised(start, end - start);  // a program may send bytes that it never set
  for (std::size_t index = first_changed; index < count_; ++index)
    messages_[index].msg_hdr = describe(datagrams_[index]);
}

msghdr Sender::describe(Datagram& datagram) {
  const wire::IpHeader& ip = datagram.ip;
  datagram.to = SocketAddress(ip.destination, wire::roce_udp_port);
  msghdr message{&datagram.to, sizeof datagram.to, &datagram.bytes, 1, datagram.control.data(), 0, 0};
  const auto add_control = [&](int level, int type, const auto& value) {
    auto* header = reinterpret_cast<cmsghdr*>(&datagram.control[message.msg_controllen]);
    header->cmsg_len = CMSG_LEN(sizeof value);
    header->cmsg_level = level;
    header->cmsg_type = type;
    store(CMSG_DATA(header), value);
    message.msg_controllen += CMSG_SPACE(sizeof value);
  };
  const SocketAddress from(ip.source, 0);
  if (ip.destination.is_v4()) {
    add_control(IPPROTO_IP, IP_PKTINFO, in_pktinfo{0, from.v4.sin_addr, {}});
    add_control(IPPROTO_IP, IP_TOS, int{ip.traffic_class});
    add_control(IPPROTO_IP, IP_TTL, int{ip.hop_limit});
  } else {
    add_control(IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{from.v6.sin6_addr, 0});
    add_control(IPPROTO_IPV6, IPV6_TCLASS, int{ip.traffic_class});
    add_control(IPPROTO_IPV6, IPV6_HOPLIMIT, int{ip.hop_limit});
  }
  if (datagram.segments > 1)
    add_control(IPPROTO_UDP, UDP_SEGMENT, static_cast<std::uint16_t>(ip.payload_length - wire::udp_bytes));
  return message;
}

bool Sender::flush(Time now) {
  for (bool is_retry = false; has_unsent();) {
    const int socket = datagrams_[sent_].from.socket;
    std::size_t end = sent_ + 1;
    while (end < count_ && datagrams_[end].from.socket == socket) ++end;
    const int sent = sendmmsg(socket, &messages_[sent_], end - sent_, 0);
    const int error = errno;
    sent_ += std::max(sent, 0);
    has_failed_ |= sent_ != end;
    if (sent > 0) {
      blocked_since_ = never;
      is_retry = false;
    } else if (error == EAGAIN || error == ENOBUFS) {
      blocked_since_ = std::min(blocked_since_, now);
      if (now - blocked_since_ < stall_timeout) return false;
      discarded_ += datagrams_[sent_++].segments;
    } else {
      // The first failure may have been the answer to an earlier datagram, which a socket reports once.
      if (is_retry) give_up(error);
      is_retry = !is_retry;
    }
  }
  return true;
}

void Sender::give_up(int error) {
  const Datagram& datagram = datagrams_[sent_++];
  discarded_ += datagram.segments;
  // Some routes cannot segment, such as those through IPsec.
  if (error == EIO && datagram.segments > 1)
    most_segments_ = 1;
  else
    on_refusal_(datagram.ip.destination, error);
}

}  // namespace uroce::udp
