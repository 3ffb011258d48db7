#pragma once

#include <uroce/inspect/dissection.hpp>
#include <uroce/json/json.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce::craft {

struct OutputOptions {
  /// `readmemh` is for Verilog's `$readmemh`: a comment with the frame's size, and then a word on each line.
  enum class Format : std::uint8_t { none, hex, readmemh };

  Format format = Format::hex;
  std::size_t word_bytes = 1;
  /// As on an AXI stream, where a word's first byte is its least significant.
  bool low_byte_first = false;
  bool adds_fcs = false;
  bool is_json = false;
  /// A pcap file to write.
  std::optional<std::string> capture{};
};

/// Collects crafted frames and gives nothing out until `finish`, so that a failure leaves no partial test vector.
class FrameWriter {
 public:
  explicit FrameWriter(OutputOptions options);

  void add(inspect::CapturedFrame frame);
  /// Saves the capture, if there is one. Returns the text or the JSON, in whole lines.
  std::string finish();
  std::uint64_t count() const { return count_; }

 private:
  std::string readmemh_text(const inspect::Dissection& frame) const;

  OutputOptions options_;
  std::optional<CaptureWriter> capture_;
  std::string text_;
  Json frames_ = Json::array();
  std::uint64_t count_ = 0;
};

}  // namespace uroce::craft
