#include <fmt/format.h>

#include <numeric>

#include <uroce/flows/seeded_random.hpp>

#include "keys.hpp"
#include "scenario.hpp"

namespace uroce::scenario {
namespace {

using settings::TableReader;
using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

enum class Pattern : std::uint8_t { pairs, incast, fan_out, permutation, all_to_all, random };

std::optional<Pattern> named_pattern(const TableReader& table) {
  const auto named =
      table.get("pattern", settings::choice({"pairs", "incast", "fan-out", "permutation", "all-to-all", "random"}));
  return named ? std::optional(static_cast<Pattern>(*named)) : std::nullopt;
}

Hosts hosts_between(std::uint32_t first, std::uint32_t last) {
  Hosts hosts(std::max(first, last) - std::min(first, last) + 1);
  std::iota(hosts.begin(), hosts.end(), std::min(first, last));
  if (first > last) std::ranges::reverse(hosts);
  return hosts;
}

std::optional<std::uint32_t> find_host(std::string_view name, const flows::Plan& plan) {
  const auto found = std::ranges::find(plan.hosts, name, &flows::PlannedHost::name);
  if (found != plan.hosts.end()) return found - plan.hosts.begin();
  if (name == "first") return 0;
  if (name == "last") return plan.hosts.size() - 1;
  return std::nullopt;
}

std::uint32_t host_named(std::string_view name, const flows::Plan& plan) {
  if (const auto host = find_host(name, plan)) return *host;
  std::vector<std::string_view> names;
  names.reserve(plan.hosts.size());
  for (const flows::PlannedHost& host : plan.hosts) names.push_back(host.name);
  throw std::invalid_argument(fmt::format("there is no host \"{}\"{}", name, settings::suggest(name, names)));
}

Hosts parse_hosts(std::string_view text, const flows::Plan& plan) {
  Hosts hosts;
  std::vector<bool> listed(plan.hosts.size());
  for (std::string_view item : split(text, ',')) {
    if (item == "all" && !find_host(item, plan)) item = "first..last";
    const std::size_t dots = item.find("..");
    const std::uint32_t first = host_named(trim(item.substr(0, dots)), plan);
    const std::uint32_t last = dots == std::string_view::npos ? first : host_named(trim(item.substr(dots + 2)), plan);
    for (const std::uint32_t host : hosts_between(first, last)) {
      if (listed[host])
        throw std::invalid_argument(
            fmt::format("{} is listed twice; for more flows, set \"copies\"", plan.hosts[host].name));
      listed[host] = true;
      hosts.push_back(host);
    }
  }
  return hosts;
}

Pairs each_to_each(const Hosts& sources, const Hosts& destinations) {
  Pairs pairs;
  // Each source starts with another destination, as an all-to-all does.
  for (std::size_t source = 0; source < sources.size(); ++source)
    for (std::size_t turn = 0; turn < destinations.size(); ++turn)
      if (const std::uint32_t destination = destinations[(source + turn) % destinations.size()];
          destination != sources[source])
        pairs.emplace_back(sources[source], destination);
  return pairs;
}

Pairs one_to_one(const TableReader& table, const Hosts& sources, const Hosts& destinations, const flows::Plan& plan) {
  if (sources.size() != destinations.size())
    table.fail("to", fmt::format("pairs need as many hosts here as in \"from\", and these are {} and {}; or set "
                                 "pattern = \"all-to-all\"",
                                 destinations.size(), sources.size()));
  Pairs pairs;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] == destinations[i])
      table.fail("to", fmt::format("{} would send to itself; name another host", plan.hosts[sources[i]].name));
    pairs.emplace_back(sources[i], destinations[i]);
  }
  return pairs;
}

/// A random permutation in which no host is paired with itself.
Hosts deranged(const Hosts& hosts, flows::SeededRandom random) {
  Hosts shuffled = hosts;
  do {
    for (std::size_t i = shuffled.size() - 1; i > 0; --i) std::swap(shuffled[i], shuffled[random.next() % (i + 1)]);
  } while (!std::ranges::equal(hosts, shuffled, std::not_equal_to{}));
  return shuffled;
}

Pattern choose_pattern(const TableReader& table, const std::optional<Hosts>& from, const std::optional<Hosts>& to) {
  if (const std::optional<Pattern> named = named_pattern(table)) return *named;
  if (to && to->size() == 1) return Pattern::incast;
  return from && from->size() == 1 ? Pattern::fan_out : Pattern::pairs;
}

/// No host of the plan is their destination, so each has itself as that.
Pairs to_outside_target(const TableReader& table, const Hosts& sources) {
  for (const std::string_view key : {"to", "hosts", "pattern"})
    if (table.has(key)) table.fail(key, R"(each host of "from" sends to the "target"; leave this out)");
  Pairs pairs;
  for (const std::uint32_t source : sources) pairs.emplace_back(source, source);
  return pairs;
}

Pairs read_pairs(const TableReader& table, const flows::Plan& plan) {
  const std::optional<Hosts> from = read_hosts(table, "from", plan);
  if (table.has("target")) return to_outside_target(table, from.value_or(hosts_between(0, plan.hosts.size() - 1)));
  const std::optional<Hosts> to = read_hosts(table, "to", plan);
  if (table.has("hosts") && from && to) table.fail("hosts", R"(leave it out, since "from" and "to" are both there)");
  const Hosts members = read_members(table, plan);

  const Pattern pattern = choose_pattern(table, from, to);
  if (pattern == Pattern::random) table.fail("pattern", "only a [[flow]] can be random; choose another");
  if (pattern == Pattern::all_to_all) {
    // Before the pairs take their memory.
    check_room(table, (from.value_or(members).size() - 1) * to.value_or(members).size(), plan);
    return each_to_each(from.value_or(members), to.value_or(members));
  }
  if (pattern == Pattern::incast || pattern == Pattern::fan_out) {
    const bool inward = pattern == Pattern::incast;
    const Hosts hub = (inward ? to : from).value_or(Hosts{members.front()});
    if (hub.size() != 1)
      table.fail(inward ? "to" : "from", "name one host for this pattern, or set pattern = \"all-to-all\"");
    return inward ? each_to_each(from.value_or(members), hub) : each_to_each(hub, to.value_or(members));
  }
  if (pattern == Pattern::permutation) {
    if (from || to) table.fail(from ? "from" : "to", "a permutation chooses this itself; list its hosts in \"hosts\"");
    return one_to_one(table, members, deranged(members, flows::SeededRandom(~plan.seed, plan.groups.size())), plan);
  }
  if (from && to) return one_to_one(table, *from, *to, plan);
  if (from || to) table.require_key(from ? "to" : "from", "\"h0..h3\"");
  if (members.size() % 2 != 0) table.fail("hosts", R"(pairs need an even number of hosts; or give "from" and "to")");
  const auto middle = members.begin() + members.size() / 2;
  return one_to_one(table, {members.begin(), middle}, {middle, members.end()}, plan);
}

}  // namespace

std::optional<Hosts> read_hosts(const TableReader& table, std::string_view key, const flows::Plan& plan) {
  return table.get_joined(key, [&](std::string_view text) { return parse_hosts(text, plan); });
}

Hosts read_members(const TableReader& table, const flows::Plan& plan) {
  Hosts members = read_hosts(table, "hosts", plan).value_or(hosts_between(0, plan.hosts.size() - 1));
  if (members.size() < 2) table.fail("hosts", "it takes two hosts or more");
  return members;
}

bool has_random_pattern(const TableReader& table) { return named_pattern(table) == Pattern::random; }

void check_room(const TableReader& table, std::size_t flows, const flows::Plan& plan) {
  if (plan.flows.size() + flows > max_flows)
    table.fail(table.has("copies") ? "copies" : "hosts",
               fmt::format("with these {} flows, the run has more than the limit of {}; use fewer hosts or copies",
                           flows, max_flows));
}

std::vector<flows::Flow> read_pattern(const TableReader& table, const flows::Plan& plan) {
  const Pairs pairs = read_pairs(table, plan);
  if (pairs.empty()) table.fail("to", "the host would send to itself; name another");
  const std::size_t copies = table.get("copies", settings::integer(1, max_flows)).value_or(1);
  check_room(table, pairs.size() * copies, plan);
  std::vector<flows::Flow> flows;
  for (const auto& [source, destination] : pairs)
    flows.insert(flows.end(), copies, {static_cast<std::uint32_t>(plan.groups.size()), source, destination});
  return flows;
}

}  // namespace uroce::scenario
