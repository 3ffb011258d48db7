#include "size_file.hpp"

#include <fmt/format.h>

#include <cmath>

#include <uroce/settings/table_reader.hpp>

#include "values.hpp"

namespace uroce::scenario {
namespace {

constexpr std::size_t max_size_rows = 10'000;

struct SizeRow {
  std::size_t line = 0;
  std::string size;
  std::string share;
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Those that hold something. A semicolon or tab leaves the comma to the numbers; spaces separate where nothing else
/// does.
std::vector<std::string> cells_of(std::string_view line) {
  char separator = ' ';
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') quoted = !quoted;
    const bool is_stronger = letter == ';' || letter == '\t' || letter == '|' || (letter == ',' && separator == ' ');
    if (!quoted && is_stronger) separator = letter;
  }
  std::vector<std::string> cells(1);
  quoted = false;
  for (const char letter : line) {
    if (letter == '"')
      quoted = !quoted;
    else if (letter == separator && !quoted)
      cells.emplace_back();
    else
      cells.back() += letter;
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  std::erase(cells, "");
  return cells;
}

/// Numbers that a header calls kilobytes would otherwise be taken for bytes.
void check_header(const std::vector<std::string>& cells) {
  std::string words = to_lower(cells.front());
  std::ranges::replace_if(words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  for (const std::string_view word : split(words, ' '))
    for (const std::string_view unit :
         {"kb", "kib", "mb", "mib", "kbytes", "kilobytes", "megabytes", "bits", "packets"})
      if (word == unit)
        throw std::invalid_argument(
            fmt::format("the header says \"{}\", but sizes are read as bytes; convert them, or "
                        "take it out and give each size its unit, as in 4k",
                        unit));
}

/// `decimal` is the mark that the file's shares use, or 0 if none has one.
std::uint32_t size_in(std::string cell, char decimal) {
  for (const std::string_view space : {" ", "'", "\xC2\xA0", "\xE2\x80\xAF"})
    for (std::size_t at = cell.find(space); at != std::string::npos; at = cell.find(space, at))
      cell.erase(at, space.size());
  const std::size_t mark = cell.find_first_of(".,");
  const auto groups_three = [&](std::size_t at) {
    return std::find_if_not(cell.begin() + at + 1, cell.end(), is_digit) - cell.begin() ==
           static_cast<std::ptrdiff_t>(at + 4);
  };
  if (mark != std::string::npos && cell[mark] != decimal && groups_three(mark)) {
    if (decimal == 0 && std::ranges::count(cell, cell[mark]) == 1)
      throw std::invalid_argument(fmt::format(
          R"(in the size "{}", "{}" may mark thousands or decimals; write sizes without it)", cell, cell[mark]));
    std::erase(cell, char{cell[mark]});
  }
  std::ranges::replace(cell, ',', '.');
  return settings::size(0, flows::Load::max_size)(cell);
}

double share_in(std::string cell, bool percentages) {
  const bool has_sign = cell.ends_with('%');
  if (has_sign) cell.resize(cell.find_last_not_of("% \xC2\xA0") + 1);
  std::ranges::replace(cell, ',', '.');
  return parse_number(cell) / (has_sign || percentages ? 100 : 1);
}

class SizeFileParser {
 public:
  explicit SizeFileParser(std::string_view text) : text_(text) {}

  flows::Sizes parse() {
    read_rows();
    if (rows_.empty())
      throw std::invalid_argument("it has no rows; each is a size and a cumulative share, as in 4096,0.5");
    char decimal = 0;
    for (const SizeRow& row : rows_)
      if (const std::size_t mark = row.share.find_first_of(".,"); mark != std::string::npos) decimal = row.share[mark];

    line = rows_.back().line;
    const double last = share_in(rows_.back().share, false);
    const bool percentages = last > 50;
    const double whole = percentages ? last / 100 : last;
    if (std::abs(whole - 1) > 1e-3)
      throw std::invalid_argument(fmt::format(
          "the last share is {}; shares are cumulative, so it must be 1 or 100%. They go in the second column",
          rows_.back().share));

    std::vector<flows::Sizes::Point> points;
    for (const SizeRow& row : rows_) {
      line = row.line;
      if (row.share.ends_with('%') != rows_.back().share.ends_with('%') && !percentages &&
          share_in(row.share, false) != 0)
        throw std::invalid_argument("some shares have a % sign and some do not; give all or none one");
      const flows::Sizes::Point point{size_in(row.size, decimal), share_in(row.share, percentages) / whole};
      const flows::Sizes::Point before = points.empty() ? flows::Sizes::Point{} : points.back();
      if (point.size < before.size)
        throw std::invalid_argument("this size is below the one before; sort the rows by size");
      if (point.share < before.share)
        throw std::invalid_argument(
            "this share is below the one before; give the share of all messages up to each size");
      points.push_back(point);
    }
    points.back().share = 1;
    return flows::Sizes(std::move(points));
  }

  /// Where an error is.
  std::size_t line = 0;

 private:
  void read_rows() {
    if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
    for (const std::string_view row : split(text_, text_.find('\n') == std::string_view::npos ? '\r' : '\n')) {
      ++line;
      if (row.find('\0') != std::string_view::npos)
        throw std::invalid_argument("this is not UTF-8 text; save it as CSV in that");
      const std::vector<std::string> cells = cells_of(row.substr(0, row.find('#')));
      if (cells.empty()) continue;
      const auto numbers = std::ranges::count_if(cells, [](const std::string& cell) { return is_digit(cell[0]); });
      if (rows_.empty() && numbers < 2 && (cells.size() > 2 || !is_digit(cells[0][0]))) {
        check_header(cells);
        continue;
      }
      if (cells.size() != 2)
        throw std::invalid_argument(
            fmt::format("`{:.60}` has {} values, and a row has two: a size and a cumulative share. "
                        "With decimal commas, put a semicolon between them",
                        printable(row), cells.size()));
      if (rows_.size() == max_size_rows)
        throw std::invalid_argument(fmt::format("the limit is {} rows", max_size_rows));
      rows_.push_back({line, cells[0], cells[1]});
    }
  }

  std::string_view text_;
  std::vector<SizeRow> rows_;
};

}  // namespace

flows::Sizes parse_size_file(std::string_view text, const std::string& file) {
  SizeFileParser parser(text);
  try {
    return parser.parse();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}:{}: {}", file, parser.line, error.what()));
  }
}

const flows::Sizes& SizeFiles::read(std::string_view name) {
  const std::filesystem::path file = folder_ / name;
  if (const auto found = read_.find(file); found != read_.end()) return found->second;
  // A pipe or a terminal could keep the reader waiting for ever.
  if (std::error_code error; exists(file, error) && !is_regular_file(file, error))
    throw std::invalid_argument(fmt::format("{} is not a regular file; name a CSV file", file.native()));
  return read_.emplace(file, parse_size_file(settings::read_text(file), file)).first->second;
}

}  // namespace uroce::scenario
