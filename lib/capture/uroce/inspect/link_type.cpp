#include "link_type.hpp"

#include <pcap/pcap.h>

#include "record_reader.hpp"

namespace uroce::inspect {
namespace {

/// What files hold for DLT_RAW, whose own number differs between systems.
constexpr std::uint16_t raw_link_type = 101;

LinkHeader link_header_of(std::uint16_t link_type) {
  switch (link_type) {
    case DLT_EN10MB:
      return LinkHeader::ethernet;
    case DLT_LINUX_SLL:
      return LinkHeader::cooked_v1;
    case DLT_LINUX_SLL2:
      return LinkHeader::cooked_v2;
    case DLT_NULL:
    case DLT_LOOP:
      return LinkHeader::loopback;
    case raw_link_type:
    case DLT_RAW:
    case DLT_IPV4:
    case DLT_IPV6:
      return LinkHeader::none;
    case DLT_INFINIBAND:
      return LinkHeader::infiniband;
    case DLT_IEEE802_11:
    case DLT_IEEE802_11_RADIO:
      return LinkHeader::wireless;
    default:
      return LinkHeader::other;
  }
}

LinkHeader link_header_of_erf(std::uint8_t type) {
  switch (type) {
    case 2:  // Ethernet, plain and with three kinds of colour
    case 11:
    case 16:
    case 20:
      return LinkHeader::ethernet;
    case 21:
      return LinkHeader::infiniband;
    case 22:
    case 23:
      return LinkHeader::none;
    default:
      return LinkHeader::other;
  }
}

/// Endace's Extensible Record Format, which ibdump writes too.
void take_erf_header(CapturedFrame& frame) {
  constexpr std::size_t fixed_bytes = 16;
  constexpr std::size_t extension_bytes = 8;
  constexpr std::size_t ethernet_pad_bytes = 2;
  const Bytes record = frame.bytes;
  if (record.size() < fixed_bytes) return;
  const LinkHeader link = link_header_of_erf(record[8] & 0x7F);
  std::size_t header = fixed_bytes;
  for (bool more = (record[8] & 0x80) != 0; more; header += extension_bytes) {
    if (record.size() < header + extension_bytes) return;
    more = (record[header] & 0x80) != 0;
  }
  if (link == LinkHeader::ethernet) header += ethernet_pad_bytes;
  if (record.size() < header) return;
  if (const std::uint64_t stamp = le64toh(load<std::uint64_t>(record.data())); stamp != 0)
    frame.time = stamp_time(static_cast<std::int64_t>(stamp >> 32),
                            static_cast<std::int64_t>(((stamp & UINT32_MAX) * 1'000'000'000 + (1U << 31)) >> 32));
  frame.original_size = load_be16(&record[14]);
  frame.bytes = record.subspan(header, std::min(record.size() - header, frame.original_size));
  frame.wrapping.link = link;
  frame.wrapping.interface = record[9] & 3U;
}

}  // namespace

void apply_link_type(CapturedFrame& frame) {
  frame.wrapping.link = link_header_of(frame.link_type);
  if (frame.link_type == DLT_ERF) take_erf_header(frame);
}

std::string link_type_name(std::uint16_t link_type) { return pcap_datalink_val_to_description_or_dlt(link_type); }

}  // namespace uroce::inspect
