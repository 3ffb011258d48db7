#pragma once

#include <string>
#include <string_view>
#include <vector>

// Parsers of a lesson's values. They throw std::invalid_argument.
namespace uroce::lessons {

/// Up to 32 letters, digits, - and _, in lower case.
std::string parse_name(std::string_view text);
/// On one line, and safe for a terminal.
std::string parse_sentence(std::string_view text);
/// Paragraphs are separated by empty lines.
std::vector<std::string> parse_paragraphs(std::string_view text);

}  // namespace uroce::lessons
