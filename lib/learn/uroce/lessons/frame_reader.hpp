#pragma once

#include <set>

#include <uroce/lessons/transcript.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::lessons {

/// Says what the frames of a capture are, from their bytes and order alone.
class FrameReader {
 public:
  Event read(Bytes frame, Time time);
  std::size_t count() const { return count_; }

 private:
  bool is_resent(const wire::Packet& packet);

  std::size_t count_ = 0;
  /// The destination and its QP, whether it was a response, and the PSN.
  std::set<std::tuple<IpAddress, std::uint32_t, bool, std::uint32_t>> seen_;
};

}  // namespace uroce::lessons
