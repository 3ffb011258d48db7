#include "setting_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/base/joined.hpp>

#include "values.hpp"

namespace uroce::lessons {
namespace {

constexpr std::size_t max_settings = 16;
constexpr std::size_t max_choice_bytes = 64;

bool is_in_setting_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

std::string parse_setting_name(std::string_view text) {
  std::string name = parse_name(text);
  if (std::isalpha(name.front()) == 0 || !std::ranges::all_of(name, is_in_setting_name))
    throw std::invalid_argument("start it with a letter, and use only letters, digits and _");
  return name;
}

std::string parse_one_choice(std::string_view text) {
  check_range("a choice's length", text.size(), 1, max_choice_bytes);
  try {
    return std::to_string(parse_size(text));
  } catch (const std::invalid_argument&) {
    return to_lower(parse_sentence(text));
  }
}

bool ends_like_a_time(std::string_view text) { return to_lower(trim(text)).ends_with('s'); }

}  // namespace

SettingTable::Entry::Entry(const settings::TableReader& table)
    : setting{.name = table.require("name", parse_setting_name, "\"mtu\""),
              .help = table.get("help", parse_sentence).value_or("")},
      choices(table.list("choices", parse_one_choice)) {
  if (choices.empty()) {
    const auto parse_amount = [this](std::string_view text) { return amount(text); };
    is_time = table.require("max", ends_like_a_time, "4096");
    most = table.require("max", parse_amount, "4096");
    least = table.get("min", parse_amount).value_or(0);
    if (least > most) table.fail("min", "it is above max; lower it");
    setting.allowed = fmt::format("{} to {}", spelling(least), spelling(most));
  } else {
    if (table.has("min") || table.has("max")) table.fail("choices", "give either these, or min and max");
    setting.allowed = joined(choices);
  }
  setting.value = table.require("default", [this](std::string_view text) { return checked(text); }, "1024");
}

std::uint64_t SettingTable::Entry::amount(std::string_view text) const {
  return is_time ? parse_duration(text).count() : parse_size(text);
}

std::string SettingTable::Entry::spelling(std::uint64_t amount) const {
  if (!is_time) return std::to_string(amount);
  if (amount % 1'000'000 == 0 && amount != 0) return fmt::format("{}ms", amount / 1'000'000);
  return amount % 1000 == 0 ? fmt::format("{}us", amount / 1000) : fmt::format("{}ns", amount);
}

std::string SettingTable::Entry::checked(std::string_view text) const {
  if (!choices.empty()) {
    std::string choice = trim(text).empty() ? "" : parse_one_choice(text);
    if (std::ranges::find(choices, choice) != choices.end()) return choice;
    throw std::invalid_argument(
        fmt::format("{} cannot be \"{}\"; choose from {}", setting.name, printable(text), setting.allowed));
  }
  const std::uint64_t value = amount(text);
  if (value < least || value > most)
    throw std::invalid_argument(
        fmt::format("{} cannot be {}; give from {}", setting.name, printable(text), setting.allowed));
  return spelling(value);
}

std::string SettingTable::Entry::draw(std::string_view range, std::uint64_t random_number) const {
  const std::size_t dots = range.find("..");
  if (dots == std::string_view::npos || !choices.empty()) return checked(range);
  const std::uint64_t low = amount(checked(range.substr(0, dots)));
  const std::uint64_t high = amount(checked(range.substr(dots + 2)));
  if (low > high) throw std::invalid_argument("put the lower end of the range first");
  const std::uint64_t grain = is_time ? 1000 : 1;
  return spelling(low + random_number % ((high - low) / grain + 1) * grain);
}

SettingTable::SettingTable(const settings::TableReader& top, const LessonOptions& options, std::mt19937_64& random) {
  for (const settings::TableReader& table :
       top.tables("setting", {"name", "help", "default", "choices", "min", "max", "exercise"}, max_settings)) {
    Entry entry(table);
    if (std::ranges::any_of(entries_, [&](const Entry& other) { return other.setting.name == entry.setting.name; }))
      table.fail("name", "another setting has this name; give each its own");
    const std::vector<std::string> drawn =
        table.list("exercise", [&](std::string_view range) { return entry.draw(range, random()); });
    if (options.exercise && !drawn.empty()) entry.setting.value = drawn[random() % drawn.size()];
    entries_.push_back(std::move(entry));
  }
  for (const std::string& assignment : options.assignments) {
    try {
      const auto [index, value] = parse_assignment(assignment);
      entries_[index].setting.value = value;
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("--set {}: {}", printable(assignment), error.what()));
    }
  }
}

std::vector<Setting> SettingTable::settings() const {
  std::vector<Setting> all(entries_.size());
  std::ranges::transform(entries_, all.begin(), &Entry::setting);
  return all;
}

std::size_t SettingTable::index_of(std::string_view name) const {
  Names names(entries_.size());
  std::ranges::transform(entries_, names.begin(),
                         [](const Entry& entry) { return std::string_view(entry.setting.name); });
  const auto found = std::ranges::find(names, to_lower(trim(name)));
  if (found != names.end()) return found - names.begin();
  throw std::invalid_argument(fmt::format("this lesson has no setting \"{}\"; it has {}", printable(name),
                                          names.empty() ? "none" : joined(names)));
}

std::pair<std::size_t, std::string> SettingTable::parse_assignment(std::string_view assignment) const {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) throw std::invalid_argument("write it as NAME=VALUE, such as mtu=256");
  const std::size_t index = index_of(assignment.substr(0, equals));
  return {index, entries_[index].checked(assignment.substr(equals + 1))};
}

bool SettingTable::would_change(std::string_view assignment) const {
  const auto [index, value] = parse_assignment(assignment);
  return entries_[index].setting.value != value;
}

std::string SettingTable::filled_in(std::string_view text) const {
  std::string result;
  for (std::size_t dollar = text.find('$'); dollar != std::string_view::npos; dollar = text.find('$')) {
    result += text.substr(0, dollar);
    text.remove_prefix(dollar + 1);
    if (text.empty() || std::isalpha(static_cast<unsigned char>(text.front())) == 0) {
      result += '$';
      text.remove_prefix(text.starts_with('$') ? 1 : 0);
      continue;
    }
    const std::size_t length = std::ranges::find_if_not(text, is_in_setting_name) - text.begin();
    result += entries_[index_of(text.substr(0, length))].setting.value;
    text.remove_prefix(length);
  }
  return result.append(text);
}

void SettingTable::fill_in(toml::table& top, const std::string& file) const {
  std::vector<std::pair<std::string_view, toml::node*>> waiting;
  for (auto&& [key, node] : top)
    if (key != "setting") waiting.emplace_back(key.str(), &node);
  while (!waiting.empty()) {
    const auto [key, node] = waiting.back();
    waiting.pop_back();
    if (toml::table* table = node->as_table()) {
      for (auto&& [inner_key, inner] : *table) waiting.emplace_back(inner_key.str(), &inner);
    } else if (toml::array* array = node->as_array()) {
      for (toml::node& item : *array) waiting.emplace_back(key, &item);
    } else if (toml::value<std::string>* text = node->as_string()) {
      try {
        text->get() = filled_in(text->get());
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(fmt::format("{}: \"{}\": {}. For a dollar sign, write $$",
                                                settings::origin_of(node->source(), file), key, error.what()));
      }
    }
  }
}

}  // namespace uroce::lessons
