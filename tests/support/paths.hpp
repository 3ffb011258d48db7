#pragma once

#include <vector>

#include <uroce/wire/frame_builder.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::test {

using Buffer = std::vector<std::uint8_t>;

inline Path ipv4_path() {
  return {.source_mac = MacAddress::parse("02:00:00:00:00:01"),
          .destination_mac = MacAddress::parse("02:00:00:00:00:02"),
          .source = IpAddress::parse("192.0.2.1"),
          .destination = IpAddress::parse("192.0.2.2"),
          .traffic_class = 106,
          .hop_limit = 63,
          .flow_label = 0x12345};
}

inline Path ipv6_path() {
  Path path = ipv4_path();
  path.source = IpAddress::parse("2001:db8::1");
  path.destination = IpAddress::parse("2001:db8::2");
  return path;
}

inline Path v1_path() {
  Path path = ipv6_path();
  path.version = RoceVersion::v1;
  return path;
}

/// IPv4, IPv6 and RoCE v1, and then each of them on a VLAN.
inline std::vector<Path> every_path() {
  std::vector paths{ipv4_path(), ipv6_path(), v1_path(), ipv4_path(), ipv6_path(), v1_path()};
  for (Path& path : std::span(paths).last(3)) path.vlan = {100, 3};
  return paths;
}

/// 1, 2, 3 ... 251, 1, 2 ...: never zero, so that a pad stands out.
inline Buffer counting_bytes(std::size_t size) {
  Buffer bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = 1 + i % 251;
  return bytes;
}

}  // namespace uroce::test
