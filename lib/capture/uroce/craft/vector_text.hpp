#pragma once

#include <string>

#include <uroce/inspect/dissection.hpp>

namespace uroce::craft {

struct MemoryShape {
  std::size_t word_bytes = 1;
  /// As on an AXI stream, where a word's first byte is its least significant.
  bool low_byte_first = false;
};

/// For Verilog's `$readmemh`: a comment with the frame's size, and a word on each line. The last is filled up with
/// zeros. It has no newline at its end.
std::string readmemh_text(const inspect::Dissection& frame, std::uint64_t number, const MemoryShape& shape);

/// With Ethernet's CRC after it.
std::vector<std::uint8_t> with_fcs(Bytes frame);

}  // namespace uroce::craft
