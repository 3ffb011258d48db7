#include "region_offer.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce::flows {
namespace {

constexpr std::size_t max_name_bytes = 56;
/// "URG1".
constexpr std::uint32_t offer_magic = 0x55524731;
constexpr std::size_t offer_bytes = 44;
constexpr std::uint64_t unfinished_mark = UINT64_MAX;
/// "URE1".
constexpr std::uint32_t notice_magic = 0x55524531;

}  // namespace

std::string parse_region_name(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  if (text.empty() || text.size() > max_name_bytes || !std::ranges::all_of(text, is_plain))
    throw std::invalid_argument(
        fmt::format("\"{}\" cannot name a region; use 1 to {} ASCII letters, digits and _-.", text, max_name_bytes));
  return std::string(text);
}

PrivateData RegionOffer::encode() const {
  std::array<std::uint8_t, offer_bytes> bytes{};
  store_be32(bytes.data(), offer_magic);
  store_be32(&bytes[4], start.rkey);
  store_be64(&bytes[8], start.address);
  store_be64(&bytes[16], size);
  store_be32(&bytes[24], bits_of(access));
  store_be64(&bytes[28], daemon);
  if (stored) store_be64(&bytes[36], *stored + 1);
  if (is_unfinished) store_be64(&bytes[36], unfinished_mark);
  return Bytes(bytes);
}

RegionOffer RegionOffer::decode(Bytes bytes) {
  if (bytes.size() < offer_bytes || load_be32(bytes.data()) != offer_magic)
    throw std::runtime_error("the peer offers no region on that port; check that it is uroced's [listener]");
  const std::uint64_t stored = load_be64(&bytes[36]);
  return {{load_be64(&bytes[8]), load_be32(&bytes[4])},
          static_cast<Access>(load_be32(&bytes[24])),
          load_be64(&bytes[16]),
          load_be64(&bytes[28]),
          stored != 0 && stored != unfinished_mark ? std::optional(stored - 1) : std::nullopt,
          stored == unfinished_mark};
}

std::array<std::uint8_t, PutNotice::size> PutNotice::encode() const {
  std::array<std::uint8_t, size> bytes{};
  store_be32(bytes.data(), notice_magic);
  store_be32(&bytes[4], static_cast<std::uint32_t>(kind));
  store_be64(&bytes[8], end);
  store_be32(&bytes[16], put);
  return bytes;
}

std::optional<PutNotice> PutNotice::decode(Bytes bytes) {
  if (bytes.size() != size || load_be32(bytes.data()) != notice_magic) return std::nullopt;
  const std::uint32_t kind = load_be32(&bytes[4]);
  if (kind > static_cast<std::uint32_t>(Kind::begins)) return std::nullopt;
  return PutNotice{static_cast<Kind>(kind), load_be64(&bytes[8]), load_be32(&bytes[16])};
}

}  // namespace uroce::flows
