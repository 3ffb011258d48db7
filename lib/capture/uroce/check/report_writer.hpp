#pragma once

#include <uroce/check/check.hpp>
#include <uroce/json/json.hpp>

namespace uroce::check {

/// Sets the finding's keys in `object`.
void store_finding(const analysis::Finding& finding, Json& object);

/// Writes what `uroce check` prints. Each finding is written as it comes, so that none is held in memory.
class ReportWriter {
 public:
  /// `brief_text` lists only the first findings of each kind, and the first connections.
  enum class Format : std::uint8_t { brief_text, full_text, json };

  ReportWriter(Format format, JsonStream::Sink sink);

  void add(const analysis::Finding& finding);
  /// Only JSON includes the result's warnings and error.
  void finish(const Result& result);

 private:
  void write_line(const std::string& line) const { sink_(line + '\n'); }
  void finish_text(const analysis::Report& report) const;

  JsonStream::Sink sink_;
  std::optional<JsonStream> json_;
  /// Reused, because a capture can have millions of findings and building an object costs more than printing it.
  Json finding_;
  bool lists_all_;
  std::uint64_t printed_ = 0;
  std::array<std::size_t, analysis::kind_names.size()> listed_{};
};

}  // namespace uroce::check
