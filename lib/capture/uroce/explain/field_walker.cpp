#include "field_walker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/base/text.hpp>

namespace uroce::explain {
namespace {

std::string hex_number(std::uint64_t number, std::size_t bits) {
  return fmt::format("0x{:0{}x}", number, (bits + 3) / 4);
}

std::string opaque_text(Bytes bytes, std::size_t whole_size) {
  constexpr std::size_t shown = 8;
  const std::string size = bytes.size() == whole_size ? counted(whole_size, "byte")
                                                      : fmt::format("{} of {} bytes", bytes.size(), whole_size);
  if (std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == 0; })) return size + ", zero";
  return fmt::format("{}: {}{}", size, hex_of(bytes.first(std::min(shown, bytes.size())), " "),
                     bytes.size() > shown ? " ..." : "");
}

}  // namespace

FieldWalker::FieldWalker(Bytes frame) : frame_(frame), end_(frame.size()) { fields_.reserve(48); }

void FieldWalker::begin(const HeaderSpec& header) {
  header_ = header;
  reserved_count_ = 0;
}

std::optional<std::uint64_t> FieldWalker::take(const FieldSpec& spec) {
  const std::size_t start = bit_;
  bit_ += spec.bits;
  took_whole_ = false;
  if (spec.bits == 0 || start >= end_ * 8) return std::nullopt;

  Field& field = fields_.emplace_back();
  field.header = header_.name;
  field.header_title = header_.title;
  field.header_purpose = header_.purpose;
  field.name = spec.name;
  field.label = spec.label;
  field.key = header_.key;
  if (!spec.key.empty()) field.key.append(".").append(spec.key);
  field.purpose = spec.purpose;
  field.bit_offset = start;
  field.bit_count = std::min(spec.bits, end_ * 8 - start);
  field.style = spec.style;
  field.cut = field.bit_count < spec.bits;
  read_value(field, spec);
  field.value = field.plain_value;
  took_whole_ = !field.cut;
  if (spec.meaning != nullptr && field.number) annotate(spec.meaning(*field.number));
  return field.number;
}

void FieldWalker::read_value(Field& field, const FieldSpec& spec) const {
  const Bytes bytes = field.bytes_in(frame_);
  if (spec.style == FieldStyle::bytes) {
    field.plain_value = opaque_text(bytes, spec.bits / 8);
  } else if (field.cut) {
    field.plain_value = "cut off";
  } else if (spec.style == FieldStyle::mac) {
    field.plain_value = load<MacAddress>(bytes.data()).to_string();
  } else if (spec.style == FieldStyle::ip) {
    const bool is_v4 = bytes.size() == 4;
    const IpAddress address = is_v4 ? IpAddress::load_v4(bytes.data()) : IpAddress::load_v6(bytes.data());
    field.plain_value = (!is_v4 && address.is_v4() ? "::ffff:" : "") + address.to_string();
  } else {
    const std::uint64_t number = load_bits(frame_, field.bit_offset, field.bit_count);
    field.number = number;
    field.plain_value = spec.style == FieldStyle::hexadecimal ? hex_number(number, spec.bits) : std::to_string(number);
  }
}

void FieldWalker::take(std::span<const FieldSpec> specs) {
  for (const FieldSpec& spec : specs) {
    if (spec.key.empty())
      take_reserved(spec.bits);
    else
      take(spec);
  }
}

void FieldWalker::take_reserved(std::size_t bits) {
  if (bits == 0) return;
  if (bits > 32 && bit_ % 8 != 0) {
    const std::size_t odd_bits = 8 - bit_ % 8;
    take_reserved(odd_bits);
    bits -= odd_bits;
  }
  const std::string key = ++reserved_count_ == 1 ? "reserved" : fmt::format("reserved_{}", reserved_count_);
  take({.key = key,
        .name = "Reserved",
        .bits = bits,
        .style = bits > 32 ? FieldStyle::bytes : FieldStyle::decimal,
        .purpose = "Sent as zero.",
        .label = bits < 2 ? "-" : "Res"});
}

void FieldWalker::take_opaque(const HeaderSpec& header, std::size_t bytes) {
  begin(header);
  take({"", header.name, bytes * 8, FieldStyle::bytes, header.purpose});
}

void FieldWalker::take_little_endian(const FieldSpec& spec) {
  if (!take(spec)) return;
  Field& field = fields_.back();
  const std::uint32_t number = wire::load_icrc(&frame_[field.first_byte()]);
  field.number = number;
  field.value = field.plain_value = hex_number(number, spec.bits);
}

void FieldWalker::annotate(std::string_view meaning) {
  if (took_whole_ && !meaning.empty()) fields_.back().value.append(" (").append(meaning).append(")");
}

void FieldWalker::resume(std::size_t byte) {
  bit_ = byte * 8;
  end_ = frame_.size();
}

}  // namespace uroce::explain
