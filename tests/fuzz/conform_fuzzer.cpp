// Any bytes, as a file of checks and as a command's `ready` line.
#include <uroce/conformance/device_settings.hpp>

#include "fuzzer.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace uroce;
  const std::string text(reinterpret_cast<const char*>(data), size);
  try {
    for (const conformance::Check& check : conformance::parse_checks(text, "f.toml"))
      fuzz::require(check.name.find('/') == std::string::npos && !check.steps.empty(), "a check can be run and saved");
  } catch (const std::invalid_argument& error) {
    fuzz::require(std::string_view(error.what()).starts_with("f.toml:"), "an error says where it is");
  }
  try {
    conformance::DeviceState().set_all(text);
  } catch (const std::invalid_argument& error) {
    fuzz::require(*error.what() != 0, "an error names its cause");
  }
  return 0;
}
