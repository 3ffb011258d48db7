#include "memory_target.hpp"

#include <uroce/base/signals.hpp>
#include <uroce/flows/pattern.hpp>
#include <uroce/flows/storage_layout.hpp>
#include <uroce/nvme/server.hpp>

namespace uroce::bench {
namespace {

constexpr std::uint64_t usual_namespace_bytes = 16 << 20;

}  // namespace

void serve_memory_target(Host& host, const BenchPlan& plan) {
  const flows::Load& load = plan.load();
  const flows::StorageLayout layout(plan.flow);
  // Each lcore of the client has a part to itself, and the parts are equal although their QPs may not be.
  const std::uint64_t extents = (load.qps + host.lcore_count() + max_ports) * (load.verify ? load.depth : 1);
  const Buffer memory =
      host.device().allocator().allocate(std::max(usual_namespace_bytes, extents * layout.data_bytes));
  flows::Pattern(plan.seed, 0, 0).fill(memory.bytes());
  const auto space = std::make_shared<nvme::Namespace>(
      nvme::Namespace{.blocks = memory.size() / nvme::smallest_block,
                      .memory = memory.bytes(),
                      .counts = std::make_shared<std::vector<nvme::IoCounts>>(host.lcore_count())});
  auto catalog = std::make_shared<nvme::Catalog>();
  catalog->subsystems = {{.nqn = std::string(flows::own_subsystem),
                          .allow = {Subnet::parse("0.0.0.0/0"), Subnet::parse("::/0")},
                          .namespaces = {space}}};
  catalog->ports = {{host.addresses().front().address, host.addresses().back().address}};

  nvme::Target target(0, flows::own_target_limits);
  host.on_each_lcore([&](Lcore& lcore) {
    nvme::Server server(lcore.device(), target, {.lcore = lcore.index()});
    server.apply(catalog);
    lcore.run([&](Time now) { return server.step(now); }, [] { return stop_requested != 0; });
  });
}

}  // namespace uroce::bench
