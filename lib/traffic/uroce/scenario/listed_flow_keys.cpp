#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include <uroce/flows/arrivals.hpp>

#include "keys.hpp"
#include "message_file.hpp"

namespace uroce::scenario {
namespace {

/// By source and destination.
using Listing = std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<flows::Arrival>>;

double parse_load(std::string_view text) {
  const double share = parse_probability(text);
  if (share < 1e-6) throw std::invalid_argument("give a share of the link above 0, such as \"60%\"");
  return share;
}

double link_rate_of(const settings::TableReader& table, std::uint32_t host, const Run& run) {
  if (run.engines[host].line_rate > 0) return run.engines[host].line_rate;
  if (!run.knows_fabric)
    table.fail("load",
               R"(it is a share of the link's rate; give that as "line_rate" in [endpoint], or describe the [fabric])");
  return run.topology.host_rate(host);
}

/// Draws the messages of all sources.
class MessageDraw {
 public:
  MessageDraw(const settings::TableReader& table, const flows::Group& group, const Run& run)
      : table_(table),
        group_(group),
        run_(run),
        share_(table.get("load", parse_load)),
        end_(std::min(group.load.end, run.plan.end)) {
    if (share_ && table.has("rate")) table.fail("rate", R"(give this or "load", and not both)");
    if (share_ && group.load.sizes.mean() == 0)
      table.fail("load", "it counts payload, and these messages have none; give a size above 0");
    if (group.load.count != 0) return;
    if (!share_ && group.load.rate == 0)
      table.fail("pattern", R"(say how much each source sends, with "load", "rate" or "count")");
    if (end_ == never)
      table.fail("duration", R"(these messages are drawn before the run, so give a "duration" or a "count")");
  }

  void add_source(std::uint32_t source, const Hosts& destinations) {
    if (destinations == Hosts{source}) return;
    flows::Load load = group_.load;
    if (share_) load.rate = *share_ * link_rate_of(table_, source, run_);
    flows::SeededRandom random(run_.plan.seed + run_.plan.groups.size() * fabric::max_hosts, source);
    flows::Arrivals arrivals(load, group_.start, {random.next(), 0});
    for (; arrivals.next().due < end_ && (load.count == 0 || arrivals.taken() < load.count); arrivals.take(1)) {
      std::uint32_t destination = source;
      while (destination == source) destination = destinations[random.next() % destinations.size()];
      listing[{source, destination}].push_back(arrivals.next());
      check_room(table_, listing.size(), run_.plan);
      if (run_.plan.messages.size() + ++drawn_ > max_listed_messages)
        table_.fail(
            "duration",
            fmt::format("the run has more than the limit of {} separate messages; shorten it, or make them larger",
                        max_listed_messages));
    }
  }

  Listing listing;

 private:
  const settings::TableReader& table_;
  const flows::Group& group_;
  const Run& run_;
  std::optional<double> share_;
  Time end_;
  std::size_t drawn_ = 0;
};

Listing draw_messages(const settings::TableReader& table, const flows::Group& group, const Run& run) {
  if (table.has("time_unit")) table.require_key("file", "\"flows.txt\"");
  MessageDraw draw(table, group, run);
  if (has_random_pattern(table)) {
    const Hosts members = read_members(table, run.plan);
    const Hosts destinations = read_hosts(table, "to", run.plan).value_or(members);
    for (const std::uint32_t source : read_hosts(table, "from", run.plan).value_or(members))
      draw.add_source(source, destinations);
  } else {
    std::map<std::uint32_t, Hosts> destinations;
    for (const flows::Flow& flow : read_pattern(table, run.plan)) destinations[flow.source].push_back(flow.destination);
    for (const auto& [source, own] : destinations) draw.add_source(source, own);
  }
  if (draw.listing.empty()) table.fail("duration", "no message falls due in this time; lengthen it, or raise the load");
  return std::move(draw.listing);
}

MessageFile read_message_file(const settings::TableReader& table, Run& run) {
  const auto unit = table.get("time_unit", [](std::string_view text) {
    return std::array{1.0, 1e-3, 1e-6, 1e-6, 1e-9, 1e-12}.at(
        settings::parse_choice(text, {"s", "ms", "us", "µs", "ns", "ps"}));
  });
  const auto read = [&](std::string_view name) {
    const std::string& path = run.message_files.emplace_back(table.path_of(name));
    return MessageFile::parse(settings::read_named_text(path, 512 << 20), path, unit);
  };
  return table.require("file", read, "\"flows.txt\"");
}

/// The file's first message is due at the group's start, since HPCC's usually begin at 2 s.
Listing list_file(const settings::TableReader& table, flows::Group& group, Run& run) {
  for (const std::string_view key : {"pattern", "from", "to", "hosts", "size", "size_file", "load", "rate", "count"})
    if (table.has(key)) table.fail(key, R"(the "file" says who sends what, and when; leave this out)");
  const MessageFile file = read_message_file(table, run);
  if (file.has_uncounted_rows)
    run.warnings.push_back(
        fmt::format("{}: the file has more rows than its first line counts; as in HPCC, only the "
                    "first {} are sent",
                    table.origin("file"), file.messages.size()));
  if (file.priority) group.connection.path.traffic_class = (8 * *file.priority + 2) << 2;

  std::unordered_map<std::string, std::uint32_t> by_name;
  for (const flows::PlannedHost& host : run.plan.hosts) by_name.emplace(host.name, by_name.size());
  const auto host_of = [&](std::uint32_t id) {
    const auto named = by_name.find(fmt::format("h{}", id));
    if (named == by_name.end() && (!run.topology.file.empty() || id >= run.plan.hosts.size()))
      table.fail("file",
                 fmt::format("it names host {}, which is none of the {} hosts; give the [fabric] that it is for", id,
                             run.plan.hosts.size()));
    return named != by_name.end() ? named->second : id;
  };
  using Message = MessageFile::Message;
  const Time first = std::ranges::min(file.messages, {}, &Message::start).start;
  const auto [smallest, largest] = std::ranges::minmax(file.messages, {}, &Message::size);
  group.load.sizes = flows::Sizes::between(smallest.size, largest.size);
  // Only the operations are drawn.
  flows::Arrivals operations(group.load, {}, {run.plan.seed, run.plan.groups.size()});
  Listing listing;
  for (const Message& message : file.messages) {
    const flows::Operation operation = operations.next().operation;
    operations.take(1);
    if (host_of(message.source) == host_of(message.destination))
      table.fail("file", "two of its IDs are one host; name the hosts h0, h1 and so on");
    if (const Time due = group.start + (message.start - first); due < group.load.end)
      listing[{host_of(message.source), host_of(message.destination)}].push_back({operation, message.size, due});
  }
  check_room(table, listing.size(), run.plan);
  return listing;
}

/// The most messages that fall due within `time` of each other.
std::size_t most_within(std::span<const flows::Arrival> messages, Duration time) {
  std::size_t most = 0;
  for (std::size_t first = 0, last = 0; last < messages.size(); ++last) {
    while (messages[last].due - messages[first].due > time) ++first;
    most = std::max(most, last - first + 1);
  }
  return most;
}

}  // namespace

bool lists_messages(const settings::TableReader& table) {
  return table.has("load") || table.has("file") || table.has("time_unit") || has_random_pattern(table);
}

std::vector<flows::Flow> read_listed_flows(const settings::TableReader& table, flows::Group& group, Run& run) {
  for (const std::string_view key : {"depth", "copies"})
    if (table.has(key))
      table.fail(key, R"(each of these messages has a QP to itself; leave this out, or set the most with "qps")");
  if (table.has("file") && group.load.uses(flows::Operation::atomic))
    table.fail("operation", R"(an atomic cannot have the sizes of a "file")");
  Listing listing = table.has("file") ? list_file(table, group, run) : draw_messages(table, group, run);
  flows::Plan& plan = run.plan;
  std::vector<flows::Flow> flows;
  std::map<std::uint32_t, std::size_t> peers;
  std::size_t most_at_once = 0;
  for (auto& [ends, messages] : listing) {
    std::ranges::stable_sort(messages, {}, &flows::Arrival::due);
    flows.push_back({.group = static_cast<std::uint32_t>(plan.groups.size()),
                     .source = ends.first,
                     .destination = ends.second,
                     .first_message = static_cast<std::uint32_t>(plan.messages.size()),
                     .message_count = static_cast<std::uint32_t>(messages.size()),
                     .largest = std::ranges::max(messages, {}, &flows::Arrival::size).size});
    plan.messages.insert(plan.messages.end(), messages.begin(), messages.end());
    ++peers[ends.first];
    most_at_once = std::max(most_at_once, most_within(messages, run.engines[ends.first].congestion.base_rtt));
  }
  flows::Load& load = group.load;
  load.is_listed = true;
  load.depth = 1;
  load.end = never;
  // Enough that a message hardly ever finds all busy, and few enough to connect quickly.
  if (!table.has("qps"))
    load.qps = std::clamp<std::size_t>(std::max(256 / peers.begin()->second, 2 * most_at_once), 8, 4096);
  return flows;
}

}  // namespace uroce::scenario
