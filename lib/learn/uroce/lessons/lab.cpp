#include "lab.hpp"

#include <uroce/base/output_file.hpp>
#include <uroce/base/wrapped.hpp>
#include <uroce/inspect/capture_reader.hpp>

#include "frame_reader.hpp"
#include "readers.hpp"
#include "values.hpp"

namespace uroce::lessons {
namespace {

constexpr std::size_t most_frames_drawn = 24;
constexpr std::size_t ladder_width = 86;

const std::string& lab_file(const std::string& name) {
  static const std::map<std::string, std::string> files{
#include "labs.inc"
  };
  return files.at(name);
}

std::string rung_text(const Event& event) {
  const std::string_view kind = text_of(event.facts, "kind");
  const std::string text = fmt::format("to QP {}: {}", text_of(event.facts, "qp"), event.text);
  if (kind.ends_with("ack") || kind.ends_with("nak") || kind == "read_response")
    return fmt::format("  |<{:->{}}|\n", ' ' + text + " --", ladder_width);
  return fmt::format("  |{:-<{}}>|\n", "-- " + text + ' ', ladder_width);
}

}  // namespace

std::vector<Lab> labs() {
  const toml::table root = settings::parse_toml(lab_file("labs.toml"), "labs.toml");
  const settings::TableReader top(root, "labs.toml", "the labs", {"lab"});
  std::vector<Lab> all;
  for (const settings::TableReader& table : top.tables("lab", {"name", "title", "text", "goal"}, 16)) {
    Lab& lab = all.emplace_back(Lab{table.require("name", parse_name, ""), table.require("title", parse_sentence, ""),
                                    table.require("text", parse_paragraphs, "")});
    for (const settings::TableReader& goal : table.tables("goal", {"text", "on", "when", "least", "most", "hint"}, 16))
      lab.goals.push_back(
          {goal.require("text", parse_sentence, ""), read_selector(goal, frame_kinds(), capture_fact_names()),
           goal.get("least", parse_integer).value_or(1), goal.get("most", parse_integer).value_or(UINT64_MAX),
           goal.require("hint", parse_sentence, "")});
  }
  return all;
}

Lab find_lab(std::string_view wanted) {
  const std::vector<Lab> all = labs();
  for (std::size_t number = 0; const Lab& lab : all)
    if (trim(wanted) == std::to_string(++number)) return lab;
  return all[named_in(all)(wanted)];
}

std::string Lab::program(bool is_solved) const {
  std::string text;
  std::istringstream source(lab_file(name + ".c"));
  bool is_in_solution = false;
  for (std::string line; std::getline(source, line);) {
    const bool begins = trim(line) == "// BEGIN SOLUTION";
    const bool ends = trim(line) == "// END SOLUTION";
    is_in_solution = begins || (is_in_solution && !ends);
    if (begins && !is_solved) text += '\n';
    if (!begins && !ends && (is_solved || !is_in_solution)) text += line + '\n';
  }
  return text;
}

std::vector<std::string> Lab::paragraphs() const {
  std::vector<std::string> all = introduction;
  all.insert(
      all.end(),
      {fmt::format("Fill in each TODO of {}.c. lab.h has the helpers that it uses. Then build it, and run it:", name),
       fmt::format("    cc {0}.c -o {0} -libverbs", name), fmt::format("    uroce run --lab {0} -- ./{0}", name),
       "That draws its packets, and says which goals are met. If you are stuck, this prints a solution:",
       fmt::format("    uroce learn --lab {} --source", name)});
  return all;
}

std::string Lab::write_files(const std::filesystem::path& folder) const {
  std::filesystem::create_directories(folder);
  std::string report;
  for (const auto& [file, text] : {std::pair(name + ".c", program(false)),
                                   {"lab.h", lab_file("lab.h")},
                                   {"connected.h", lab_file("connected.h")}}) {
    // That file would give the first lab away.
    if (file == "connected.h" && program(false).find(file) == std::string::npos) continue;
    const bool exists = std::filesystem::exists(folder / file);
    report +=
        fmt::format("{} {}\n", exists ? "Kept your" : "Wrote", printable((folder / file).lexically_normal().native()));
    if (exists) continue;
    OutputFile output(folder / file);
    output.write(bytes_of(text));
    output.commit();
  }
  return report;
}

Lab::Outcome Lab::judge(const std::string& capture, bool has_program_succeeded) const {
  Outcome outcome{.text = fmt::format("\n  client{:>{}}\n", "server", ladder_width - 3)};
  std::vector<std::uint64_t> counts(goals.size());
  FrameReader frames;
  std::set<std::string> drawn;
  if (std::filesystem::exists(capture) && !std::filesystem::is_empty(capture)) {
    inspect::CaptureReader reader(capture);
    while (const std::optional<inspect::CapturedFrame> frame = reader.next()) {
      const Event event = frames.read(frame->bytes, frame->time);
      if (drawn.size() < most_frames_drawn && drawn.insert(rung_text(event)).second) outcome.text += rung_text(event);
      for (std::size_t goal = 0; goal < goals.size(); ++goal)
        counts[goal] += goals[goal].selector.matches(event.facts) ? 1 : 0;
    }
  }
  if (frames.count() == 0) outcome.text += "  No packet was sent.\n";
  if (frames.count() > drawn.size())
    outcome.text += fmt::format("  ... and {} more, such as retransmissions\n", frames.count() - drawn.size());
  outcome.text += '\n';
  const auto add = [&](bool is_met, std::string_view text, std::string_view hint) {
    outcome.has_passed &= is_met;
    outcome.text += wrapped(text, is_met ? "met      " : "NOT MET  ") + (is_met ? "" : wrapped(hint, "         "));
  };
  for (std::size_t index = 0; const Goal& goal : goals) {
    const std::uint64_t count = counts[index++];
    add(count >= goal.least && count <= goal.most, goal.text, goal.hint);
  }
  add(has_program_succeeded, "The program's own checks pass.",
      "What it printed, before the packets, says what it missed.");
  if (!outcome.has_passed) return outcome;
  const std::vector<Lab> all = labs();
  const auto next = std::ranges::find(all, name, &Lab::name) + 1;
  outcome.text += next == all.end() ? "\nThat was the last lab.\n"
                                    : fmt::format("\nDone. The next lab:  uroce learn --lab {}\n", next->name);
  return outcome;
}

}  // namespace uroce::lessons
