// The steps that only open the port.
#include <fmt/format.h>
#include <sched.h>

#include <uroce/engine/engine.hpp>
#include <uroce/mlx5/port_flows.hpp>

#include "checks.hpp"
#include "port_steps.hpp"

namespace uroce::doctor {
namespace {

const char* const needs_nic = "it is for pci links";
const char* const needs_connectx = "only a ConnectX is given flow rules";

}  // namespace

StepResult try_opening(const TestedPort& port) {
  OpenedPort opened(port.plan.port);
  const Link& link = opened.host.link();
  const double gigabits = link.bits_per_second() / 1e9;
  const std::string carrier = gigabits > 0 ? fmt::format("up at {:g} Gb/s", gigabits) : "up";
  return {
      Outcome::passed,
      fmt::format("{}, with a path MTU of {}", link.up() ? carrier : "no carrier", opened.host.device().max_path_mtu()),
      {{"up", link.up()},
       {"gbps", null_unless(gigabits > 0, gigabits)},
       {"mtu", link.mtu()},
       {"lcores", opened.host.lcore_count()},
       {"notes", opened.notes}}};
}

StepResult try_second_process(const TestedPort& port) {
  if (!port.nic) return skipped(needs_nic);
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  const OpenedPort first(port.plan.port);
  sched_setaffinity(0, sizeof cpus, &cpus);  // the second process must not inherit the first lcore's CPU
  const UroceRun second = run_uroce(port, {"bench", "serve", "--duration=0.1"});
  const std::string error = second.result.value("error", "");
  if (second.status == 0) return {Outcome::failed, "a second process could open the port too"};
  if (error.find(std::to_string(getpid())) == std::string::npos)
    return {Outcome::failed, "a second process failed without naming the first: " + error};
  return {Outcome::passed, "a second process is refused, and told of the first"};
}

StepResult try_flow_rules(const TestedPort& port) {
  if (!port.is_connectx()) return skipped(needs_connectx);
  // Addresses of its own, on a VLAN that the kernel is not on, need every kind of rule.
  HostOptions options = with_own_addresses(port.plan.port);
  options.vlan.id = 4094;
  const OpenedPort opened(options);
  return {Outcome::passed,
          "the NIC is isolated, and takes the rules for RoCE, ICMP and a VLAN's ARP",
          {{"notes", opened.notes}}};
}

StepResult try_qp_masks(const TestedPort& port) {
  if (!port.nic || !port.is_connectx()) return skipped(needs_connectx);
  if (const std::string lacks = lacks_for_steering(*port.nic); !lacks.empty()) return skipped("it needs " + lacks);
  if (port.plan.port.lcore_count() < 2) return skipped("it needs two lcores");
  const OpenedPort opened(port.plan.port);
  for (const std::string& note : opened.notes)
    if (note.starts_with(mlx5::steering_fallback_note)) return {Outcome::failed, note};
  return {Outcome::passed, "the NIC takes rules that match the low bits of the destination QP"};
}

StepResult try_dma_mapping(const TestedPort& port) {
  if (!port.nic) return skipped(needs_nic);
  OpenedPort opened(port.plan.port);
  if (const std::string& obstacle = opened.host.zero_copy_obstacle(); !obstacle.empty()) return skipped(obstacle);
  Device& device = opened.host.device();
  const ProtectionDomain domain(device);
  // The second region is likely to have the address of the first, whose mapping must be gone by then.
  for (const char* which : {"a", "a second"}) {
    const Buffer buffer = device.allocator().allocate(2 << 20);
    if (!buffer.on_hugepages()) return skipped("no 2 MiB hugepage is free");
    const MemoryRegion region(domain, buffer.bytes());
    if (!device.engine().environment().keys.is_mapped_for_dma(region.lkey(), domain.id()))
      return {
          Outcome::failed, fmt::format("{} region could not be mapped for the NIC", which), {{"notes", opened.notes}}};
  }
  return {Outcome::passed, "registered hugepages are mapped for the NIC, and unmapped again"};
}

}  // namespace uroce::doctor
