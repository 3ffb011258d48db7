#include "port_arguments.hpp"

#include <fmt/format.h>

#include <uroce/host/cpus.hpp>
#include <uroce/host/port_settings.hpp>
#include <uroce/link/qp_owners.hpp>
#include <uroce/settings/table_reader.hpp>

#include "output.hpp"

namespace uroce::cli {
namespace {

/// The ends of a memory link take different CPUs, and so do ports, as far as there are enough.
unsigned usual_cpu(Role role, std::size_t port, std::size_t ports) {
  const std::vector<unsigned> allowed = host::allowed_cpus();
  const std::size_t stride = allowed.size() >= 2 * ports ? 2 : 1;
  return allowed[(port * stride + (role == Role::server ? 1 : 0)) % allowed.size()];
}

}  // namespace

std::vector<Arguments> arguments_by_port(const Arguments& arguments) {
  check_range("the number of --link options", arguments.all("--link").size(), 0, max_ports);
  std::vector<Arguments> ports = arguments.split_at(
      "--link", {"--address", "--gateway", "--allow", "--vlan", "--priority", "--capture", "--impair", "--lcores"});
  for (const Arguments& port : ports)
    for (const char* option : {"--vlan", "--priority", "--capture", "--impair", "--lcores"})
      if (port.all(option).size() > 1)
        throw std::invalid_argument(
            fmt::format("{} is given twice for one port; put each after its own --link", option));
  return ports;
}

HostOptions port_as_given(const Arguments& arguments) {
  settings::OptionTable table;
  for (const std::string_view key : port_setting_keys) {
    std::string option = fmt::format("--{}", key);
    std::ranges::replace(option, '_', '-');
    table.add(key, option,
              arguments.has(option) ? std::optional(port_setting_text(key, arguments.all(option))) : std::nullopt);
  }
  return read_port(table.reader());
}

Option allow_option() {
  return {"--allow", "SUBNET", "On udp, where peers may be (the subnets that this host is directly on)", true};
}

std::vector<Option> port_options() {
  return {
      {"--link", "LINK",
       "memif[:NAME] (the default), shm[:NAME], udp[:NAME] for a socket, iface:NAME, pci:BDF for a NIC, sim:PATH for "
       "an RTL simulator, or vdev:ARGS. "
       "Give it once for each port, with that port's addresses and lcores after it",
       true},
      {"--address", "A/LEN", "This end's address. On memif and shm 192.0.2.2, and .1 to serve; elsewhere, the kernel's",
       true},
      {"--gateway", "ADDRESS", "The router to other subnets", true},
      allow_option(),
      {"--vlan", "ID", "Tag every frame with this VLAN", true},
      {"--priority", "0-7", "The VLAN tag's priority", true},
      {.names = "--capture",
       .value_name = "FILE",
       .help = "Write the port's frames to a pcap file",
       .repeatable = true,
       .file = FileUse::output()},
      {"--impair", "LIST",
       "Harm frames, both ways: loss, duplicate, reorder, corrupt, ce, delay, seed; loss=0.01,seed=1", true},
      {"--congestion", "LIST",
       "dcqcn (the default), timely, hpcc, nscc, aimd or none; a preset; settings, as in connectx,gain=1/64"},
      {"--pfc", "LIST", "Obey and send pauses for these priorities; settings, as in 3,xoff=1MiB,watchdog=200ms"},
      {"--ets", "LIST", "Share the link among priorities, as in 3:70,4:30; the others are strict"},
      {"--line-rate", "RATE", "The rate that DCQCN starts from and pauses are counted in (the NIC's, or 100Gbps)"},
      {"--window", "SIZE", "The most that a QP has unacknowledged, and half of what all have together (1MiB)"},
      {"--lcores", "LIST", "A CPU for each lcore, as in 2,4-6. With no PEER, the second half is for the peer", true},
      {"--eal", "ARGS", "More arguments for DPDK's EAL, as in --eal='--log-level=debug'", true},
  };
}

std::vector<HostOptions> ports_in(const Arguments& arguments, Role role) {
  const std::vector<Arguments> given = arguments_by_port(arguments);
  const std::vector<unsigned> allowed = host::allowed_cpus();
  std::vector<HostOptions> ports;
  for (const Arguments& port : given) {
    HostOptions options = port_as_given(port);
    options.on_note = print_note;
    if (options.link.is_udp() && arguments.has("--source-port"))
      throw std::invalid_argument("leave out --source-port: a udp link sends from its socket's port, 4791");
    if (options.addresses.empty() && options.link.has_default_addresses())
      options.addresses = memif_addresses(role == Role::server ? 1 : 2, ports.size());

    for (const unsigned cpu : options.cpus)
      if (std::ranges::find(allowed, cpu) == allowed.end())
        throw std::invalid_argument(
            fmt::format("--lcores: CPU {} is not one of this process's: {}", cpu, fmt::join(allowed, ", ")));
    if (role == Role::client && !arguments.has("PEER")) options.cpus.resize((options.cpus.size() + 1) / 2);
    if (options.cpus.size() > QpOwners::max_lcores)
      throw std::invalid_argument(fmt::format("--lcores: an end has at most {} lcores", QpOwners::max_lcores));
    if (options.cpus.size() > 1 && arguments.has("--peer-qp"))
      throw std::invalid_argument("--lcores: --peer-qp is one QP, which runs on one lcore; give one CPU");
    // For a NIC the host chooses, by its NUMA node.
    if (options.cpus.empty() && options.link.kind != LinkSpec::Kind::pci)
      options.cpus = {usual_cpu(role, ports.size(), given.size())};
    ports.push_back(std::move(options));
  }
  if (arguments.has("--peer-qp") && (ports.size() > 1 || peers_in(arguments).size() > 1))
    throw std::invalid_argument("--peer-qp is one QP, which has one path; give one PEER and one --link");
  return ports;
}

std::vector<HostOptions> own_peer_ports(const Arguments& arguments, std::span<const HostOptions> client) {
  std::vector<HostOptions> ports;
  for (const Arguments& port : arguments_by_port(arguments)) {
    const HostOptions& own = client[ports.size()];
    std::vector<unsigned> cpus = port_as_given(port).cpus;
    if (cpus.size() > 1)
      cpus.erase(cpus.begin(), cpus.begin() + std::ssize(own.cpus));
    else
      cpus = {cpus.empty() ? usual_cpu(Role::server, ports.size(), client.size()) : host::cpu_beside(cpus.front())};
    ports.push_back({.link = own.link,
                     .addresses = memif_addresses(1, ports.size()),
                     .vlan = own.vlan,
                     .cpus = cpus,
                     .engine = own.engine});
  }
  return ports;
}

std::vector<IpAddress> peers_in(const Arguments& arguments) {
  const auto parse = [](std::string_view text) {
    std::vector<IpAddress> peers;
    for (const std::string_view item : split(text, ',')) {
      peers.push_back(IpAddress::parse(trim(item)));
      if (std::ranges::count(peers, peers.back()) > 1)
        throw std::invalid_argument(fmt::format("{} is there twice; name each address once", peers.back().to_string()));
      check_range("the number of addresses", peers.size(), 1, max_ports);
    }
    if (peers.empty()) throw std::invalid_argument("give an IP address");
    return peers;
  };
  return arguments.parsed("PEER", parse).value_or(std::vector<IpAddress>());
}

void check_verbs_options(const Arguments& arguments, Role role) {
  static constexpr auto refused = std::to_array<std::pair<const char*, std::string_view>>({
      {"--link", "the device is the link"},
      {"--address", "the device has its kernel interface's addresses"},
      {"--gateway", "the kernel's routes apply"},
      {"--allow", "the frames do not pass through uroce"},
      {"--vlan", "give a PEER that the kernel reaches through the VLAN's interface"},
      {"--priority", "the kernel derives it from --dscp"},
      {"--capture", "the frames do not pass through uroce; capture at the other end"},
      {"--impair", "the frames do not pass through uroce; impair the other end"},
      {"--congestion", "the device has its own"},
      {"--pfc", "the device does that itself; set it with mlnx_qos or dcb"},
      {"--ets", "the device does that itself; set it with mlnx_qos or dcb"},
      {"--line-rate", "the device has its own"},
      {"--window", "the device has its own"},
      {"--lcores", "there is no lcore; choose a CPU with taskset"},
      {"--eal", "DPDK is not started"},
      {"--roce-version", "rdma_cm's default_roce_mode in configfs sets it"},
      {"--ecn", "the device chooses"},
      {"--source-port", "the device chooses"},
      {"--first-psn", "the kernel chooses"},
  });
  for (const auto& [option, reason] : refused)
    if (arguments.has(option))
      throw std::invalid_argument(fmt::format("leave out {} with --verbs: {}", option, reason));
  if (role == Role::client && !arguments.has("PEER"))
    throw std::invalid_argument("--verbs needs a PEER: the address of a host that runs `uroce bench serve`");
}

std::optional<std::uint64_t> integer_in(const Arguments& arguments, const std::string& key, std::uint64_t least,
                                        std::uint64_t most) {
  return arguments.parsed(
      key, [&](std::string_view text) { return check_range("the value", parse_integer(text), least, most); });
}

}  // namespace uroce::cli
