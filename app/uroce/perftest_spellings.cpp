#include "perftest_spellings.hpp"

#include <fmt/format.h>

#include <charconv>

#include <uroce/settings/parsers.hpp>

#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

/// perftest gives a bare number, in Gb/s unless --rate_units says MB/s or messages a second.
std::string rate_in_bits(const Arguments& arguments) {
  const auto parse = [](std::string_view text) {
    double value = 0;
    text = trim(text);
    if (std::from_chars(text.begin(), text.end(), value).ptr != text.end() || !(value > 0))
      throw std::invalid_argument("give a number above 0, with no unit; or use --rate, as in --rate 650Mbps");
    return value;
  };
  const std::size_t unit = arguments.parsed("--rate_units", settings::choice({"g", "m", "p"})).value_or(0);
  if (unit == 2 && arguments.has("--all")) throw std::invalid_argument("--rate_units p needs one size; leave out -a");
  const auto size = static_cast<double>(arguments.parsed("--size", parse_size).value_or(65536));
  const double bits = std::array{1e9, 8.0 * (1 << 20), 8 * size}.at(unit);
  return fmt::format("{:.0f}bps", arguments.parsed("--rate_limit", parse).value_or(0) * bits);
}

}  // namespace

std::vector<Option> perftest_options() {
  std::vector<Option> options{{"-F,--CPU-freq", "", ""},    {"--report_gbits", "", ""},  {"-R,--rdma_cm", "", ""},
                              {"-x,--gid-index", "N", ""},  {"-d,--ib-dev", "NAME", ""}, {"--run_infinitely", "", ""},
                              {"--tclass", "N", ""},        {"-T,--tos", "N", ""},       {"--rate_limit", "N", ""},
                              {"--rate_units", "UNIT", ""}, {"--use-srq", "", ""}};
  for (Option& option : options) option.hidden = true;
  return options;
}

Arguments in_own_words(Arguments arguments) {
  const auto translate = [&](const std::string& theirs, const std::string& ours, const auto& value) {
    if (!arguments.has(theirs)) return;
    if (arguments.has(ours))
      throw std::invalid_argument(fmt::format("{} is another way to say {}; give one", theirs, ours));
    arguments.add(ours, {value()});
  };
  translate("--tos", "--tclass", [&] { return arguments.text("--tos"); });
  translate("--tclass", "--dscp",
            [&] { return std::to_string(integer_in(arguments, "--tclass", 0, 255).value_or(0) >> 2); });
  translate("--ib-dev", "--verbs", [&] { return arguments.text("--ib-dev"); });
  translate("--use-srq", "--srq", [] { return std::string(); });
  translate("--rate_limit", "--rate", [&] { return rate_in_bits(arguments); });
  if (arguments.has("--run_infinitely")) {
    if (arguments.has("--iters")) throw std::invalid_argument("--run_infinitely has no end; leave out -n");
    translate("--run_infinitely", "--report-every", [&] { return arguments.text("--duration", "5"); });
    arguments.add("--duration", {"0"});
  }
  return arguments;
}

}  // namespace uroce::cli
