#include "mrc.hpp"

#include <algorithm>

namespace uroce::wire::mrc {

void Sack::write(std::uint8_t* to) const {
  std::fill_n(to, size, 0);
  to[1] = (static_cast<unsigned>(mark) << 5) | (answers_probe ? 2 : 0);
  store_be16(to + 2, trigger);
  store_be32(to + 4, entropy);
  store_be32(to + 8, ids);
  store_be32(to + 12, cumulative.value());
  store_be16(to + 18, bitmap_offset);
  store_be64(to + 20, bitmap);
  store_be16(to + 30, early_packets);
  store_be32(to + 32, received.value_or(0) & 0xFFFFFF);
}

std::optional<Sack> Sack::parse(Bytes payload) {
  if (payload.size() != size && payload.size() != seth_bytes) return std::nullopt;
  Sack sack{.mark = static_cast<Mark>(std::min(payload[1] >> 5 & 3, 2)),
            .answers_probe = (payload[1] & 2) != 0,
            .trigger = static_cast<std::int16_t>(load_be16(&payload[2])),
            .entropy = load_be32(&payload[4]),
            .ids = load_be32(&payload[8]),
            .cumulative = Psn(load_be32(&payload[12])),
            .bitmap_offset = static_cast<std::int16_t>(load_be16(&payload[18])),
            .bitmap = load_be64(&payload[20])};
  if (payload.size() == seth_bytes) return sack;
  sack.early_packets = load_be16(&payload[30]);
  sack.received = load_be32(&payload[32]) & 0xFFFFFF;
  return sack;
}

void Nack::write(std::uint8_t* to) const {
  store_be32(to, std::uint32_t{reason} << 8);
  store_be32(to + 4, entropy);
  store_be32(to + 8, ids);
  store_be32(to + 12, psn.value());
  store_be32(to + 16, 0x20000000);  // its congestion state is a time, and there is none to echo
}

std::optional<Nack> Nack::parse(Bytes payload) {
  if (payload.size() != size) return std::nullopt;
  return Nack{payload[2], load_be32(&payload[4]), load_be32(&payload[8]), Psn(load_be32(&payload[12]))};
}

std::string_view Nack::name_of(std::uint8_t reason) {
  switch (reason) {
    case trimmed:
      return "trimmed";
    case trimmed_at_last_hop:
      return "trimmed at the last hop";
    case 0x06:
      return "no bitmap";
    case 0x07:
      return "no buffer";
    case 0x0A:
      return "no resource";
    case beyond_window:
      return "beyond the window";
    case unexpected:
      return "unexpected";
    default:
      return "";
  }
}

void Probe::write(std::uint8_t* to) const {
  std::fill_n(to, size, 0);
  store_be16(to + 4, id);
  store_be32(to + 8, ids);
}

std::optional<Probe> Probe::parse(Bytes payload) {
  if (payload.size() != size) return std::nullopt;
  return Probe{load_be16(&payload[4]), load_be32(&payload[8])};
}

}  // namespace uroce::wire::mrc
