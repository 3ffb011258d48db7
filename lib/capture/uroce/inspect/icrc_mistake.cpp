#include "icrc_mistake.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "crc_difference.hpp"

namespace uroce::inspect {
namespace {

using wire::Encapsulation;

constexpr std::array<IcrcMistakeInfo, 17> mistake_table{{
    {IcrcMistake::left_zero, "zero", "the sender left it zero"},
    {IcrcMistake::no_inversion, "no-inversion", "the final inversion was left out"},
    {IcrcMistake::bytes_swapped, "bytes-swapped", "its bytes are swapped; the least significant goes first"},
    {IcrcMistake::bits_reversed, "bits-reversed", "its 32 bits are in reverse order"},
    {IcrcMistake::no_prefix, "no-prefix", "the prefix of eight 0xFF bytes was left out"},
    {IcrcMistake::zero_prefix, "zero-prefix", "the prefix was eight zero bytes, not 0xFF"},
    {IcrcMistake::pad_left_out, "pad-left-out", "the pad was left out"},
    {IcrcMistake::ethernet_included, "ethernet-included", "the Ethernet header was included"},
    {IcrcMistake::starts_at_bth, "starts-at-bth", "the headers in front of the BTH were left out"},
    {IcrcMistake::traffic_class_unmasked, "traffic-class-unmasked",
     "the traffic class (DSCP and ECN) was left unmasked"},
    {IcrcMistake::flow_label_unmasked, "flow-label-unmasked", "the flow label was left unmasked"},
    {IcrcMistake::ttl_unmasked, "ttl-unmasked", "the TTL or hop limit was left unmasked"},
    {IcrcMistake::ip_checksum_unmasked, "ip-checksum-unmasked", "the IP checksum was left unmasked"},
    {IcrcMistake::udp_checksum_unmasked, "udp-checksum-unmasked", "the UDP checksum was left unmasked"},
    {IcrcMistake::fecn_becn_unmasked, "fecn-becn-unmasked", "the BTH's FECN and BECN byte was left unmasked"},
    {IcrcMistake::nothing_masked, "nothing-masked", "every field that may change in flight was left unmasked"},
    {IcrcMistake::masked_with_zeros, "masked-with-zeros",
     "the fields that may change were masked with zeros, not ones"},
}};

std::string description_of(IcrcMistake mistake) {
  return std::string(mistake_table.at(static_cast<std::size_t>(mistake)).description);
}

constexpr MaskedField masked_bytes(std::string_view name, std::size_t byte, std::size_t count, IcrcMistake mistake) {
  return {name, byte * 8, count * 8, mistake};
}

constexpr MaskedField masked_udp_checksum(Encapsulation encapsulation) {
  return masked_bytes("UDP checksum", wire::bth_offset(encapsulation) - 2, 2, IcrcMistake::udp_checksum_unmasked);
}

constexpr MaskedField masked_bth_byte(Encapsulation encapsulation) {
  return masked_bytes("BTH's FECN and BECN byte", wire::bth_offset(encapsulation) + 4, 1,
                      IcrcMistake::fecn_becn_unmasked);
}

constexpr std::string_view traffic_class_name = "traffic class (DSCP and ECN)";
constexpr MaskedField masked_class{traffic_class_name, 4, 8, IcrcMistake::traffic_class_unmasked};
constexpr MaskedField masked_flow{"flow label", 12, 20, IcrcMistake::flow_label_unmasked};
constexpr MaskedField masked_hops = masked_bytes("hop limit", 7, 1, IcrcMistake::ttl_unmasked);

constexpr std::array masked_in_ipv4{masked_bytes(traffic_class_name, 1, 1, IcrcMistake::traffic_class_unmasked),
                                    masked_bytes("TTL", 8, 1, IcrcMistake::ttl_unmasked),
                                    masked_bytes("IP checksum", 10, 2, IcrcMistake::ip_checksum_unmasked),
                                    masked_udp_checksum(Encapsulation::ipv4), masked_bth_byte(Encapsulation::ipv4)};
constexpr std::array masked_in_ipv6{masked_class, masked_flow, masked_hops, masked_udp_checksum(Encapsulation::ipv6),
                                    masked_bth_byte(Encapsulation::ipv6)};
constexpr std::array masked_in_grh{masked_class, masked_flow, masked_hops, masked_bth_byte(Encapsulation::grh)};

/// A field's bits within the four bytes from its first on, read most significant byte first.
constexpr std::uint32_t window_mask(std::size_t bit_offset, std::size_t bit_count) {
  return (~0U << (32 - bit_count)) >> (bit_offset % 8);
}

/// Through the BTH, which holds the last masked field.
constexpr std::size_t head_size(Encapsulation encapsulation) {
  return wire::bth_offset(encapsulation) + wire::bth_bytes;
}

void apply_mask(std::uint8_t* covered, const MaskedField& field, bool ones = true) {
  std::uint8_t* window = covered + field.bit_offset / 8;
  const std::uint32_t mask = window_mask(field.bit_offset, field.bit_count);
  store_be32(window, ones ? load_be32(window) | mask : load_be32(window) & ~mask);
}

std::uint32_t reverse_bits(std::uint32_t value) {
  std::uint32_t reversed = 0;
  for (int bit = 0; bit < 32; ++bit, value >>= 1) reversed = (reversed << 1) | (value & 1);
  return reversed;
}

/// For the mistakes that are made after the CRC is done.
std::uint32_t stored_with(IcrcMistake mistake, std::uint32_t crc) {
  switch (mistake) {
    case IcrcMistake::left_zero:
      return 0;
    case IcrcMistake::no_inversion:
      return ~crc;
    case IcrcMistake::bytes_swapped:
      return __builtin_bswap32(crc);
    case IcrcMistake::bits_reversed:
      return reverse_bits(crc);
    default:
      return crc;
  }
}

std::uint32_t crc_of_prefix_with(IcrcMistake mistake, Bytes ethernet_header) {
  static constexpr std::array<std::uint8_t, icrc_prefix_bytes> zeros{};
  static const std::uint32_t right = wire::icrc_of_masked({});
  if (mistake == IcrcMistake::no_prefix) return 0;
  if (mistake == IcrcMistake::zero_prefix) return wire::extend_icrc(0, zeros);
  return mistake == IcrcMistake::ethernet_included ? wire::extend_icrc(right, ethernet_header) : right;
}

/// A bad ICRC, rewound to the end of the BTH. Every guess about the headers can then be tried on them alone.
class HeaderCrcDifference {
 public:
  HeaderCrcDifference(const wire::Packet& packet, std::uint32_t right)
      : head_(packet.covered.first(head_size(packet.encapsulation))),
        encapsulation_(packet.encapsulation),
        difference_(crc_difference::rewind(packet.icrc ^ right, packet.covered.size() - head_.size())),
        right_(wire::compute_icrc(head_, encapsulation_)) {}

  bool shows(IcrcMistake mistake, Bytes ethernet_header = {}) const {
    return effect_of(mistake, ethernet_header) == difference_;
  }

  /// Names the masked fields that, taken as they stand, give this ICRC.
  std::string unmasked_together() const {
    const auto fields = masked_fields(encapsulation_);
    std::array<std::uint32_t, masked_in_ipv4.size()> effects{};
    for (std::size_t i = 0; i < fields.size(); ++i) effects.at(i) = effect_of(fields[i].if_unmasked);
    for (unsigned set = 1; set < 1U << fields.size(); ++set) {
      std::uint32_t sum = 0;
      for (unsigned rest = set; rest != 0; rest &= rest - 1) sum ^= effects[std::countr_zero(rest)];
      if (sum == difference_) return unmasked_clause(set);
    }
    return "";
  }

  /// The bits of a field that were different when the ICRC was computed, if nothing else was.
  std::optional<std::uint32_t> change_in(std::size_t bit_offset, std::size_t bit_count) const {
    const std::uint32_t window = __builtin_bswap32(crc_difference::rewind(difference_, head_.size() - bit_offset / 8));
    const std::uint32_t mask = window_mask(bit_offset, bit_count);
    if ((window & ~mask) != 0) return std::nullopt;
    return window >> std::countr_zero(mask);
  }

 private:
  std::uint32_t effect_of(IcrcMistake mistake, Bytes ethernet_header = {}) const {
    return icrc_with_mistake(head_, encapsulation_, mistake, ethernet_header) ^ right_;
  }

  std::string unmasked_clause(unsigned set) const {
    std::string names;
    for (unsigned rest = set; rest != 0; rest &= rest - 1) {
      if (rest != set) names += std::has_single_bit(rest) ? " and " : ", ";
      names.append("the ").append(masked_fields(encapsulation_)[std::countr_zero(rest)].name);
    }
    return names + (std::has_single_bit(set) ? " was left unmasked" : " were left unmasked");
  }

  Bytes head_;
  Encapsulation encapsulation_;
  std::uint32_t difference_;
  std::uint32_t right_;
};

/// A field of n bits fits a random ICRC once in 2^(32 - n), so none wider than 16 is tried.
std::string changed_field(const wire::Packet& packet, const HeaderCrcDifference& difference) {
  for (const MaskedField& field : masked_fields(packet.encapsulation)) {
    if (field.bit_count > 16) continue;
    if (const auto change = difference.change_in(field.bit_offset, field.bit_count))
      return fmt::format("the {} was left unmasked, and was {} at the time", field.name,
                         *change ^ ((1U << field.bit_count) - 1));
  }
  struct Covered {
    std::string_view name;
    std::size_t byte;
    bool present;
  };
  const bool is_ipv4 = packet.encapsulation == Encapsulation::ipv4;
  const bool has_udp = packet.encapsulation != Encapsulation::grh;
  const std::size_t udp = wire::bth_offset(packet.encapsulation) - wire::udp_bytes;
  for (const auto& [name, byte, present] :
       {Covered{"IP identification", 4, is_ipv4}, Covered{"IP flags word", 6, is_ipv4},
        Covered{"UDP source port", udp, has_udp}, Covered{"UDP destination port", udp + 2, has_udp}}) {
    if (!present) continue;
    const std::uint16_t now = load_be16(&packet.covered[byte]);
    if (const auto change = difference.change_in(byte * 8, 16))
      return fmt::format("the {} changed from {} to {} after the ICRC was computed", name, now ^ *change, now);
  }
  return "";
}

std::string mistake_in_headers(const wire::Packet& packet, std::uint32_t right) {
  const HeaderCrcDifference difference(packet, right);
  for (const IcrcMistake mistake :
       {IcrcMistake::no_prefix, IcrcMistake::zero_prefix, IcrcMistake::starts_at_bth, IcrcMistake::nothing_masked})
    if (difference.shows(mistake)) return description_of(mistake);
  if (std::string clause = difference.unmasked_together(); !clause.empty()) return clause;
  if (difference.shows(IcrcMistake::masked_with_zeros)) return description_of(IcrcMistake::masked_with_zeros);

  std::array<std::uint8_t, wire::ethernet_bytes + wire::vlan_tag_bytes> ethernet{};
  const std::size_t size = wire::write_ethernet(ethernet.data(), packet.ethernet);
  if (difference.shows(IcrcMistake::ethernet_included, Bytes(ethernet).first(size)))
    return description_of(IcrcMistake::ethernet_included);
  return changed_field(packet, difference);
}

}  // namespace

std::span<const IcrcMistakeInfo> icrc_mistakes() { return mistake_table; }

std::span<const MaskedField> masked_fields(Encapsulation encapsulation) {
  if (encapsulation == Encapsulation::grh) return masked_in_grh;
  return encapsulation == Encapsulation::ipv4 ? masked_in_ipv4 : masked_in_ipv6;
}

std::vector<std::uint8_t> icrc_input(Bytes covered, Encapsulation encapsulation) {
  std::vector<std::uint8_t> input(icrc_prefix_bytes + covered.size(), 0xFF);
  std::ranges::copy(covered, input.begin() + icrc_prefix_bytes);
  for (const MaskedField& field : masked_fields(encapsulation)) apply_mask(&input[icrc_prefix_bytes], field);
  return input;
}

std::uint32_t icrc_with_mistake(Bytes covered, Encapsulation encapsulation, IcrcMistake mistake,
                                Bytes ethernet_header) {
  const std::size_t bth = wire::bth_offset(encapsulation);
  std::array<std::uint8_t, head_size(Encapsulation::ipv6)> copy{};
  std::ranges::copy(covered.first(head_size(encapsulation)), copy.begin());
  for (const MaskedField& field : masked_fields(encapsulation))
    if (mistake != field.if_unmasked && mistake != IcrcMistake::nothing_masked)
      apply_mask(copy.data(), field, mistake != IcrcMistake::masked_with_zeros);

  const Bytes head =
      Bytes(copy).first(head_size(encapsulation)).subspan(mistake == IcrcMistake::starts_at_bth ? bth : 0);
  Bytes rest = covered.subspan(head_size(encapsulation));
  if (mistake == IcrcMistake::pad_left_out)
    rest =
        rest.first(rest.size() - std::min<std::size_t>(rest.size(), wire::BthView(covered.subspan(bth)).pad_bytes()));
  const std::uint32_t crc = wire::extend_icrc(crc_of_prefix_with(mistake, ethernet_header), head);
  return stored_with(mistake, rest.empty() ? crc : wire::extend_icrc(crc, rest));
}

std::string likely_icrc_mistake(const wire::Packet& packet) {
  if (packet.covered.empty()) return "";
  const std::uint32_t right = packet.expected_icrc();
  if (packet.icrc == right) return "";
  for (const IcrcMistake mistake :
       {IcrcMistake::left_zero, IcrcMistake::no_inversion, IcrcMistake::bytes_swapped, IcrcMistake::bits_reversed})
    if (packet.icrc == stored_with(mistake, right)) return description_of(mistake);
  if (packet.icrc == __builtin_bswap32(~right)) return "the final inversion was left out, and its bytes are swapped";

  const Bytes transport = packet.covered.subspan(wire::bth_offset(packet.encapsulation));
  if (wire::BthView(transport).pad_bytes() != 0 &&
      packet.icrc == icrc_with_mistake(packet.covered, packet.encapsulation, IcrcMistake::pad_left_out))
    return description_of(IcrcMistake::pad_left_out);
  if (packet.headers.opcode == wire::op::flush && packet.icrc == wire::extend_icrc(right, transport))
    return "the transport headers were covered twice, as Soft-RoCE does in a FLUSH";
  return mistake_in_headers(packet, right);
}

std::string likely_damage(const wire::Packet& packet) {
  std::uint32_t difference = packet.icrc ^ packet.expected_icrc();
  for (std::size_t i = 0; i < wire::icrc_bytes; ++i)
    if ((difference & ~(0xFFU << 8 * i)) == 0) return "one byte of the ICRC itself is damaged";
  const std::size_t network = wire::ethernet_bytes + (packet.ethernet.vlan.tagged() ? wire::vlan_tag_bytes : 0);
  for (std::size_t offset = packet.covered.size(); offset-- > 0;) {
    difference = crc_difference::rewind_byte(difference);
    if (difference <= 0xFF)
      return fmt::format("byte {} of the frame changed from {:#04x} to {:#04x} after the ICRC was computed",
                         network + offset, packet.covered[offset] ^ difference, packet.covered[offset]);
  }
  return "no usual mistake gives it, so the packet was probably damaged or rewritten on the way";
}

std::string diagnose_icrc(const wire::Packet& packet) {
  const std::string mistake = likely_icrc_mistake(packet);
  return mistake.empty() ? likely_damage(packet) : mistake;
}

}  // namespace uroce::inspect
