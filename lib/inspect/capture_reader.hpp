#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <uroce/inspect/captured_frame.hpp>
#include <uroce/inspect/hex_frames.hpp>
#include <uroce/inspect/port_finder.hpp>
#include <uroce/inspect/unwrapper.hpp>

struct pcap;

namespace uroce::inspect {

struct CaptureOptions {
  /// A port to read as RoCE whatever its frames look like, as 4791 always is.
  std::uint16_t udp_port = wire::roce_udp_port;
  /// The input is text. A path that names no file is taken for that text itself.
  bool hex = false;
};

/// Reads a pcap or pcapng file, or frames written as hex, and unwraps each frame.
class CaptureReader {
 public:
  /// "-" is standard input. Throws std::invalid_argument for a file that is missing, empty or of another kind.
  explicit CaptureReader(const std::string& path, const CaptureOptions& options = {});

  /// The next frame, valid until the next call. Throws std::invalid_argument on reaching damage.
  std::optional<CapturedFrame> next();

  /// Empty, unless `next` has found that the file ends inside a frame.
  const std::string& warning() const { return warning_; }
  /// What else the user should hear once the frames are read, such as that RoCE was found on another port.
  std::vector<std::string> notes() const;
  /// For messages: the path in quotes, or "standard input".
  const std::string& name() const { return name_; }

 private:
  /// stdio's own would cost a system call every few frames. The kernel copies faster to the start of a page.
  struct alignas(4096) ReadBuffer {
    std::array<char, 128 << 10> bytes;
  };
  /// It holds the buffer, so that this outlives the file.
  struct Closer {
    void operator()(pcap* capture) const;
    std::unique_ptr<ReadBuffer> buffer;
  };

  std::optional<CapturedFrame> next_of_capture();
  std::optional<CapturedFrame> next_of_hex();

  std::string name_;
  CaptureOptions options_;
  std::unique_ptr<pcap, Closer> capture_;
  LinkHeader link_ = LinkHeader::ethernet;
  std::vector<HexFrame> hex_;
  Unwrapper unwrapper_;
  PortFinder ports_;
  std::uint64_t count_ = 0;
  std::uint64_t too_deep_ = 0;
  std::string warning_;
};

}  // namespace uroce::inspect
