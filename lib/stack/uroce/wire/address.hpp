#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include <uroce/base/bytes.hpp>

namespace uroce {

struct MacAddress {
  std::array<std::uint8_t, 6> bytes{};

  /// "02:00:00:00:00:01", or with hyphens. Throws std::invalid_argument.
  static MacAddress parse(std::string_view text);
  static constexpr MacAddress broadcast() { return {{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}}; }

  bool is_multicast() const { return (bytes[0] & 1) != 0; }
  std::uint64_t to_integer() const { return (std::uint64_t{load_be16(bytes.data())} << 32) | load_be32(&bytes[2]); }
  /// The modified EUI-64, which is also the port's GUID.
  std::uint64_t eui64() const;
  std::string to_string() const;

  bool operator==(const MacAddress& other) const { return std::memcmp(bytes.data(), other.bytes.data(), 6) == 0; }
};

/// An IPv4 or IPv6 address, held as its GID: IPv4 is ::ffff:a.b.c.d.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  /// Throws std::invalid_argument.
  static IpAddress parse(std::string_view text);
  static IpAddress link_local(const MacAddress& mac);
  static IpAddress load_v4(const std::uint8_t* from) {
    IpAddress address;
    store_be64(&address.bytes[8], 0xFFFF00000000 | load_be32(from));
    return address;
  }
  static IpAddress load_v6(const std::uint8_t* from) { return load<IpAddress>(from); }

  bool is_v4() const { return load_be64(bytes.data()) == 0 && load_be32(&bytes[8]) == 0xFFFF; }
  bool is_zero() const;
  bool is_multicast() const { return is_v4() ? (bytes[12] >> 4) == 0xE : bytes[0] == 0xFF; }
  bool is_link_local() const { return bytes[0] == 0xFE && (bytes[1] & 0xC0) == 0x80; }
  bool is_loopback() const {
    return is_v4() ? bytes[12] == 127 : load_be64(bytes.data()) == 0 && load_be64(&bytes[8]) == 1;
  }
  /// The four or sixteen bytes that an IP header carries.
  Bytes on_wire() const { return Bytes(bytes).subspan(is_v4() ? 12 : 0); }
  MacAddress multicast_mac() const;
  std::string to_string() const;

  bool operator==(const IpAddress& other) const { return std::memcmp(bytes.data(), other.bytes.data(), 16) == 0; }
  std::strong_ordering operator<=>(const IpAddress& other) const { return bytes <=> other.bytes; }
};

/// An address with its prefix length: "192.0.2.1/24".
struct Subnet {
  IpAddress address{};
  std::uint8_t prefix_length = 0;

  /// With no "/LENGTH" the prefix is the whole address. Throws std::invalid_argument.
  static Subnet parse(std::string_view text);

  bool contains(const IpAddress& other) const;
  std::string to_string() const;
  bool operator==(const Subnet&) const = default;
};

}  // namespace uroce
