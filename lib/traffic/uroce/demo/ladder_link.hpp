#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <uroce/link/tap_link.hpp>

namespace uroce::demo {

/// Draws the frames that pass as a ladder between two hosts, and can lose one on purpose.
class LadderLink : public LinkWrapper {
 public:
  using LinkWrapper::LinkWrapper;

  static std::string heading(std::string_view left, std::string_view right);
  /// The rungs drawn since the last call.
  std::vector<std::string> take_rungs() { return std::exchange(rungs_, {}); }
  void lose_next(std::uint8_t opcode) { opcode_to_lose_ = opcode; }
  void stop_drawing() { drawing_ = false; }

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override { return reserved_ = inner().reserve(now); }
  void send(std::size_t count, Time now) override;

 private:
  /// False for the frame that is to be lost.
  bool draw(Bytes frame, Direction direction);

  std::vector<std::string> rungs_;
  std::optional<std::uint8_t> opcode_to_lose_;
  std::span<Frame> reserved_;
  bool drawing_ = true;
};

}  // namespace uroce::demo
