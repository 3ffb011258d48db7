#pragma once

#include <string>

#include <uroce/api/connect_options.hpp>
#include <uroce/transport/work_request.hpp>

// How a daemon's region is had through the connection manager. The request's private data is the region's name.
namespace uroce::flows {

inline constexpr std::uint16_t default_region_port = 7471;

/// Throws std::invalid_argument unless the name fits a request, and is safe wherever it is printed.
std::string parse_region_name(std::string_view text);

/// The answer's private data.
struct RegionOffer {
  RemoteAddress start{};
  Access access = Access::none;
  std::uint64_t size = 0;
  /// A random number that is the same on all ports of one daemon, and never 0. A daemon that does not tell leaves it 0.
  std::uint64_t daemon = 0;

  bool operator==(const RegionOffer& other) const {
    return std::ranges::equal(encode().bytes(), other.encode().bytes());
  }
  PrivateData encode() const;
  /// Throws std::runtime_error if the peer is some other service.
  static RegionOffer decode(Bytes bytes);
};

}  // namespace uroce::flows
