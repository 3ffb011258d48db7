#include "doctor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/host/link_spec.hpp>
#include <uroce/mlx5/system_files.hpp>

#include "checks.hpp"

namespace uroce::doctor {
namespace {

using mlx5::PciDevice;
using mlx5::Use;
using Sections = std::vector<Section>;

Finding no_rdma_device(const std::string& message, const std::string& interface_word) {
  return {"verbs", Severity::error, message + "; Soft-RoCE can stand in",
          "sudo modprobe rdma_rxe && sudo rdma link add rxe0 type rxe netdev " + interface_word};
}

/// Any RDMA device but a ConnectX.
Findings check_rdma_device(const System& system, const std::string& name) {
  const std::filesystem::path nodes = system.path("sys/class/infiniband_verbs");
  for (const std::string& node : mlx5::list_names(nodes))
    if (mlx5::read_text(nodes / node / "ibdev") == name)
      return {{"verbs", Severity::ok, "use --verbs " + shell_word(name)},
              check_device_file(system, "infiniband/" + node, "ib_uverbs"),
              check_lock_limit(system)};
  return {{"verbs", Severity::error, name + " has no verbs device", "sudo modprobe ib_uverbs"}};
}

Findings check_pci(const System& system, const PciDevice& device, bool verbs) {
  if (mlx5::is_mlx5(device)) return check_connectx(system, device, verbs ? Use::verbs : Use::dpdk);
  if (!verbs) return check_vfio(system, device);
  if (!device.rdma_device.empty()) return check_rdma_device(system, device.rdma_device);
  return {no_rdma_device("it is not an RDMA device",
                         device.interface_name.empty() ? "INTERFACE" : shell_word(device.interface_name))};
}

Findings check_pci_address(const System& system, const std::string& address, bool verbs) {
  const std::vector<PciDevice> devices = PciDevice::network_devices(system.path("sys"));
  const auto found = std::ranges::find(devices, address, &PciDevice::address);
  if (found != devices.end()) return check_pci(system, *found, verbs);
  return {{"driver", Severity::error, "there is no NIC at " + address + "; `uroce doctor` lists them"}};
}

/// An RDMA device names its interface, but not that interface's network namespace.
bool has_namesake_in_sysfs(const System& system, const std::string& name) {
  const std::string mac = mlx5::read_text(system.path("sys/class/net/" + name) / "address");
  const std::optional<mlx5::NetworkInterface> own = system.interface(name);
  return own && !mac.empty() && mac != own->mac;
}

Findings check_verbs_on(const System& system, const std::string& interface_name) {
  const std::filesystem::path devices = system.path("sys/class/infiniband");
  for (const std::string& name : mlx5::list_names(devices))
    if (mlx5::read_text(devices / name / "parent") == interface_name &&
        !has_namesake_in_sysfs(system, interface_name)) {
      Findings findings = check_rdma_device(system, name);
      append(findings, check_interface(system, interface_name));
      return findings;
    }
  for (const PciDevice& device : PciDevice::network_devices(system.path("sys")))
    if (device.interface_name == interface_name) return check_pci(system, device, true);
  return {no_rdma_device(interface_name + " has no RDMA device", shell_word(interface_name))};
}

Sections examine_link(const System& system, const std::string& link, bool verbs) {
  using Kind = LinkSpec::Kind;
  Section host{"host", {describe_versions(system)}};
  if (const std::string text = to_lower(trim(link)); text.starts_with("pci:")) {
    const std::string address = mlx5::parse_pci_address(text.substr(4));
    return {host, {"pci:" + address, check_pci_address(system, address, verbs)}};
  }
  const auto spec = LinkSpec::parse(link);
  if (verbs && spec.kind != Kind::iface)
    throw std::invalid_argument("with --verbs, name a pci or iface link, or none to check every RDMA device");
  if (verbs) return {host, {spec.to_string(), check_verbs_on(system, spec.name)}};

  host.findings.push_back(check_optional_hugepages(system));
  if (spec.kind == Kind::memif) return {host, {spec.to_string(), {check_memif(system)}}};
  if (spec.kind == Kind::shm || spec.kind == Kind::sim) return {host};
  if (spec.is_udp()) return {host, {spec.to_string(), check_udp_link(system, spec.name)}};
  if (spec.kind == Kind::iface) return {host, {spec.to_string(), check_iface_link(system, spec.name)}};
  return {host, {spec.to_string(), {{"driver", Severity::note, "only opening the link shows what it needs"}}}};
}

/// For devices that the user may not mean to use.
void excuse_errors(Sections& sections) {
  for (Section& section : sections)
    for (Finding& finding : section.findings) finding.severity = std::min(finding.severity, Severity::warning);
}

Sections survey_links(const System& system) {
  Sections sections;
  for (const PciDevice& device : PciDevice::network_devices(system.path("sys"))) {
    Section& section = sections.emplace_back(Section{"pci:" + device.address});
    // A NIC that the kernel drives may carry the user's own login session, so do not suggest unbinding it.
    if (mlx5::is_mlx5(device) || device.driver == "vfio-pci" || device.driver.empty())
      section.findings = check_pci(system, device, false);
    else
      section.findings = {{"driver", Severity::note,
                           fmt::format("{} on {}; an iface link can share it with the kernel", mlx5::model_name(device),
                                       device.driver)}};
  }
  excuse_errors(sections);
  Section host{"host",
               {describe_versions(system), check_memif(system), check_raw_sockets(system, Severity::note),
                check_optional_hugepages(system)}};
  if (sections.empty()) host.findings.push_back({"driver", Severity::note, "there is no NIC for a pci link"});
  sections.insert(sections.begin(), host);
  return sections;
}

Sections survey_verbs(const System& system) {
  Sections sections;
  std::vector<std::string> others = mlx5::list_names(system.path("sys/class/infiniband"));
  for (const PciDevice& device : PciDevice::network_devices(system.path("sys")))
    if (mlx5::is_mlx5(device)) {
      sections.push_back({"pci:" + device.address, check_connectx(system, device, Use::verbs)});
      std::erase(others, device.rdma_device);
    }
  for (const std::string& name : others) sections.push_back({name, check_rdma_device(system, name)});
  if (!std::ranges::all_of(sections, has_error)) excuse_errors(sections);

  Section host{"host", {describe_versions(system)}};
  if (sections.empty()) host.findings.push_back(no_rdma_device("there is no RDMA device", "INTERFACE"));
  sections.insert(sections.begin(), host);
  return sections;
}

}  // namespace

std::vector<Section> examine(const Question& question) {
  const System system(question.root);
  if (question.link) return examine_link(system, *question.link, question.verbs);
  return question.verbs ? survey_verbs(system) : survey_links(system);
}

bool has_error(const Section& section) {
  return std::ranges::count(section.findings, Severity::error, &Finding::severity) > 0;
}

}  // namespace uroce::doctor
