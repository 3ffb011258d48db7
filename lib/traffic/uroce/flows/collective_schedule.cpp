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
std::uint32_t largest_share(const Collective& collective) { return elements_of(collective) / collective.ranks + 1; }

/// The shares of `count` ranks, from `first`.
Range shares(const Collective& collective, std::uint32_t first, std::uint32_t count) {
  return {share_of(collective, first).begin, share_of(collective, first + count - 1).end};
}

std::vector<Step> ring_steps(const Collective& collective, std::uint32_t rank) {
  const std::uint32_t ranks = collective.ranks;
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
  const std::uint32_t ranks = collective.ranks;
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

/// Chains and trees pass the buffer on in slices, so that all their links work at once.
std::vector<Range> slices_of(const Collective& collective) {
  const std::uint32_t elements = elements_of(collective);
  const std::uint32_t slice = std::max(elements / 1024, 16U << 10);
  std::vector<Range> slices;
  for (std::uint32_t begin = 0; begin < elements; begin += slice)
    slices.push_back({begin, std::min(begin + slice, elements)});
  return slices;
}

std::vector<Step> chain_steps(const Collective& collective, std::uint32_t rank) {
  std::vector<Step> steps;
  for (const Range& range : slices_of(collective)) {
    if (rank > 0) steps.push_back({.receive = {{rank - 1, range}}});
    if (rank + 1 < collective.ranks) steps.push_back({.send = {{rank + 1, range}}});
  }
  return steps;
}

/// A binary tree with rank 0 at its root. Sums go up it, and the result comes down.
std::vector<Step> tree_steps(const Collective& collective, std::uint32_t rank) {
  const std::vector<Range> slices = slices_of(collective);
  const std::uint32_t parent = (rank - 1) / 2;
  const std::uint32_t children_end = std::min(2 * rank + 3, collective.ranks);
  const auto staged_at = [&](std::uint32_t child, Range range) {
    return child % 2 * elements_of(collective) + range.begin;
  };
  // A rank sends this many slices up before it waits for the first result, which has to cross each level twice.
  const std::size_t lead = scatters(collective) ? 4 * (std::bit_width(rank + 1) - 1) : 0;
  std::vector<Step> steps;
  for (std::size_t turn = 0; turn < slices.size() + lead; ++turn) {
    if (scatters(collective) && turn < slices.size()) {
      const Range up = slices[turn];
      for (std::uint32_t child = 2 * rank + 1; child < children_end; ++child)
        steps.push_back({.receive = {{child, up}}, .staged_at = staged_at(child, up)});
      if (rank > 0) steps.push_back({.send = {{parent, up}}, .staged_at = staged_at(rank, up)});
    }
    if (turn < lead) continue;
    const Range down = slices[turn - lead];
    if (rank > 0) steps.push_back({.receive = {{parent, down}}});
    for (std::uint32_t child = 2 * rank + 1; child < children_end; ++child) steps.push_back({.send = {{child, down}}});
  }
  return steps;
}

/// A rank sends to all others at once, starting with the next.
std::vector<Step> all_to_all_steps(const Collective& collective, std::uint32_t rank) {
  std::vector<Step> steps(2 * std::size_t{collective.ranks - 1});
  for (std::uint32_t distance = 1; distance < collective.ranks; ++distance) {
    const std::uint32_t peer = (rank + distance) % collective.ranks;
    steps[distance - 1] = {.send = {{peer, share_of(collective, peer)}}, .staged_at = staging_for(collective, rank)};
    steps[steps.size() - distance] = {.receive = {{peer, share_of(collective, rank)}}};
  }
  return steps;
}

}  // namespace

std::vector<Step> steps_of(const Collective& collective, std::uint32_t rank) {
  if (collective.kind == Kind::all_to_all) return all_to_all_steps(collective, rank);
  if (collective.algorithm == Collective::Algorithm::tree) return tree_steps(collective, rank);
  if (collective.kind == Kind::broadcast) return chain_steps(collective, rank);
  return collective.algorithm == Collective::Algorithm::ring ? ring_steps(collective, rank)
                                                             : halving_doubling_steps(collective, rank);
}

std::vector<std::uint32_t> peers_of(const Collective& collective, std::uint32_t rank) {
  std::vector<std::uint32_t> peers;
  std::vector<bool> is_listed(collective.ranks);
  for (const Step& step : steps_of(collective, rank))
    if (step.send && !is_listed[step.send->rank]) is_listed[peers.emplace_back(step.send->rank)] = true;
  return peers;
}

std::uint32_t staging_for(const Collective& collective, std::uint32_t sender) {
  return sender * largest_share(collective);
}

Range share_of(const Collective& collective, std::uint32_t rank) {
  const auto start = [&](std::uint64_t of) -> std::uint32_t { return of * elements_of(collective) / collective.ranks; };
  return {start(rank), start(rank + 1)};
}

std::uint64_t staging_elements(const Collective& collective) {
  if (collective.kind == Kind::all_to_all) return staging_for(collective, collective.ranks);
  if (scatters(collective) && collective.algorithm == Collective::Algorithm::tree)
    return 2 * std::uint64_t{elements_of(collective)};
  return scatters(collective) ? (collective.ranks - 1) * largest_share(collective) : 0;
}

double bus_factor(const Collective& collective) {
  if (collective.kind == Kind::broadcast) return 1;
  const auto ranks = static_cast<double>(collective.ranks);
  return (collective.kind == Kind::all_reduce ? 2 : 1) * (ranks - 1) / ranks;
}

}  // namespace uroce::flows
