#include "controller_setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::nvme {
namespace {

/// A keyed SGL's length has 24 bits.
constexpr unsigned largest_transfer_shift = 11;
constexpr std::uint64_t max_discovery_entries = 4096;
constexpr std::uint32_t max_status_polls = 100'000;
/// Commands of 64 bytes, responses of 16, and "enable".
constexpr std::uint32_t enabling_configuration = 0x460001;

Command property_get(Property property) {
  return Command::fabrics(FabricsType::property_get,
                          {property == Property::capabilities ? 1U : 0U, static_cast<std::uint32_t>(property)});
}

Command identify_command(Identify kind, std::uint32_t nsid = 0) {
  return Command::admin(AdminOpcode::identify, nsid, {static_cast<std::uint32_t>(kind)});
}

Command discovery_page_at(std::uint32_t offset) {
  const std::uint32_t last_dword = page_bytes / 4 - 1;
  return Command::admin(AdminOpcode::get_log_page, 0,
                        {static_cast<std::uint32_t>(LogPage::discovery) | last_dword << 16, 0, offset});
}

}  // namespace

Command ControllerSetup::connect(std::uint16_t queue) {
  ConnectData data{.host_id = wishes_.host_id, .controller = queue == 0 ? any_controller : findings_.controller};
  std::ranges::copy(wishes_.subsystem, data.subsystem.begin());
  std::ranges::copy(wishes_.host, data.host.begin());
  // Only the first I/O queue writes it, because the target may be reading it for the others.
  if (queue <= 1) store(page_.data(), data);
  const auto keep_alive = static_cast<std::uint32_t>(wishes_.keep_alive / std::chrono::milliseconds(1));
  Command command = Command::fabrics(
      FabricsType::connect,
      {std::uint32_t{queue} << 16, queue == 0 ? admin_entries - 1 : wishes_.depth, queue == 0 ? keep_alive : 0});
  command.sgl = Sgl::keyed(remote_, sizeof data);
  return command;
}

void ControllerSetup::require_success(const Response& response, std::string_view action) const {
  if (response.code() != StatusCode::success)
    throw std::runtime_error(fmt::format("cannot {} {}: {}", action, wishes_.subsystem, describe(response.code())));
}

Command ControllerSetup::begin(Step step, Command command) {
  step_ = step;
  return command.is(AdminOpcode::identify) || command.is(AdminOpcode::get_log_page) ? with_page(command) : command;
}

Command ControllerSetup::with_page(Command command) {
  std::ranges::fill(page_, 0);
  command.sgl = Sgl::keyed(remote_, page_bytes);
  return command;
}

std::optional<Command> ControllerSetup::next(const Response& response) {
  require_success(response, step_ == Step::connect ? "connect to" : "set up");
  const std::uint32_t low_half = response.result & 0xFFFF;
  switch (step_) {
    case Step::connect:
      if ((response.result >> 16 & 0xFFFF) != 0)
        throw std::runtime_error("the target asks for authentication, which uroce does not have; turn it off there");
      findings_.controller = low_half;
      return begin(Step::capabilities, property_get(Property::capabilities));
    case Step::capabilities:
      if (wishes_.subsystem != discovery_nqn && wishes_.depth > low_half)
        throw std::runtime_error(
            fmt::format("the target's queues hold {} commands; lower the depth to that", low_half));
      return begin(Step::enable,
                   Command::fabrics(FabricsType::property_set,
                                    {0, static_cast<std::uint32_t>(Property::configuration), enabling_configuration}));
    case Step::enable:
      return begin(Step::status, property_get(Property::status));
    case Step::status:
      return on_status(response.result);
    case Step::log:
      return on_log();
    case Step::controller: {
      const unsigned shift = page_[offset::largest_transfer];
      findings_.largest_transfer = page_bytes
                                   << (shift == 0 ? largest_transfer_shift : std::min(shift, largest_transfer_shift));
      return begin(Step::queues, Command::admin(AdminOpcode::set_features, 0,
                                                {static_cast<std::uint32_t>(Feature::queue_count),
                                                 (wishes_.io_queues - 1) * 0x10001}));
    }
    case Step::queues:
      if (wishes_.io_queues > low_half + 1)
        throw std::runtime_error(fmt::format("the target has {} I/O queues; lower the QPs to that", low_half + 1));
      findings_.nsid = wishes_.nsid;
      return wishes_.nsid != 0 ? begin(Step::name_space, identify_command(Identify::name_space, wishes_.nsid))
                               : begin(Step::list, identify_command(Identify::active_namespaces));
    case Step::list:
      return on_list();
    case Step::name_space:
      on_namespace();
  }
  return std::nullopt;
}

std::optional<Command> ControllerSetup::on_status(std::uint64_t status) {
  const bool has_failed = (status & 2) != 0;
  if (has_failed || ++status_polls_ == max_status_polls)
    throw std::runtime_error("the target's controller does not become ready; see the target's log");
  if ((status & 1) == 0) return property_get(Property::status);
  return wishes_.subsystem == discovery_nqn ? begin(Step::log, discovery_page_at(0))
                                            : begin(Step::controller, identify_command(Identify::controller));
}

std::optional<Command> ControllerSetup::on_log() {
  Bytes entries = page_;
  if (log_offset_ == 0) {
    entries_left_ = std::min(load<std::uint64_t>(&page_[offset::discovery_count]), max_discovery_entries);
    entries = entries.subspan(discovery_entry_bytes);
  }
  for (; entries_left_ > 0 && !entries.empty(); --entries_left_, entries = entries.subspan(discovery_entry_bytes)) {
    const std::string nqn = printable(text_in_field(entries.subspan(offset::entry_nqn, 255))).substr(0, 255);
    if (entries[offset::entry_subsystem_type] == subsystem_with_namespaces &&
        std::ranges::count(findings_.subsystems, nqn) == 0)
      findings_.subsystems.push_back(nqn);
  }
  if (entries_left_ == 0) return std::nullopt;
  return with_page(discovery_page_at(log_offset_ += page_bytes));
}

Command ControllerSetup::on_list() {
  findings_.nsid = load<std::uint32_t>(page_.data());
  findings_.has_other_namespaces = load<std::uint32_t>(&page_[4]) != 0;
  if (findings_.nsid == 0) throw std::runtime_error(wishes_.subsystem + " has no namespace; add one to it");
  return begin(Step::name_space, identify_command(Identify::name_space, findings_.nsid));
}

void ControllerSetup::on_namespace() {
  const std::uint8_t* const format = &page_[offset::formats + 4 * (page_[offset::chosen_format] & 0xF)];
  findings_.blocks = load<std::uint64_t>(&page_[offset::namespace_blocks]);
  if (findings_.blocks == 0)
    throw std::runtime_error(fmt::format("{} has no namespace {}; name another", wishes_.subsystem, findings_.nsid));
  findings_.block_size = 1U << (format[2] & 31);
  const bool has_metadata = load<std::uint16_t>(format) != 0;
  if (has_metadata || findings_.block_size < smallest_block || findings_.block_size > largest_block ||
      findings_.blocks > UINT64_MAX / largest_block)
    throw std::runtime_error(fmt::format(
        "namespace {} does not have plain blocks of 512 to 4,096 bytes; name another, or format it", findings_.nsid));
}

}  // namespace uroce::nvme
