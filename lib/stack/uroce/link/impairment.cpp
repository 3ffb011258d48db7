#include "impairment.hpp"

#include <fmt/format.h>

#include <map>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce {
namespace {

constexpr Duration longest_delay = std::chrono::seconds(10);

void set(Impairment& impairment, const std::string& key, std::string_view value) {
  static const std::map<std::string_view, double Impairment::*> shares{
      {"loss", &Impairment::loss},       {"duplicate", &Impairment::duplicate}, {"dup", &Impairment::duplicate},
      {"reorder", &Impairment::reorder}, {"corrupt", &Impairment::corrupt},     {"ce", &Impairment::ce}};
  if (const auto share = shares.find(key); share != shares.end()) {
    impairment.*share->second = parse_probability(value);
  } else if (key == "seed") {
    impairment.seed = parse_integer(value);
  } else if (key == "delay") {
    impairment.delay = parse_duration(value);
    if (impairment.delay > longest_delay) throw std::invalid_argument("the delay must be at most 10s");
  } else {
    throw std::invalid_argument(fmt::format(
        "unknown impairment \"{}\"; use loss, duplicate, reorder, corrupt, ce, delay or seed", printable(key)));
  }
}

}  // namespace

Impairment Impairment::parse(std::string_view text) {
  Impairment impairment;
  while (!trim(text).empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const auto equals = item.find('=');
    if (equals == std::string_view::npos)
      throw std::invalid_argument(
          fmt::format("\"{}\" is not NAME=VALUE; write impairments like loss=0.01,seed=1", printable(item)));
    set(impairment, to_lower(trim(item.substr(0, equals))), item.substr(equals + 1));
  }
  return impairment;
}

void force_congestion_mark(MutableBytes frame) {
  wire::Packet packet;
  if (wire::parse_frame(frame, packet)) return;
  std::uint8_t* header = &frame[packet.covered.data() - frame.data()];
  if (packet.encapsulation == wire::Encapsulation::ipv4) {
    header[1] |= wire::ecn_congested;
    wire::update_ipv4_checksum(header);
  } else {
    header[1] |= wire::ecn_congested << 4;
  }
}

}  // namespace uroce
