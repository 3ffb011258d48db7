#include "tcp_model.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/wire/ip.hpp>

#include "simulated_hosts.hpp"

namespace uroce::lessons {
namespace {

constexpr std::uint8_t tcp_protocol = 6;
constexpr std::uint32_t tcp_bytes = 20;
constexpr std::uint32_t segment_bytes = 1460;
/// A NIC gathers a few segments for each interrupt.
constexpr std::uint32_t bytes_per_interrupt = 4 * segment_bytes;

}  // namespace

std::optional<TcpSegment> TcpSegment::in(const wire::Ethernet& ethernet) {
  const Bytes ip = ethernet.payload;
  if (ethernet.type != wire::ether_type::ipv4 || ip.size() < wire::ipv4_bytes + tcp_bytes || ip[9] != tcp_protocol)
    return std::nullopt;
  return TcpSegment{load_be32(&ip[wire::ipv4_bytes + 4]), load_be32(&ip[wire::ipv4_bytes + 8]),
                    static_cast<std::uint32_t>(load_be16(&ip[2]) - wire::ipv4_bytes - tcp_bytes)};
}

void TcpModel::start(fabric::NodeId from, fabric::NodeId to, std::uint32_t size) {
  if (is_busy() || !simulator_.address(from).is_v4())
    throw std::invalid_argument("TCP is modelled over IPv4, one transfer at a time; give each a step of its own");
  std::tie(from_, to_, size_) = std::tie(from, to, size);
  acknowledged_ = arrived_ = delivered_ = 0;
  record_work(from, fmt::format("calls send(), and its kernel copies {}", counted(size, "byte")), size, true);
  for (std::uint32_t offset = 0; offset < size; offset += segment_bytes)
    send_segment(true, offset, std::min(segment_bytes, size - offset));
}

void TcpModel::on_frame(fabric::NodeId host, Bytes frame) {
  wire::Ethernet ethernet;
  const auto segment = wire::parse_ethernet(frame, ethernet) ? TcpSegment::in(ethernet) : std::nullopt;
  if (!segment) return;
  if (segment->size == 0) {
    acknowledged_ = segment->acknowledgement;
    record_work(host, "is interrupted, and its kernel frees what was acknowledged", 0, false);
    return;
  }
  arrived_ += segment->size;
  if (arrived_ < size_ && arrived_ - delivered_ < bytes_per_interrupt) return;
  const std::uint32_t fresh = arrived_ - std::exchange(delivered_, arrived_);
  record_work(host, "is interrupted, and its kernel runs TCP", 0, false);
  record_work(host, fmt::format("calls recv(), and its kernel copies {}", counted(fresh, "byte")), fresh, true);
  send_segment(false, arrived_, 0);
}

void TcpModel::record_work(fabric::NodeId host, const std::string& text, std::uint64_t copied, bool is_system_call) {
  recorder_.add(host, is_system_call ? "system_call" : "interrupt", text, {{"copied", decimal(copied)}});
}

void TcpModel::send_segment(bool is_data, std::uint32_t offset, std::uint32_t size) {
  const fabric::NodeId from = is_data ? from_ : to_;
  const fabric::NodeId to = is_data ? to_ : from_;
  const auto mac_of = [&](fabric::NodeId host) {
    return simulator_.host(host).device.path_to(simulator_.address(host), {}).source_mac;
  };
  std::vector<std::uint8_t> frame(wire::ethernet_bytes + wire::ipv4_bytes + tcp_bytes + size);
  std::uint8_t* const ip =
      &frame[wire::write_ethernet(frame.data(), {mac_of(to), mac_of(from), {}, wire::ether_type::ipv4})];
  wire::write_ipv4(ip, {.source = simulator_.address(from),
                        .destination = simulator_.address(to),
                        .payload_length = tcp_bytes + size,
                        .protocol = tcp_protocol});
  const MutableBytes tcp = MutableBytes(frame).last(tcp_bytes + size);
  store_be16(&tcp[is_data ? 0 : 2], 49152);
  store_be16(&tcp[is_data ? 2 : 0], 5001);
  store_be32(&tcp[is_data ? 4 : 8], offset);
  store_be32(&tcp[12], 0x5010'FFFF);  // five words of header, the ACK flag, and the widest window
  fill(tcp.subspan(tcp_bytes), "");
  store_be16(&tcp[16],
             wire::finish_checksum(wire::sum_words({ip + 12, 8}) + tcp_protocol + tcp.size() + wire::sum_words(tcp)));
  frame.resize(std::max<std::size_t>(frame.size(), wire::min_frame_bytes));
  simulator_.network().send(from, frame);
}

}  // namespace uroce::lessons
