#include "fixed_arguments.hpp"

#include <fmt/format.h>

#include <uroce/options/connection_settings.hpp>

#include "bench_arguments.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {

std::vector<Option> fixed_options() {
  return {
      {"--peer-qp", "QP", "Talk to this fixed QP, with no connection manager, as an FPGA would"},
      {"--local-qp", "QP", "This end's QP: what the fixed QP has as its peer_qp"},
      {"--psn", "PSN", "The PSN to start with (0). On RC, a QP that expects another one is followed"},
      {"--rkey", "KEY", "The R_Key of the memory behind the fixed QP"},
      {"--remote-address", "ADDRESS", "That memory's address (0)"},
      {"--qkey", "KEY", "A fixed UD QP's Q_Key (0x01234567)"},
      {"--peer-mac", "MAC", "The peer's MAC address, if it does not speak ARP"},
  };
}

bool read_fixed_qp(const Arguments& arguments, bool names_memory, flows::Group& flow) {
  const std::vector<Option> options = fixed_options();
  const auto given = std::ranges::find_if(options, [&](const Option& option) { return arguments.has(option.names); });
  if (given == options.end()) return false;
  const auto require = [&](const std::string& key, bool needed) {
    if (needed && !arguments.has(key))
      throw std::invalid_argument(fmt::format("{} is for a fixed QP, which needs {} too", given->names, key));
  };
  require("PEER", true);
  require("--peer-qp", true);
  require("--local-qp", transport_in(arguments) == QpType::rc);
  require("--rkey", names_memory);
  flow.connection.fixed =
      settings::read_fixed_peer(table_of(arguments, {"peer_qp", "peer_mac", "receive_psn", "qkey"}).reader());
  flow.first_qp =
      integer_in(arguments, "--local-qp", wire::cm_qp + 1, wire::multicast_qp - 1).value_or(wire::cm_qp + 1);
  flow.fixed_memory = {integer_in(arguments, "--remote-address", 0, UINT64_MAX).value_or(0),
                       static_cast<std::uint32_t>(integer_in(arguments, "--rkey", 0, UINT32_MAX).value_or(0))};
  return true;
}

}  // namespace uroce::cli
