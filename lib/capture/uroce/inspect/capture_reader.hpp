#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <uroce/inspect/capture_input.hpp>
#include <uroce/inspect/hex_frames.hpp>
#include <uroce/inspect/mirror_cuts.hpp>
#include <uroce/inspect/port_finder.hpp>
#include <uroce/inspect/unwrapper.hpp>
#include <uroce/inspect/vendor_opcodes.hpp>

namespace uroce::inspect {

struct CaptureOptions {
  /// A port to read as RoCE whatever its frames look like, as 4791 always is.
  std::uint16_t udp_port = wire::roce_udp_port;
  /// The input is text. A path that names no file is taken for that text itself.
  bool hex = false;
  /// Only pcap and pcapng, with nothing unpacked or converted.
  bool plain_only = false;
};

/// Reads a capture, or frames written as hex, and unwraps each frame.
class CaptureReader {
 public:
  /// "-" is standard input. Throws std::invalid_argument for a file that is missing, empty or of another kind.
  explicit CaptureReader(const std::string& path, const CaptureOptions& options = {});

  /// The next frame, valid until the next call. Throws std::invalid_argument on reaching damage, and at the end of a
  /// capture that has only links of unknown types and no RoCE.
  std::optional<CapturedFrame> next();

  /// The time of the first frame.
  Time start() const { return start_; }
  /// Empty, unless `next` has found that the file ends inside a frame.
  const std::string& warning() const { return warning_; }
  /// What else the user should hear once the frames are read, such as that RoCE was found on another port.
  std::vector<std::string> notes() const;
  /// Whether frames that look like RoCE were left out. The notes say how to read them.
  bool has_left_out_roce() const { return ports_.has_left_out(); }
  /// For messages: the path in quotes, or "standard input".
  const std::string& name() const { return name_; }

 private:
  struct Held {
    CapturedFrame frame;
    std::vector<std::uint8_t> bytes;
    /// By its IP header, or 0 if it is not RoCE.
    std::size_t claimed_size;
  };

  /// These return false at the end, and leave an error for `next` to throw.
  bool read(CapturedFrame& frame);
  bool read_record(CapturedFrame& frame);
  bool read_hex(CapturedFrame& frame);
  /// Returns the size that a RoCE frame's IP header calls for, or 0.
  std::size_t prepare(CapturedFrame& frame);
  void unwrap(CapturedFrame& frame);
  void look_at_opcode(CapturedFrame& frame);
  void hold(const CapturedFrame& frame, std::size_t claimed_size);
  CapturedFrame release();

  std::string name_;
  CaptureOptions options_;
  std::unique_ptr<CaptureInput> input_;
  std::vector<HexFrame> hex_;
  Unwrapper unwrapper_;
  PortFinder ports_;
  MirrorCuts cuts_;
  VendorOpcodes vendors_;
  /// Frames that were read ahead, to judge a short one by.
  std::deque<Held> held_;
  std::vector<std::uint8_t> released_;
  std::uint64_t count_ = 0;
  Time start_{};
  /// By link type: frames of unknown links in which no RoCE was found.
  std::map<std::uint16_t, std::uint64_t> unread_;
  bool has_read_any_ = false;
  bool has_ended_ = false;
  std::string warning_;
  std::string error_;
};

}  // namespace uroce::inspect
