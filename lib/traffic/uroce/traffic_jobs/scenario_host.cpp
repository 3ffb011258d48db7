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

using scenario::Port;

/// Each error starts with the setting's origin.
HostOptions read_host_port(const Port& port) {
  settings::OptionTable table;
  for (const auto& [key, setting] : port.settings) {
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

}  // namespace

Port own_port_of(const scenario::Run& run, std::uint32_t host, const ScenarioRequest& request) {
  const auto& given = request.own_port.settings;
  Port port = run.ports[host];
  // A device on the command line takes the place of the file's, of whichever kind that is.
  if (given.contains("link")) port.settings.erase("verbs");
  if (given.contains("verbs")) std::erase_if(port.settings, [](const auto& entry) { return entry.first != "address"; });
  for (const auto& [key, setting] : given) port.settings[key] = setting;
  if (run.plan.is_preflight)
    port.settings.erase("capture");
  else if (given.contains("capture"))
    port.settings["capture"].values = {scenario::capture_path_for(run, given.at("capture").values.back())};
  return port;
}

void check_port(const Port& port, const std::string& name, bool is_own) {
  const bool is_verbs = port.settings.contains("verbs");
  const auto refuse = [&](const std::string& origin) {
    throw std::invalid_argument(fmt::format(
        "{}: {} is a verbs device, and only a uroce port can apply this; change it, or leave it out", origin, name));
  };
  if (is_verbs && !port.needs_native_port.empty()) refuse(port.needs_native_port);
  for (const auto& [key, setting] : port.settings)
    if (is_verbs && key != "verbs" && key != "address") refuse(setting.origin);
  const HostOptions options = read_host_port(port);
  if (!is_own) return;
  if (!options.cpus.empty()) check_cpus(options.cpus, port.settings.at("lcores").origin);
  if (!is_verbs && !port.settings.contains("link"))
    throw std::invalid_argument(
        fmt::format(R"({} has no device; give it a "link" or "verbs" in [[host]], or --link or --verbs)", name));
}

void run_host(const scenario::Run& run, std::uint32_t host, const Port& port, testbed::ControlConnection& leader,
              const ScenarioRequest& request) {
  const auto run_agent = [&](ports::Port& device, const IpAddress& address, double line_rate) {
    testbed::HostAgent agent(run.plan, leader,
                             {.host = host,
                              .address = {address, static_cast<std::uint32_t>(device.lcore_count())},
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

  HostOptions options = read_host_port(port);
  if (port.settings.contains("verbs")) {
    const std::string& name = port.settings.at("verbs").values.back();
    ports::VerbsPort device(name);
    run_agent(device, verbs_address(printable(name), device.ip_addresses(), options.addresses), 0);
    return;
  }
  options.engine = run.engines[host];
  options.vlan = run.vlan;
  options.on_note = request.on_note;
  if (options.link.is_memory() && options.addresses.empty())
    options.addresses = {fabric::subnet_of(run.topology, host)};
  // Hosts that share a machine take different CPUs. For a NIC, `Host` chooses one by its NUMA node.
  if (const std::vector<unsigned> cpus = host::allowed_cpus();
      options.cpus.empty() && options.link.kind != LinkSpec::Kind::pci)
    options.cpus = {cpus[host % cpus.size()]};
  Host native(options);
  ports::NativePort device(native);
  run_agent(device, native.addresses().front().address,
            options.engine.line_rate > 0 ? options.engine.line_rate : native.link().bits_per_second());
}

}  // namespace uroce::jobs
