#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace uroce::scenario {

/// What is wrong at one line of a size file.
struct SizeFileError : std::invalid_argument {
  SizeFileError(std::size_t at, const std::string& cause) : std::invalid_argument(cause), line(at) {}

  std::size_t line;
};

/// The layout of a size file: which of its cells are sizes and shares, and what it says about them.
struct SizeTable {
  struct Row {
    std::size_t line = 0;
    std::string size;
    std::string share;
  };
  struct Text {
    std::size_t line = 0;
    std::string text;
  };

  std::vector<Row> rows{};
  /// A number alone on the first line, which in Homa's files is the mean.
  std::optional<Text> first_number{};
  /// A unit other than bytes that a header or an opening comment names.
  std::optional<Text> unit{};
  /// Three columns and no header, as ns-2 reads them.
  bool is_from_ns2 = false;
};

/// It has at least one row. Throws SizeFileError.
SizeTable read_size_table(std::string_view text);

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace uroce::scenario
