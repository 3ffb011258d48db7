#include <fmt/format.h>

#include <bit>

#include <uroce/options/connection_settings.hpp>
#include <uroce/options/endpoint_settings.hpp>

#include "flow_load_keys.hpp"
#include "keys.hpp"

namespace uroce::scenario {
namespace {

/// On priority 3, which is the usual lossless one.
constexpr std::uint8_t usual_dscp = 26;

void read_rate_control(const settings::TableReader& table, const EngineSettings& host, ConnectOptions& options,
                       Run& run) {
  if (!table.has("congestion")) return;
  EngineSettings own = host;
  settings::read_congestion(table, own);
  if (own.cnp_interval != host.cnp_interval || own.cnp_dscp != host.cnp_dscp || own.cnp_priority != host.cnp_priority)
    run.warnings.push_back(
        fmt::format("{}: how CNPs are sent is a host's setting, and a flow's \"congestion\" does not "
                    "change it; set that in [endpoint.congestion]",
                    table.origin("congestion")));
  if (options.congestion && own.congestion.uses_ecn())
    table.fail("ecn", "congestion control needs ECN; leave out one of the two");
  options.congestion = std::make_shared<CongestionSettings>(own.congestion);
}

void read_transport(const settings::TableReader& table, flows::Group& group) {
  const auto parse = [](std::string_view text) {
    return settings::parse_transport_among(text, {QpType::rc, QpType::mrc});
  };
  group.load.transport = table.get("transport", parse).value_or(QpType::rc);
  if (group.load.transport != QpType::mrc) return;
  if (group.kind == flows::Group::Kind::storage || !group.load.uses_only(flows::Operation::write))
    table.fail("transport", R"(MRC has only WRITEs, and this needs other operations; use "rc")");
  if (table.has("recovery")) table.fail("recovery", "MRC has a recovery of its own; leave this out");
}

}  // namespace

settings::TableReader::Keys connection_keys(settings::TableReader::Keys others) {
  others.insert(others.end(), {"dscp", "ecn", "priority", "source_port", "first_psn", "mtu", "recovery", "congestion",
                               "ack_timeout", "retries", "transport"});
  return others;
}

void read_connection(const settings::TableReader& table, std::uint32_t source, flows::Group& group, Run& run) {
  ConnectOptions& options = group.connection;
  if (options.path.traffic_class == 0) options.path.traffic_class = usual_dscp << 2;
  read_transport(table, group);
  settings::read_connection(table, options);
  if (options.path.priority && !run.vlan.tagged())
    table.fail("priority",
               "it is the VLAN tag's, so set \"vlan\" in [endpoint]; without a tag, DSCP / 8 is the priority");
  // So that a tag changes no flow's class unless it is asked to.
  if (run.vlan.tagged() && !options.path.priority) options.path.priority = options.path.traffic_class >> 5;
  group.source_port = read_source_port(table, group.load);
  // So that the depth alone bounds the READs under way, as far as a device allows. A QP rounds this down.
  // A long READ is asked for in pieces, of which two must overlap to keep the link full.
  options.initiator_depth = options.responder_resources =
      std::bit_ceil(std::clamp(group.load.depth, 2U, limits::max_rd_atomic));
  read_rate_control(table, run.engines[source], options, run);
  const CongestionSettings& congestion = options.congestion ? *options.congestion : run.engines[source].congestion;
  if (congestion.uses_acks() && (group.load.uses(flows::Operation::read) || group.kind == flows::Group::Kind::storage))
    run.warnings.push_back(fmt::format("{}: READ responses get no ACKs, so {} does not slow them; use WRITEs, or dcqcn",
                                       table.origin("operation"), congestion::algorithm_of(congestion).name));
}

void note_port_needs(const settings::TableReader& table, const flows::Group& group, std::span<const flows::Flow> flows,
                     Run& run) {
  settings::TableReader::Keys of_both{"first_psn"};
  if (group.connection.recovery == Recovery::selective) of_both.emplace_back("recovery");
  if (group.load.transport == QpType::mrc) of_both.emplace_back("transport");
  // These keys apply only to an end that sends data.
  settings::TableReader::Keys of_sender = of_both;
  of_sender.insert(of_sender.end(), {"ecn", "priority", "source_port", "congestion"});
  const bool both_send = group.kind != flows::Group::Kind::flow || group.load.uses(flows::Operation::read);
  for (const flows::Flow& flow : flows) {
    note_native_only_keys(table, of_sender, run.devices[flow.source]);
    note_native_only_keys(table, both_send ? of_sender : of_both, run.devices[flow.destination]);
  }
}

}  // namespace uroce::scenario
