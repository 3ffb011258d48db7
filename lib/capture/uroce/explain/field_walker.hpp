#pragma once

#include <uroce/explain/fields.hpp>

// The internals of `fields_of`.
namespace uroce::explain {

struct HeaderSpec {
  std::string_view name;
  std::string_view key;
  std::string_view title;
  std::string_view purpose;
};

struct FieldSpec {
  /// The key without the header's prefix: "psn".
  std::string_view key{};
  std::string_view name{};
  std::size_t bits = 0;
  FieldStyle style = FieldStyle::decimal;
  std::string_view purpose{};
  /// What a value stands for, or nothing.
  std::string (*meaning)(std::uint64_t) = nullptr;
  std::string_view label{};
};

constexpr FieldSpec reserved_bits(std::size_t bits) { return {.bits = bits}; }

/// Cuts a frame into fields, front to back. What lies past the end gives no field, so callers need no checks.
class FieldWalker {
 public:
  explicit FieldWalker(Bytes frame);

  void begin(const HeaderSpec& header);
  /// Returns the field's number, if it is one and is all there.
  std::optional<std::uint64_t> take(const FieldSpec& spec);
  /// Those with no key are reserved bits.
  void take(std::span<const FieldSpec> specs);
  void take_reserved(std::size_t bits);
  /// A header that is one run of bytes.
  void take_opaque(const HeaderSpec& header, std::size_t bytes);
  /// Says what the value of the field just taken stands for, if it was all there.
  void annotate(std::string_view meaning);
  /// For the FCS, which is stored least significant byte first.
  void take_little_endian(const FieldSpec& spec);

  /// No field reaches past byte `end` until `resume`, which moves there.
  void stop_at(std::size_t end) { end_ = std::min(end, frame_.size()); }
  void resume(std::size_t byte);

  std::size_t bit() const { return bit_; }
  std::size_t byte() const { return bit_ / 8; }
  /// The bytes from here to the end.
  Bytes ahead() const { return frame_.first(end_).subspan(std::min(byte(), end_)); }
  std::vector<Field> finish() { return std::move(fields_); }

 private:
  void read_value(Field& field, const FieldSpec& spec) const;

  Bytes frame_;
  std::size_t end_;
  std::size_t bit_ = 0;
  HeaderSpec header_{};
  unsigned reserved_count_ = 0;
  bool took_whole_ = false;
  std::vector<Field> fields_;
};

/// With a VLAN tag, if there is one.
void walk_ethernet(FieldWalker& walker);
/// InfiniBand's local route header.
void walk_lrh(FieldWalker& walker);
void walk_pause(FieldWalker& walker);
/// From the IP header or GRH up to the BTH. Returns the byte at which that header says that the packet ends.
std::size_t walk_network(FieldWalker& walker, wire::Encapsulation encapsulation);
/// From the BTH through the pad, which ends at byte `end`. Behind a foreign opcode, all is payload.
void walk_transport(FieldWalker& walker, std::size_t end, bool is_foreign);
/// The payload of a control packet of MRC, or of a Telemetry Request or Reply, if it has the right size.
void walk_mrc_control(FieldWalker& walker, std::uint8_t opcode, std::size_t size);
/// MRC's METH, and the TSETH that may follow it.
void walk_meth(FieldWalker& walker, bool has_timestamp);
/// From the PDS header on.
void walk_ultra_ethernet(FieldWalker& walker, const inspect::uet::Packet& packet);
/// A management datagram of `wire::mad_bytes`.
void walk_mad(FieldWalker& walker);

}  // namespace uroce::explain
