#include "catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/lessons/facts.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::lessons {
namespace {

/// "05-write.toml" is lesson 5, "write".
std::vector<Source> built_in() {
  const std::vector<std::pair<std::string, std::string>> files{
#include "lessons.inc"
  };
  std::vector<Source> sources;
  sources.reserve(files.size());
  for (const auto& [file, text] : files) {
    const std::string stem = std::filesystem::path(file).stem();
    const bool numbered = std::isdigit(stem.front()) != 0;
    sources.push_back({numbered ? std::optional(std::stoul(stem)) : std::nullopt,
                       numbered ? stem.substr(stem.find('-') + 1) : stem, file, text});
  }
  return sources;
}

}  // namespace

std::vector<Source> course() {
  std::vector<Source> sources = built_in();
  std::erase_if(sources, [](const Source& source) { return !source.number; });
  return sources;
}

Source find_lesson(std::string_view wanted) {
  const std::string lower = to_lower(trim(wanted));
  if (lower.ends_with(".toml") || lower.find('/') != std::string::npos) {
    const std::filesystem::path path(wanted);
    return {.name = path.stem(), .file = path, .text = settings::read_text(path), .is_built_in = false};
  }
  const std::vector<Source> sources = built_in();
  Names names;
  for (const Source& source : sources) {
    const bool by_number =
        source.number && (lower == std::to_string(*source.number) || lower == fmt::format("{:02}", *source.number));
    if (lower == source.name || by_number) return source;
    names.push_back(source.name);
  }
  const bool is_number = !lower.empty() && std::isdigit(static_cast<unsigned char>(lower.front())) != 0;
  throw std::invalid_argument(
      fmt::format("there is no lesson \"{}\"{}", printable(wanted),
                  is_number ? fmt::format("; they go from 0 to {}, and `uroce learn` lists them", course().size() - 1)
                            : settings::suggest(lower, names)));
}

}  // namespace uroce::lessons
