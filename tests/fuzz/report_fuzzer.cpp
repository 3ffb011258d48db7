// Any bytes, as the files of `uroce compare`: the baseline, and after a 0x01 byte the later result.
#include <uroce/results/formatting.hpp>
#include <uroce/views/comparison.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

void check_comparison(const std::string& baseline_text, const std::string& latest_text) {
  const views::Tolerances tolerances = views::parse_tolerances({"0%"});
  const auto baseline = views::SavedReport::parse("old", baseline_text);
  require(views::compare(baseline, baseline, tolerances)["changed_figures"] == 0, "a report equals itself");

  const auto latest = views::SavedReport::parse("new", latest_text);
  const Json comparison = views::compare(baseline, latest, tolerances);
  require(comparison["ok"] == false || !(baseline.partial || latest.partial), "a partial report never passes");
  require(Json::accept(json_text(comparison)), "a comparison is JSON");
  for (const std::string& line : views::comparison_lines(comparison))
    require(line == printable(line), "a comparison is printable");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  const std::size_t separator = text.find('\x01');
  try {
    uroce::fuzz::check_comparison(text.substr(0, separator),
                                  separator == std::string::npos ? text : text.substr(separator + 1));
  } catch (const std::invalid_argument& error) {
    uroce::fuzz::require(error.what() == uroce::printable(error.what()), "an error is printable");
  }
  return 0;
}
