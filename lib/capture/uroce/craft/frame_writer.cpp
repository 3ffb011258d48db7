#include "frame_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/explain/frame_output.hpp>
#include <uroce/inspect/hex_frames.hpp>

namespace uroce::craft {
namespace {

std::vector<std::uint8_t> with_fcs(Bytes frame) {
  std::vector<std::uint8_t> whole(std::max(frame.size(), wire::min_frame_bytes) + wire::fcs_bytes);
  std::ranges::copy(frame, whole.begin());
  const std::size_t end = whole.size() - wire::fcs_bytes;
  wire::store_icrc(&whole[end], wire::extend_icrc(0, Bytes(whole).first(end)));
  return whole;
}

}  // namespace

FrameWriter::FrameWriter(OutputOptions options) : options_(std::move(options)) {
  if (options_.capture) capture_.emplace(*options_.capture, Duration{}, OutputFile::Replace::when_whole);
}

std::string FrameWriter::readmemh_text(const inspect::Dissection& frame) const {
  const Bytes bytes = frame.captured();
  std::string text = fmt::format("// frame {}: {} bytes, {}", count_, bytes.size(), frame.summary());
  if (options_.low_byte_first) text.append("; ").append(inspect::low_byte_first_remark);
  for (std::size_t at = 0; at < bytes.size(); at += options_.word_bytes) {
    std::vector<std::uint8_t> word(options_.word_bytes);
    std::ranges::copy(bytes.subspan(at, std::min(options_.word_bytes, bytes.size() - at)), word.begin());
    if (options_.low_byte_first) std::ranges::reverse(word);
    text.append("\n").append(explain::hex_of(word));
  }
  return text;
}

void FrameWriter::add(inspect::CapturedFrame frame) {
  std::vector<std::uint8_t> longer;
  if (options_.adds_fcs && frame.bytes.size() == frame.original_size) {
    frame.bytes = longer = with_fcs(frame.bytes);
    frame.original_size = longer.size();
  }
  ++count_;
  if (capture_) capture_->write_part(frame.bytes, frame.original_size, frame.time);
  if (options_.format == OutputOptions::Format::none) return;
  const bool is_hex = options_.format == OutputOptions::Format::hex;
  const inspect::Dissection dissection(frame);
  const std::string text = is_hex ? explain::hex_of(frame.bytes) : readmemh_text(dissection);
  if (options_.is_json)
    frames_.emplace_back(explain::decoded_json(count_, frame.time, dissection))[is_hex ? "hex" : "readmemh"] = text;
  else
    text_.append(text).append("\n");
}

std::string FrameWriter::finish() {
  if (capture_) capture_->commit();
  if (!options_.is_json) return std::move(text_);
  return json_text({{"ok", true}, {"frame_count", count_}, {"frames", std::move(frames_)}}) + '\n';
}

}  // namespace uroce::craft
