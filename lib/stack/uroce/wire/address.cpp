#include "address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce {

MacAddress MacAddress::parse(std::string_view text) {
  text = trim(text);
  MacAddress mac;
  bool valid = text.size() == 17;
  for (std::size_t i = 0; valid && i < mac.bytes.size(); ++i) {
    const char* digits = &text[3 * i];
    valid = std::from_chars(digits, digits + 2, mac.bytes[i], 16).ptr == digits + 2 &&
            (i == 5 || digits[2] == ':' || digits[2] == '-');
  }
  if (!valid)
    throw std::invalid_argument(
        fmt::format("\"{}\" is not a MAC address; write it like 02:00:00:00:00:01", printable(text)));
  return mac;
}

std::uint64_t MacAddress::eui64() const {
  const std::uint64_t value = to_integer() ^ 0x020000000000;
  return ((value >> 24) << 40) | 0xFFFE000000 | (value & 0xFFFFFF);
}

std::string MacAddress::to_string() const {
  return fmt::format("{:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}", bytes[0], bytes[1], bytes[2], bytes[3], bytes[4],
                     bytes[5]);
}

IpAddress IpAddress::parse(std::string_view text) {
  const std::string plain = printable(trim(text));
  IpAddress address;
  if (inet_pton(AF_INET, plain.c_str(), address.bytes.data()) == 1) return load_v4(address.bytes.data());
  if (inet_pton(AF_INET6, plain.c_str(), address.bytes.data()) == 1) return address;
  throw std::invalid_argument(
      fmt::format("\"{}\" is not an IP address; write it like 192.0.2.1 or 2001:db8::1", plain));
}

IpAddress IpAddress::link_local(const MacAddress& mac) {
  IpAddress address{{0xFE, 0x80}};
  store_be64(&address.bytes[8], mac.eui64());
  return address;
}

bool IpAddress::is_zero() const {
  return std::ranges::all_of(on_wire(), [](std::uint8_t byte) { return byte == 0; });
}

MacAddress IpAddress::multicast_mac() const {
  if (is_v4()) return {{0x01, 0x00, 0x5E, static_cast<std::uint8_t>(bytes[13] & 0x7F), bytes[14], bytes[15]}};
  return {{0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15]}};
}

std::string IpAddress::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, on_wire().data(), text.data(), text.size());
}

Subnet Subnet::parse(std::string_view text) {
  const auto slash = text.find('/');
  const IpAddress address = IpAddress::parse(text.substr(0, slash));
  const std::uint64_t most = address.on_wire().size() * 8;
  const std::uint64_t length = slash == std::string_view::npos ? most : parse_integer(text.substr(slash + 1));
  if (length > most)
    throw std::invalid_argument(fmt::format("the prefix length in \"{}\" must be from 0 to {}", printable(text), most));
  return {address, static_cast<std::uint8_t>(length)};
}

bool Subnet::contains(const IpAddress& other) const {
  if (other.is_v4() != address.is_v4()) return false;
  const Bytes ours = address.on_wire();
  const Bytes theirs = other.on_wire();
  const std::size_t whole = prefix_length / 8;
  const int spare_bits = prefix_length % 8;
  return std::equal(ours.begin(), ours.begin() + whole, theirs.begin()) &&
         (spare_bits == 0 || (ours[whole] ^ theirs[whole]) >> (8 - spare_bits) == 0);
}

std::string Subnet::to_string() const { return fmt::format("{}/{}", address.to_string(), prefix_length); }

}  // namespace uroce
