#pragma once

#include <string>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/inspect/captured_frame.hpp>
#include <uroce/inspect/ultra_ethernet.hpp>
#include <uroce/wire/packet.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::inspect {

enum class IcrcVerdict : std::uint8_t { good, bad, not_checked };

/// A parsed frame of a capture. It may be malformed, or cut short by a snap length.
class Dissection : Pinned {
 public:
  /// `captured` must outlive this.
  Dissection(Bytes captured, std::size_t original_size, std::uint16_t udp_port = wire::roce_udp_port)
      : Dissection(CapturedFrame{.bytes = captured, .original_size = original_size, .udp_port = udp_port}) {}
  explicit Dissection(const CapturedFrame& frame);

  /// The frame as far as it was captured.
  Bytes captured() const { return captured_; }
  /// The same with zeros for what was cut. The spans of `packet` point into this.
  Bytes frame() const { return restored_.empty() ? captured_ : restored_; }
  std::size_t original_size() const { return original_size_; }
  const Wrapping& wrapping() const { return wrapping_; }
  /// Set for a pause frame, which is not RoCE. Of `packet`, only the Ethernet header then counts.
  const std::optional<wire::Pause>& pause() const { return pause_; }

  /// The same for Ultra Ethernet.
  const std::optional<uet::Packet>& ultra_ethernet() const { return ultra_ethernet_; }
  bool has_addresses() const { return packet_.has_bth || ultra_ethernet_; }
  /// Native InfiniBand counts too.
  bool is_roce() const { return is_roce_; }
  /// Whether it is one of the frames that `decode` lists.
  bool is_known() const { return is_roce_ || pause_ || ultra_ethernet_; }
  /// For an MRC packet that a switch has cut short: its UDP length before that. Only its BTH is read.
  std::optional<std::uint64_t> trimmed_from() const { return trimmed_from_; }
  bool is_infiniband() const { return wrapping_.link == LinkHeader::infiniband; }
  /// InfiniBand with no GRH. Its ICRC has a rule of its own, so that `packet().expected_icrc()` does not apply.
  bool is_local_infiniband() const { return is_infiniband() && packet_.ethernet.type == 0; }
  /// Whether the opcode is a vendor's own, or of another transport that uroce does not know. Only the BTH is read.
  bool is_foreign() const { return is_foreign_; }
  /// Whether IPv6 extension headers stand before UDP, which is a fault. Nothing behind them is read.
  bool has_ipv6_extension() const { return has_ipv6_extension_; }
  /// Its fields count only as far as `has_bth` and `has_headers` say, and its payload not at all when `cut`.
  const wire::Packet& packet() const { return packet_; }
  /// Whether the extension headers were read too.
  bool has_headers() const { return has_headers_; }
  /// Whether the capture lacks part of the packet.
  bool cut() const { return cut_; }
  /// Why any receiver would drop the frame. The ICRC is not considered.
  const Fault& fault() const { return fault_; }
  std::string fault_text() const;
  IcrcVerdict icrc() const;
  /// Unless the verdict is `not_checked`.
  std::uint32_t expected_icrc() const;
  /// IP addresses, GIDs or LIDs where the BTH could be read, and else MAC addresses.
  std::string source() const;
  std::string destination() const;
  /// As `summarise`, but only of what was captured and could be read.
  std::string summary() const;

 private:
  Fault parse_ethernet_frame(std::uint16_t udp_port);
  void check_headers(bool is_vendors);

  Bytes captured_;
  std::size_t original_size_;
  Wrapping wrapping_;
  std::optional<wire::Pause> pause_;
  std::optional<uet::Packet> ultra_ethernet_;
  std::optional<std::uint64_t> trimmed_from_;
  std::vector<std::uint8_t> restored_;
  wire::Packet packet_;
  Fault fault_;
  bool is_roce_ = false;
  bool has_headers_ = false;
  bool cut_ = false;
  bool is_foreign_ = false;
  bool has_ipv6_extension_ = false;
};

}  // namespace uroce::inspect
