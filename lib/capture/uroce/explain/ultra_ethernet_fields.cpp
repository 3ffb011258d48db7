#include <uroce/wire/mrc.hpp>

#include "field_walker.hpp"

namespace uroce::explain {
namespace {

using inspect::uet::PdsLayout;
using inspect::uet::SesLayout;

constexpr FieldSpec uet_number(std::string_view key, std::string_view name, std::size_t bits,
                               std::string_view purpose) {
  return {key, name, bits, FieldStyle::decimal, purpose};
}

constexpr FieldSpec uet_bits(std::string_view key, std::string_view name, std::size_t bits, std::string_view purpose) {
  return {key, name, bits, FieldStyle::hexadecimal, purpose};
}

constexpr FieldSpec source_pdc =
    uet_bits("source_pdc", "Source PDC", 16, "The sender's packet delivery context: its end of the conversation.");
constexpr FieldSpec destination_pdc = uet_bits("destination_pdc", "Destination PDC", 16,
                                               "The receiver's context. With SYN, it holds a PSN offset instead.");
constexpr FieldSpec message_id =
    uet_number("message_id", "Message ID", 16, "Ties a message's packets and its response together.");

constexpr std::array pds_request_fields{
    uet_number("clear_offset", "Clear offset", 16, "Counted from the PSN: responses up to there need not be kept."),
    uet_number("psn", "PSN", 32, "Packet sequence number."), source_pdc, destination_pdc};
constexpr std::array pds_ack_fields{
    uet_number("psn_offset", "PSN offset", 16, "The packet that caused it, counted from the cumulative PSN."),
    uet_number("cumulative_psn", "Cumulative PSN", 32, "All packets up to this one have arrived."), source_pdc,
    destination_pdc};
constexpr std::array pds_ack_cc_fields{
    uet_bits("cc_type", "CC type", 8, "The kind of congestion state that follows."),
    uet_number("window", "Window", 8, "How far ahead the sender may send."),
    uet_number("bitmap_offset", "Bitmap offset", 16, "The bitmap's first PSN, counted from the cumulative one."),
    uet_bits("bitmap", "Bitmap", 64, "A bit for each of 64 packets, which is set if it has arrived."),
    uet_bits("cc_state", "CC state", 64, "What the sender's congestion control needs.")};
constexpr std::array pds_nack_fields{
    FieldSpec{"reason", "Reason", 8, FieldStyle::hexadecimal, "Why the packet was not taken.",
              [](std::uint64_t reason) { return std::string(wire::mrc::Nack::name_of(reason)); }},
    uet_bits("vendor", "Vendor", 8, "A vendor's own detail."),
    uet_number("psn", "PSN", 32, "The packet that was not taken."),
    source_pdc,
    destination_pdc,
    uet_bits("detail", "Detail", 32, "It depends on the reason.")};

constexpr std::array ses_request_start{
    reserved_bits(2),
    FieldSpec{"opcode", "Opcode", 6, FieldStyle::decimal, "What to do.", inspect::uet::ses_opcode_name},
    uet_bits("flags", "Flags", 8, "Bit 0 marks a message's first packet, and bit 1 its last.")};
constexpr std::array ses_standard_fields{
    message_id,
    uet_number("generation", "Generation", 8, "Of the resource index."),
    uet_number("job", "Job ID", 24, "The parallel job, which must be allowed to use the memory."),
    uet_number("pid", "PID", 16, "The receiving process."),
    uet_number("resource", "Resource index", 16, "The receiver's queue or region."),
    uet_bits("buffer_offset", "Buffer offset", 64, "Where in the receiver's buffer."),
    uet_number("initiator", "Initiator", 32, "The sending process."),
    uet_bits("key", "Key", 64, "A memory key, or the bits that a tag must match.")};
constexpr std::array ses_response_fields{uet_bits("opcode", "Opcode", 8, "The kind of response."), reserved_bits(2),
                                         uet_number("return_code", "Return code", 6, "1 is success."), message_id};

void walk_pds(FieldWalker& walker, PdsLayout layout) {
  walker.begin({"PDS", "pds", "Packet Delivery Sublayer", "Ultra Ethernet's header for reliability and order."});
  walker.take({"type", "Type", 5, FieldStyle::decimal, "The kind of packet, which decides the fields that follow.",
               inspect::uet::pds_type_name});
  walker.take(uet_number("next_header", "Next header", 4,
                         "0 for no SES header, 1 to 3 for a request, and 4 to 6 for a response."));
  walker.take(
      uet_bits("flags", "Flags", 7,
               "In a request, 0x10 is resent, 0x08 asks for an ACK and 0x04 is SYN. In an ACK, 0x20 echoes ECN."));
  if (layout == PdsLayout::request || layout == PdsLayout::request_with_cc) walker.take(pds_request_fields);
  if (layout == PdsLayout::request_with_cc)
    walker.take(uet_bits("cc_state", "CC state", 32, "For congestion control by the receiver's credits."));
  if (layout == PdsLayout::ack || layout == PdsLayout::ack_with_cc) walker.take(pds_ack_fields);
  if (layout == PdsLayout::ack_with_cc) walker.take(pds_ack_cc_fields);
  if (layout == PdsLayout::nack) walker.take(pds_nack_fields);
}

void walk_ses(FieldWalker& walker, SesLayout layout, Bytes header) {
  if (layout == SesLayout::none || layout == SesLayout::unknown) return;
  walker.begin({"SES", "ses", "Semantic Sublayer", "Ultra Ethernet's header for what a message means."});
  walker.take(layout == SesLayout::response ? std::span<const FieldSpec>(ses_response_fields) : ses_request_start);
  if (layout != SesLayout::standard_request) return;
  walker.take(ses_standard_fields);
  if (header.size() > 1 && (header[1] & 1) != 0) {
    walker.take(uet_bits("header_data", "Header data", 64, "Given to the receiving program in its completion."));
  } else {
    walker.take(uet_number("payload_length", "Payload length", 32, "The bytes in this packet."));
    walker.take(uet_number("message_offset", "Message offset", 32, "Where in the message this packet starts."));
  }
  walker.take(uet_number("length", "Length", 32, "The bytes in the whole message."));
}

}  // namespace

void walk_ultra_ethernet(FieldWalker& walker, const inspect::uet::Packet& packet) {
  const std::size_t end = walker.byte() + packet.bytes.size();
  walker.stop_at(end);
  walk_pds(walker, packet.pds_layout());
  walk_ses(walker, packet.ses_layout(), packet.after_pds());
  walker.take_opaque({"Payload", "payload", "Payload", "Data, and any headers or trailer that uroce does not know."},
                     walker.ahead().size());
  walker.resume(end);
}

}  // namespace uroce::explain
