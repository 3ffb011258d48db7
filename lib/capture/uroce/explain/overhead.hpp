#pragma once

#include <uroce/explain/fields.hpp>

namespace uroce::explain {

/// What a packet costs beside its payload, in bytes.
struct Overhead {
  /// `packet` must have parsed.
  explicit Overhead(const wire::Packet& packet);

  /// Paragraphs that set it against the payload, and against InfiniBand.
  std::vector<std::string> sentences() const;

  std::size_t payload = 0;
  /// The headers that every packet of this encapsulation has, and the ICRC.
  std::vector<std::pair<std::string_view, std::size_t>> basic_parts;
  std::size_t basic = 0;
  std::size_t vlan = 0;
  /// The extension headers and the pad, which InfiniBand has too.
  std::size_t own = 0;

  std::size_t with_icrc() const { return basic + vlan + own; }
  std::size_t with_fcs() const { return with_icrc() + wire::fcs_bytes; }
  std::size_t infiniband() const;
  /// With Ethernet's padding, preamble and gap too.
  std::size_t on_the_wire() const;
};

}  // namespace uroce::explain
