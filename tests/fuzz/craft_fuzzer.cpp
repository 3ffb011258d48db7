// Any text, as the arguments of `craft` and as the filters of `decode`, one to a line.
#include <uroce/base/text.hpp>
#include <uroce/craft/capture_editor.hpp>
#include <uroce/craft/message.hpp>
#include <uroce/inspect/frame_filter.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

void allow_refusal(const auto& action) {
  try {
    action();
  } catch (const std::invalid_argument& error) {
    require(error.what() == printable(error.what()), "an error is printable");
  }
}

void check_arguments(const std::vector<std::string_view>& lines) {
  using craft::CaptureEditor;
  using inspect::FrameFilter;
  FrameFilter filter;
  CaptureEditor editor([&](const inspect::CapturedFrame& frame) { filter.matches(inspect::Dissection(frame)); });
  craft::MessagePlan plan{.kind = std::string(lines.front())};
  for (const std::string_view line : std::span(lines).subspan(1)) {
    for (const auto add : {&FrameFilter::add_qps, &FrameFilter::add_opcodes, &FrameFilter::add_addresses})
      allow_refusal([&] { (filter.*add)(line); });
    for (const auto add :
         {&CaptureEditor::alter, &CaptureEditor::snap, &CaptureEditor::reorder, &CaptureEditor::duplicate})
      allow_refusal([&] { (editor.*add)(line); });
    allow_refusal([&] { plan.size = parse_size(line) % 10'000; });
    allow_refusal(
        [&] { std::ranges::move(craft::Assignment::parse_all({std::string(line)}), std::back_inserter(plan.fields)); });
  }
  allow_refusal([&] {
    std::uint64_t number = 0;
    craft::build_message(plan, [&](Bytes frame) {
      require(!plan.fields.empty() || inspect::Dissection(frame, frame.size()).icrc() != inspect::IcrcVerdict::bad,
              "a plain message has right ICRCs");
      editor.pass({.number = ++number, .bytes = frame, .original_size = frame.size()});
    });
    editor.finish();
  });
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::vector<std::string_view> lines = uroce::split({reinterpret_cast<const char*>(data), size}, '\n');
  if (!lines.empty() && lines.size() < 10) uroce::fuzz::check_arguments(lines);
  return 0;
}
