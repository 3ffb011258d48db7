#include "variant_and_sweep_keys.hpp"

#include <fmt/format.h>

#include "values.hpp"

namespace uroce::scenario {
namespace {

[[noreturn]] void refuse_at(const std::string& origin, std::string_view cause) {
  throw std::invalid_argument(fmt::format("{}: {}", origin, cause));
}

Override varying(Override change) {
  const std::string_view table = split(change.key, '.').front();
  if (table == "variant" || table == "sweep" || table == "threshold")
    refuse_at(change.origin, fmt::format("\"{}\" is for all runs, and cannot vary; move it to the top level", table));
  return change;
}

}  // namespace

Variants::Variants(const toml::table& document, const std::string& file, std::vector<Override> given,
                   const ReadOptions& options)
    : given_(std::move(given)) {
  read_variants(document, file, options.variants);
  read_sweeps(document, file);
  for (const std::string_view sweep : options.sweeps) {
    const std::string origin = fmt::format("--sweep {}", sweep);
    const std::size_t equals = sweep.find('=');
    if (equals == std::string_view::npos) refuse_at(origin, "write it like flow.size=4k,64k");
    std::vector<Override> values;
    for (const std::string_view value : split(sweep.substr(equals + 1), ','))
      values.push_back(Override::typed(sweep.substr(0, equals), value, origin));
    sweep_over(values.front().key, values, origin);
  }
  for (const Override& change : given_)
    if (std::ranges::count(axes_, change.key, &Axis::key) != 0) sweep_over(change.key, {change}, change.origin);
  list_points();
}

void Variants::Axis::add(Choice choice) {
  if (choices.size() == max_runs) refuse_at(origin, fmt::format("this makes more than {} runs; split it", max_runs));
  if (std::ranges::count(choices, choice.label, &Choice::label) != 0)
    refuse_at(origin, fmt::format("\"{}\" is there twice; remove or rename one", choice.label));
  labels.push_back(choice.label);
  choices.push_back(std::move(choice));
}

void Variants::read_variants(const toml::table& document, const std::string& file,
                             const std::vector<std::string>& wanted) {
  Axis axis;
  if (const toml::node* variants = document.get("variant")) {
    axis.origin = settings::origin_of(variants->source(), file);
    if (!variants->is_array_of_tables())
      refuse_at(axis.origin, "write each \"variant\" as [[variant]], with double brackets");
    for (const toml::node& variant : *variants->as_array()) {
      Choice choice;
      axis.origin = settings::origin_of(variant.source(), file);
      for_each_setting(*variant.as_table(), [&](const std::string& key, const toml::node& value) {
        if (key == "name")
          choice.label = Override::of(key, value, file).shown;
        else
          choice.overrides.push_back(varying(Override::of(key, value, file)));
      });
      if (choice.label.empty() || choice.label.size() > max_name_bytes)
        refuse_at(axis.origin, fmt::format("[[variant]] needs a \"name\" of up to {} bytes", max_name_bytes));
      axis.add(std::move(choice));
    }
  }
  for (const std::string& name : wanted)
    if (std::ranges::count(axis.labels, name) == 0)
      refuse_at("--variant " + name, fmt::format("{} has no such variant{}", file,
                                                 settings::suggest(name, {axis.labels.begin(), axis.labels.end()})));
  if (!wanted.empty())
    std::erase_if(axis.choices, [&](const Choice& choice) { return std::ranges::count(wanted, choice.label) == 0; });
  if (!axis.choices.empty()) axes_.push_back(std::move(axis));
}

void Variants::read_sweeps(const toml::table& document, const std::string& file) {
  const toml::node* sweeps = document.get("sweep");
  if (sweeps == nullptr) return;
  if (!sweeps->is_table())
    refuse_at(settings::origin_of(sweeps->source(), file), "write \"sweep\" as [sweep], with single brackets");
  for_each_setting(*sweeps->as_table(), [&](const std::string& key, const toml::node& list) {
    const std::string origin = settings::origin_of(list.source(), file);
    if (!list.is_array() || list.as_array()->empty())
      refuse_at(origin, fmt::format("\"{}\" in [sweep]: give a list of values, as in [1, 2, 4]", key));
    std::vector<Override> values;
    for (const toml::node& value : *list.as_array()) values.push_back(Override::of(key, value, file));
    sweep_over(key, values, origin);
  });
}

void Variants::sweep_over(const std::string& key, const std::vector<Override>& values, const std::string& origin) {
  if (key.empty() || axes_.size() > 64) refuse_at(origin, "a sweep needs a key, and there may be 64 sweeps");
  auto axis = std::ranges::find(axes_, key, &Axis::key);
  if (axis == axes_.end()) axis = axes_.insert(axis, {key, origin});
  axis->origin = origin;
  axis->choices.clear();
  for (const Override& value : values) axis->add({fmt::format("{}={}", key, value.shown), {varying(value)}});
}

void Variants::list_points() {
  points_ = {{}};
  for (const Axis& axis : axes_) {
    if (points_.size() * axis.choices.size() > max_runs)
      refuse_at(axis.origin, fmt::format("this makes more than {} runs; sweep over fewer values", max_runs));
    std::vector<Point> longer;
    for (const Point& point : points_)
      for (const Choice& choice : axis.choices) longer.emplace_back(point).push_back(choice.label);
    points_ = std::move(longer);
  }
}

std::string Variants::name_of(const Point& point) { return fmt::format("{}", fmt::join(point, ", ")); }

std::vector<Override> Variants::overrides_at(const Point& point) const {
  std::vector<Override> overrides;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis)
    std::ranges::copy(std::ranges::find(axes_[axis].choices, point[axis], &Choice::label)->overrides,
                      std::back_inserter(overrides));
  std::ranges::copy(given_, std::back_inserter(overrides));
  return overrides;
}

Variants::Selection::value_type Variants::find_label(std::string_view label) const {
  std::vector<std::string_view> known;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (std::ranges::count(axes_[axis].labels, label) != 0) return {axis, std::string(label)};
    known.insert(known.end(), axes_[axis].labels.begin(), axes_[axis].labels.end());
  }
  throw std::invalid_argument(
      fmt::format("\"{}\" is neither a variant nor a sweep's KEY=VALUE{}", label, settings::suggest(label, known)));
}

}  // namespace uroce::scenario
