#include "vector_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/explain/fields.hpp>
#include <uroce/inspect/hex_frames.hpp>

namespace uroce::craft {

std::string readmemh_text(const inspect::Dissection& frame, std::uint64_t number, const MemoryShape& shape) {
  const Bytes bytes = frame.captured();
  std::string text = fmt::format("// frame {}: {} bytes, {}", number, bytes.size(), frame.summary());
  if (shape.low_byte_first) text.append("; ").append(inspect::low_byte_first_remark);
  for (std::size_t at = 0; at < bytes.size(); at += shape.word_bytes) {
    std::vector<std::uint8_t> word(shape.word_bytes);
    std::ranges::copy(bytes.subspan(at, std::min(shape.word_bytes, bytes.size() - at)), word.begin());
    if (shape.low_byte_first) std::ranges::reverse(word);
    text.append("\n").append(explain::hex_of(word));
  }
  return text;
}

std::vector<std::uint8_t> with_fcs(Bytes frame) {
  std::vector<std::uint8_t> whole(std::max(frame.size(), wire::min_frame_bytes) + wire::fcs_bytes);
  std::ranges::copy(frame, whole.begin());
  const std::size_t end = whole.size() - wire::fcs_bytes;
  wire::store_icrc(&whole[end], wire::extend_icrc(0, Bytes(whole).first(end)));
  return whole;
}

}  // namespace uroce::craft
