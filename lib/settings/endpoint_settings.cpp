#include "endpoint_settings.hpp"

#include <fmt/format.h>

#include <functional>

#include "table_reader.hpp"

namespace uroce::settings {
namespace {

/// Keys are applied in the order of their list, so that a preset comes before what changes it.
struct Key {
  std::string_view name;
  std::function<void(std::string_view text)> set;
};
using KeyList = std::vector<Key>;

template <typename Field, typename Parser>
Key key_for(std::string_view name, Field& field, Parser parse) {
  return {name, [&field, parse](std::string_view text) { field = static_cast<Field>(parse(text)); }};
}

/// "0.004", "0.4%" or "1/256".
double parse_share(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() != 2) return parse_probability(text);
  return static_cast<double>(parse_integer(parts[0])) / static_cast<double>(integer(1, UINT32_MAX)(parts[1]));
}

KeyList congestion_keys(EngineSettings& engine) {
  DcqcnSettings& dcqcn = engine.congestion.dcqcn;
  const auto use_preset = [&engine](std::string_view text) {
    const bool connectx = parse_choice(text, {"paper", "connectx"}) == 1;
    engine.congestion.dcqcn = connectx ? DcqcnSettings::connectx() : DcqcnSettings{};
    engine.cnp_interval = connectx ? std::chrono::microseconds(4) : EngineSettings{}.cnp_interval;
  };
  return {key_for("algorithm", engine.congestion.algorithm, choice({"none", "dcqcn"})),
          {"preset", use_preset},
          key_for("cnp_interval", engine.cnp_interval, parse_duration),
          key_for("cnp_dscp", engine.cnp_dscp, integer(0, 63)),
          key_for("cnp_priority", engine.cnp_priority, integer(0, 7)),
          key_for("gain", dcqcn.gain, parse_share),
          key_for("initial_alpha", dcqcn.initial_alpha, parse_share),
          key_for("alpha_period", dcqcn.alpha_period, parse_duration),
          key_for("periodic_alpha", dcqcn.periodic_alpha, parse_flag),
          key_for("cut", dcqcn.cut, parse_share),
          key_for("least_kept", dcqcn.least_kept, parse_share),
          key_for("min_rate", dcqcn.min_rate, parse_rate),
          key_for("cut_interval", dcqcn.cut_interval, parse_duration),
          key_for("clamp_target", dcqcn.clamp_target, parse_flag),
          key_for("increase_period", dcqcn.increase_period, parse_duration),
          key_for("increase_bytes", dcqcn.increase_bytes, parse_size),
          key_for("fast_recovery_steps", dcqcn.fast_recovery_steps, integer(0, 1000)),
          key_for("additive_increase", dcqcn.additive_increase, parse_rate),
          key_for("hyper_increase", dcqcn.hyper_increase, parse_rate)};
}

KeyList pfc_keys(PfcSettings& pfc) {
  return {key_for("priorities", pfc.priorities, parse_priorities),
          key_for("xoff", pfc.xoff, parse_size),
          key_for("xon", pfc.xon, parse_size),
          key_for("headroom", pfc.headroom, parse_size),
          key_for("watchdog", pfc.watchdog.detection, parse_watchdog),
          key_for("watchdog_recovery", pfc.watchdog.recovery, parse_duration)};
}

TableReader::Keys names_of(const KeyList& keys) {
  TableReader::Keys names;
  for (const Key& key : keys) names.push_back(key.name);
  return names;
}

/// `key_of_word` says which key an item without "=" is for. A key's values are joined by commas.
void apply_list(std::string_view text, const KeyList& keys, std::string_view (*key_of_word)(std::string_view)) {
  std::vector<std::vector<std::string_view>> values(keys.size());
  for (const std::string_view item : split(text, ',')) {
    const std::size_t equals = item.find('=');
    const std::string_view name = equals == std::string_view::npos ? key_of_word(item) : item.substr(0, equals);
    values[parse_choice(name, names_of(keys))].push_back(item.substr(equals + 1));
  }
  for (std::size_t index = 0; index < keys.size(); ++index) {
    try {
      if (!values[index].empty()) keys[index].set(fmt::format("{}", fmt::join(values[index], ",")));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: {}", keys[index].name, error.what()));
    }
  }
}

/// Lets `get` report where a value that `apply` refuses stands.
void apply_value(const TableReader& table, std::string_view name, const std::function<void(std::string_view)>& apply) {
  table.get_joined(name, [&](std::string_view text) {
    apply(text);
    return true;
  });
}

void apply_table(const TableReader& parent, std::string_view name, const KeyList& keys, const EngineSettings& engine) {
  const TableReader table = parent.table(name, names_of(keys));
  // Two of PFC's keys are only right or wrong together.
  for (const Key& key : keys)
    apply_value(table, key.name, [&](std::string_view text) {
      key.set(text);
      engine.congestion.validate();
    });
  try {
    engine.validate();
  } catch (const std::invalid_argument& error) {
    parent.fail(name, error.what());
  }
}

}  // namespace

void read_congestion(const TableReader& parent, EngineSettings& engine) {
  if (parent.has_table("congestion"))
    apply_table(parent, "congestion", congestion_keys(engine), engine);
  else
    apply_value(parent, "congestion", [&](std::string_view text) { parse_congestion(text, engine); });
}

void read_endpoint(const TableReader& parent, EngineSettings& engine) {
  read_congestion(parent, engine);
  if (parent.has_table("pfc"))
    apply_table(parent, "pfc", pfc_keys(engine.pfc), engine);
  else
    apply_value(parent, "pfc", [&](std::string_view text) { parse_pfc(text, engine); });
  engine.ets = parent.get_joined("ets", EtsSettings::parse).value_or(engine.ets);
  engine.line_rate = parent.get("line_rate", parse_line_rate).value_or(engine.line_rate);
}

void parse_congestion(std::string_view text, EngineSettings& engine) {
  engine.congestion.algorithm = CongestionSettings::Algorithm::dcqcn;
  apply_list(text, congestion_keys(engine), [](std::string_view word) -> std::string_view {
    return parse_choice(word, {"none", "dcqcn", "paper", "connectx"}) < 2 ? "algorithm" : "preset";
  });
  engine.validate();
}

void parse_pfc(std::string_view text, EngineSettings& engine) {
  apply_list(text, pfc_keys(engine.pfc), [](std::string_view) -> std::string_view { return "priorities"; });
  engine.validate();
}

double parse_line_rate(std::string_view text) {
  const double rate = parse_rate(text);
  if (rate < 1e6 || rate > 1e14) throw std::invalid_argument("give a rate from 1Mbps to 100Tbps");
  return rate;
}

Recovery parse_recovery(std::string_view text) {
  return static_cast<Recovery>(parse_choice(text, {"go-back-n", "selective"}));
}

Duration parse_watchdog(std::string_view text) {
  const std::string word = to_lower(trim(text));
  return word == "off" || word == "false" || word == "0" ? Duration{} : parse_duration(text);
}

}  // namespace uroce::settings
