// The steps that exchange frames with other hosts.
#include <fmt/format.h>
#include <sys/wait.h>

#include <bit>
#include <csignal>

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

StepResult run_verified_bench(const TestedPort& port, std::vector<std::string> words,
                              const std::function<void(ChildProcess&)>& meanwhile = {}) {
  words.insert(words.end(), {port.plan.peer.value_or(IpAddress{}).to_string(), "--verify",
                             fmt::format("--dscp={}", port.plan.dscp.value_or(0))});
  const auto counters = read_driver_counters(port.interface);
  UroceRun run = run_uroce(port, words, meanwhile);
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

/// By global pause, or by PFC on the priority that the traffic's DSCP maps to.
bool pauses_for_traffic(const TestedPort& port) {
  const auto shows = [&](const char* setting, const std::string& words) {
    return port.first_settings.contains(setting) &&
           (port.first_settings.at(setting).get<std::string>() + ' ').find(' ' + words + ' ') != std::string::npos;
  };
  for (unsigned priority = 0; priority < 8; ++priority)
    if (shows("dscp_map", fmt::format("{}:{}", port.plan.dscp.value_or(0), priority)) &&
        shows("pfc", fmt::format("{}:on", priority)))
      return true;
  return shows("pause", "TX: on");
}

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
  return run_verified_bench(port, {"bench", operation, "--qps=8", "--depth=2", "--duration=0.5"});
}

/// Stops a reader now and then, while it is owed more than its receive ring holds.
StepResult try_full_ring(const TestedPort& port) {
  const Json* const opened = port.details_of("open");
  if (!port.nic) return skipped("it is for pci links");
  if (opened == nullptr || port.details_of("read") == nullptr) return skipped("it needs the step `read` to pass");
  // A ring holds less than 1 ms of frames, or 4 MiB.
  const double gigabits = opened->at("gbps").is_number() ? opened->at("gbps").get<double>() : 0;
  const std::uint64_t owed = std::bit_ceil(std::max<std::uint64_t>(8 << 20, gigabits * 2e6 / 8));
  const auto stall = [](ChildProcess& reader) {
    if (reader.wait_for(std::chrono::milliseconds(200))) return;
    reader.send_signal(SIGSTOP);
    // Well within the 100 ms after which mlx5 stops pausing for a ring.
    reader.wait_for(std::chrono::milliseconds(20));
    reader.send_signal(SIGCONT);
  };
  StepResult result = run_verified_bench(port,
                                         {"bench", "read", fmt::format("--size={}", owed / 16), "--depth=16",
                                          fmt::format("--window={}", owed), "--duration=1"},
                                         stall);
  if (result.is_failure()) return result;

  const std::uint64_t missed = count_in(result.details, "link", "rx_missed");
  const std::uint64_t pauses =
      result.details.value("driver_counters", Json::object()).value("tx_pause_ctrl_phy", std::uint64_t{0});
  result.message = fmt::format("{} frames were missed, and {} pause frames sent", missed, pauses);
  if (!pauses_for_traffic(port))
    return {Outcome::skipped, "pause is not known to be on for this traffic; " + result.message, result.details};
  if (missed == 0 && pauses == 0) return {Outcome::skipped, "the peer did not fill the ring", result.details};
  result.outcome = missed == 0 ? Outcome::passed : Outcome::failed;
  return result;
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
