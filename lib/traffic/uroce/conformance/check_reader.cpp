#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/inspect/opcode_names.hpp>
#include <uroce/settings/parsers.hpp>
#include <uroce/settings/table_reader.hpp>

#include "check.hpp"

namespace uroce::conformance {
namespace {

using Verb = Step::Verb;
using Words = std::vector<std::string_view>;

constexpr std::size_t max_checks = 1024;
constexpr std::size_t max_steps = 256;
constexpr std::size_t max_values = 64;

/// By verb, the fields whose values are expressions.
const std::array<Words, 5> fields_by_verb{{
    {"psn",  "size", "at",    "length",   "ackreq", "imm", "add", "compare", "swap", "address",
     "rkey", "qp",   "times", "original", "timer",  "msn", "ecn", "dscp",    "ttl",  "fecn"},
    {"psn", "size", "at", "length", "ackreq", "imm", "add", "compare", "swap", "original", "msn", "after", "becn"},
    {"at", "size"},
    {"size", "count", "timed", "retries", "rnr_retries", "reads"},
    {},
}};

PacketKind parse_kind(std::string_view word) {
  using wire::Nak;
  using wire::Syndrome;
  static const std::map<std::string_view, Syndrome> answers{{"ack", Syndrome::ack()},
                                                            {"rnr", Syndrome::rnr(1)},
                                                            {"nak-sequence", Syndrome::nak(Nak::sequence)},
                                                            {"nak-invalid", Syndrome::nak(Nak::invalid_request)},
                                                            {"nak-access", Syndrome::nak(Nak::remote_access)},
                                                            {"nak-operation", Syndrome::nak(Nak::remote_operation)}};
  const std::string name = to_lower(word);
  if (const auto found = answers.find(name); found != answers.end()) return {name, wire::op::ack, false, found->second};
  const std::uint8_t opcode = inspect::parse_opcode(name);
  if (opcode >= 0x20 && opcode != wire::op::cnp)
    throw std::invalid_argument(R"(name RC's packet; `transport = "uc"` turns it into UC's)");
  const bool has_position =
      std::ranges::any_of(Words{"first", "middle", "last", "only", "0x"},
                          [&](std::string_view part) { return name.find(part) != std::string::npos; });
  return {name, opcode, wire::opcode_table.at(opcode).carries_data() && !has_position};
}

void read_field(std::string_view word, Step& step) {
  const std::size_t equals = word.find('=');
  if (equals == std::string_view::npos) throw std::invalid_argument("write each field as NAME=VALUE, with no spaces");
  const std::string name = to_lower(word.substr(0, equals));
  const std::string value = to_lower(word.substr(equals + 1));
  const Words& known = fields_by_verb.at(static_cast<std::size_t>(step.verb));
  if (name == "data" && step.verb <= Verb::memory) {
    if (value.size() != 1 || std::isalpha(static_cast<unsigned char>(value.front())) == 0)
      throw std::invalid_argument("data is one letter");
    step.data = value.front();
  } else if (name == "region" && step.verb == Verb::send) {
    step.region = settings::parse_choice(value, {"read-only", "write-only"}) == 0 ? "read-only" : "write-only";
  } else if (step.verb == Verb::send && (name == "icrc" || name.find('.') != std::string::npos)) {
    step.alterations.push_back({name, value});
  } else if (const std::size_t dots = value.find(".."); name == "psn" && dots != std::string::npos) {
    step.fields.emplace("psn", value.substr(0, dots));
    step.fields.emplace("last_psn", value.substr(dots + 2));
  } else if (known.empty()) {
    throw std::invalid_argument("it takes no field");
  } else {
    step.fields.insert_or_assign(known[settings::parse_choice(name, known)], Expression(value));
  }
}

Step parse_step(std::string_view line) try {
  const std::vector<std::string> words = settings::words_in(line);
  Step step{
      .verb = static_cast<Verb>(settings::parse_choice(words[0], {"send", "expect", "memory", "start", "finish"})),
      .text = printable(line)};
  const std::size_t first_field = step.verb == Verb::memory ? 1 : 2;
  if (words.size() < first_field) throw std::invalid_argument("say what, in the next word");
  if (step.verb >= Verb::start) {
    const Words choices = step.verb == Verb::finish
                              ? Words{"ok", "error", "pending"}
                              : Words{"write", "write-imm", "send", "send-imm", "read", "fetch-add", "compare-swap"};
    step.word = choices[settings::parse_choice(words[1], choices)];
  } else if (step.verb != Verb::memory) {
    for (const std::string_view kind : split(words[1], '|'))
      if (to_lower(kind) == "nothing" && step.verb == Verb::expect)
        step.allows_silence = true;
      else
        step.kinds.push_back(parse_kind(kind));
    if (step.kinds.size() > 1 && (step.verb == Verb::send || std::ranges::any_of(step.kinds, &PacketKind::is_message)))
      throw std::invalid_argument("only `expect` takes alternatives, and only of single packets");
  }
  for (const std::string& word : std::span(words).subspan(first_field)) read_field(word, step);
  return step;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(fmt::format("in \"{}\": {}", printable(line.substr(0, 100)), error.what()));
}

std::vector<Step> parse_story(std::string_view text) {
  std::vector<Step> steps;
  for (const std::string_view line : split(text, '\n')) {
    if (const std::string_view code = trim(line.substr(0, line.find('#'))); !code.empty())
      steps.push_back(parse_step(code));
    check_range("the number of lines", steps.size(), 0, max_steps);
  }
  if (std::ranges::all_of(steps, [](const Step& step) { return step.verb == Verb::send || step.verb == Verb::start; }))
    throw std::invalid_argument("it checks nothing; add an `expect`, a `memory` or a `finish`");
  const bool has_started = steps.front().verb == Verb::start;
  for (const Step& step : std::span(steps).subspan(has_started ? 1 : 0))
    if (step.verb == Verb::start || step.verb == (has_started ? Verb::memory : Verb::finish))
      throw std::invalid_argument(
          "a requester's story begins with its one `start`, and has no `memory`; a responder's has no `finish`");
  return steps;
}

void add_needs(std::uint8_t opcode, Features& needs) {
  using wire::Operation;
  const wire::OpcodeInfo& info = wire::opcode_table.at(opcode);
  if (info.operation == Operation::write) needs.insert("write");
  if (info.operation == Operation::send) needs.insert("send");
  if (info.operation == Operation::read) needs.insert("read");
  if (info.atomic_eth != 0) needs.insert("atomic");
  if (info.immediate != 0) needs.insert("immediate");
}

std::string parse_check_name(std::string_view text) {
  if (text.empty() || text.size() > 64 ||
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw std::invalid_argument("give up to 64 small letters, digits and dashes");
  return std::string(text);
}

Check read_check(const settings::TableReader& table) {
  Check check{.name = table.require("name", parse_check_name, "\"gap\""),
              .rule = table.require("rule", printable, "\"A gap gets one NAK.\""),
              .origin = table.origin(),
              .is_uc = table.get("transport", settings::choice({"rc", "uc"})) == 1U,
              .first_psn = table.get("first_psn", settings::integer(0, 0xFFFFFF)),
              .steps = table.require("story", parse_story, R"("send write\nexpect ack")")};
  for (const std::size_t need : table.list("needs", settings::choice({feature_names.begin(), feature_names.end()})))
    check.needs.insert(feature_names.at(need));
  for (const Step& step : check.steps) {
    if (step.verb == Verb::start) add_needs(inspect::parse_opcode(step.word), check.needs);
    if (step.verb == Verb::send) add_needs(step.kinds.front().opcode, check.needs);
  }
  return check;
}

}  // namespace

bool Check::uses(Variable variable) const {
  return std::ranges::any_of(steps, [&](const Step& step) {
    return std::ranges::any_of(step.fields, [&](const auto& field) { return field.second.uses(variable); });
  });
}

std::vector<Check> parse_checks(const std::string& text, const std::string& file) {
  const toml::table root = settings::parse_toml(text, file);
  const settings::TableReader top(root, file, "the file", {"check"});
  std::vector<Check> checks;
  for (const settings::TableReader& table :
       top.tables("check", {"name", "rule", "transport", "needs", "first_psn", "each", "story"}, max_checks)) {
    const Check check = read_check(table);
    if (check.uses(Variable::n)) table.require_key("each", "[0, 1, \"mtu\"]");
    const auto values =
        table.list("each", [](std::string_view value) { return std::pair(Expression(value), to_lower(value)); });
    if (values.size() > max_values) table.fail("each", fmt::format("give at most {} values", max_values));
    if (values.empty()) checks.push_back(check);
    for (auto [expression, spelling] : values) {
      // The name becomes a file's.
      std::erase_if(spelling, [](char letter) { return letter == '*' || letter <= ' '; });
      if (spelling.starts_with('-')) spelling.insert(0, "minus");
      checks.push_back(check);
      checks.back().name += '-' + spelling;
      checks.back().parameter = std::move(expression);
    }
    if (checks.size() > max_checks) table.fail("each", fmt::format("a file may have {} checks", max_checks));
  }
  if (checks.empty()) top.fail("check", "the file has no [[check]]");
  return checks;
}

std::vector<Check> built_in_checks() {
  const std::vector<std::pair<std::string, std::string>> files{
#include "checks.inc"
  };
  std::vector<Check> checks;
  for (const auto& [file, text] : files) std::ranges::move(parse_checks(text, file), std::back_inserter(checks));
  return checks;
}

}  // namespace uroce::conformance
