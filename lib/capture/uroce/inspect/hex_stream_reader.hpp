#pragma once

#include <uroce/base/bytes.hpp>
#include <uroce/inspect/hex_frames.hpp>

namespace uroce::inspect {

/// Reads digits with no offsets: a hex stream, `xxd -p`, a C array or a `$readmemh` file. A line with no digits ends a
/// frame, and so does a line's end where the next frame's headers follow.
class HexStreamReader {
 public:
  explicit HexStreamReader(std::vector<HexFrame>& frames) : frames_(frames) {}

  /// Throws std::invalid_argument.
  void read(std::string_view line);

 private:
  void end_block();
  bool starts_frame(std::size_t line, std::size_t first_line) const;
  Bytes from_line(std::size_t line) const { return Bytes(block_).subspan(line_starts_[line]); }

  std::vector<HexFrame>& frames_;
  std::vector<std::uint8_t> block_;
  std::vector<std::uint32_t> line_starts_;
  /// What the comment above the block says of it.
  std::size_t stated_size_ = 0;
  bool low_byte_first_ = false;
};

}  // namespace uroce::inspect
