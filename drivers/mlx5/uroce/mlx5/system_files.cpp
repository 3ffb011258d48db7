#include "system_files.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::mlx5 {

namespace fs = std::filesystem;

std::vector<std::string> read_lines(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return {};
  std::string content(std::size_t{64} << 10, '\0');
  content.resize(std::ifstream(file).read(content.data(), std::ssize(content)).gcount());
  std::ranges::replace(content, '\t', ' ');
  std::vector<std::string> lines;
  std::istringstream stream(content);
  for (std::string line; std::getline(stream, line);) lines.push_back(printable(trim(line)));
  return lines;
}

std::string read_text(const fs::path& file) {
  const std::vector<std::string> lines = read_lines(file);
  return lines.empty() ? "" : lines.front();
}

std::optional<std::uint64_t> read_number(const fs::path& file) {
  try {
    return parse_integer(read_text(file));
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

std::string read_link_name(const fs::path& link) {
  std::error_code error;
  return printable(fs::read_symlink(link, error).filename().string());
}

std::vector<std::string> list_names(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error))
    names.push_back(printable(entry->path().filename().string()));
  std::ranges::sort(names);
  return names;
}

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

}  // namespace uroce::mlx5
