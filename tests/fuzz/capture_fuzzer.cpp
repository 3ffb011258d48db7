// Any bytes, as a capture and as hex text, through all that `decode`, `check`, `explain` and `craft --from` do.
#include <sys/mman.h>
#include <unistd.h>

#include <uroce/analysis/analyser.hpp>
#include <uroce/base/text.hpp>
#include <uroce/craft/alteration.hpp>
#include <uroce/explain/explanation.hpp>
#include <uroce/inspect/capture_reader.hpp>
#include <uroce/ladder/capture_window.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

std::string file_with(Bytes content) {
  static const int file = memfd_create("capture", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, content.data(), content.size(), 0) == std::ssize(content),
          "the input is written");
  return "/proc/self/fd/" + std::to_string(file);
}

void check_fields(const inspect::Dissection& dissection) {
  std::size_t bits = 0;
  for (const explain::Field& field : explain::fields_of(dissection)) {
    require(field.bit_offset == bits, "each field starts where the last one ended");
    bits += field.bit_count;
  }
  require(bits <= dissection.captured().size() * 8, "no field lies beyond what was captured");
  require(!explain::explanation(dissection, {}).empty(), "every frame has an explanation");
}

/// With its ICRC put right, so that the fuzzer's changes reach the rules that trust only sound frames.
void analyse_mended(analysis::Analyser& analyser, inspect::CapturedFrame frame, const inspect::Dissection& dissection) {
  if (frame.is_infiniband()) return;
  const std::vector<std::uint8_t> mended =
      craft::Alteration(craft::Assignment::parse_all({"icrc=right"})).apply(dissection);
  frame.bytes = mended;
  analyser.add(frame, inspect::Dissection(frame));
}

void check_report(const analysis::Report& report) {
  for (const analysis::Connection& connection : report.connections) {
    require(!title_of(connection).empty() && connection.directions.size() <= 2, "a connection has two ends at most");
    for (const analysis::Direction& direction : connection.directions)
      require(!describe(direction).empty() && direction.retransmitted_packets <= direction.packets,
              "only packets are retransmitted");
  }
}

void check_capture(const std::string& path, bool hex, bool describes) try {
  inspect::CaptureReader reader(path, {.hex = hex, .plain_only = true});
  analysis::Analyser analyser;
  analysis::Analyser of_mended;
  ladder::CaptureWindow window(std::nullopt);
  while (const auto frame = reader.next()) {
    const inspect::Dissection dissection(*frame);
    const std::span<const analysis::Finding> findings = analyser.add(*frame, dissection);
    for (const analysis::Finding& finding : findings)
      require(finding.frame == frame->number && finding.message == printable(finding.message),
              "a finding is printable");
    analyse_mended(of_mended, *frame, dissection);
    if (!describes || frame->number > 2) continue;
    check_fields(dissection);
    if (dissection.is_known()) window.add(*frame, findings);
  }
  const analysis::Report report = analyser.finish();
  check_report(report);
  check_report(of_mended.finish());
  if (!describes || report.frames > 2) return;
  require(!window.take_page("", "", reader, report).render().empty(), "every capture has a page");
} catch (const std::invalid_argument& error) {
  require(error.what() == printable(error.what()), "an error is printable");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string path = uroce::fuzz::file_with({data, size});
  // Text is slow, so only some inputs get it, and only for their first frames.
  for (const bool hex : {false, true}) uroce::fuzz::check_capture(path, hex, size % 16 == 0);
  return 0;
}
