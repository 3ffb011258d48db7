#pragma once

#include <bitset>
#include <string_view>
#include <vector>

#include <uroce/inspect/dissection.hpp>
#include <uroce/wire/cm_message.hpp>

namespace uroce::inspect {

/// Picks frames. A frame must match one of the QPs, one of the opcodes and one of the addresses, where any are given.
/// The `add` calls take a list with commas, and throw std::invalid_argument.
class FrameFilter {
 public:
  /// A destination QP, or a datagram's source QP.
  void add_qps(std::string_view list);
  /// As `opcodes_named` and `cm_kind_named` read them, or "nak", "rnr", "cm", "pfc" or "uet".
  void add_opcodes(std::string_view list);
  /// An IP address, a subnet or a MAC address, at either end.
  void add_addresses(std::string_view list);

  /// Whether it passes everything.
  bool empty() const { return qps_.empty() && !has_opcodes() && subnets_.empty() && macs_.empty(); }
  bool matches(const Dissection& dissection) const;

 private:
  bool has_opcodes() const {
    return opcodes_.any() || naks_ || rnr_naks_ || cm_messages_ || !cm_kinds_.empty() || pauses_ || ultra_ethernet_;
  }
  bool matches_qp(const Dissection& dissection) const;
  bool matches_opcode(const Dissection& dissection) const;
  bool matches_address(const Dissection& dissection) const;

  std::vector<std::uint32_t> qps_;
  std::bitset<256> opcodes_;
  bool naks_ = false;
  bool rnr_naks_ = false;
  bool cm_messages_ = false;
  bool ultra_ethernet_ = false;
  std::vector<wire::CmKind> cm_kinds_;
  bool pauses_ = false;
  std::vector<Subnet> subnets_;
  std::vector<MacAddress> macs_;
};

}  // namespace uroce::inspect
