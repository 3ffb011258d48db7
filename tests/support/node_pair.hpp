#pragma once

#include <optional>
#include <stdexcept>

#include <uroce/link/impaired_link.hpp>
#include <uroce/link/simulated_link.hpp>

#include "node.hpp"

namespace uroce::test {

struct PairSettings {
  Path path = ipv4_path();
  EngineSettings engine{};
  CableSettings cable{};
  std::optional<Impairment> impairment{};
  /// With an impairment: sees the frames of both directions, from the first node's end.
  ImpairedLink::Aim aim{};
};

/// Two nodes on a simulated cable, and their clock.
class NodePair {
  Path path_;
  SimulatedLink::Pair links_;

 public:
  explicit NodePair(const PairSettings& settings = {})
      : path_(settings.path),
        links_(make_links(settings)),
        a(*links_.first, path_, settings.engine),
        b(*links_.second, reversed(path_), settings.engine) {}

  /// `of_a` are the first node's attributes; the second gets their mirror image.
  void connect(Qp& on_a, Qp& on_b, QpAttributes of_a = usual_attributes()) {
    of_a.path = path_;
    of_a.dest_qp = on_b.number();
    a.bring_up(on_a, of_a);
    QpAttributes of_b = of_a;
    of_b.path = reversed(path_);
    of_b.dest_qp = on_a.number();
    std::swap(of_b.send_psn, of_b.receive_psn);
    b.bring_up(on_b, of_b);
  }

  /// Polls both nodes, and returns when one of them next has something to do.
  Time poll() {
    const Time first = a.engine.poll(now);
    const Time second = b.engine.poll(now);
    return std::max(now, std::min({first, second, links_.first->deadline()}));
  }

  /// Runs until nothing is left to do, not even a timer.
  void settle() {
    const Time limit = now + std::chrono::minutes(1);
    for (Time next = poll(); next != never; next = poll()) {
      if (next > limit) throw std::runtime_error("the nodes are still busy after a simulated minute");
      now = next;
    }
  }

  Time now{};
  Node a;
  Node b;

 private:
  static SimulatedLink::Pair make_links(const PairSettings& settings) {
    SimulatedLink::Pair links = SimulatedLink::make_pair(settings.cable);
    if (settings.impairment)
      links.first = std::make_unique<ImpairedLink>(std::move(links.first), *settings.impairment, settings.aim);
    return links;
  }
};

}  // namespace uroce::test
