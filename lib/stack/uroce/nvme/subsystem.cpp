#include "subsystem.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace uroce::nvme {

IoCounts IoCounts::total(std::vector<IoCounts>& by_lcore) {
  IoCounts sum;
  for (IoCounts& counts : by_lcore)
    for (const auto field :
         {&IoCounts::reads, &IoCounts::writes, &IoCounts::read_bytes, &IoCounts::written_bytes, &IoCounts::errors})
      sum.*field += std::atomic_ref(counts.*field).load(std::memory_order_relaxed);
  return sum;
}

bool Subsystem::allows(const IpAddress& peer) const {
  return std::ranges::any_of(allow, [&](const Subnet& subnet) { return subnet.contains(peer); });
}

bool Subsystem::allows(const IpAddress& peer, std::string_view host) const {
  return allows(peer) && (hosts.empty() || std::ranges::count(hosts, host) != 0);
}

const Subsystem* Catalog::find(std::string_view nqn) const {
  const auto found = std::ranges::find(subsystems, nqn, &Subsystem::nqn);
  return found != subsystems.end() ? &*found : nullptr;
}

bool Catalog::allows(const IpAddress& peer) const {
  return std::ranges::any_of(subsystems, [&](const Subsystem& subsystem) { return subsystem.allows(peer); });
}

/// Hosts remember these, so the hash (FNV-1a, of 128 bits) must never change.
Uuid uuid_from_name(std::string_view name) {
  constexpr __uint128_t prime = __uint128_t{1} << 88 | 0x13B;
  __uint128_t hash = __uint128_t{0x6C62272E07BB0142} << 64 | 0x62B821756295C58D;
  // The second pass spreads the name's last bytes over the whole hash.
  for (int pass = 0; pass < 2; ++pass)
    for (const std::uint8_t byte : bytes_of(name)) hash = (hash ^ byte) * prime;
  auto uuid = std::bit_cast<Uuid>(hash);
  uuid[6] = (uuid[6] & 0x0F) | 0x80;  // version 8, whose contents are the maker's own
  uuid[8] = (uuid[8] & 0x3F) | 0x80;
  return uuid;
}

std::string uuid_text(const Uuid& uuid) {
  std::string text;
  for (const std::uint8_t byte : uuid) text += fmt::format("{:02x}", byte);
  for (const std::size_t at : {8, 13, 18, 23}) text.insert(at, "-");
  return text;
}

}  // namespace uroce::nvme
