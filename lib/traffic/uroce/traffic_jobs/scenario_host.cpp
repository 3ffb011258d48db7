#include "scenario_host.hpp"

#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/fabric/simulator.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/port_settings.hpp>
#include <uroce/link/qp_owners.hpp>
#include <uroce/ports/native_port.hpp>
#include <uroce/ports/verbs_port.hpp>
#include <uroce/scenario/capture_names.hpp>
#include <uroce/settings/table_reader.hpp>
#include <uroce/testbed/host_agent.hpp>

namespace uroce::jobs {
namespace {

using scenario::HostDevice;
using scenario::PortSettings;

static_assert(HostDevice::max_ports == max_ports);

/// Each error starts with the setting's origin.
HostOptions read_host_port(const PortSettings& port) {
  settings::OptionTable table;
  for (const auto& [key, setting] : port) {
    if (setting.values.empty()) throw std::invalid_argument(setting.origin + ": give a value, or leave the key out");
    table.add(key, setting.origin, port_setting_text(key, setting.values));
  }
  return read_port(table.reader());
}

void check_cpus(const std::vector<unsigned>& cpus, const std::string& origin) {
  const std::vector<unsigned> allowed = host::allowed_cpus();
  for (const unsigned cpu : cpus)
    if (std::ranges::count(allowed, cpu) == 0)
      throw std::invalid_argument(
          fmt::format("{}: CPU {} is not one of this process's: {}", origin, cpu, fmt::join(allowed, ", ")));
  if (cpus.size() > QpOwners::max_lcores)
    throw std::invalid_argument(fmt::format("{}: an end has at most {} lcores", origin, QpOwners::max_lcores));
}

/// The address that is asked for; or else the device's first, with IPv4 before IPv6.
IpAddress verbs_address(const std::string& device, std::vector<IpAddress> held, const std::vector<Subnet>& wanted) {
  if (held.empty()) throw std::invalid_argument(device + " has no RoCEv2 address; give its interface an IP address");
  std::ranges::stable_partition(held, &IpAddress::is_v4);
  if (wanted.empty()) return held.front();
  if (std::ranges::count(held, wanted.front().address) == 0)
    throw std::invalid_argument(fmt::format("{} does not have the address {}; give one of its interface's, such as {}",
                                            device, wanted.front().address.to_string(), held.front().to_string()));
  return wanted.front().address;
}

HostOptions native_port_of(const scenario::Run& run, std::uint32_t host, const HostDevice& device, std::size_t port,
                           const ScenarioRequest& request) {
  HostOptions options = read_host_port(device.ports[port]);
  options.engine = run.engines[host];
  options.vlan = run.vlan;
  options.on_note = request.on_note;
  if (options.link.is_memory() && options.addresses.empty() && device.ports.size() == 1)
    options.addresses = {fabric::subnet_of(run.topology, host)};
  // Hosts that share a machine take different CPUs. For a NIC, `Host` chooses one by its NUMA node.
  if (const std::vector<unsigned> cpus = host::allowed_cpus();
      options.cpus.empty() && options.link.kind != LinkSpec::Kind::pci)
    options.cpus = {cpus[(host * device.ports.size() + port) % cpus.size()]};
  return options;
}

}  // namespace

HostDevice own_device_of(const scenario::Run& run, std::uint32_t host, const ScenarioRequest& request) {
  const std::vector<PortSettings>& given = request.own_device.ports;
  const bool names_device = given.front().contains("link") || given.front().contains("verbs");
  HostDevice device = run.devices[host];
  // A device on the command line takes the place of the file's, of whichever kind that is.
  if (names_device && (given.size() > 1 || device.ports.size() > 1)) device.ports.assign(given.size(), {});
  if (given.front().contains("link")) device.ports.front().erase("verbs");
  if (given.front().contains("verbs"))
    std::erase_if(device.ports.front(), [](const auto& entry) { return entry.first != "address"; });
  for (std::size_t port = 0; port < given.size(); ++port)
    for (const auto& [key, setting] : given[port]) {
      if (device.ports.size() > given.size() && key != "eal")
        throw std::invalid_argument(
            setting.origin + ": this host has several ports; put the setting in a [[host.port]], or after a --link");
      device.ports[port][key] = setting;
      if (key == "capture") device.ports[port][key].values = {scenario::capture_path_for(run, setting.values.back())};
    }
  if (run.plan.is_preflight)
    for (PortSettings& port : device.ports) port.erase("capture");
  return device;
}

void check_device(const HostDevice& device, const std::string& name, bool is_own) {
  const bool is_verbs = device.ports.front().contains("verbs");
  const auto refuse = [&](const std::string& origin) {
    throw std::invalid_argument(fmt::format(
        "{}: {} is a verbs device, and only a uroce port can apply this; change it, or leave it out", origin, name));
  };
  if (is_verbs && !device.needs_native_port.empty()) refuse(device.needs_native_port);
  std::vector<HostOptions> ports;
  for (const PortSettings& port : device.ports) {
    for (const auto& [key, setting] : port)
      if (is_verbs && key != "verbs" && key != "address") refuse(setting.origin);
    const HostOptions options = read_host_port(port);
    try {
      check_further_port(options, ports);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: {}", port.at("link").origin, error.what()));
    }
    ports.push_back(options);
    if (is_own && !options.cpus.empty()) check_cpus(options.cpus, port.at("lcores").origin);
  }
  if (is_own && !is_verbs && !device.ports.front().contains("link"))
    throw std::invalid_argument(
        fmt::format(R"({} has no device; give it a "link" or "verbs" in [[host]], or --link or --verbs)", name));
}

void run_host(const scenario::Run& run, std::uint32_t host, const HostDevice& settings,
              testbed::ControlConnection& leader, const ScenarioRequest& request) {
  const auto run_agent = [&](ports::Port& device, testbed::HostAddress address, double line_rate) {
    testbed::HostAgent agent(run.plan, leader,
                             {.host = host,
                              .address = std::move(address),
                              .line_rate = line_rate > 0 ? std::optional(line_rate) : std::nullopt,
                              .stop_requested = [] { return stop_requested != 0; }});
    device.on_each_lcore([&](ports::Port& own, std::size_t lcore) {
      testbed::HostAgent::LcoreRun part(agent, lcore, own.provider());
      own.run([&](Time now) { return part.step(now); }, [&] { return part.done(); });
    });
    try {
      device.finish();
    } catch (const std::runtime_error& error) {
      request.on_note(error.what());  // the leader already has this host's result, and reads nothing more
    }
  };

  if (const PortSettings& port = settings.ports.front(); port.contains("verbs")) {
    const std::string& name = port.at("verbs").values.back();
    ports::VerbsPort device(name);
    const IpAddress address = verbs_address(printable(name), device.ip_addresses(), read_host_port(port).addresses);
    run_agent(device, {{{Subnet::parse(address.to_string())}}}, 0);
    return;
  }
  std::vector<HostOptions> options;
  while (options.size() < settings.ports.size())
    options.push_back(native_port_of(run, host, settings, options.size(), request));
  Host native(options);
  ports::NativePort device(native);
  testbed::HostAddress address;
  double line_rate = 0;
  for (std::size_t port = 0; port < native.port_count(); ++port) {
    address.ports.push_back({native.addresses(port).front(), static_cast<std::uint32_t>(native.lcores_on(port))});
    const double given = run.engines[host].line_rate;
    line_rate += given > 0 ? given : native.first_lcore_on(port).link().bits_per_second();
  }
  run_agent(device, address, line_rate);
}

}  // namespace uroce::jobs
