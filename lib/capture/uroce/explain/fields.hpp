#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <uroce/inspect/dissection.hpp>

namespace uroce::explain {

using inspect::Dissection;

enum class FieldStyle : std::uint8_t { decimal, hexadecimal, mac, ip, bytes };

struct Field {
  /// "BTH". The payload, the ICRC and the like count as headers.
  std::string_view header;
  /// "Base Transport Header".
  std::string_view header_title;
  std::string_view header_purpose;

  /// "Destination QP".
  std::string name;
  /// A short name for a narrow cell of a diagram: "A". Empty where the name fits.
  std::string_view label;
  /// "bth.dest_qp". No other field of the frame has it.
  std::string key;
  std::string_view purpose;

  /// From the top bit of the frame's first byte.
  std::size_t bit_offset = 0;
  std::size_t bit_count = 0;
  FieldStyle style = FieldStyle::decimal;
  /// Whether the frame or the capture ends inside it. It then has only the bits that are there, and no number.
  bool cut = false;
  /// Whether the ICRC takes it as all ones.
  bool masked = false;

  /// "0x0a (RC WRITE Only)".
  std::string value;
  /// "0x0a".
  std::string plain_value;
  std::optional<std::uint64_t> number;

  std::size_t first_byte() const { return bit_offset / 8; }
  std::size_t end_byte() const { return (bit_offset + bit_count + 7) / 8; }
  Bytes bytes_in(Bytes frame) const { return frame.first(end_byte()).subspan(first_byte()); }
};

/// In order, and covering each captured bit once, however the frame is damaged. They point into no frame.
std::vector<Field> fields_of(const Dissection& dissection);

/// The runs of fields that share a header.
std::vector<std::span<const Field>> by_header(std::span<const Field> fields);

/// Up to 64 bits of `bytes`, the first being the most significant.
std::uint64_t load_bits(Bytes bytes, std::size_t bit_offset, std::size_t bit_count);
void store_bits(MutableBytes bytes, std::size_t bit_offset, std::size_t bit_count, std::uint64_t value);

/// "0a1b", or "0a 1b" with a separator.
std::string hex_of(Bytes bytes, std::string_view separator = "");

}  // namespace uroce::explain
