#include "ip.hpp"

namespace uroce::wire {

void write_ipv4(std::uint8_t* to, const IpHeader& header) {
  to[0] = 0x45;
  to[1] = header.traffic_class;
  store_be16(to + 2, ipv4_bytes + header.payload_length);
  store_be32(to + 4, 0x4000);
  to[8] = header.hop_limit;
  to[9] = header.protocol;
  std::memcpy(to + 12, &header.source.bytes[12], 4);
  std::memcpy(to + 16, &header.destination.bytes[12], 4);
  update_ipv4_checksum(to);
}

void write_ipv6(std::uint8_t* to, const IpHeader& header) {
  store_be32(to, 0x60000000 | (header.traffic_class << 20) | (header.flow_label & 0xFFFFF));
  store_be16(to + 4, header.payload_length);
  to[6] = header.protocol;
  to[7] = header.hop_limit;
  store(to + 8, header.source);
  store(to + 24, header.destination);
}

std::uint32_t sum_words(Bytes bytes) {
  std::uint32_t sum = bytes.size() % 2 == 0 ? 0 : bytes.back() << 8;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) sum += load_be16(&bytes[at]);
  return sum;
}

void update_ipv4_checksum(std::uint8_t* header) {
  store_be16(header + 10, 0);
  store_be16(header + 10, finish_checksum(sum_words({header, ipv4_bytes})));
}

}  // namespace uroce::wire
