#include "hex_frames.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/base/text.hpp>

#include "hex_dump_reader.hpp"
#include "hex_stream_reader.hpp"
#include "hex_words.hpp"

namespace uroce::inspect {
namespace {

/// A dump's "*" stands for any number of lines, so the text's own size is no bound.
constexpr std::size_t max_hex_total_bytes = 64 << 20;

/// With no byte order mark, and with plain spaces and line ends. PowerShell's ">" writes UTF-16.
std::string plain_hex_text(std::string_view text) {
  const bool big_endian = text.starts_with("\xFE\xFF");
  const bool wide = big_endian || text.starts_with("\xFF\xFE");
  std::size_t at = text.size() - without_bom(text).size();
  if (wide) at = big_endian ? 3 : 2;
  std::string plain;
  for (char previous = 0; at < text.size(); previous = text[at], at += wide ? 2 : 1) {
    if (text[at] == '\xA0' && previous == '\xC2')
      plain.back() = ' ';  // a web page's no-break space
    else if (text[at] != '\n' || previous != '\r')
      plain += text[at] == '\r' ? '\n' : text[at];
  }
  return plain;
}

std::string_view take_hex_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim(line);
}

/// The first line that starts with hex decides.
bool is_hex_dump(std::string_view text) {
  while (!text.empty()) {
    std::string_view line = take_hex_line(text);
    if (HexDumpReader::has_offset(line)) return true;
    if (line.size() >= 8 && line.find_first_not_of("0123456789abcdefABCDEF ") == std::string_view::npos) return false;
  }
  return false;
}

template <typename Reader>
void read_hex_lines(std::string_view text, std::vector<HexFrame>& frames, const std::string& source) {
  Reader reader(frames);
  std::size_t counted = 0;
  std::size_t total_bytes = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    try {
      reader.read(take_hex_line(text));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}, line {}: {}", source, number, error.what()));
    }
    for (; counted + 1 < frames.size(); ++counted) total_bytes += frames[counted].bytes.size();
    if (frames.size() > max_hex_frames || total_bytes > max_hex_total_bytes)
      throw std::invalid_argument(fmt::format("{} has more than {} frames or {}; make a capture of it with text2pcap",
                                              source, max_hex_frames, format_size(max_hex_total_bytes)));
  }
}

}  // namespace

std::vector<HexFrame> parse_hex_frames(std::string_view text, const std::string& source) {
  const std::string plain = plain_hex_text(text) + "\n\n";  // an empty line ends the last frame
  if (plain.find('\0') != std::string::npos)
    throw std::invalid_argument(fmt::format("{} is not text; `xxd FILE` turns a frame's bytes into hex", source));
  std::vector<HexFrame> frames;
  if (is_hex_dump(plain))
    read_hex_lines<HexDumpReader>(plain, frames, source);
  else
    read_hex_lines<HexStreamReader>(plain, frames, source);
  if (frames.empty()) throw std::invalid_argument(fmt::format("{} has no bytes in hex", source));
  for (const HexFrame& frame : frames)
    if (frame.bytes.size() > max_hex_frame_bytes)
      throw std::invalid_argument(fmt::format("{} has a frame of more than {}; put an empty line between frames",
                                              source, format_size(max_hex_frame_bytes)));
  return frames;
}

}  // namespace uroce::inspect
