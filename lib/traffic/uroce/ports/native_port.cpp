#include "native_port.hpp"

#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/engine/engine.hpp>

namespace uroce::ports {

std::string NativePort::addresses() const {
  std::string list;
  for (const LocalPort& port : local_ports())
    for (const Subnet& subnet : port.subnets) list += (list.empty() ? "" : ", ") + subnet.address.to_string();
  return list;
}

std::vector<LocalPort> NativePort::local_ports() const {
  std::vector<LocalPort> ports;
  ports.reserve(host_.port_count());
  for (std::size_t port = 0; port < host_.port_count(); ++port)
    ports.push_back({host_.link_spec(port).to_string(), host_.addresses(port), host_.lcores_on(port)});
  return ports;
}

std::vector<std::string> NativePort::take_drops() {
  using enum Drop;
  static constexpr std::array routine{foreign_mac,    not_roce,     psn_gap,   duplicate,
                                      stale_response, response_gap, no_receive};
  std::vector<std::string> drops;
  while (const std::optional<DropRecord> drop = lcore_.device().take_drop())
    if (drops.size() < 3 && std::ranges::count(routine, drop->fault.reason) == 0) drops.push_back(drop->to_string());
  return drops;
}

LinkLosses NativePort::link_losses() {
  std::vector<LinkLosses> each(lcore_count());
  host_.on_each_lcore([&](Lcore& lcore) { each[lcore.index()] = lcore.link().losses(); });
  LinkLosses sum;
  for (const LinkLosses& losses : each) sum += losses;
  return sum;
}

void NativePort::on_each_lcore(const std::function<void(Port&, std::size_t)>& work) {
  host_.on_each_lcore([&](Lcore& lcore) {
    NativePort port(host_, lcore.index());
    work(port, lcore.index());
  });
}

void run_client(Host& host, std::optional<Duration> timeout, const std::function<void()>& client) {
  const auto has_link = [&] {
    for (std::size_t port = 0; port < host.port_count(); ++port)
      if (host.first_lcore_on(port).link().up()) return true;
    return false;
  };
  if (!host.device().wait_until([&] { return has_link() || stop_requested != 0; },
                                timeout.value_or(std::chrono::seconds(4))))
    throw std::runtime_error("the link is down; check that the peer is running, on the same link");
  try {
    client();
  } catch (const std::runtime_error& failure) {
    std::optional<DropRecord> last;
    while (const std::optional<DropRecord> drop = host.device().take_drop())
      if (drop->has_bth && drop->fault.reason != Drop::foreign_mac) last = drop;
    if (!last || std::string_view(failure.what()) != describe(Status::retry_exceeded)) throw;
    throw std::runtime_error(fmt::format("{}. This end last {}", failure.what(), last->to_string()));
  }
}

void wait_until_sent(Host& host) {
  Link& link = host.device().engine().link(0);
  host.device().wait_until([&] { return !link.reserve(host.device().now()).empty(); }, std::chrono::seconds(1));
  if (const std::uint64_t lost = host.link().losses().tx_discarded; lost != 0)
    throw std::runtime_error(fmt::format(
        "the link dropped {}, and UC sends nothing twice, so data is missing; check the link's MTU, or lower --rate",
        counted(lost, "frame")));
}

}  // namespace uroce::ports
