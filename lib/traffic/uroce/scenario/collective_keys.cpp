#include <fmt/format.h>

#include <set>

#include <uroce/flows/collective_schedule.hpp>

#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using flows::Collective;

void read_algorithm(const settings::TableReader& table, Collective& collective) {
  using enum Collective::Kind;
  using enum Collective::Algorithm;
  const auto names = settings::choice({Collective::algorithm_names.begin(), Collective::algorithm_names.end()});
  const auto named = table.get("algorithm", names);
  const Collective::Algorithm usual = collective.kind == all_to_all ? direct : ring;
  collective.algorithm = named ? static_cast<Collective::Algorithm>(*named) : usual;
  if ((collective.algorithm == direct) != (collective.kind == all_to_all))
    table.fail("algorithm", "an all-to-all is direct, and no other operation is; leave this out");
  if (collective.algorithm == tree && collective.kind != all_reduce && collective.kind != broadcast)
    table.fail("algorithm", "a tree does only an all-reduce or a broadcast; use \"ring\"");
  if (collective.algorithm != halving_doubling) return;
  if (collective.kind == broadcast)
    table.fail("algorithm", "a broadcast goes round a ring or down a tree; leave this out");
  if (!std::has_single_bit(collective.ranks))
    table.fail("algorithm",
               fmt::format("it needs a power of two of hosts, and there are {}; use \"ring\"", collective.ranks));
}

/// Each block of `ranks` × `stride` hosts makes `stride` communicators.
void read_communicators(const settings::TableReader& table, const flows::Plan& plan, Collective& collective) {
  const Hosts members = read_members(table, plan);
  const std::size_t stride = table.get("stride", settings::integer(1, members.size() / 2)).value_or(1);
  collective.ranks = table.get("ranks", settings::integer(2, members.size())).value_or(members.size() / stride);
  const std::size_t block = collective.ranks * stride;
  if (members.size() % block != 0)
    table.fail(table.has("ranks") ? "ranks" : "stride",
               fmt::format(R"("ranks" times "stride" is {}, which must divide the {} hosts)", block, members.size()));
  for (std::size_t start = 0; start < members.size(); start += block)
    for (std::size_t first = start; first < start + stride; ++first)
      for (std::size_t place = first; place < start + block; place += stride)
        collective.hosts.push_back(members[place]);
}

/// Only earlier tables can be named, so that nothing waits for itself.
std::uint32_t find_awaited(std::string_view name, const flows::Plan& plan, const Collective& waiting) {
  const auto found = std::ranges::find(plan.groups, name, &flows::Group::name);
  if (found == plan.groups.end() || found->kind != flows::Group::Kind::collective)
    throw std::invalid_argument(fmt::format("no enabled [[collective]] above this one is named \"{}\"", name));
  if (found->collective.iterations == 0)
    throw std::invalid_argument(fmt::format(R"("{}" never ends; give it "iterations")", name));
  const std::set<std::uint32_t> hosts(found->collective.hosts.begin(), found->collective.hosts.end());
  if (std::ranges::none_of(waiting.hosts, [&](std::uint32_t host) { return hosts.contains(host); }))
    throw std::invalid_argument(fmt::format(
        R"("{}" shares no host with this, and a host waits only for its own; put a collective between them)", name));
  return found - plan.groups.begin();
}

}  // namespace

settings::TableReader::Keys collective_keys(settings::TableReader::Keys others) {
  others.insert(others.end(), {"operation", "algorithm", "hosts", "ranks", "stride", "size", "iterations", "qps",
                               "compute", "after", "verify"});
  return others;
}

std::vector<flows::Flow> read_collective(const settings::TableReader& table, const flows::Plan& plan,
                                         flows::Group& group) {
  Collective& collective = group.collective;
  collective.kind = static_cast<Collective::Kind>(table.require(
      "operation", settings::choice({Collective::kind_names.begin(), Collective::kind_names.end()}), "\"all-reduce\""));
  read_communicators(table, plan, collective);
  read_algorithm(table, collective);
  collective.size = table.get("size", settings::size(4 * std::size_t{collective.ranks}, flows::Load::max_size))
                        .value_or(collective.size);
  if (collective.size % 4 != 0) table.fail("size", "the buffer holds 32-bit integers, so give a multiple of 4");
  collective.iterations = table.get("iterations", settings::integer(1, flows::Load::max_count)).value_or(0);
  collective.compute = table.get("compute", parse_time).value_or(Duration{});
  collective.after = table.list("after", [&](std::string_view name) { return find_awaited(name, plan, collective); });
  collective.verify = table.get("verify", settings::parse_flag);
  group.load.qps = table.get("qps", settings::integer(1, flows::Load::max_qps)).value_or(1);

  std::vector<flows::Flow> flows;
  for (std::size_t place = 0; place < collective.hosts.size(); ++place) {
    const std::uint32_t rank = place % collective.ranks;
    for (const std::uint32_t peer : flows::peers_of(collective, rank))
      flows.push_back({static_cast<std::uint32_t>(plan.groups.size()), collective.hosts[place],
                       collective.hosts[place - rank + peer]});
    check_room(table, flows.size(), plan);
  }
  return flows;
}

}  // namespace uroce::scenario
