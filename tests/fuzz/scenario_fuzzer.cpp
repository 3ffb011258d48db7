// Any bytes, as a scenario, as a size file, as another simulator's input, as an option of the command line, and as a
// host's result.
#include <nlohmann/json.hpp>

#include <uroce/base/text.hpp>
#include <uroce/fabric/hpcc_topology.hpp>
#include <uroce/fabric/sizing.hpp>
#include <uroce/results/report.hpp>
#include <uroce/runners/simulated_run.hpp>
#include <uroce/scenario/message_file.hpp>
#include <uroce/scenario/size_file.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

/// So that the fuzzer reads no file and writes none.
bool names_a_file(const std::string& text) {
  return text.find("file") != std::string::npos || text.find("capture") != std::string::npos ||
         text.find("\\u") != std::string::npos || text.find("\\U") != std::string::npos;
}

void run_briefly(const scenario::Scenario& scenario) {
  const scenario::Run& run = scenario.runs.back();
  if (run.topology.names.size() > 32 || runners::SimulatedRun::memory_needed(run) > (16 << 20)) return;
  const results::RunResult result = runners::SimulatedRun(run).run([] { return false; });
  const Json summary = results::summarise(run, result);
  require(summary["verified"] != false, "a fabric changes no data");
  const Json report = results::make_report(scenario, std::vector<Json>(1, summary));
  for (const std::string& line : results::report_lines(report))
    require(line == printable(line), "a report is plain text");
}

void check_scenario(const std::string& text, const scenario::ReadOptions& options) {
  try {
    const scenario::Scenario scenario = scenario::parse_scenario(text, "f.toml", options);
    results::check_metrics(scenario);
    if (scenario.runs.size() == 1) run_briefly(scenario);
  } catch (const std::invalid_argument& error) {
    const std::string_view message = error.what();
    require(message.starts_with("f.toml:") || message.starts_with("--s"), "an error says where it is");
  }
}

void check_size_file(const std::string& text) {
  try {
    const flows::Sizes sizes = scenario::parse_size_file(text, "f.csv");
    require(sizes.at(0x1p-53) <= sizes.at(0.5) && sizes.at(0.5) <= sizes.at(1) && sizes.at(1) <= sizes.largest(),
            "sizes rise with the share");
  } catch (const std::invalid_argument& error) {
    require(std::string_view(error.what()).starts_with("f.csv:"), "an error names its line");
  }
}

void check_simulator_files(const std::string& text) {
  const auto refuses_clearly = [](const auto& parse) {
    try {
      parse();
    } catch (const std::invalid_argument& error) {
      require(std::string_view(error.what()).starts_with("f.txt:"), "an error names its line");
    }
  };
  refuses_clearly(
      [&] { require(!scenario::MessageFile::parse(text, "f.txt", {}).messages.empty(), "a file has messages"); });
  refuses_clearly([&] {
    require(fabric::longest_round_trip(fabric::parse_hpcc_topology(text, "f.txt")) >= Duration{},
            "hosts reach each other");
  });
}

void check_result(Bytes bytes) {
  const flows::Plan plan{.flows = {{}, {}}};
  try {
    const std::vector<std::uint8_t> again = results::encode(results::decode(bytes, plan));
    require(results::encode(results::decode(again, plan)) == again, "a result survives encoding");
  } catch (const std::runtime_error& error) {
    require(*error.what() != '\0', "a refusal says why");
  }
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace uroce::fuzz;
  const std::string text(reinterpret_cast<const char*>(data), size);
  check_size_file(text);
  check_simulator_files(text);
  check_result({data, size});
  if (names_a_file(text)) return 0;
  check_scenario(text, {});
  if (text.find('\n') != std::string::npos) return 0;
  check_scenario("[[flow]]\nname = 'a'\ncount = 2", {.settings = {text}});
  check_scenario("[[flow]]\nname = 'a'\ncount = 2", {.sweeps = {text}});
  return 0;
}
