#include "report_file.hpp"

#include <fmt/format.h>

#include "local_file.hpp"
#include "output.hpp"

namespace uroce::cli {

ReportFile::ReportFile(const Arguments& arguments, std::string option)
    : option_(std::move(option)), path_(arguments.text(option_)) {
  if (!arguments.has(option_)) return;
  if (!path_.has_filename() || path_.native().starts_with("--"))
    throw std::invalid_argument(option_ + ": name the file to write");
  try {
    const TargetFile trial(path_);
  } catch (const std::filesystem::filesystem_error& error) {
    throw std::invalid_argument(fmt::format("cannot write {}: {}", path_.native(), error.code().message()));
  }
}

void ReportFile::refuse_if_it_is(const std::filesystem::path& other, std::string_view role) const {
  if (path_.empty() || other.empty()) return;
  std::error_code ignored;
  const auto resolved = [&](const std::filesystem::path& path) { return weakly_canonical(absolute(path), ignored); };
  if (resolved(path_) == resolved(other) || equivalent(path_, other, ignored))
    throw std::invalid_argument(fmt::format("{}: {} is {}; name another file", option_, path_.native(), role));
}

bool ReportFile::write(const std::function<std::string()>& make_text) const {
  if (path_.empty()) return true;
  const std::string text = make_text();
  try {
    TargetFile file(path_);
    file.write({reinterpret_cast<const std::uint8_t*>(text.data()), text.size()});
    file.commit();
    return true;
  } catch (const std::exception& error) {
    print_note(error.what());
    return false;
  }
}

}  // namespace uroce::cli
