#include "fixed_arguments.hpp"

#include <fmt/format.h>

#include "port_arguments.hpp"
#include "signals.hpp"

namespace uroce::cli {

std::vector<Option> fixed_options() {
  return {
      {"--peer-qp", "QP", "Talk to this fixed QP, with no connection manager, as an FPGA would"},
      {"--local-qp", "QP", "This end's QP: what the fixed QP has as its peer_qp"},
      {"--psn", "PSN", "The PSN that the fixed QP expects (0)"},
      {"--rkey", "KEY", "The R_Key of the memory behind the fixed QP"},
      {"--remote-address", "ADDRESS", "That memory's address (0)"},
      {"--qkey", "KEY", "A fixed UD QP's Q_Key (0x01234567)"},
      {"--peer-mac", "MAC", "The peer's MAC address, if it does not speak ARP"},
  };
}

std::optional<traffic::FixedTarget> fixed_target_in(const Arguments& arguments, QpType transport, bool names_memory) {
  const std::vector<Option> options = fixed_options();
  const auto given = std::ranges::find_if(options, [&](const Option& option) { return arguments.has(option.names); });
  if (given == options.end()) return std::nullopt;
  const auto require = [&](const std::string& key, bool needed) {
    if (needed && !arguments.has(key))
      throw std::invalid_argument(fmt::format("{} is for a fixed QP, which needs {} too", given->names, key));
  };
  require("PEER", true);
  require("--peer-qp", true);
  require("--local-qp", transport == QpType::rc);
  require("--rkey", names_memory);
  const auto number = [&](const std::string& key, std::uint32_t least, std::uint32_t most, std::uint32_t usual = 0) {
    return static_cast<std::uint32_t>(integer_in(arguments, key, least, most).value_or(usual));
  };
  constexpr std::uint32_t first_qp = wire::cm_qp + 1;
  constexpr std::uint32_t last_qp = wire::multicast_qp - 1;
  return traffic::FixedTarget{.local_qp = number("--local-qp", first_qp, last_qp, first_qp),
                              .peer = {.qp = number("--peer-qp", 0, last_qp),
                                       .psn = Psn(number("--psn", 0, 0xFFFFFF)),
                                       .qkey = number("--qkey", 0, UINT32_MAX, wire::rdma_cm_qkey),
                                       .mac = arguments.parsed("--peer-mac", MacAddress::parse)},
                              .memory = {integer_in(arguments, "--remote-address", 0, UINT64_MAX).value_or(0),
                                         number("--rkey", 0, UINT32_MAX)}};
}

void run_client(Host& host, const std::function<Time(Time)>& step, const std::function<bool()>& done) {
  if (!host.device().wait_until([&] { return host.link().up() || stop_requested != 0; }, std::chrono::seconds(4)))
    throw std::runtime_error("the link is down; check that the peer is running, on the same link");
  try {
    host.run(step, done);
  } catch (const std::runtime_error& failure) {
    std::optional<DropRecord> last;
    while (const std::optional<DropRecord> drop = host.device().take_drop())
      if (drop->has_bth && drop->fault.reason != Drop::foreign_mac) last = drop;
    if (!last || std::string_view(failure.what()) != describe(Status::retry_exceeded)) throw;
    if (last->fault.reason != Drop::stale_response)
      throw std::runtime_error(fmt::format("{}. This end last {}", failure.what(), last->to_string()));
    throw std::runtime_error(fmt::format(
        "the peer answers for PSN {}, so it expects another than {}; give --psn as `uroce status` shows it there, or "
        "set resync = true on its QP",
        last->fault.received, last->fault.expected));
  }
}

}  // namespace uroce::cli
