#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include <uroce/base/text.hpp>

namespace uroce::settings {

/// Reads a file of words between spaces, as simulators' inputs are. A `#` starts a comment.
class WordReader {
 public:
  /// Calls `read` with a reader of the text. Its std::invalid_argument then starts with "FILE:LINE: ".
  static auto read(std::string_view text, const std::string& file, const auto& read) {
    WordReader words(without_bom(text));
    try {
      if (text.find('\0') != std::string_view::npos)
        throw std::invalid_argument("it is not plain text; save it as UTF-8");
      return read(words);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(file + ':' + std::to_string(words.line_) + ": " + error.what());
    }
  }

  /// Empty at the end.
  std::string_view peek() {
    for (skip_to_line_end(); rest_.starts_with('\n'); skip_to_line_end()) {
      rest_.remove_prefix(1);
      ++line_;
    }
    return rest_.substr(0, rest_.find_first_of(" \t\r\n#"));
  }

  /// `what` is for the error if the file has ended.
  std::string_view take(std::string_view what) {
    const std::string_view word = peek();
    if (word.empty()) throw std::invalid_argument("the file ends where " + std::string(what) + " should follow");
    rest_.remove_prefix(word.size());
    return word;
  }

  bool is_at_line_end() {
    skip_to_line_end();
    return rest_.empty() || rest_.starts_with('\n');
  }

 private:
  explicit WordReader(std::string_view text) : rest_(text) {}

  /// Or to the next word, if the line has one.
  void skip_to_line_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
    if (rest_.starts_with('#')) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  }

  std::string_view rest_;
  std::size_t line_ = 1;
};

}  // namespace uroce::settings
