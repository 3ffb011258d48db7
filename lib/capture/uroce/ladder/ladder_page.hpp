#pragma once

#include <uroce/analysis/report.hpp>
#include <uroce/inspect/captured_frame.hpp>

namespace uroce::ladder {

/// A frame, or with no bytes a line of text across the ladder.
struct Rung {
  Rung(const inspect::CapturedFrame& original, std::span<const analysis::Finding> found = {})
      : frame(original), bytes(original.bytes.begin(), original.bytes.end()), findings(found.begin(), found.end()) {
    frame.bytes = {};
  }
  explicit Rung(std::string line, bool heading = false) : text(std::move(line)), is_heading(heading) {}

  inspect::CapturedFrame frame{};
  std::vector<std::uint8_t> bytes{};
  std::vector<analysis::Finding> findings{};
  /// For a frame: in place of its summary.
  std::string text{};
  bool is_heading = false;
  /// In place of its addresses.
  std::string from{};
  std::string to{};
  /// Shown under it.
  std::vector<std::string> remarks{};
  /// Its arrow ends in a cross.
  bool is_lost = false;
};

struct PageLink {
  std::string text{};
  /// Another page in the same folder.
  std::string file{};
  std::string summary{};
};

/// One self-contained HTML page: a ladder diagram, each packet's bytes and fields, findings, and PSN against time.
/// All text stays text.
struct LadderPage {
  std::string render() const;

  std::string title{};
  /// Lines that stand out at the top, such as that the page shows only a part.
  std::vector<std::string> notices{};
  /// Paragraphs above the ladder, and below it. One that starts with four spaces is a command.
  std::vector<std::string> before{};
  std::vector<std::string> after{};
  /// The order of the first hosts, from the left.
  std::vector<std::string> hosts{};
  std::vector<Rung> rungs{};
  /// Times count from here.
  Time start{};
  /// Gives the page a verdict and its connections.
  const analysis::Report* report = nullptr;
  /// To be listed, whether or not their frames are shown.
  std::vector<analysis::Finding> findings{};
  /// Links above and below it, and a list of them in it.
  std::vector<PageLink> links{};
  std::vector<PageLink> contents{};
  /// A lesson's, as JSON.
  std::string charts = "[]";
};

}  // namespace uroce::ladder
