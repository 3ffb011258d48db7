#pragma once

#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::inspect {

enum class IcrcVerdict : std::uint8_t { good, bad, not_checked };

/// What can be said of a captured frame, which may be malformed, or cut short by a snap length.
class Dissection : Pinned {
 public:
  /// `captured` must outlive this.
  Dissection(Bytes captured, std::size_t original_size);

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
  /// As `summarise`, but only of what was captured and could be read.
  std::string summary() const;

 private:
  std::vector<std::uint8_t> restored_;
  wire::Packet packet_;
  Fault fault_;
  bool is_roce_ = false;
  bool has_headers_ = false;
  bool cut_ = false;
};

}  // namespace uroce::inspect
