#include "capture_path.hpp"

#include <pcap/pcap.h>

#include <array>
#include <filesystem>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce {

std::string parse_capture_path(std::string_view text) {
  std::string path(text);
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || std::filesystem::is_empty(path, absent)) return path;
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  pcap_t* const earlier = pcap_open_offline(path.c_str(), error.data());
  if (earlier == nullptr)
    throw std::invalid_argument(printable(path) + " exists and is no capture, so it would be lost; name another file");
  pcap_close(earlier);
  return path;
}

}  // namespace uroce
