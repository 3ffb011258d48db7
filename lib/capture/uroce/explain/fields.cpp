#include "fields.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/inspect/icrc_mistake.hpp>
#include <uroce/inspect/infiniband.hpp>

#include "field_walker.hpp"

namespace uroce::explain {
namespace {

using inspect::IcrcVerdict;
using wire::fcs_bytes;

void walk_icrc(FieldWalker& walker, const Dissection& dissection) {
  constexpr std::string_view purpose =
      "A CRC-32 of all that no router may change, from the IP header or GRH through the pad. A packet with a wrong "
      "one is dropped in silence.";
  walker.begin({"ICRC", "icrc", "Invariant CRC", purpose});
  walker.take({"", "ICRC", 32, FieldStyle::hexadecimal, purpose});
  if (dissection.icrc() == IcrcVerdict::good) walker.annotate("right");
  if (dissection.icrc() == IcrcVerdict::bad)
    walker.annotate(fmt::format("wrong: should be {:#010x}", wire::icrc_as_shown(dissection.expected_icrc())));
}

void walk_roce(FieldWalker& walker, const Dissection& dissection) {
  const std::size_t end = dissection.is_local_infiniband() ? inspect::infiniband_packet_size(dissection.frame())
                                                           : walk_network(walker, dissection.packet().encapsulation);
  if (dissection.trimmed_from()) {
    walker.stop_at(end);
    walk_transport(walker, end, false);
    walker.resume(end);
    return;
  }
  // Where the length is nonsense, or a fragment's, it tells nothing of where the ICRC is.
  if (end < walker.byte() + wire::bth_bytes + wire::icrc_bytes || dissection.fault().reason == Drop::ip_fragment) {
    walk_transport(walker, dissection.original_size(), dissection.is_foreign());
    return;
  }
  walker.stop_at(end - wire::icrc_bytes);
  walk_transport(walker, end - wire::icrc_bytes, dissection.is_foreign());
  walker.resume(end - wire::icrc_bytes);
  walk_icrc(walker, dissection);
}

void walk_to_ultra_ethernet(FieldWalker& walker, const wire::Ethernet& ethernet, const inspect::uet::Packet& packet) {
  walk_network(walker, ethernet.type == wire::ether_type::ipv4 ? wire::Encapsulation::ipv4 : wire::Encapsulation::ipv6);
  walk_ultra_ethernet(walker, packet);
}

/// What follows the packet. No capture says whether it keeps the FCS, so that is told by its value or its place.
void walk_frame_end(FieldWalker& walker, const Dissection& dissection) {
  const Bytes frame = dissection.captured();
  const std::size_t start = walker.byte();
  const std::size_t size = dissection.original_size();
  if (start >= frame.size()) return;
  if (dissection.is_infiniband()) {
    walker.take_opaque({"VCRC", "vcrc", "Variant CRC", "InfiniBand's CRC-16, which guards one hop."}, size - start);
    return;
  }

  const bool has_room = frame.size() == size && size >= start + fcs_bytes;
  const std::uint32_t last_word = has_room ? wire::load_icrc(&frame[size - fcs_bytes]) : 0;
  const bool fcs_right = has_room && last_word == wire::extend_icrc(0, frame.first(size - fcs_bytes));
  const bool has_fcs = fcs_right || (last_word != 0 && size == std::max(start, wire::min_frame_bytes) + fcs_bytes);
  const std::size_t end = has_fcs ? size - fcs_bytes : size;
  if (end <= wire::min_frame_bytes + wire::vlan_tag_bytes)
    walker.take_opaque({"Padding", "padding", "Ethernet padding",
                        "Brings a short frame up to Ethernet's least size. It is no part of the packet."},
                       end - start);
  else
    walker.take_opaque({"Trailer", "trailer", "Trailer", "Bytes after the packet, such as a tap's time stamp."},
                       end - start);
  if (!has_fcs) return;
  constexpr std::string_view purpose = "Ethernet's own CRC-32, which guards one hop. Most captures leave it out.";
  walker.begin({"FCS", "fcs", "Frame check sequence", purpose});
  walker.take_little_endian({"", "FCS", 32, FieldStyle::hexadecimal, purpose});
  walker.annotate(fcs_right ? "right" : "not that of these bytes");
}

void mark_masked(std::span<Field> fields, std::size_t network_byte, wire::Encapsulation encapsulation) {
  for (const inspect::MaskedField& masked : inspect::masked_fields(encapsulation)) {
    const std::size_t first = network_byte * 8 + masked.bit_offset;
    for (Field& field : fields)
      if (field.bit_offset >= first && field.bit_offset + field.bit_count <= first + masked.bit_count)
        field.masked = true;
  }
}

void mark_masked_in_infiniband(std::span<Field> fields, bool is_local) {
  for (Field& field : fields)
    field.masked = is_local ? field.first_byte() == inspect::lrh_bytes + 4 || field.bit_offset == 0
                            : field.first_byte() < inspect::lrh_bytes;
}

}  // namespace

std::vector<Field> fields_of(const Dissection& dissection) {
  FieldWalker walker(dissection.captured());
  if (dissection.is_infiniband())
    walk_lrh(walker);
  else
    walk_ethernet(walker);
  const std::size_t network = walker.byte();
  if (dissection.has_ipv6_extension())
    walker.take_opaque({"Data", "data", "Data", "An IPv6 packet with extension headers, which RoCE does not allow."},
                       walker.ahead().size());
  else if (dissection.is_roce())
    walk_roce(walker, dissection);
  else if (const auto& packet = dissection.ultra_ethernet())
    walk_to_ultra_ethernet(walker, dissection.packet().ethernet, *packet);
  else if (dissection.pause())
    walk_pause(walker);
  else
    walker.take_opaque({"Data", "data", "Data", "Neither RoCE nor PFC."}, walker.ahead().size());
  walk_frame_end(walker, dissection);
  std::vector<Field> fields = walker.finish();
  if (dissection.is_infiniband()) mark_masked_in_infiniband(fields, dissection.is_local_infiniband());
  if (dissection.packet().has_bth && !dissection.is_local_infiniband())
    mark_masked(fields, network, dissection.packet().encapsulation);
  return fields;
}

std::vector<std::span<const Field>> by_header(std::span<const Field> fields) {
  std::vector<std::span<const Field>> headers;
  while (!fields.empty()) {
    const auto end = std::ranges::find_if(fields, [&](const Field& field) { return field.header != fields[0].header; });
    headers.emplace_back(fields.begin(), end);
    fields = fields.subspan(headers.back().size());
  }
  return headers;
}

std::uint64_t load_bits(Bytes bytes, std::size_t bit_offset, std::size_t bit_count) {
  std::uint64_t value = 0;
  for (const std::size_t end = bit_offset + bit_count; bit_offset < end;) {
    const std::size_t left_in_byte = 8 - bit_offset % 8;
    const std::size_t count = std::min(left_in_byte, end - bit_offset);
    value = (value << count) | ((bytes[bit_offset / 8] >> (left_in_byte - count)) & ((1U << count) - 1));
    bit_offset += count;
  }
  return value;
}

void store_bits(MutableBytes bytes, std::size_t bit_offset, std::size_t bit_count, std::uint64_t value) {
  for (std::size_t bit = bit_offset + bit_count; bit-- > bit_offset; value >>= 1) {
    const unsigned mask = 0x80U >> bit % 8;
    bytes[bit / 8] = (bytes[bit / 8] & ~mask) | ((value & 1) != 0 ? mask : 0);
  }
}

std::string hex_of(Bytes bytes, std::string_view separator) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * (2 + separator.size()));
  for (const std::uint8_t byte : bytes) {
    if (!separator.empty() && !text.empty()) text += separator;
    text += digits[byte >> 4];
    text += digits[byte & 0xF];
  }
  return text;
}

}  // namespace uroce::explain
