#include "endpoint_settings.hpp"

#include <uroce/settings/key_list.hpp>

namespace uroce::settings {
namespace {

std::size_t parse_algorithm(std::string_view text) {
  return means_off(text) ? 0 : parse_choice(text, congestion::algorithm_names());
}

double parse_parameter(std::string_view text, congestion::Parameter::Unit unit) {
  using enum congestion::Parameter::Unit;
  if (unit == share) return parse_probability(text);
  if (unit == time) return to_seconds(parse_duration(text));
  return unit == rate ? parse_rate(text) : static_cast<double>(parse_integer(text));
}

KeyList congestion_keys(EngineSettings& engine) {
  DcqcnSettings& dcqcn = engine.congestion.dcqcn;
  const auto use_preset = [&engine](std::string_view text) {
    const bool connectx = parse_choice(text, {"paper", "connectx"}) == 1;
    engine.congestion.dcqcn = connectx ? DcqcnSettings::connectx() : DcqcnSettings{};
    engine.congestion.is_chosen = true;
    engine.cnp_interval = connectx ? std::chrono::microseconds(4) : EngineSettings{}.cnp_interval;
  };
  const auto choose = [&engine](std::string_view text) {
    engine.congestion.algorithm = static_cast<CongestionSettings::Algorithm>(parse_algorithm(text));
    engine.congestion.is_chosen = true;
  };
  KeyList keys{{"algorithm", choose},
               {"preset", use_preset},
               key_for("cnp_interval", engine.cnp_interval, parse_duration),
               key_for("cnp_dscp", engine.cnp_dscp, integer(0, 63)),
               key_for("cnp_priority", engine.cnp_priority, integer(0, 7)),
               key_for("gain", dcqcn.gain, parse_probability),
               key_for("initial_alpha", dcqcn.initial_alpha, parse_probability),
               key_for("alpha_period", dcqcn.alpha_period, parse_duration),
               key_for("periodic_alpha", dcqcn.periodic_alpha, parse_flag),
               key_for("cut", dcqcn.cut, parse_probability),
               key_for("least_kept", dcqcn.least_kept, parse_probability),
               key_for("min_rate", dcqcn.min_rate, parse_rate),
               key_for("cut_interval", dcqcn.cut_interval, parse_duration),
               key_for("clamp_target", dcqcn.clamp_target, parse_flag),
               key_for("increase_period", dcqcn.increase_period, parse_duration),
               key_for("increase_bytes", dcqcn.increase_bytes, parse_size),
               key_for("fast_recovery_steps", dcqcn.fast_recovery_steps, integer(0, 1000)),
               key_for("additive_increase", dcqcn.additive_increase, parse_rate),
               key_for("hyper_increase", dcqcn.hyper_increase, parse_rate),
               key_for("base_rtt", engine.congestion.base_rtt, parse_duration)};
  for (const congestion::Algorithm& algorithm : congestion::all_algorithms())
    for (const congestion::Parameter& parameter : algorithm.parameters)
      keys.push_back({parameter.name, [&engine, &parameter](std::string_view text) {
                        engine.congestion.set(parameter.name, parse_parameter(text, parameter.unit));
                      }});
  return keys;
}

KeyList pfc_keys(PfcSettings& pfc) {
  return {key_for("priorities", pfc.priorities, parse_priorities),
          key_for("xoff", pfc.xoff, parse_size),
          key_for("xon", pfc.xon, parse_size),
          key_for("headroom", pfc.headroom, parse_size),
          key_for("watchdog", pfc.watchdog.detection, parse_watchdog),
          key_for("watchdog_recovery", pfc.watchdog.recovery, parse_duration)};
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
    std::vector<std::string_view> words = congestion::algorithm_names();
    words.insert(words.end(), {"paper", "connectx"});
    return means_off(word) || parse_choice(word, words) < words.size() - 2 ? "algorithm" : "preset";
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

Duration parse_watchdog(std::string_view text) { return means_off(text) ? Duration{} : parse_duration(text); }

}  // namespace uroce::settings
