#include "device_settings.hpp"

#include <uroce/base/text.hpp>
#include <uroce/settings/parsers.hpp>

namespace uroce::conformance {
namespace {

RemoteAddress parse_key_at_address(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '@');
  if (parts.size() != 2) throw std::invalid_argument("give RKEY@ADDRESS, as in 0x55@0x2000");
  return {parse_integer(parts[1]), static_cast<std::uint32_t>(settings::integer(0, UINT32_MAX)(parts[0]))};
}

}  // namespace

void DeviceState::set(std::string_view key, std::string_view value) {
  const std::string_view known = keys.at(settings::parse_choice(key, {keys.begin(), keys.end()}));
  if (known == "peer-qp") qp = settings::integer(2, 0xFFFFFE)(value);
  if (known == "psn") psn = Psn(settings::integer(0, 0xFFFFFF)(value));
  if (known == "rkey") rkey = settings::integer(0, UINT32_MAX)(value);
  if (known == "remote-address") address = parse_integer(value);
  if (known == "length") length = parse_size(value);
  if (known == "read-only") read_only = parse_key_at_address(value);
  if (known == "write-only") write_only = parse_key_at_address(value);
  if (known == "receives") receives = settings::integer(8, 1024)(value);
}

void DeviceState::set_all(std::string_view assignments) {
  for (const std::string& word : settings::words_in(assignments)) {
    const std::vector<std::string_view> parts = split(word, '=');
    if (parts.size() != 2) throw std::invalid_argument("after `ready`, each word is NAME=VALUE");
    set(parts[0], parts[1]);
  }
}

}  // namespace uroce::conformance
