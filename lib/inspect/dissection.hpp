#pragma once

#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/inspect/captured_frame.hpp>
#include <uroce/wire/packet.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::inspect {

enum class IcrcVerdict : std::uint8_t { good, bad, not_checked };

/// What can be said of a captured frame, which may be malformed, or cut short by a snap length.
class Dissection : Pinned {
 public:
  /// `captured` must outlive this.
  Dissection(Bytes captured, std::size_t original_size, std::uint16_t udp_port = wire::roce_udp_port);
  explicit Dissection(const CapturedFrame& frame) : Dissection(frame.bytes, frame.original_size, frame.udp_port) {
    wrapping_ = frame.wrapping;
  }

  /// The frame as far as it was captured.
  Bytes captured() const { return captured_; }
  /// The same with zeros for what was cut. The spans of `packet` point into this.
  Bytes frame() const { return restored_.empty() ? captured_ : restored_; }
  std::size_t original_size() const { return original_size_; }
  const Wrapping& wrapping() const { return wrapping_; }
  /// Set for a pause frame, which is not RoCE. Of `packet`, only the Ethernet header then counts.
  const std::optional<wire::Pause>& pause() const { return pause_; }

  bool is_roce() const { return is_roce_; }
  /// Its fields count only as far as `has_bth` and `has_headers` say, and its payload not at all when `cut`.
  const wire::Packet& packet() const { return packet_; }
  /// Whether the extension headers were read too.
  bool has_headers() const { return has_headers_; }
  /// Whether the capture lacks part of the packet.
  bool cut() const { return cut_; }
  /// Why any port would drop the frame, the ICRC aside.
  const Fault& fault() const { return fault_; }
  IcrcVerdict icrc() const;
  /// IP addresses where the BTH could be read, and else MAC addresses.
  std::string source() const;
  std::string destination() const;
  /// As `summarise`, but only of what was captured and could be read.
  std::string summary() const;

 private:
  Bytes captured_;
  std::size_t original_size_;
  Wrapping wrapping_;
  std::optional<wire::Pause> pause_;
  std::vector<std::uint8_t> restored_;
  wire::Packet packet_;
  Fault fault_;
  bool is_roce_ = false;
  bool has_headers_ = false;
  bool cut_ = false;
};

}  // namespace uroce::inspect
