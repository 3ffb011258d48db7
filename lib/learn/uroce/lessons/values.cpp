#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::lessons {
namespace {

constexpr std::size_t max_name_bytes = 32;
constexpr std::size_t max_sentence_bytes = 4096;

}  // namespace

std::string parse_name(std::string_view text) {
  const auto allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; };
  if (text.empty() || text.size() > max_name_bytes || !std::ranges::all_of(text, allowed))
    throw std::invalid_argument(
        fmt::format("\"{}\" is no name; use up to {} letters, digits, - and _", printable(text), max_name_bytes));
  return to_lower(text);
}

std::string parse_sentence(std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string sentence;
  for (std::string next; words >> next;) sentence += sentence.empty() ? next : ' ' + next;
  if (sentence.size() > max_sentence_bytes)
    throw std::invalid_argument(fmt::format("a paragraph can have up to {} bytes; shorten it", max_sentence_bytes));
  return printable(sentence);
}

std::vector<std::string> parse_paragraphs(std::string_view text) {
  std::vector<std::string> paragraphs(1);
  for (const std::string_view line : split(text, '\n')) {
    if (parse_sentence(line).empty())
      paragraphs.emplace_back();
    else
      paragraphs.back().append(line).append(" ");
  }
  std::erase(paragraphs, "");
  for (std::string& paragraph : paragraphs) paragraph = parse_sentence(paragraph);
  return paragraphs;
}

}  // namespace uroce::lessons
