#pragma once

#include <optional>
#include <string>
#include <vector>

#include <uroce/base/time.hpp>

namespace uroce::scenario {

/// A flow file of HPCC's simulator, or a connection matrix of htsim.
struct MessageFile {
  struct Message {
    std::uint32_t source = 0;
    std::uint32_t destination = 0;
    std::uint32_t size = 0;
    Time start{};
  };

  /// `unit` is what a start time of 1 stands for, in seconds, if the user has said. Throws std::invalid_argument, which
  /// starts with "FILE:LINE: ".
  static MessageFile parse(std::string_view text, const std::string& file, std::optional<double> unit);

  std::vector<Message> messages{};
  /// Only HPCC's files have one.
  std::optional<std::uint8_t> priority{};
  bool has_uncounted_rows = false;
};

}  // namespace uroce::scenario
