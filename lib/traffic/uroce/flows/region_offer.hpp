#pragma once

#include <string>

#include <uroce/api/connect_options.hpp>
#include <uroce/transport/work_request.hpp>

// How a daemon's region is had through the connection manager. The request's private data is the region's name.
namespace uroce::flows {

inline constexpr std::uint16_t default_region_port = 7471;
/// In place of a name, this asks for a region that holds a list, in JSON, of what the caller may reach.
inline constexpr std::string_view listing_region = "*";

/// Throws std::invalid_argument unless the name fits a request, and is safe wherever it is printed.
std::string parse_region_name(std::string_view text);

/// The answer's private data.
struct RegionOffer {
  RemoteAddress start{};
  Access access = Access::none;
  std::uint64_t size = 0;
  /// A random number that is the same on all ports of one daemon, and never 0. A daemon that does not tell leaves it 0.
  std::uint64_t daemon = 0;
  /// Where the last `put` ended, if there has been one.
  std::optional<std::uint64_t> stored{};

  bool is_same_region(RegionOffer other) const {
    other.stored = stored;
    return std::ranges::equal(encode().bytes(), other.encode().bytes());
  }
  PrivateData encode() const;
  /// Throws std::runtime_error if the peer is some other service.
  static RegionOffer decode(Bytes bytes);
};

/// The SEND with which a client says where the data that it has written ends.
struct EndNotice {
  static constexpr std::uint32_t size = 16;

  std::array<std::uint8_t, size> encode() const;
  static std::optional<EndNotice> decode(Bytes bytes);

  std::uint64_t end = 0;
  /// What the region holds beyond `end` still counts.
  bool is_partial = false;
};

}  // namespace uroce::flows
