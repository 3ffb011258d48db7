// The pages of Identify and of the logs. Each number is a field's offset in the specification.
#include <fmt/format.h>

#include <algorithm>

#include "controller.hpp"

namespace uroce::nvme {
namespace {

template <typename Value>
void put(MutableBytes page, std::size_t at, std::type_identity_t<Value> value) {
  store(&page[at], value);
}

void put_text(MutableBytes page, std::size_t at, std::string_view text, std::size_t padded_to = 0) {
  std::ranges::fill(page.subspan(at, padded_to), ' ');
  std::ranges::copy(text, &page[at]);
}

void identify_namespace(const Namespace& space, MutableBytes page) {
  // Its size, its capacity, and how much of that is in use.
  for (const std::size_t at : {0, 8, 16}) put<std::uint64_t>(page, offset::namespace_blocks + at, space.blocks);
  page[30] = 1;  // several controllers may share it
  page[99] = space.read_only ? 1 : 0;
  put<Uuid>(page, 104, space.uuid);
  page[offset::formats + 2] = std::countr_zero(space.block_size);
}

void put_discovery_entry(MutableBytes entry, const Subsystem& subsystem, std::size_t port, const IpAddress& address) {
  entry[0] = 1;  // RDMA
  entry[1] = address.is_v4() ? 1 : 2;
  entry[offset::entry_subsystem_type] = subsystem_with_namespaces;
  put<std::uint16_t>(entry, 4, port + 1);
  put<std::uint16_t>(entry, 6, any_controller);
  put<std::uint16_t>(entry, 8, 32);  // the admin queue's size
  put_text(entry, 32, std::to_string(default_port));
  put_text(entry, offset::entry_nqn, subsystem.nqn);
  put_text(entry, 512, address.to_string());
  entry[768] = 1;  // RC
  entry[769] = 4;  // RoCEv2
  entry[770] = 1;  // RDMA-CM
}

/// The address of a port that a host which came to `used` is most likely to reach.
std::optional<IpAddress> address_for_host(const std::vector<IpAddress>& of_port, const IpAddress& used) {
  if (std::ranges::count(of_port, used) != 0) return used;
  const auto found = std::ranges::find_if(of_port, [&](const IpAddress& address) {
    return address.is_v4() == used.is_v4() && !address.is_link_local() && !address.is_loopback();
  });
  return found != of_port.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace

StatusCode Controller::identify(const Command& command, MutableBytes page) const {
  const auto kind = static_cast<Identify>(command.dwords[0]);
  if (kind == Identify::controller) {
    identify_controller(page);
    return StatusCode::success;
  }
  if (is_discovery() || kind > Identify::descriptors) return StatusCode::invalid_field;
  if (kind == Identify::active_namespaces) {
    if (command.nsid >= all_namespaces - 1) return StatusCode::invalid_namespace;
    for (std::size_t listed = 0; const auto& space : namespaces())
      if (space->id > command.nsid) put<std::uint32_t>(page, 4 * listed++, space->id);
    return StatusCode::success;
  }
  const Namespace* space = find_namespace(command.nsid);
  // An ID that is valid but unused has a page of zeros.
  const bool is_unused = kind == Identify::name_space && command.nsid - 1 < Namespace::max_id;
  if (space == nullptr) return is_unused ? StatusCode::success : StatusCode::invalid_namespace;
  if (kind == Identify::name_space) {
    identify_namespace(*space, page);
  } else {
    page[0] = 3;  // a UUID
    page[1] = sizeof(Uuid);
    put<Uuid>(page, 4, space->uuid);
  }
  return StatusCode::success;
}

void Controller::identify_controller(MutableBytes page) const {
  const std::string& nqn = association_.who.subsystem;
  const Uuid serial = uuid_from_name(nqn);
  for (std::size_t index = 0; index < 10; ++index) put_text(page, 4 + 2 * index, fmt::format("{:02x}", serial[index]));
  put_text(page, 24, "uroce", 40);
  put_text(page, 64, "1", 8);
  page[offset::largest_transfer] = std::countr_zero(limits_.transfer_bytes / page_bytes);
  put<std::uint16_t>(page, 78, association_.id);
  put<std::uint32_t>(page, 80, nvme_version);
  put<std::uint32_t>(page, 92, is_discovery() ? discovery_events : namespace_events);
  put<std::uint32_t>(page, 96, 1);  // host IDs have 128 bits
  page[111] = is_discovery() ? 2 : 1;
  page[259] = max_async_events - 1;
  page[261] = 0b101;                  // each namespace has a health log, and logs may be read from an offset
  put<std::uint16_t>(page, 320, 10);  // the keep-alive timer's step, in 100 ms
  put<std::uint16_t>(page, 514, limits_.queue_entries);
  put<std::uint32_t>(page, 536, limits_.capsule_bytes != 0 ? 0x100005 : 0x5);  // SGLs: keyed, and in the capsule
  put_text(page, 768, nqn);
  if (is_discovery()) return;

  page[76] = 0b11;   // it may have several ports and several controllers
  page[260] = 0b11;  // one slot of firmware, which is read-only
  page[512] = 0x66;  // the sizes of a command and of a response
  page[513] = 0x44;
  put<std::uint32_t>(page, 516, Namespace::max_id);
  put<std::uint16_t>(page, 520, 0b1100);  // Dataset Management and Write Zeroes
  page[525] = 1;                          // a volatile cache, so hosts send Flush and FUA
  put<std::uint32_t>(page, 1792, (sizeof(Command) + limits_.capsule_bytes) / 16);
  put<std::uint32_t>(page, 1796, sizeof(Response) / 16);
  page[1803] = 1;  // one SGL for each command
}

StatusCode Controller::get_log(const Command& command, MutableBytes data) {
  const auto kind = static_cast<LogPage>(command.dwords[0]);
  if (is_discovery() != (kind == LogPage::discovery)) return StatusCode::invalid_log_page;
  std::vector<std::uint8_t> log;
  switch (kind) {
    case LogPage::errors:
      log.resize(64);
      break;
    case LogPage::firmware:
      log.resize(512);
      log[0] = 1;  // the active slot
      put_text(log, 8, "1", 8);
      break;
    case LogPage::health:
      if (command.nsid != 0 && command.nsid != all_namespaces && find_namespace(command.nsid) == nullptr)
        return StatusCode::invalid_namespace;
      log = health_log(command.nsid);
      break;
    case LogPage::changed_namespaces:
      log.resize(4 * Namespace::max_id);
      for (std::size_t listed = 0; const std::uint32_t id : changed_) put<std::uint32_t>(log, 4 * listed++, id);
      break;
    case LogPage::discovery:
      log = discovery_log();
      break;
    default:
      return StatusCode::invalid_log_page;
  }
  const std::uint64_t from = command.dwords[2] | std::uint64_t{command.dwords[3]} << 32;
  if (from % 4 != 0 || from > log.size()) return StatusCode::invalid_field;
  std::copy_n(log.data() + from, std::min(data.size(), log.size() - from), data.data());

  const bool retains_event = (command.dwords[0] & 1 << 15) != 0;
  if (kind >= LogPage::changed_namespaces && !retains_event) {
    changed_.clear();
    has_event_ = is_event_masked_ = false;
  }
  return StatusCode::success;
}

std::vector<std::uint8_t> Controller::health_log(std::uint32_t nsid) const {
  std::vector<IoCounts> each;
  for (const auto& space : namespaces())
    if (nsid == 0 || nsid == all_namespaces || nsid == space->id) each.push_back(IoCounts::total(*space->counts));
  const IoCounts counts = IoCounts::total(each);
  constexpr std::uint64_t data_unit = 512'000;
  std::vector<std::uint8_t> log(512);
  log[3] = 100;  // the share of spare blocks that is left
  put<std::uint64_t>(log, 32, (counts.read_bytes + data_unit - 1) / data_unit);
  put<std::uint64_t>(log, 48, (counts.written_bytes + data_unit - 1) / data_unit);
  put<std::uint64_t>(log, 64, counts.reads);
  put<std::uint64_t>(log, 80, counts.writes);
  put<std::uint64_t>(log, 160, counts.errors);
  return log;
}

std::vector<std::uint8_t> Controller::discovery_log() const {
  const Catalog& catalog = table_.catalog();
  std::vector<std::uint8_t> log(discovery_entry_bytes);
  for (const Subsystem& subsystem : catalog.subsystems) {
    if (!subsystem.allows(association_.who.peer, association_.who.host)) continue;
    for (std::size_t port = 0; port < catalog.ports.size(); ++port)
      if (const std::optional<IpAddress> address = address_for_host(catalog.ports[port], address_)) {
        log.resize(log.size() + discovery_entry_bytes);
        put_discovery_entry(MutableBytes(log).last(discovery_entry_bytes), subsystem, port, *address);
      }
  }
  put<std::uint64_t>(log, 0, catalog.generation);
  put<std::uint64_t>(log, offset::discovery_count, log.size() / discovery_entry_bytes - 1);
  return log;
}

}  // namespace uroce::nvme
