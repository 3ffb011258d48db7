#include "opcode_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/wire/opcode.hpp>

#include "hex_words.hpp"

namespace uroce::inspect {
namespace {

using OpcodeWords = std::set<std::string>;

OpcodeWords opcode_words(std::string_view name) {
  static const std::map<std::string_view, OpcodeWords> spellings{
      {"rdma", {}},
      {"with", {}},
      {"and", {}},
      {"imm", {"immediate"}},
      {"inv", {"invalidate"}},
      {"req", {"request"}},
      {"resp", {"response"}},
      {"acknowledge", {"ack"}},
      {"cmp", {"compare"}},
      {"swp", {"swap"}},
      {"cas", {"compare", "swap"}},
      {"cmpswap", {"compare", "swap"}},
      {"faa", {"fetch", "add"}},
      {"fetchadd", {"fetch", "add"}},
  };
  const std::string lower = to_lower(name);
  std::string_view rest = lower;
  OpcodeWords words;
  for (std::string_view word; !(word = hex::take_word(rest, " -_+.")).empty();) {
    if (const auto spelling = spellings.find(word); spelling != spellings.end())
      words.insert(spelling->second.begin(), spelling->second.end());
    else
      words.emplace(word);
  }
  if (words.contains("swap") || words.contains("fetch")) words.emplace("atomic");
  return words;
}

}  // namespace

std::vector<std::uint8_t> opcodes_named(std::string_view text) {
  text = trim(text);
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0) {
    const std::uint64_t number = parse_integer(text);
    if (number > UINT8_MAX) throw std::invalid_argument(fmt::format("an opcode is from 0 to 255, not {}", number));
    return {static_cast<std::uint8_t>(number)};
  }
  const OpcodeWords typed = opcode_words(text);
  std::vector<std::uint8_t> opcodes;
  for (unsigned opcode = 0; opcode <= UINT8_MAX && !typed.empty(); ++opcode)
    if (wire::opcode_table[opcode].operation != wire::Operation::unknown &&
        std::ranges::includes(opcode_words(wire::opcode_name(opcode)), typed))
      opcodes.push_back(opcode);
  if (opcodes.empty())
    throw std::invalid_argument(fmt::format(
        "no opcode is called \"{}\"; write it like send, write-first, read-response, uc-send-only-imm, ack, "
        "nak, fetch-add, cnp, pfc or 0x0a",
        printable(text.substr(0, 64))));
  return opcodes;
}

std::string snake_case(std::string_view text) {
  std::string word = to_lower(trim(text));
  std::ranges::replace_if(word, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return word;
}

std::optional<wire::CmKind> cm_kind_named(std::string_view text) {
  std::string word = snake_case(text);
  if (word.starts_with("cm_")) word.erase(0, 3);
  using enum wire::CmKind;
  for (const wire::CmKind kind : {req, mra, rej, rep, rtu, dreq, drep, sidr_req, sidr_rep})
    if (word == to_lower(name_of(kind))) return kind;
  return std::nullopt;
}

std::uint8_t parse_opcode(std::string_view text) {
  std::multimap<std::size_t, std::uint8_t> by_words;
  for (const std::uint8_t opcode : opcodes_named(text)) {
    OpcodeWords words = opcode_words(wire::opcode_name(opcode));
    for (const char* understood : {"rc", "only", "request"}) words.erase(understood);
    by_words.emplace(words.size(), opcode);
  }
  const auto plainest = by_words.begin();
  if (by_words.count(plainest->first) > 1)
    throw std::invalid_argument(fmt::format("\"{}\" may be {} or {}; say which", printable(text),
                                            wire::opcode_name(plainest->second),
                                            wire::opcode_name(std::next(plainest)->second)));
  return plainest->second;
}

}  // namespace uroce::inspect
