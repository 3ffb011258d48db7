#include "test_report.hpp"

#include <arpa/inet.h>
#include <linux/ethtool.h>
#include <sys/utsname.h>

#include <algorithm>

#include <uroce/base/driver_counters.hpp>
#include <uroce/base/text.hpp>
#include <uroce/mlx5/policy.hpp>
#include <uroce/mlx5/port_flows.hpp>
#include <uroce/mlx5/system_files.hpp>

#include "system.hpp"

namespace uroce::doctor {
namespace {

Json known_text(const std::string& text) { return null_unless(!text.empty(), text); }

/// What follows `separator` in the first line that starts with `key`.
std::string value_in(const std::filesystem::path& file, std::string_view key, char separator) {
  for (const std::string& line : mlx5::read_lines(file))
    if (line.starts_with(key)) return std::string(trim(line.substr(line.find(separator) + 1)));
  return "";
}

bool is_mac(std::string_view word) {
  const std::vector<std::string_view> parts = split(word, ':');
  return parts.size() == 6 && std::ranges::all_of(parts, [](std::string_view part) { return part.size() == 2; });
}

bool is_address(const std::string& word) {
  in6_addr parsed{};
  return is_mac(word) || inet_pton(AF_INET, word.c_str(), &parsed) == 1 ||
         (word != "::" && inet_pton(AF_INET6, word.c_str(), &parsed) == 1);
}

/// The length of the longest address at the start of `text`, or 0. A colon, a full stop or a port may follow it.
std::size_t address_length(std::string_view text) {
  text = text.substr(0, INET6_ADDRSTRLEN + 1);
  std::size_t length = std::min(text.find_first_not_of("0123456789abcdefABCDEF:."), text.size());
  for (; length > 0; --length)
    if ((length == text.size() || std::isalnum(static_cast<unsigned char>(text[length])) == 0) &&
        is_address(std::string(text.substr(0, length))))
      break;
  return length;
}

std::string without_private_words(std::string_view text) {
  utsname system{};
  uname(&system);
  const char* const home = std::getenv("HOME");
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const auto replace = [&](std::size_t length, const char* with) {
      if (length < 2 || (at != 0 && is_in_word(at - 1)) || is_in_word(at + length)) return false;
      result += with;
      at += length;
      return true;
    };
    const auto length_of = [&](std::string_view word) { return text.substr(at).starts_with(word) ? word.size() : 0; };
    if (!replace(address_length(text.substr(at)), "<address>") && !replace(length_of(system.nodename), "<host>") &&
        !replace(length_of(home != nullptr ? home : ""), "~"))
      result += text[at++];
  }
  return result;
}

}  // namespace

Json versions_for(const LinkSpec& link) {
  utsname system{};
  uname(&system);
  std::string distribution = value_in("/etc/os-release", "PRETTY_NAME", '=');
  std::erase(distribution, '"');
  Json versions{
      {"linux", system.release},        {"distribution", known_text(distribution)},
      {"architecture", system.machine}, {"processor", known_text(value_in("/proc/cpuinfo", "model name", ':'))},
      {"dpdk", mlx5::dpdk_version()},   {"rdma_core", known_text(rdma_core_version())}};
  std::string interface = link.kind == LinkSpec::Kind::iface || link.is_udp() ? link.name : "";
  for (const mlx5::PciDevice& nic : mlx5::PciDevice::network_devices())
    if (link.kind == LinkSpec::Kind::pci && nic.address == link.name) {
      versions.update({{"nic", mlx5::model_name(nic)}, {"driver", known_text(nic.driver)}});
      interface = nic.interface_name;
    }
  ethtool_drvinfo driver{};
  driver.cmd = ETHTOOL_GDRVINFO;
  if (!interface.empty() && ask_ethtool(interface, &driver))
    versions.update({{"driver", driver.driver},
                     {"driver_version", known_text(driver.version)},
                     {"firmware", known_text(driver.fw_version)}});
  return versions;
}

Json step_json(const std::string& name, const StepResult& result) {
  return {{"step", name},
          {"outcome", name_of(result.outcome)},
          {"message", result.message},
          {"seconds", to_seconds(result.elapsed)},
          {"details", result.details},
          {"log", result.log}};
}

Json without_private_text(Json value) {
  if (value.is_string()) return without_private_words(value.get<std::string>());
  if (value.is_structured())
    for (Json& member : value) member = without_private_text(std::move(member));
  return value;
}

}  // namespace uroce::doctor
