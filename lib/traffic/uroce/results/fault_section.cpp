#include <fmt/format.h>

#include "sections.hpp"

namespace uroce::results {
namespace {

std::string after(Duration duration) {
  const double micro = microseconds(duration);
  return micro >= 1e3 ? fmt::format("after {:.4g} ms", micro / 1e3) : fmt::format("after {:.4g} µs", micro);
}

std::string reaction_to_mark(const FaultOutcome& outcome) {
  if (!outcome.cnp_after) return "no CNP came";
  std::string text = "a CNP " + after(*outcome.cnp_after);
  if (outcome.rate_before && outcome.rate_after)
    text += fmt::format("; the sender went from {:.4g} to {:.4g} Gb/s", *outcome.rate_before / 1e9,
                        *outcome.rate_after / 1e9);
  return text;
}

std::string reaction_to(const AimedFault& harm, const FaultOutcome& outcome) {
  if (!outcome.at) return "the packet never came, or not that often";
  if (harm.action == AimedFault::Action::mark) return reaction_to_mark(outcome);
  std::vector<std::string> steps;
  steps.push_back(outcome.asked_after
                      ? fmt::format("{} {}", FaultOutcome::request_names.at(static_cast<std::size_t>(outcome.asked_by)),
                                    after(*outcome.asked_after))
                      : "not asked for again");
  steps.push_back(outcome.resent_after ? fmt::format("resent {}, {}", after(*outcome.resent_after),
                                                     outcome.resent_packets > 1
                                                         ? fmt::format("with {} others", outcome.resent_packets - 1)
                                                         : "alone")
                                       : "not resent");
  if (outcome.acknowledged_after) steps.push_back("acknowledged " + after(*outcome.acknowledged_after));
  return fmt::format("{}", fmt::join(steps, "; "));
}

const FaultOutcome* outcome_of(std::uint32_t index, const MergedResults& run) {
  const std::optional<flows::HostResult>& host = run.result.hosts.at(run.plan.faults[index].host());
  if (!host) return nullptr;
  const auto found = std::ranges::find(host->faults, index, &std::pair<std::uint32_t, FaultOutcome>::first);
  return found != host->faults.end() ? &found->second : nullptr;
}

Json describe_fault(const flows::PlannedFault& fault, const FaultOutcome* known, const flows::Plan& plan) {
  static const FaultOutcome unknown;
  const FaultOutcome& outcome = known != nullptr ? *known : unknown;
  const auto time = [](const std::optional<Duration>& duration) {
    return duration ? Json(microseconds(*duration)) : Json();
  };
  const auto gbps = [](const std::optional<double>& rate) { return rate ? Json(rounded(*rate / 1e9)) : Json(); };
  Json entry;
  entry["flow"] = plan.groups[fault.flow.group].name;
  entry["source"] = plan.hosts[fault.flow.source].name;
  entry["destination"] = plan.destination_name(fault.flow);
  entry["made_by"] = plan.hosts[fault.host()].name;
  entry["qp"] = fault.qp_index + 1;
  entry["packet"] = fault.harm.packet;
  entry["transmission"] = fault.harm.transmission;
  entry["action"] = AimedFault::action_names.at(static_cast<std::size_t>(fault.harm.action));
  entry["applied"] = known != nullptr ? Json(outcome.at.has_value()) : Json();
  entry["psn"] = known != nullptr ? Json(outcome.psn) : Json();
  entry["at_us"] = time(outcome.at);
  entry["asked_by"] =
      outcome.asked_after ? Json(FaultOutcome::request_names.at(static_cast<std::size_t>(outcome.asked_by))) : Json();
  entry["asked_after_us"] = time(outcome.asked_after);
  entry["resent_after_us"] = time(outcome.resent_after);
  entry["resent_packets"] = outcome.at ? Json(outcome.resent_packets) : Json();
  entry["acknowledged_after_us"] = time(outcome.acknowledged_after);
  entry["cnp_after_us"] = time(outcome.cnp_after);
  entry["gbps_before"] = gbps(outcome.rate_before);
  entry["gbps_after"] = gbps(outcome.rate_after);
  entry["reaction"] = known != nullptr ? reaction_to(fault.harm, outcome) : "not known: its host gave no result";
  return entry;
}

}  // namespace

Json faults_section(const MergedResults& run) {
  Json faults = Json::array();
  for (std::uint32_t index = 0; index < run.plan.faults.size(); ++index)
    faults.push_back(describe_fault(run.plan.faults[index], outcome_of(index, run), run.plan));
  return faults;
}

}  // namespace uroce::results
