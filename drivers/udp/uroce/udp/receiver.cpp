#include "receiver.hpp"

#include <netinet/udp.h>

#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/headers.hpp>

#include "delayed_ack.hpp"
#include "icrc_patch.hpp"

namespace uroce::udp {
namespace {

/// The checksum is updated, and not computed again.
void change_id(std::uint8_t* header, std::uint16_t id) {
  const auto inverse = [&](std::size_t at) { return static_cast<std::uint16_t>(~load_be16(header + at)); };
  store_be16(header + 10, wire::finish_checksum(inverse(10) + inverse(4) + id));
  store_be16(header + 4, id);
}

/// `rebuild_frame` for a payload that is as long as the model's, and needs no padding.
Frame rebuild_like(const Frame& model, std::uint8_t* buffer, bool is_v4, Bytes payload, std::uint16_t guessed_id) {
  constexpr std::size_t most_headers = wire::ethernet_bytes + wire::ipv6_bytes + wire::udp_bytes;
  const std::size_t headers = is_v4 ? most_headers - wire::ipv6_bytes + wire::ipv4_bytes : most_headers;
  std::memcpy(buffer, model.data, most_headers);
  std::memcpy(buffer + headers, payload.data(), model.size - headers);
  if (is_v4) change_id(buffer + wire::ethernet_bytes, guessed_id);
  return {buffer, model.size};
}

}  // namespace

/// Each bit of the ID that is taken from the ICRC is lost to its check, so a peer that sends from a socket too may have
/// only the IDs that Linux gives there.
bool recover_id(const Frame& frame) {
  std::uint8_t* const header = frame.data + wire::ethernet_bytes;
  const std::size_t size = load_be16(header + 2);
  if (load_be16(header - 2) != wire::ether_type::ipv4 || size % 4 != 0 || size > frame.size - wire::ethernet_bytes ||
      size < wire::ipv4_bytes + wire::udp_bytes + wire::bth_bytes + wire::icrc_bytes)
    return false;
  const Bytes covered(header, size - wire::icrc_bytes);
  const std::uint32_t change =
      wire::compute_icrc(covered, wire::Encapsulation::ipv4) ^ wire::load_icrc(header + covered.size());
  if (change == 0) return true;
  const std::uint16_t id = load_be16(header + 4) ^ field_change_for(change, covered.size() - 4).value_or(0);
  if (id < max_segments || !is_port_of_socket(load_be16(header + wire::ipv4_bytes))) change_id(header, id);
  return false;
}

void recover_ids(std::span<const Frame> frames) {
  const bool first_is_right = recover_id(frames.front());
  if (frames.size() == 1 || (recover_id(frames.back()) && first_is_right)) return;
  std::ranges::for_each(frames.subspan(1, frames.size() - 2), recover_id);
}

Frame rebuild_frame(std::uint8_t* buffer, const MacAddress& port, wire::IpHeader ip, std::uint16_t source_port,
                    Bytes payload, std::uint16_t guessed_id) {
  const bool is_v4 = ip.source.is_v4();
  ip.protocol = wire::ip_protocol::udp;
  ip.payload_length = wire::udp_bytes + payload.size();
  std::uint8_t* const network =
      buffer + wire::write_ethernet(buffer, {ip.destination.is_multicast() ? ip.destination.multicast_mac() : port,
                                             peer_mac,
                                             {},
                                             is_v4 ? wire::ether_type::ipv4 : wire::ether_type::ipv6});
  (is_v4 ? wire::write_ipv4 : wire::write_ipv6)(network, ip);
  std::uint8_t* const udp = network + (is_v4 ? wire::ipv4_bytes : wire::ipv6_bytes);
  store_be32(udp, (std::uint32_t{source_port} << 16) | wire::roce_udp_port);
  store_be32(udp + 4, ip.payload_length << 16);

  // What is too long for RoCE is cut short, and the engine then drops it as truncated.
  std::uint8_t* const transport = udp + wire::udp_bytes;
  const std::size_t kept = std::min<std::size_t>(payload.size(), buffer + max_frame_bytes - transport);
  std::memset(transport, 0, wire::min_frame_bytes);
  std::memcpy(transport, payload.data(), kept);
  if (is_v4) change_id(network, guessed_id);
  return {buffer, std::max<std::uint32_t>(transport + kept - buffer, wire::min_frame_bytes)};
}

Receiver::Receiver(int socket, const MacAddress& mac, AllowList& allowed, OnStranger on_stranger)
    : socket_(socket), mac_(mac), allowed_(allowed), on_stranger_(std::move(on_stranger)) {
  for (std::size_t index = 0; index < batch; ++index) prepare(index);
}

void Receiver::prepare(std::size_t index) {
  Slot& slot = slots_[index];
  slot.part = {slot.bytes.data(), slot.bytes.size()};
  messages_[index].msg_hdr = {&slot.from, sizeof slot.from, &slot.part, 1, slot.control.data(), slot.control.size(), 0};
}

void Receiver::read_datagrams() {
  const int count = recvmmsg(socket_, messages_.data(), batch, 0, nullptr);
  has_failed_ |= count < 0 && errno != EAGAIN;
  count_ = std::max(count, 0);
  next_ = 0;
}

void Receiver::open_datagram(Time now) {
  const Slot& slot = slots_[next_];
  msghdr& message = messages_[next_].msg_hdr;
  rest_ = Bytes(slot.bytes).first(messages_[next_].msg_len);
  segment_bytes_ = rest_.size();
  segment_ = 0;
  source_port_ = slot.from.port();
  ip_ = {.source = slot.from.address()};
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    const auto is = [&](int level, int type) { return header->cmsg_level == level && header->cmsg_type == type; };
    const std::uint8_t* const value = CMSG_DATA(header);
    if (is(IPPROTO_UDP, UDP_GRO)) segment_bytes_ = load<int>(value);
    if (is(IPPROTO_IP, IP_PKTINFO)) ip_.destination = IpAddress::load_v4(value + offsetof(in_pktinfo, ipi_addr));
    if (is(IPPROTO_IPV6, IPV6_PKTINFO)) ip_.destination = IpAddress::load_v6(value);
    if (is(IPPROTO_IP, IP_TOS)) ip_.traffic_class = *value;
    if (is(IPPROTO_IPV6, IPV6_TCLASS)) ip_.traffic_class = load<int>(value);
    if (is(IPPROTO_IP, IP_TTL) || is(IPPROTO_IPV6, IPV6_HOPLIMIT)) ip_.hop_limit = load<int>(value);
  }
  prepare(next_++);
  if (rest_.empty() || allowed_.allows(ip_.source, now)) return;
  refused_ += (rest_.size() + segment_bytes_ - 1) / segment_bytes_;
  rest_ = {};
  on_stranger_(ip_.source);
}

std::span<const Frame> Receiver::receive(Time now) {
  if (!has_more()) read_datagrams();
  const std::span<Frame> frames = frames_.first(Link::max_burst);
  std::size_t count = 0;
  while (count < frames.size() && has_more()) {
    if (rest_.empty()) {
      open_datagram(now);
      continue;
    }
    const std::size_t first = count;
    for (; count < frames.size() && !rest_.empty(); ++count) {
      const Bytes segment = rest_.first(std::min(segment_bytes_, rest_.size()));
      rest_ = rest_.subspan(segment.size());
      const std::uint16_t id = segment_++ % max_segments;
      Frame& frame = frames[count];
      const bool is_like_first =
          count != first && segment.size() == segment_bytes_ && segment.size() >= wire::min_frame_bytes;
      frame = is_like_first ? rebuild_like(frames[first], frame.data, ip_.source.is_v4(), segment, id)
                            : rebuild_frame(frame.data, mac_, ip_, source_port_, segment, id);
    }
    // Only now, because the CRC would have to wait for bytes that were stored a moment ago.
    recover_ids(frames.subspan(first, count - first));
    put_ack_first(frames.subspan(first, count - first));
  }
  return frames.first(count);
}

}  // namespace uroce::udp
