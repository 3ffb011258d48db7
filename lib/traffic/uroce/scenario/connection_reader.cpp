#include "connection_reader.hpp"

#include <fmt/format.h>

#include <uroce/options/endpoint_settings.hpp>

#include "port_reader.hpp"

namespace uroce::scenario {
namespace {

/// On priority 3, which is the usual lossless one.
constexpr std::uint8_t usual_dscp = 26;

/// The ECN field; or nothing for "on", which leaves it to congestion control.
std::optional<std::uint8_t> parse_ecn(std::string_view text) {
  if (means_off(text)) return 0;
  const std::size_t choice = settings::parse_choice(text, {"off", "ect1", "ect0", "ce", "on", "true", "yes"});
  return choice > 3 ? std::nullopt : std::optional<std::uint8_t>(choice);
}

void read_rate_control(const settings::TableReader& table, const EngineSettings& host, ConnectOptions& options,
                       Run& run) {
  EngineSettings own = host;
  settings::read_congestion(table, own);
  if (own.cnp_interval != host.cnp_interval || own.cnp_dscp != host.cnp_dscp || own.cnp_priority != host.cnp_priority)
    run.warnings.push_back(
        fmt::format("{}: how CNPs are sent is a host's setting, and a flow's \"congestion\" does not "
                    "change it; set that in [endpoint.congestion]",
                    table.origin("congestion")));
  const auto ecn = table.get("ecn", parse_ecn);
  // Congestion control would make the packets ECN-capable, and gets no signal from those that are not.
  const bool without_ecn = ecn && *ecn == 0;
  if (without_ecn && table.has("congestion") && own.congestion.enabled())
    table.fail("ecn", "congestion control needs ECN; leave out one of the two");
  if (without_ecn) own.congestion.algorithm = CongestionSettings::Algorithm::none;
  if (ecn) options.path.traffic_class |= ecn->value_or(2);
  if (without_ecn || table.has("congestion")) options.congestion = std::make_shared<CongestionSettings>(own.congestion);
}

}  // namespace

settings::TableReader::Keys connection_keys(settings::TableReader::Keys others) {
  others.insert(others.end(), {"dscp", "ecn", "priority", "source_port", "first_psn", "mtu", "recovery", "congestion",
                               "ack_timeout", "retries"});
  return others;
}

void read_connection(const settings::TableReader& table, std::uint32_t source, flows::Group& group, Run& run) {
  using settings::integer;
  ConnectOptions& options = group.connection;
  options.path.traffic_class = table.get("dscp", integer(0, 63)).value_or(usual_dscp) << 2;
  options.path.priority = table.get("priority", integer(0, 7));
  if (options.path.priority && !run.vlan.tagged())
    table.fail("priority",
               "it is the VLAN tag's, so set \"vlan\" in [endpoint]; without a tag, DSCP / 8 is the priority");
  // So that a tag changes no flow's class unless it is asked to.
  if (run.vlan.tagged() && !options.path.priority) options.path.priority = options.path.traffic_class >> 5;
  group.source_port = table.get("source_port", integer(0xC000, 0x10000 - group.load.qps));
  if (const auto psn = table.get("first_psn", integer(0, 0xFFFFFF))) options.first_psn = Psn(*psn);
  options.path_mtu = table.get("mtu", settings::parse_path_mtu).value_or(0);
  options.recovery = table.get("recovery", settings::parse_recovery).value_or(options.recovery);
  options.timeout = table.get("ack_timeout", integer(1, 31)).value_or(options.timeout);
  options.retry_count = table.get("retries", integer(0, 7)).value_or(options.retry_count);
  // So that the depth alone bounds the READs under way, as far as a device allows.
  options.initiator_depth = options.responder_resources = std::min(group.load.depth, limits::max_rd_atomic);
  read_rate_control(table, run.engines[source], options, run);
}

void note_port_needs(const settings::TableReader& table, const flows::Group& group, std::span<const flows::Flow> flows,
                     Run& run) {
  settings::TableReader::Keys of_both{"first_psn"};
  if (group.connection.recovery == Recovery::selective) of_both.emplace_back("recovery");
  // These are the business of an end that sends data.
  settings::TableReader::Keys of_sender = of_both;
  of_sender.insert(of_sender.end(), {"ecn", "priority", "source_port", "congestion"});
  const bool both_send = group.kind != flows::Group::Kind::flow || group.load.uses(flows::Operation::read);
  for (const flows::Flow& flow : flows) {
    needs_own_port(table, of_sender, run.ports[flow.source]);
    needs_own_port(table, both_send ? of_sender : of_both, run.ports[flow.destination]);
  }
}

}  // namespace uroce::scenario
