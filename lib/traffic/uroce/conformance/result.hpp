#pragma once

#include <uroce/conformance/check.hpp>
#include <uroce/conformance/test_port.hpp>
#include <uroce/json/json.hpp>

namespace uroce::conformance {

struct Result {
  enum class Verdict : std::uint8_t { pass, fail, skip };

  struct Exchange {
    bool is_sent = false;
    TimedFrame frame{};
    std::string summary{};
  };

  const Check* check = nullptr;
  Verdict verdict = Verdict::pass;
  /// Why it was skipped, or what of it was left out.
  std::string note{};
  /// Of a failure: the story's line, and what came in its place.
  std::string expected{};
  std::string came{};
  /// The PSN that the story calls 0.
  Psn base{};
  std::vector<Exchange> frames{};
  /// Its file, if one was written.
  std::string capture{};
};

/// Whole lines: one, or for a failure the rule and the frames too.
std::string result_text(const Result& result);
std::string totals_text(std::span<const Result> results);
bool has_failure(std::span<const Result> results);
/// `error` says why the run ended early, if it did.
Json results_json(std::span<const Result> results, const std::string& device, const std::string& error);
std::string results_junit(std::span<const Result> results, const std::string& error);
std::string results_page(std::span<const Result> results, const std::string& device, const std::string& error);
/// Writes NAME.pcap into the folder, and notes that in the result.
void write_capture(Result& result, const std::filesystem::path& folder);

}  // namespace uroce::conformance
