// The steps that exchange frames with other hosts.
#include <fmt/format.h>
#include <sys/wait.h>

#include <uroce/base/driver_counters.hpp>
#include <uroce/engine/engine.hpp>
#include <uroce/link/tap_link.hpp>
#include <uroce/wire/neighbour_message.hpp>

#include "port_steps.hpp"

namespace uroce::doctor {
namespace {

/// Those of the kernel driver's counters that tell of loss or of pauses, and have risen.
Json loss_counters_since(const std::map<std::string, std::uint64_t>& before, const std::string& interface) {
  Json risen = Json::object();
  for (const auto& [name, value] : read_driver_counters(interface))
    for (const char* word : {"pause", "discard", "drop", "out_of_buffer", "err"})
      if (name.find(word) != std::string::npos && before.contains(name) && value > before.at(name))
        risen[name] = value - before.at(name);
  return risen;
}

std::uint64_t count_in(const Json& bench, const char* group, const char* name) { return bench.at(group).at(name); }

}  // namespace

/// A neighbour that is pinged from an unknown address must ask for it, and it asks a multicast group.
StepResult try_multicast(const TestedPort& port) {
  const LinkSpec& link = port.plan.port.link;
  if (link.is_memory() || link.is_udp()) return skipped("the link has no filter of its own for MAC addresses");
  if (!port.plan.peer) return skipped(needs_peer);
  HostOptions options = with_own_addresses(port.plan.port);
  const IpAddress own = options.addresses.front().address;
  const MacAddress group = wire::solicited_node_group(own).multicast_mac();
  bool has_arrived = false;
  const auto watch = [&](Bytes frame, Direction direction, Time) {
    has_arrived |=
        direction == Direction::received && frame.size() >= sizeof group && load<MacAddress>(frame.data()) == group;
  };
  options.wrap_link = [&](std::unique_ptr<Link> inner) { return std::make_unique<TapLink>(std::move(inner), watch); };

  OpenedPort opened(options);
  Device& device = opened.host.device();
  for (int attempt = 0; attempt < 3 && !has_arrived; ++attempt) {
    device.engine().send_control_frame(0, wire::make_all_nodes_echo(own, opened.host.link().mac(), options.vlan));
    device.wait_until([&] { return has_arrived; }, std::chrono::seconds(1));
  }
  if (has_arrived) return {Outcome::passed, "a neighbour's frame to a group that uroce had joined arrived"};
  return skipped("no frame came: either no neighbour has IPv6 and answers a ping, or multicast does not reach uroce");
}

StepResult try_traffic(const TestedPort& port, const std::string& operation) {
  if (!port.plan.peer) return skipped(needs_peer);
  const auto counters = read_driver_counters(port.interface);
  UroceRun run = run_uroce(
      port, {"bench", operation, port.plan.peer->to_string(), "--verify", "--qps=8", "--depth=2", "--duration=0.5"});
  Json& result = run.result;
  result.erase("machine");
  if (!counters.empty()) result["driver_counters"] = loss_counters_since(counters, port.interface);
  if (run.status != 0)
    return {WIFSIGNALED(run.status) ? Outcome::crashed : Outcome::failed, result.at("error"), result};
  if (result.at("verified") != true) return {Outcome::failed, "the data was not verified", result};
  return {Outcome::passed,
          fmt::format("{} messages verified, with {} packets sent again", result.at("messages").get<std::uint64_t>(),
                      count_in(result, "counters", "retransmitted_packets")),
          result};
}

StepResult judge_steering(const TestedPort& port) {
  const Json* const read = port.details_of("read");
  if (read == nullptr) return skipped("it is judged by the step `read`, which did not pass");
  const std::uint64_t handed_off = count_in(*read, "link", "handed_off");
  const std::uint64_t frames = count_in(*read, "counters", "rx_packets");
  const std::string share = fmt::format("{} of {} frames were handed to another lcore", handed_off, frames);
  if (port.details_of("qp_masks") == nullptr) return skipped("the port does not steer by QP; " + share);
  // The connection manager's frames are for QP 1, whichever lcore they concern.
  return {handed_off <= frames / 100 ? Outcome::passed : Outcome::failed, share};
}

StepResult judge_zero_copy(const TestedPort& port) {
  const Json* const write = port.details_of("write");
  if (port.details_of("dma_mapping") == nullptr) return skipped("it needs the step `dma_mapping` to pass");
  if (write == nullptr) return skipped("it is judged by the step `write`, which did not pass");
  if (write->at("path_mtu") < 2048) return skipped("payloads under 2 KiB are copied; raise the MTU");
  const std::uint64_t uncopied = count_in(*write, "counters", "zero_copy_packets");
  return {uncopied != 0 ? Outcome::passed : Outcome::failed,
          fmt::format("{} of {} packets were sent straight from registered memory", uncopied,
                      count_in(*write, "counters", "tx_packets"))};
}

}  // namespace uroce::doctor
