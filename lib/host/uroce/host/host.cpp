#include "host.hpp"

#include <fmt/format.h>

#include <deque>

#include <uroce/base/text.hpp>
#include <uroce/host/host_port.hpp>
#include <uroce/link/qp_owners.hpp>

namespace uroce {
namespace {

constexpr Duration close_timeout = std::chrono::milliseconds(600);

std::deque<host::Port> survey_ports(std::span<const HostOptions> ports) {
  check_range("the number of ports", ports.size(), 1, max_ports);
  std::vector<unsigned> taken;
  for (std::size_t port = 0; port < ports.size(); ++port) {
    ports[port].validate();
    check_further_port(ports[port], ports.first(port));
    std::ranges::copy(ports[port].cpus, std::back_inserter(taken));
  }
  std::deque<host::Port> surveyed;
  for (const HostOptions& options : ports) {
    surveyed.emplace_back(options, taken);
    if (options.cpus.empty()) taken.push_back(surveyed.back().cpus().front());
  }
  return surveyed;
}

dpdk::RuntimeSettings runtime_for(std::span<const HostOptions> options, const std::deque<host::Port>& ports) {
  dpdk::RuntimeSettings settings{.cpus = {}};
  for (std::size_t port = 0; port < ports.size(); ++port) {
    std::ranges::copy(ports[port].cpus(), std::back_inserter(settings.cpus));
    if (const std::string& device = ports[port].survey().pci_device; !device.empty())
      settings.pci_devices.push_back(device);
    const std::vector<std::string>& arguments = options[port].eal_arguments;
    if (std::ranges::count(options.first(port), arguments, &HostOptions::eal_arguments) == 0)
      std::ranges::copy(arguments, std::back_inserter(settings.eal_arguments));
  }
  return settings;
}

/// Only a NIC loses anything by ordinary pages: it cannot send from them without a copy.
std::function<void(std::string_view)> note_of_hugepages(std::span<const HostOptions> options) {
  for (const HostOptions& port : options)
    if (port.link.kind == LinkSpec::Kind::pci) return port.on_note;
  return [](std::string_view) {};
}

}  // namespace

struct Host::Resources {
  explicit Resources(std::span<const HostOptions> options)
      : ports(survey_ports(options)), runtime(runtime_for(options, ports)), allocator(note_of_hugepages(options)) {}

  std::deque<host::Port> ports;
  dpdk::Runtime runtime;
  HugepageAllocator allocator;
};

Host::Host(std::span<const HostOptions> ports) : resources_(std::make_unique<Resources>(ports)) {
  for (std::size_t index = 0; index < ports.size(); ++index) {
    host::Port& port = resources_->ports[index];
    first_lcores_.push_back(lcore_count());
    for (Lcore::Setup& setup : port.open(ports[index])) {
      setup.index = lcore_count();
      setup.port = index;
      control::Channel& channel = port.channel(setup.index_in_port);
      group_.lcores.push_back(
          std::make_unique<Lcore>(std::move(setup), group_, resources_->runtime, resources_->allocator, channel));
    }
  }
  poll_from_host_thread();
}

Host::~Host() {
  const auto is_up = [](const auto& lcore) { return lcore->link().up(); };
  const auto is_settled = [&](const auto& lcore) { return lcore->device().settled() || !is_up(lcore); };
  try {
    device().wait_until([&] { return std::ranges::all_of(group_.lcores, is_settled); }, close_timeout);
    // The answer to a peer's last DREQ may still be on its way from the control thread.
    if (std::ranges::any_of(group_.lcores, is_up) && !link().clock())
      device().wait_until([] { return false; }, std::chrono::milliseconds(2));
  } catch (const std::exception& failure) {
    fmt::print(stderr, "uroce: while closing: {}\n", failure.what());
  }
}

void Host::on_each_lcore(const std::function<void(Lcore&)>& work) {
  using State = host::LcoreGroup::State;
  std::atomic<std::size_t> working = lcore_count();
  std::exception_ptr first_failure;
  group_.state = State::parallel;
  resources_->runtime.on_each_lcore([&](std::size_t index) noexcept {
    try {
      work(lcore(index));
      --working;
      lcore(index).run([](Time) { return never; }, [&] { return working == 0; });
    } catch (...) {
      if (group_.state.exchange(State::failed) != State::failed) first_failure = std::current_exception();
    }
  });
  poll_from_host_thread();
  if (first_failure) std::rethrow_exception(first_failure);
}

void Host::poll_from_host_thread() {
  group_.state = lcore_count() == 1 ? host::LcoreGroup::State::parallel : host::LcoreGroup::State::host_thread_only;
}

std::size_t Host::lcores_on(std::size_t port) const { return resources_->ports.at(port).cpus().size(); }

std::size_t Host::lcore_of(std::uint32_t qp_number, std::size_t port) const {
  return first_lcores_.at(port) + QpOwners(lcores_on(port)).of(qp_number);
}

const LinkSpec& Host::link_spec(std::size_t port) const { return resources_->ports.at(port).link(); }
const std::vector<Subnet>& Host::addresses(std::size_t port) const { return interface(port).subnets; }
const control::Interface& Host::interface(std::size_t port) const { return resources_->ports.at(port).interface(); }
const std::string& Host::zero_copy_obstacle(std::size_t port) const {
  return resources_->ports.at(port).zero_copy_obstacle();
}
control::Channel& Host::guest_channel(std::size_t port) { return resources_->ports.at(port).channel(lcores_on(port)); }

void Host::end_capture() {
  for (host::Port& port : resources_->ports) port.end_capture();
}

}  // namespace uroce
