#pragma once

#include <nlohmann/json.hpp>

#include <uroce/views/metrics.hpp>

namespace uroce::views {

/// A whole run, a table of flows, or one flow.
struct Subject {
  /// "total", "table" or "flow".
  std::string_view scope;
  /// Unique in its run and scope: "bulk h1 > h0 #2".
  std::string name;
  /// For each of `metrics`.
  std::array<std::optional<double>, metrics.size()> figures{};
};

struct SavedRun {
  /// A variant's, or a message size.
  std::string name;
  /// The settings, and what else must be equal for a comparison to be fair.
  nlohmann::json circumstances{};
  std::vector<Subject> subjects{};
};

/// What `uroce compare` needs of the JSON of `traffic` or `bench`.
struct SavedReport {
  /// Throws std::invalid_argument, with the file's name and the cause, unless the text is such a report.
  static SavedReport parse(const std::string& file, std::string_view text);
  static SavedReport read(const std::string& file);

  std::string file;
  /// "traffic" or "bench".
  std::string_view kind{};
  bool partial = false;
  /// Why its run failed.
  std::string error{};
  /// The machine, the medium and the version.
  nlohmann::json circumstances{};
  std::vector<SavedRun> runs{};
};

}  // namespace uroce::views
