#include "readers.hpp"
#include "setting_table.hpp"
#include "values.hpp"

namespace uroce::lessons {
namespace {

using settings::TableReader;

constexpr std::size_t max_lesson_bytes = 256 << 10;
constexpr std::size_t max_remarks = 64;
constexpr std::size_t max_conditions = 8;
constexpr std::size_t max_questions = 64;
constexpr std::size_t max_charts = 8;
constexpr std::size_t max_suggestions = 16;

Chart read_chart(const TableReader& table) {
  const auto fact = [](std::string_view text) { return fact_names()[settings::parse_choice(text, fact_names())]; };
  table.require_key("on", "\"write\"");
  return {
      .title = table.require("title", parse_sentence, "\"Packets\""),
      .type = static_cast<Chart::Type>(
          table.get("type", settings::choice({Chart::type_names.begin(), Chart::type_names.end()})).value_or(0)),
      .selector = read_selector(table, event_kinds(), fact_names()),
      .facts = table.list("of", fact),
      .by =
          table.get("by", [&](std::string_view text) { return text == "step" ? std::string_view("step") : fact(text); })
              .value_or("")};
}

Question read_question(const TableReader& table, const SettingTable& values) {
  Question question{
      .name = table.require("name", parse_name, "\"packets\""),
      .text = table.require("text", parse_sentence, "\"How many packets are there?\""),
      .selector = read_selector(table, frame_kinds(), capture_fact_names()),
      .why = table.get("why", parse_sentence).value_or(""),
      .origin = table.origin(),
      .changes = table.list("changes", parse_sentence),
      .goal = table.list("goal", [](std::string_view text) { return Condition(parse_sentence(text), fact_names()); }),
      .example = table.list("example", [&](std::string_view text) {
        values.would_change(text);
        return to_lower(parse_sentence(text));
      })};
  if (std::isalpha(question.name.front()) == 0) table.fail("name", "start it with a letter");
  const auto measures = settings::choice({"count", "first", "last", "sum", "max", "predict", "fault", "settings"});
  question.measure = static_cast<Question::Measure>(table.require("answer", measures, "\"count\""));
  if (question.changes.empty() == (question.measure == Question::Measure::fault))
    table.fail("changes", R"(give these with answer = "fault", and only then)");
  if (question.goal.empty() == (question.measure == Question::Measure::settings) ||
      question.goal.empty() != question.example.empty())
    table.fail("goal", R"(give this and an "example" with answer = "settings", and only then)");
  if (question.measure != Question::Measure::count && question.measure < Question::Measure::fault)
    question.fact = capture_fact_names()[table.require("of", settings::choice(capture_fact_names()), "\"psn\"")];
  else if (table.has("of"))
    table.fail("of", "this answer is of no fact; remove it");
  return question;
}

std::optional<Suggestion> read_suggestion(const TableReader& top, const SettingTable& values) {
  std::optional<Suggestion> chosen;
  for (const TableReader& table : top.tables("try", {"set", "text"}, max_suggestions)) {
    table.require_key("set", "\"mtu=256\"");
    const std::vector<bool> changes =
        table.list("set", [&](std::string_view text) { return values.would_change(text); });
    const Suggestion suggestion{table.list("set", parse_sentence),
                                table.require("text", parse_sentence, "\"What changes?\"")};
    if (!chosen && std::count(changes.begin(), changes.end(), true) != 0) chosen = suggestion;
  }
  return chosen;
}

/// A lesson file is untrusted, so it may not make uroce write a file.
void refuse_captures(const toml::table& root, const std::string& file) {
  const toml::array* links = root["fabric"]["link"].as_array();
  for (std::size_t index = 0; links != nullptr && index < links->size(); ++index)
    if (const toml::node* capture = root["fabric"]["link"][index]["capture"].node())
      throw std::invalid_argument(fmt::format("{}: \"capture\" in [[link]]: a lesson writes no file; use --capture",
                                              settings::origin_of(capture->source(), file)));
}

}  // namespace

std::vector<Condition> read_conditions(const TableReader& table, const Names& known) {
  std::size_t count = 0;
  return table.list("when", [&](std::string_view text) {
    check_range("the number of conditions", ++count, 1, max_conditions);
    return Condition(parse_sentence(text), known);
  });
}

Selector read_selector(const TableReader& table, const Names& kinds, const Names& facts) {
  Names chosen = table.list("on", [&](std::string_view kind) { return kinds[settings::parse_choice(kind, kinds)]; });
  if (chosen.size() > kinds.size()) table.fail("on", "name each kind once");
  return {std::move(chosen), read_conditions(table, facts)};
}

std::vector<RemarkRule> read_remark_rules(const TableReader& parent) {
  const auto parse_template = [](std::string_view text) { return TextTemplate(parse_sentence(text), fact_names()); };
  std::vector<RemarkRule> rules;
  for (const TableReader& table : parent.tables("say", {"on", "when", "text", "times", "headers"}, max_remarks)) {
    table.require_key("on", "\"ack\"");
    rules.push_back({.selector = read_selector(table, event_kinds(), fact_names()),
                     .text = table.require("text", parse_template, "\"It has PSN {psn}.\""),
                     .times = static_cast<std::uint32_t>(table.get("times", settings::integer(1, 100)).value_or(1)),
                     .shows_headers = table.flag("headers")});
  }
  return rules;
}

Lesson parse_lesson(const std::string& text, const std::string& file, const LessonOptions& options) {
  if (text.size() > max_lesson_bytes)
    throw std::invalid_argument(
        fmt::format("{}:1: a lesson can have up to {}; is it the right file?", file, format_size(max_lesson_bytes)));
  toml::table root = settings::parse_toml(text, file);
  const TableReader top(root, file, "the lesson",
                        {"title", "summary", "text", "conclusion", "setting", "host", "fabric", "endpoint", "region",
                         "connection", "step", "say", "question", "try", "chart"});
  std::mt19937_64 random(options.seed);
  const SettingTable values(top, options, random);
  values.fill_in(root, file);
  refuse_captures(root, file);

  Lesson lesson{.title = top.require("title", parse_sentence, "\"SEND\""),
                .summary = top.get("summary", parse_sentence).value_or(""),
                .introduction = top.get("text", parse_paragraphs).value_or(std::vector<std::string>()),
                .conclusion = top.get("conclusion", parse_paragraphs).value_or(std::vector<std::string>()),
                .settings = values.settings(),
                .seed = options.seed,
                .remark_rules = read_remark_rules(top),
                .suggestion = read_suggestion(top, values)};
  read_network(top, options.exercise ? &random : nullptr, lesson);
  read_steps(top, lesson);
  for (const TableReader& table : top.tables("chart", {"title", "type", "on", "when", "of", "by"}, max_charts))
    lesson.charts.push_back(read_chart(table));
  for (const TableReader& table :
       top.tables("question", {"name", "text", "on", "when", "answer", "of", "why", "changes", "goal", "example"},
                  max_questions)) {
    Question question = read_question(table, values);
    require_new_name(table, lesson.questions, question.name);
    lesson.questions.push_back(std::move(question));
  }
  return lesson;
}

}  // namespace uroce::lessons
