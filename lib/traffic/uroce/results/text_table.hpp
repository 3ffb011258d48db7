#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <uroce/base/text.hpp>

namespace uroce::results {

/// Columns as wide as their contents. The first `text_columns` are set to the left, and the numbers to the right.
class TextTable {
 public:
  using Row = std::vector<std::string>;

  TextTable(Row header, std::size_t text_columns) : widths_(header.size()), text_columns_(text_columns) {
    add(std::move(header));
  }

  void add(Row row) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths_[column] = std::max(widths_[column], width_of(row[column]));
    }
    rows_.push_back(std::move(row));
  }

  /// After an empty line; nothing if it has only its header.
  void append_to(std::vector<std::string>& lines) const {
    if (rows_.size() == 1) return;
    lines.emplace_back();
    for (const Row& row : rows_) {
      std::string& line = lines.emplace_back();
      for (std::size_t column = 0; column < row.size(); ++column) {
        const std::string padding(widths_[column] - width_of(row[column]), ' ');
        line += column < text_columns_ ? row[column] + padding : padding + row[column];
        line += "  ";
      }
      line.resize(line.find_last_not_of(' ') + 1);
    }
  }

 private:
  /// In characters, of UTF-8.
  static std::size_t width_of(const std::string& text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  }

  std::vector<Row> rows_;
  std::vector<std::size_t> widths_;
  std::size_t text_columns_;
};

}  // namespace uroce::results
