#include "traffic_host.hpp"

#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>
#include <uroce/fabric/simulator.hpp>
#include <uroce/flows/cast.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/ports/native_port.hpp>
#include <uroce/ports/verbs_port.hpp>
#include <uroce/scenario/capture_names.hpp>
#include <uroce/testbed/host_agent.hpp>

#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

using scenario::Port;

Port port_with(const scenario::Run& run, std::uint32_t host, const Arguments& arguments) {
  Port port = run.ports[host];
  // A device on the command line takes the place of the file's, of whichever kind that is.
  if (arguments.has("--link")) port.settings.erase("verbs");
  if (arguments.has("--verbs"))
    std::erase_if(port.settings, [](const auto& entry) { return entry.first != "address"; });
  for (const std::string_view key : Port::keys)
    if (const std::string option = fmt::format("--{}", key); arguments.has(option))
      port.settings[std::string(key)] = {arguments.all(option), option};
  if (run.plan.is_preflight)
    port.settings.erase("capture");
  else if (arguments.has("--capture"))
    port.settings["capture"].values = {scenario::capture_path_for(run, arguments.text("--capture"))};
  return port;
}

Arguments as_arguments(const Port& port) {
  Arguments arguments;
  for (const auto& [key, setting] : port.settings) arguments.add("--" + key, setting.values);
  return arguments;
}

void check_setting(const std::string& key, const Port::Setting& setting) {
  try {
    if (setting.values.empty()) throw std::invalid_argument("give a value, or leave the key out");
    Arguments alone;
    alone.add("--" + key, setting.values);
    host_options(alone, Role::server);
  } catch (const std::invalid_argument& error) {
    std::string_view cause = error.what();
    if (cause.starts_with("--")) cause.remove_prefix(cause.find(' ') + 1);
    throw std::invalid_argument(fmt::format("{}: {}", setting.origin, cause));
  }
}

void check_port(const Port& port, const std::string& name, bool is_own) {
  const bool is_verbs = port.settings.contains("verbs");
  const auto refuse = [&](const std::string& origin) {
    throw std::invalid_argument(fmt::format(
        "{}: {} is a verbs device, and only a uroce port can apply this; change it, or leave it out", origin, name));
  };
  if (is_verbs && !port.beyond_verbs.empty()) refuse(port.beyond_verbs);
  for (const auto& [key, setting] : port.settings) {
    if (is_verbs && key != "verbs" && key != "address") refuse(setting.origin);
    if (is_own || key != "lcores") check_setting(key, setting);
  }
  if (is_own && !is_verbs && !port.settings.contains("link"))
    throw std::invalid_argument(
        fmt::format(R"({} has no device; give it a "link" or "verbs" in [[host]], or --link or --verbs)", name));
}

HostOptions options_of_host(const scenario::Run& run, std::uint32_t host, const Arguments& port) {
  HostOptions options = host_options(port, Role::server);
  options.engine = run.engines[host];
  options.vlan = run.vlan;
  if (options.link.is_memory() && !port.has("--address")) options.addresses = {fabric::subnet_of(run.topology, host)};
  // Hosts that share a machine must not all choose the same.
  if (const std::vector<unsigned> cpus = host::allowed_cpus(); !port.has("--lcores") && !options.cpus.empty())
    options.cpus = {cpus[host % cpus.size()]};
  return options;
}

void take_part(ports::Port& traffic_port, const scenario::Run& run, testbed::Line& leader,
               testbed::HostAgent::Setup setup) {
  setup.stop_requested = [] { return stop_requested != 0; };
  testbed::HostAgent agent(run.plan, leader, std::move(setup));
  traffic_port.on_each_lcore([&](ports::Port& own, std::size_t lcore) {
    testbed::HostAgent::Share share(agent, lcore, own.provider());
    own.run([&](Time now) { return share.step(now); }, [&] { return share.done(); });
  });
  try {
    traffic_port.finish();
  } catch (const std::runtime_error& error) {
    print_note(error.what());  // the leader has its result, and listens no more
  }
}

/// The one that is asked for; or else its first, with IPv4 before IPv6.
IpAddress verbs_address(std::vector<IpAddress> held, const Arguments& port) {
  const std::string device = printable(port.text("--verbs"));
  if (held.empty()) throw std::invalid_argument(device + " has no RoCEv2 address; give its interface an IP address");
  std::ranges::stable_partition(held, &IpAddress::is_v4);
  if (!port.has("--address")) return held.front();
  const IpAddress wanted = host_options(port, Role::server).addresses.front().address;
  if (std::ranges::count(held, wanted) == 0)
    throw std::invalid_argument(fmt::format("{} does not have the address {}; give one of its interface's, such as {}",
                                            device, wanted.to_string(), held.front().to_string()));
  return wanted;
}

}  // namespace

std::vector<Option> own_host_options() {
  std::vector<Option> options = port_options();
  std::erase_if(options,
                [](const Option& option) { return std::ranges::count(Port::keys, option.names.substr(2)) == 0; });
  for (Option& option : options)
    if (option.names == "--lcores") option.help = "A CPU for each of this host's lcores, as in 2,4-6";
  options.push_back({"--verbs", "DEVICE", "This host is an RDMA device of the kernel's, such as mlx5_0"});
  return options;
}

void check_hosts(const scenario::Scenario& scenario, std::uint32_t own, const Arguments& arguments) {
  for (const scenario::Run& run : scenario.runs) {
    for (std::uint32_t host = 0; host < run.ports.size(); ++host)
      check_port(host == own ? port_with(run, host, arguments) : run.ports[host], run.plan.hosts[host].name,
                 host == own);
    check_memory(scenario, flows::demands_of(run.plan).at(own).memory());
  }
}

void be_host(const scenario::Run& run, std::uint32_t host, testbed::Line& leader, const std::string& local_link,
             const Arguments& arguments) {
  Arguments port;
  if (local_link.empty())
    port = as_arguments(port_with(run, host, arguments));
  else
    port.add("--link", {"shm:" + local_link});

  if (port.has("--verbs")) {
    ports::VerbsPort traffic_port(port.text("--verbs"));
    take_part(traffic_port, run, leader, {.host = host, .seat = {verbs_address(traffic_port.ip_addresses(), port)}});
    return;
  }
  const HostOptions options = options_of_host(run, host, port);
  Host device(options);
  ports::NativePort traffic_port(device);
  const double rate = options.engine.line_rate > 0 ? options.engine.line_rate : device.link().bits_per_second();
  take_part(traffic_port, run, leader,
            {.host = host,
             .seat = {device.addresses().front().address, static_cast<std::uint32_t>(device.lcore_count())},
             .line_rate = rate > 0 ? std::optional(rate) : std::nullopt});
}

void check_memory(const scenario::Scenario& scenario, std::uint64_t needed) {
  if (needed > ports::memory_for_runs())
    throw std::invalid_argument(fmt::format(
        R"({}: the hosts need {} MiB, more than half of this machine's memory; lower "size", "depth" or "qps")",
        scenario.file, needed >> 20));
}

}  // namespace uroce::cli
