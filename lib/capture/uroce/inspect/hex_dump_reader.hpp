#pragma once

#include <uroce/inspect/hex_frames.hpp>

namespace uroce::inspect {

/// Reads lines of an offset, bytes and perhaps a column of text, as Wireshark, tcpdump, xxd, od and hexdump -C write
/// them. Offset 0 starts a frame, and other lines are passed over.
class HexDumpReader {
 public:
  static bool has_offset(std::string_view line);

  explicit HexDumpReader(std::vector<HexFrame>& frames) : frames_(frames) {}

  /// Throws std::invalid_argument.
  void read(std::string_view line);

 private:
  void read_other_line(std::string_view line);
  void move_to(std::size_t offset);

  std::vector<HexFrame>& frames_;
  std::vector<std::uint8_t> previous_line_;
  Time time_{};
  bool has_text_column_ = false;
  /// After a "*", which stands for more lines like the previous one.
  bool repeating_ = false;
  /// Inside one of Wireshark's further dumps of a frame, such as of reassembled data.
  bool skipping_ = false;
};

}  // namespace uroce::inspect
