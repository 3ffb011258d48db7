// Any bytes, as an Ethernet frame, as a UDP datagram and as a connection-manager message.
#include <algorithm>

#include <uroce/base/text.hpp>
#include <uroce/inspect/dissection.hpp>
#include <uroce/inspect/summary.hpp>
#include <uroce/udp/receiver.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/frame_builder.hpp>
#include <uroce/wire/icmp_error.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

void check_cm(Bytes mad) {
  const auto message = wire::parse_cm(mad);
  if (!message) return;
  const auto encoded = wire::encode_cm(*message);
  const auto again = wire::parse_cm(encoded);
  require(again && wire::encode_cm(*again) == encoded, "a CM message survives encoding");
  if (const auto header = wire::CmIpHeader::parse(message->private_data.bytes()))
    require(header->followed_by(mad).size() == PrivateData::capacity, "private data is cut to its capacity");
}

void check_rebuilding(const wire::Packet& packet) {
  if (packet.payload.size() > wire::max_path_mtu) return;
  const auto frame = wire::make_frame(packet.return_path(0), packet.headers, packet.payload);
  wire::Packet rebuilt;
  require(!wire::parse_frame(frame, rebuilt), "a rebuilt frame parses");
  require(rebuilt.icrc == rebuilt.expected_icrc(), "a rebuilt frame has a good ICRC");
  require(std::ranges::equal(rebuilt.payload, packet.payload), "a rebuilt frame has the same payload");
  rebuilt.ip.traffic_class = packet.ip.traffic_class;  // a return path drops the CE mark
  require(inspect::summarise(rebuilt) == inspect::summarise(packet), "a rebuilt frame has the same summary");
}

void check_parsing(Bytes frame) {
  wire::Packet packet;
  if (const Fault fault = wire::parse_frame(frame, packet)) {
    require(!fault.to_string().empty(), "a fault has a sentence");
    if (fault.reason == Drop::not_roce && wire::unreachable_roce_host(packet.ethernet))
      require(frame.size() > 2 * wire::ipv4_bytes, "an ICMP error quotes a packet");
    return;
  }
  require(packet.covered.end() + wire::icrc_bytes <= frame.end(), "the ICRC lies inside the frame");
  require(packet.payload.end() <= packet.covered.end(), "the ICRC covers the payload");
  check_rebuilding(packet);
  check_cm(packet.payload);
}

void check_udp_payload(Bytes datagram) {
  const IpAddress address = IpAddress::parse(datagram.size() % 8 < 4 ? "192.0.2.1" : "2001:db8::1");
  std::vector<std::uint8_t> frame(max_frame_bytes);
  const Frame rebuilt = udp::rebuild_frame(frame.data(), {}, {address, address}, 0xC000, datagram, datagram.size());
  udp::recover_id(rebuilt);
  require(rebuilt.size <= frame.size(), "a datagram's frame fits its buffer");
  require(!address.is_v4() || wire::ipv4_checksum_ok(&frame[wire::ethernet_bytes]), "its IP checksum is right");
  check_parsing(rebuilt.bytes());
}

void check_dissecting(Bytes frame, std::size_t captured) {
  const inspect::Dissection dissection(frame.first(captured), frame.size());
  if (!dissection.is_roce()) return;
  const std::string line = dissection.summary();
  require(!line.empty() && line == printable(line), "a summary is one printable line");
  if (dissection.icrc() != inspect::IcrcVerdict::not_checked)
    require(dissection.icrc() == inspect::Dissection(frame, frame.size()).icrc(), "a snap length changes no verdict");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const uroce::Bytes input(data, size);
  uroce::fuzz::check_parsing(input);
  uroce::fuzz::check_cm(input);
  uroce::fuzz::check_udp_payload(input);
  uroce::fuzz::check_dissecting(input, size);
  // The first byte is part of a MAC address, which nothing judges, so it can choose the snap length.
  if (size > 0) uroce::fuzz::check_dissecting(input, std::min<std::size_t>(size, data[0]));
  return 0;
}
