#include "size_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/base/text.hpp>

namespace uroce::scenario {
namespace {

constexpr std::size_t max_size_rows = 10'000;

/// The cells that are not empty. If a semicolon, tab or bar separates them, commas belong to the numbers. Spaces
/// separate cells only if nothing else does.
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

/// In lower case. A number is a word too.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char letter : to_lower(text)) {
    const bool is_part = is_digit(letter) || (letter >= 'a' && letter <= 'z');
    if (!words.back().empty() && (!is_part || is_digit(letter) != is_digit(words.back().back()))) words.emplace_back();
    if (is_part) words.back() += letter;
  }
  return words;
}

bool has_word(std::string_view text, std::initializer_list<std::string_view> wanted) {
  const std::vector<std::string> words = words_of(text);
  return std::ranges::find_first_of(words, wanted) != words.end();
}

/// After a number, as in "up to 64 KB", a unit says nothing about the rows.
std::optional<std::string> unit_named_in(std::string_view text) {
  const std::vector<std::string> words = words_of(text);
  for (std::size_t index = 0; index < words.size(); ++index) {
    std::string word = words[index].substr(words[index].starts_with("size") ? 4 : 0);
    if ((index == 0 || !is_digit(words[index - 1][0])) &&
        has_word(word, {"kb", "kib", "mb", "mib", "kbyte", "kbytes", "mbytes", "kilobytes", "megabytes", "bits",
                        "packets", "pkts", "segments", "mss"}))
      return word;
  }
  return std::nullopt;
}

class SizeTableReader {
 public:
  SizeTable read(std::string_view text) {
    text = without_bom(text);
    for (const std::string_view row : split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n')) {
      ++line_;
      read_line(row);
    }
    if (table_.rows.empty()) fail("it has no rows; each is a size and a cumulative share, as in 4096,0.5");
    return std::move(table_);
  }

 private:
  void read_line(std::string_view row) {
    if (row.find('\0') != std::string_view::npos) fail("this is not UTF-8 text; save it as CSV in that");
    const std::string_view content = row.substr(0, row.find('#'));
    const std::vector<std::string> cells = cells_of(content);
    if (table_.rows.empty() && read_opening(row, content, cells)) return;
    if (cells.empty()) return;
    if (table_.rows.empty()) choose_columns(cells.size(), content);
    if (cells.size() != columns_)
      fail(fmt::format(
          "`{:.60}` has {} values, and a row has {}. With decimal commas, put a semicolon between them", printable(row),
          cells.size(),
          columns_ == 2
              ? R"(two: a size and a cumulative share. With more columns, name those two "size" and "cdf" in a header)"
              : std::to_string(columns_)));
    if (table_.rows.size() == max_size_rows) fail(fmt::format("the limit is {} rows", max_size_rows));
    table_.rows.push_back({line_, cells[size_column_], cells[share_column_]});
  }

  /// False for the first row.
  bool read_opening(std::string_view row, std::string_view content, const std::vector<std::string>& cells) {
    const auto numbers = std::ranges::count_if(cells, [](const std::string& cell) { return is_digit(cell[0]); });
    if (cells.size() == 1 && numbers == 1 && !table_.first_number) {
      table_.first_number = {line_, cells[0]};
      return true;
    }
    if (!cells.empty() && (numbers >= 2 || (cells.size() <= 2 && is_digit(cells[0][0])))) return false;
    if (trim(row).empty()) return true;
    note_unit_of(header_.text, header_.line);
    // gnuplot and numpy write their headers as comments.
    header_ = {line_, std::string(cells.empty() ? row.substr(content.size() + (row.size() > content.size() ? 1 : 0))
                                                : content)};
    return true;
  }

  void choose_columns(std::size_t count, std::string_view first_row) {
    const std::vector<std::string> names = cells_of(header_.text);
    const auto column_with = [&](std::initializer_list<std::string_view> words, std::size_t taken) {
      std::size_t index = 0;
      while (index < names.size() && (index == taken || !has_word(names[index], words))) ++index;
      return index;
    };
    std::size_t share = column_with({"cdf", "ecdf", "cumulative", "cum"}, names.size());
    if (share == names.size())
      share =
          column_with({"share", "probability", "prob", "fraction", "percent", "percentile", "quantile"}, names.size());
    std::size_t size = column_with({"size", "sizes", "flowsize", "msgsize", "length"}, share);
    if (size == names.size()) size = column_with({"bytes", "octets"}, share);
    if (size == names.size() && count == 2 && share < 2) size = 1 - share;

    if (names.size() == count && share < count && size < count) {
      columns_ = count;
      size_column_ = size;
      share_column_ = share;
      note_unit_of(names[size], header_.line);
      return;
    }
    note_unit_of(header_.text, header_.line);
    table_.is_from_ns2 = count == 3 && first_row.find_first_of(",;|") == std::string_view::npos;
    if (table_.is_from_ns2) share_column_ = columns_++;
  }

  void note_unit_of(std::string_view text, std::size_t line) {
    if (has_word(text, {"bytes"})) return;
    if (const std::optional<std::string> unit = unit_named_in(text)) table_.unit = {line, *unit};
  }

  [[noreturn]] void fail(const std::string& cause) const { throw SizeFileError(line_, cause); }

  SizeTable table_;
  std::size_t line_ = 0;
  /// The last line of text before the rows.
  SizeTable::Text header_;
  std::size_t columns_ = 2;
  std::size_t size_column_ = 0;
  std::size_t share_column_ = 1;
};

}  // namespace

SizeTable read_size_table(std::string_view text) { return SizeTableReader().read(text); }

}  // namespace uroce::scenario
