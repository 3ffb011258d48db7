#include "table_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>
#include <sstream>

#include <uroce/base/text.hpp>

namespace uroce::settings {
namespace {

/// This also bounds how deep a dotted key can nest, which the parser does not.
constexpr std::size_t max_line_bytes = 4096;

/// Insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> older;
  std::vector<std::size_t> previous(to.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    std::vector<std::size_t> row(to.size() + 1, i);
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
    older = std::exchange(previous, std::move(row));
  }
  return previous.back();
}

/// "fabric.ecn" for "ecn" in "[fabric]". The title of a whole file has no brackets.
std::string dotted_key(std::string_view title, std::string_view key) {
  if (!title.starts_with('[')) return std::string(key);
  title.remove_prefix(title.find_first_not_of('['));
  return fmt::format("{}.{}", title.substr(0, title.find(']')), key);
}

}  // namespace

std::string read_text(const std::filesystem::path& file, std::size_t max_bytes) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 16> piece{}; stream && text.size() <= max_bytes;)
    text.append(piece.data(), stream.read(piece.data(), piece.size()).gcount());
  if (!stream.is_open() || stream.bad())
    throw std::invalid_argument(fmt::format("cannot read {}: {}", file.native(), std::strerror(errno)));
  if (text.size() > max_bytes)
    throw std::invalid_argument(
        fmt::format("{} is larger than {}; is it the right file?", file.native(), format_size(max_bytes)));
  return text;
}

std::string read_named_text(const std::filesystem::path& file, std::size_t max_bytes) {
  if (std::error_code error; exists(file, error) && !is_regular_file(file, error))
    throw std::invalid_argument(fmt::format("{} is not a regular file; name a text file", file.native()));
  return read_text(file, max_bytes);
}

toml::table parse_toml(const std::string& text, const std::filesystem::path& file) {
  std::istringstream lines(text);
  std::size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.find('\0') != std::string::npos)
      throw std::invalid_argument(fmt::format("{}:{}: this is not UTF-8 text; save it as that", file.native(), number));
    if (line.size() > max_line_bytes)
      throw std::invalid_argument(
          fmt::format("{}:{}: the line is longer than {} bytes; split it", file.native(), number, max_line_bytes));
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    std::istringstream again(text);
    std::string line;
    for (std::size_t i = 0; i < error.source().begin.line; ++i) std::getline(again, line);
    throw std::invalid_argument(fmt::format("{}:{}: `{}` is not valid TOML, which is UTF-8 and puts text in quotes: {}",
                                            file.native(), error.source().begin.line, trim(line).substr(0, 80),
                                            error.description()));
  }
}

std::string suggest(std::string_view typed, const std::vector<std::string_view>& choices) {
  if (choices.empty()) return {};
  const std::string lower = to_lower(typed.substr(0, 64));
  const auto distance = [&](std::string_view choice) { return edit_distance(lower, to_lower(choice)); };
  const std::string_view nearest = *std::ranges::min_element(choices, {}, distance);
  std::string question = fmt::format("; did you mean \"{}\"?", nearest);
  if (distance(nearest) * 3 <= nearest.size() || choices.size() > 20) return question;
  return fmt::format("{} The choices are {}", question, fmt::join(choices, ", "));
}

std::size_t parse_choice(std::string_view text, const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, to_lower(trim(text)));
  if (found == choices.end())
    throw std::invalid_argument(fmt::format("unknown value \"{}\"{}", printable(text), suggest(text, choices)));
  return found - choices.begin();
}

TableReader::TableReader(const toml::table& table, std::string file, std::string title, const Keys& keys)
    : table_(table), file_(std::move(file)), title_(std::move(title)) {
  for (const auto& [key, value] : table_)
    if (std::ranges::find(keys, key.str()) == keys.end())
      throw std::invalid_argument(fmt::format("{}: unknown key \"{}\" in {}{}", origin_of(key.source(), file_),
                                              key.str(), title_, suggest(key.str(), keys)));
}

std::string TableReader::joined_text(std::string_view key) const {
  const std::vector<std::string> items = list(key, plain_text);
  return items.empty() ? "none" : fmt::format("{}", fmt::join(items, ","));
}

bool TableReader::flag(std::string_view key, bool otherwise) const { return get(key, parse_flag).value_or(otherwise); }

TableReader TableReader::table(std::string_view key, const Keys& keys) const {
  static const toml::table empty;
  const toml::table* found = table_.get_as<toml::table>(key);
  const std::string title = fmt::format("[{}]", dotted_key(title_, key));
  if (has(key) && found == nullptr) fail(key, fmt::format("write it as a table, {}, with single brackets", title));
  return {found != nullptr ? *found : empty, file_, title, keys};
}

std::vector<TableReader> TableReader::tables(std::string_view key, const Keys& keys, std::size_t most) const {
  std::vector<TableReader> readers;
  if (!has(key)) return readers;
  const std::string title = fmt::format("[[{}]]", dotted_key(title_, key));
  const toml::array* array = table_.get_as<toml::array>(key);
  if (array == nullptr || !(array->empty() || array->is_array_of_tables()))
    fail(key, fmt::format("write each as {}, with double brackets", title));
  if (array->size() > most) fail(key, fmt::format("there are {}, and the limit is {}", array->size(), most));
  for (const toml::node& item : *array) readers.emplace_back(*item.as_table(), file_, title, keys);
  return readers;
}

void TableReader::require_key(std::string_view key, std::string_view example) const {
  if (!has(key))
    throw std::invalid_argument(fmt::format("{}: {} needs \"{}\", as in {} = {}", origin(), title_, key, key, example));
}

void TableReader::fail(std::string_view key, std::string_view cause) const {
  fail_at(has(key) ? *table_.get(key) : table_, key, cause);
}

void TableReader::fail_at(const toml::node& node, std::string_view key, std::string_view cause) const {
  if (options_ != nullptr) throw std::invalid_argument(fmt::format("{}: {}", name_of(key), cause));
  throw std::invalid_argument(fmt::format("{}: \"{}\" in {}: {}", origin_of(node.source(), file_), key, title_, cause));
}

std::string TableReader::name_of(std::string_view key) const {
  return options_ != nullptr ? options_->at(std::string(key)) : fmt::format("\"{}\"", key);
}

std::string TableReader::origin(std::string_view key) const {
  return origin_of((has(key) ? *table_.get(key) : table_).source(), file_);
}

std::string origin_of(const toml::source_region& source, const std::string& file) {
  return source.path ? *source.path : fmt::format("{}:{}", file, std::max(source.begin.line, 1U));
}

std::string TableReader::canonical_text() const {
  std::ostringstream text;
  text << toml::json_formatter(table_);
  return text.str();
}

std::string TableReader::text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  throw std::invalid_argument("give one number, or text in quotes");
}

}  // namespace uroce::settings
