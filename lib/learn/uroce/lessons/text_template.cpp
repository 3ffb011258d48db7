#include "text_template.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/settings/parsers.hpp>

namespace uroce::lessons {
namespace {

std::string known_fact(std::string_view name, const Names& known) {
  if (std::ranges::find(known, name) != known.end()) return std::string(name);
  const bool exists = std::ranges::find(fact_names(), name) != fact_names().end();
  throw std::invalid_argument(
      exists ? fmt::format("{{{}}} is not known here; a step's \"when\" has only settings, and a question only what "
                           "the capture shows",
                           name)
             : fmt::format("there is no fact {{{}}}{}", printable(name), settings::suggest(name, known)));
}

std::optional<std::uint64_t> quantity_in(std::string_view text) {
  using Parser = std::uint64_t (*)(std::string_view);
  const std::initializer_list<Parser> parsers{
      parse_integer, parse_size, [](std::string_view time) -> std::uint64_t { return parse_duration(time).count(); },
      [](std::string_view rate) { return static_cast<std::uint64_t>(parse_rate(rate)); }};
  for (const Parser parse : parsers) {
    try {
      return parse(text);
    } catch (const std::invalid_argument&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace

TextTemplate::TextTemplate(std::string_view text, const Names& known) {
  while (!text.empty()) {
    const std::size_t open = std::min(text.find('{'), text.size());
    Piece& piece = pieces_.emplace_back(Piece{std::string(text.substr(0, open))});
    text.remove_prefix(open);
    if (text.starts_with("{{")) {
      piece.literal += '{';
      text.remove_prefix(2);
    } else if (!text.empty()) {
      const std::size_t close = text.find('}');
      if (close == std::string_view::npos) throw std::invalid_argument("a { has no }; for a brace itself, write {{");
      const std::vector<std::string_view> parts = split(text.substr(1, close - 1), '|');
      piece.fact = known_fact(parts.empty() ? "" : parts.front(), known);
      if (parts.size() > 1) piece.noun = parts[1];
      text.remove_prefix(close + 1);
    }
  }
}

std::optional<std::string> TextTemplate::render(const Facts& facts) const {
  if (std::ranges::any_of(pieces_,
                          [&](const Piece& piece) { return !piece.fact.empty() && !facts.contains(piece.fact); }))
    return std::nullopt;
  std::string text;
  for (const Piece& piece : pieces_) {
    text += piece.literal;
    text += piece.noun.empty() ? std::string(text_of(facts, piece.fact))
                               : counted(number_of(facts, piece.fact), piece.noun);
  }
  return text;
}

Condition::Operand::Operand(std::string_view text, const Names& known) {
  text = trim(text);
  if (text.starts_with('{') && text.ends_with('}'))
    fact = known_fact(trim(text.substr(1, text.size() - 2)), known);
  else if (text.empty() || text.find_first_of("{}=<>!") != std::string_view::npos)
    throw std::invalid_argument(R"(compare two values with =, !=, < or >, as in "{psn} > 100" or "$mtu = 256")");
  else
    constant = {to_lower(text), quantity_in(text)};
}

const Fact* Condition::Operand::in(const Facts& facts) const {
  if (fact.empty()) return &constant;
  const auto found = facts.find(fact);
  return found == facts.end() ? nullptr : &found->second;
}

Condition::Condition(std::string_view text, const Names& known) {
  const std::size_t at = std::min(text.find_first_of("=<>!"), text.size());
  const std::string_view rest = text.substr(at);
  const bool differs = rest.starts_with("!=");
  left_ = Operand(text.substr(0, at), known);
  right_ = Operand(rest.empty() || (rest.front() == '!' && !differs) ? "" : rest.substr(differs ? 2 : 1), known);
  relation_ = rest.front();
}

bool Condition::holds(const Facts& facts) const {
  const Fact* left = left_.in(facts);
  const Fact* right = right_.in(facts);
  if (left == nullptr || right == nullptr) return false;
  const bool are_numbers = left->number && right->number;
  if (relation_ == '<') return are_numbers && left->number < right->number;
  if (relation_ == '>') return are_numbers && left->number > right->number;
  const bool equal = are_numbers ? left->number == right->number : to_lower(left->text) == to_lower(right->text);
  return equal == (relation_ == '=');
}

std::string Condition::describe(const Facts& facts) const {
  const auto text = [&](const Operand& operand) {
    return operand.fact.empty() ? operand.constant.text : std::string(text_of(facts, operand.fact));
  };
  return fmt::format("{} is {}, and must be {} {}", left_.fact, text(left_),
                     relation_ == '!' ? "!=" : std::string(1, relation_), text(right_));
}

bool is_spelling_of(std::string_view text, const Fact& fact) {
  std::string plain = to_lower(text);
  if (plain == to_lower(fact.text)) return true;
  for (const std::string_view noun : {"frame ", "psn ", "qp "})
    if (plain.starts_with(noun)) plain.erase(0, noun.size());
  if (plain.ends_with("bytes")) plain.resize(plain.size() - 5);
  return fact.number && quantity_in(trim(plain)) == fact.number;
}

bool Selector::matches(const Facts& facts) const {
  return (kinds.empty() || std::ranges::find(kinds, text_of(facts, "kind")) != kinds.end()) &&
         std::ranges::all_of(conditions, [&](const Condition& condition) { return condition.holds(facts); });
}

}  // namespace uroce::lessons
