#include "verbs_station.hpp"

#include <fmt/format.h>

namespace uroce::cli {
namespace {

void refuse_port_options(const Arguments& arguments) {
  static constexpr std::array<std::pair<const char*, std::string_view>, 14> refused{{
      {"--link", "the device is the link"},
      {"--address", "the device has its kernel interface's addresses"},
      {"--gateway", "the kernel's routes apply"},
      {"--vlan", "give a PEER that the kernel reaches through the VLAN's interface"},
      {"--priority", "the kernel derives it from --dscp"},
      {"--capture", "the frames do not pass through uroce; capture at the other end"},
      {"--impair", "the frames do not pass through uroce; impair the other end"},
      {"--congestion", "the device has its own"},
      {"--pfc", "the device does that itself; set it with mlnx_qos or dcb"},
      {"--ets", "the device does that itself; set it with mlnx_qos or dcb"},
      {"--line-rate", "the device has its own"},
      {"--window", "the device has its own"},
      {"--lcores", "there is no lcore; choose a CPU with taskset"},
      {"--eal", "DPDK is not started"},
  }};
  for (const auto& [option, reason] : refused)
    if (arguments.has(option))
      throw std::invalid_argument(fmt::format("leave out {} with --verbs: {}", option, reason));
}

}  // namespace

void VerbsStation::run(const std::function<Time(Time)>& step, const std::function<bool()>& done) {
  for (Time connections_due{}; !done();) {
    const Time now = std::chrono::steady_clock::now() - started_;
    if (now >= connections_due) {
      provider_.poll_connections();
      connections_due = now + std::chrono::milliseconds(1);
    }
    const Time due = step(now);
    idler_.after_poll(now, due, provider_.activity());
  }
}

std::string VerbsStation::addresses() const {
  std::string list = device_;
  for (const IpAddress& address : ip_addresses()) list += ", " + address.to_string();
  return list;
}

std::unique_ptr<Station> open_verbs_station(const Arguments& arguments, traffic::Role role) {
  refuse_port_options(arguments);
  if (role == traffic::Role::client && !arguments.has("PEER"))
    throw std::invalid_argument("--verbs needs a PEER: the address of a host that runs `uroce bench serve`");
  if (arguments.has("--roce-version"))
    throw std::invalid_argument(
        "leave out --roce-version with --verbs: rdma_cm's default_roce_mode in configfs sets it");
  return std::make_unique<VerbsStation>(arguments.text("--verbs"));
}

}  // namespace uroce::cli
