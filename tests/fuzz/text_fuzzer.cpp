// Any bytes, as each thing that a user may type.
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/link/impairment.hpp>
#include <uroce/options/endpoint_settings.hpp>
#include <uroce/wire/address.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

/// `holds` parses the text and judges the value. It may also refuse the text, in words that are safe to print.
void check(const char* rule, const auto& holds) {
  try {
    require(holds(), rule);
  } catch (const std::invalid_argument& error) {
    require(error.what() == printable(error.what()), "an error is printable");
  }
}

bool is_share(double value) { return value >= 0 && value <= 1; }

template <typename Address>
void check_address(std::string_view text) {
  check("an address survives printing", [&] {
    const Address address = Address::parse(text);
    return Address::parse(address.to_string()) == address;
  });
}

void check_text(std::string_view text) {
  check("a number survives printing",
        [&] { return parse_integer(std::to_string(parse_integer(text))) == parse_integer(text); });
  check("a size survives printing", [&] { return parse_size(format_size(parse_size(text))) == parse_size(text); });
  check("a rate is positive", [&] { return parse_rate(text) >= 1; });
  check("a time is not negative", [&] { return parse_duration(text) >= Duration::zero(); });
  check("a probability is from 0 to 1", [&] { return is_share(parse_probability(text)); });
  check_address<MacAddress>(text);
  check_address<IpAddress>(text);
  check_address<Subnet>(text);
  check("a subnet holds its own address", [&] { return Subnet::parse(text).contains(Subnet::parse(text).address); });
  check("congestion settings are valid", [&] {
    EngineSettings engine;
    settings::parse_congestion(text, engine);
    return is_share(engine.congestion.dcqcn.gain) && engine.congestion.dcqcn.increase_period > Duration::zero();
  });
  check("PFC resumes below where it pauses", [&] {
    EngineSettings engine;
    settings::parse_pfc(text, engine);
    return engine.pfc.xon < engine.pfc.xoff;
  });
  check("ETS serves a priority that waits",
        [&] { return congestion::EtsArbiter(EtsSettings::parse(text)).pick(1 << 3) == 3; });
  check("an impairment's shares are probabilities", [&] {
    const Impairment parsed = Impairment::parse(text);
    return is_share(parsed.loss) && is_share(parsed.duplicate) && is_share(parsed.reorder) &&
           is_share(parsed.corrupt) && is_share(parsed.ce);
  });
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  uroce::fuzz::check_text({reinterpret_cast<const char*>(data), size});
  return 0;
}
