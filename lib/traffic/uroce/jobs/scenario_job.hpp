#pragma once

#include <deque>

#include <uroce/results/report.hpp>
#include <uroce/testbed/session.hpp>

#include "command.hpp"

namespace uroce::cli {

/// A scenario as the command line has it, and the runs that it takes: its own, each after its preflight if it has one.
class TrafficJob : Pinned {
 public:
  TrafficJob(const Arguments& arguments, bool simulated);

  const scenario::Scenario& scenario() const { return scenario_; }
  const testbed::Session& session() const { return session_; }
  /// For all hosts on this machine. Throws std::invalid_argument.
  void check_all_fit() const;

  testbed::Results simulate() const;
  results::Json report(testbed::Results results) const;

 private:
  scenario::Scenario scenario_;
  std::deque<scenario::Run> preflights_;
  testbed::Session session_;
};

}  // namespace uroce::cli
