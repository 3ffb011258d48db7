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
  /// A `put` has begun to replace the data, and has not ended.
  bool is_unfinished = false;

  bool is_same_region(RegionOffer other) const {
    other.stored = stored;
    other.is_unfinished = is_unfinished;
    return std::ranges::equal(encode().bytes(), other.encode().bytes());
  }
  PrivateData encode() const;
  /// Throws std::runtime_error if the peer is some other service.
  static RegionOffer decode(Bytes bytes);
};

/// The SEND with which a client says that it is about to replace the data, or where the data that it has written ends.
struct PutNotice {
  /// After `part_ends`, what the region holds beyond `end` still counts.
  enum class Kind : std::uint8_t { ends, part_ends, begins };

  static constexpr std::uint32_t size = 20;

  std::array<std::uint8_t, size> encode() const;
  static std::optional<PutNotice> decode(Bytes bytes);

  Kind kind = Kind::ends;
  std::uint64_t end = 0;
  /// The same random number in both notices of one `put`, which may take different QPs.
  std::uint32_t put = 0;
};

}  // namespace uroce::flows
