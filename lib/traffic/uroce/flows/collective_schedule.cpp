#include "collective_schedule.hpp"

#include <algorithm>

namespace uroce::flows {
namespace {

using Kind = Collective::Kind;

std::uint32_t elements_of(const Collective& collective) { return collective.size / 4; }
bool scatters(const Collective& collective) {
  return collective.kind == Kind::all_reduce || collective.kind == Kind::reduce_scatter;
}
bool gathers(const Collective& collective) {
  return collective.kind == Kind::all_reduce || collective.kind == Kind::all_gather;
}
/// No rank's share is larger.
std::uint32_t largest_share(const Collective& collective) {
  return elements_of(collective) / collective.hosts.size() + 1;
}

/// The shares of `count` ranks, from `first`.
Range shares(const Collective& collective, std::uint32_t first, std::uint32_t count) {
  return {share_of(collective, first).begin, share_of(collective, first + count - 1).end};
}

std::vector<Step> ring_steps(const Collective& collective, std::uint32_t rank) {
  const std::uint32_t ranks = collective.hosts.size();
  const auto behind = [&](std::uint32_t places) { return (rank + 2 * ranks - places) % ranks; };
  const auto pass_on = [&](std::uint32_t places) {
    return Step{.send = {{(rank + 1) % ranks, share_of(collective, behind(places))}},
                .receive = {{behind(1), share_of(collective, behind(places + 1))}}};
  };
  std::vector<Step> steps;
  for (std::uint32_t step = 0; scatters(collective) && step + 1 < ranks; ++step)
    steps.emplace_back(pass_on(step + 1)).staged_at = step * largest_share(collective);
  for (std::uint32_t step = 0; gathers(collective) && step + 1 < ranks; ++step) steps.push_back(pass_on(step));
  return steps;
}

std::vector<Step> halving_doubling_steps(const Collective& collective, std::uint32_t rank) {
  const std::uint32_t ranks = collective.hosts.size();
  const auto half_of = [&](std::uint32_t owner, std::uint32_t distance) {
    return Step::Move{rank ^ distance, shares(collective, owner / distance * distance, distance)};
  };
  std::vector<Step> steps;
  for (std::uint32_t distance = ranks / 2; scatters(collective) && distance > 0; distance /= 2)
    steps.push_back(
        {half_of(rank ^ distance, distance), half_of(rank, distance), (distance - 1) * largest_share(collective)});
  for (std::uint32_t distance = 1; gathers(collective) && distance < ranks; distance *= 2)
    steps.push_back({half_of(rank, distance), half_of(rank ^ distance, distance)});
  return steps;
}

/// Down a chain, in slices, so that all its links work at once.
std::vector<Step> broadcast_steps(const Collective& collective, std::uint32_t rank) {
  const std::uint32_t elements = elements_of(collective);
  const std::uint32_t slice = std::max(elements / 1024, 16U << 10);
  std::vector<Step> steps;
  for (std::uint32_t begin = 0; begin < elements; begin += slice) {
    const Range range{begin, std::min(begin + slice, elements)};
    if (rank > 0) steps.push_back({.receive = {{rank - 1, range}}});
    if (rank + 1 < collective.hosts.size()) steps.push_back({.send = {{rank + 1, range}}});
  }
  return steps;
}

}  // namespace

std::vector<Step> steps_of(const Collective& collective, std::uint32_t rank) {
  if (collective.kind == Kind::broadcast) return broadcast_steps(collective, rank);
  return collective.algorithm == Collective::Algorithm::ring ? ring_steps(collective, rank)
                                                             : halving_doubling_steps(collective, rank);
}

std::vector<std::uint32_t> peers_of(const Collective& collective, std::uint32_t rank) {
  std::vector<std::uint32_t> peers;
  for (const Step& step : steps_of(collective, rank))
    if (step.send && std::ranges::find(peers, step.send->rank) == peers.end()) peers.push_back(step.send->rank);
  return peers;
}

Range share_of(const Collective& collective, std::uint32_t rank) {
  const auto start = [&](std::uint64_t of) -> std::uint32_t {
    return of * elements_of(collective) / collective.hosts.size();
  };
  return {start(rank), start(rank + 1)};
}

std::uint64_t staging_elements(const Collective& collective) {
  return scatters(collective) ? (collective.hosts.size() - 1) * largest_share(collective) : 0;
}

double bus_factor(const Collective& collective) {
  if (collective.kind == Kind::broadcast) return 1;
  const auto ranks = static_cast<double>(collective.hosts.size());
  return (collective.kind == Kind::all_reduce ? 2 : 1) * (ranks - 1) / ranks;
}

}  // namespace uroce::flows
