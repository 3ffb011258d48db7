#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/time.hpp>

struct pcap;

namespace uroce::inspect {

struct CapturedFrame {
  /// From 1, as in Wireshark.
  std::uint64_t number = 0;
  /// Since the Unix epoch.
  Time time{};
  /// An Ethernet frame. In place of a Linux cooked header stands an Ethernet header with a destination of zero.
  Bytes bytes{};
  /// More than `bytes.size()` where a snap length cut the frame.
  std::size_t original_size = 0;
};

/// Reads a pcap or pcapng file of Ethernet or Linux cooked frames.
class CaptureReader {
 public:
  /// "-" is standard input. Throws std::invalid_argument for a file that is missing, empty or of another kind.
  explicit CaptureReader(const std::string& path);

  /// The next frame, valid until the next call. Throws std::invalid_argument on reaching damage.
  std::optional<CapturedFrame> next();

 private:
  void uncook(CapturedFrame& frame);

  std::string name_;
  std::unique_ptr<pcap, void (*)(pcap*)> capture_;
  std::uint64_t count_ = 0;
  std::vector<std::uint8_t> uncooked_;
};

}  // namespace uroce::inspect
