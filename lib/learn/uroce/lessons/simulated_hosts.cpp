#include "simulated_hosts.hpp"

#include <fmt/format.h>

#include <uroce/congestion/dcqcn.hpp>
#include <uroce/engine/engine.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce::lessons {
namespace {

constexpr std::uint32_t queue_depth = 1024;
constexpr std::size_t quoted_bytes = 24;

std::string quotation(Bytes bytes) {
  std::string text;
  for (const std::uint8_t byte : bytes.first(std::min(bytes.size(), quoted_bytes)))
    text += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
  return fmt::format("\"{}{}\"", text, bytes.size() > quoted_bytes ? "..." : "");
}

PortSpace port_space_for(QpType type) {
  if (type == QpType::rc || type == QpType::mrc) return PortSpace::tcp;
  return type == QpType::uc ? PortSpace::ib : PortSpace::udp;
}

/// What a successful request brought, as text to follow its status.
std::string describe_result(const Action& action, const Completion& completion, Bytes bytes, bool is_datagram,
                            Facts& facts) {
  if (action.kind >= Action::Kind::fetch_add) {
    facts["original"] = decimal(load<std::uint64_t>(bytes.data()));
    return ", original value " + facts["original"].text;
  }
  const bool is_receive = action.kind == Action::Kind::receive;
  facts["bytes"] = decimal(is_receive ? completion.byte_length : action.size);
  if (!is_receive && action.kind != Action::Kind::read) return "";
  std::string text = ", " + counted(number_of(facts, "bytes"), "byte");
  if (completion.opcode == Opcode::receive_write_immediate) {
    text += " written";
  } else {
    const Bytes data = bytes.first(number_of(facts, "bytes")).subspan(is_datagram ? datagram_header_bytes : 0);
    facts["data"] = word(quotation(data));
    if (!data.empty()) text += ", " + facts["data"].text;
  }
  if (!completion.has_immediate) return text;
  facts["immediate"] = hexadecimal(completion.immediate);
  return text + ", immediate " + facts["immediate"].text;
}

}  // namespace

void fill(MutableBytes bytes, std::string_view text) {
  if (text.empty()) text = "abcdefghijklmnopqrstuvwxyz";
  for (std::size_t at = 0; at < bytes.size(); at += text.size())
    std::memcpy(&bytes[at], text.data(), std::min(text.size(), bytes.size() - at));
}

SimulatedHosts::SimulatedHosts(const Lesson& lesson, Recorder& recorder)
    : lesson_(lesson),
      recorder_(recorder),
      simulator_(lesson.topology,
                 {.seed = lesson.seed,
                  .configure = [&](fabric::NodeId host, EngineSettings& engine) { engine = lesson.engines[host]; },
                  .wrap_link =
                      [&](fabric::NodeId host, std::unique_ptr<Link> link) {
                        return std::make_unique<TapLink>(std::move(link),
                                                         [this, host](Bytes frame, Direction way, Time) {
                                                           if (way != Direction::received) return;
                                                           recorder_.on_received(host, frame);
                                                           tcp_.on_frame(host, frame);
                                                         });
                      }}) {
  recorder.watch(simulator_.network());
  simulator_.network().start_cable_changes();
  for (fabric::NodeId host = 0; host < simulator_.host_count(); ++host) {
    resources_.emplace_back(simulator_.host(host).device);
    simulator_.host(host).step = [this, host](Time now) {
      poll_host(host, now);
      return never;
    };
  }
  for (const RegionPlan& plan : lesson.regions) add_region(plan);
  for (const ConnectionPlan& plan : lesson.connections)
    for (const std::size_t side : {0, 1}) add_end(plan, side);
}

void SimulatedHosts::add_region(const RegionPlan& plan) {
  const HostResources& resources = resources_[plan.host];
  Region& region = regions_.emplace_back(Region{resources.domain.device().allocator().allocate(plan.size)});
  const MutableBytes bytes = region.memory.bytes().first(plan.size);
  if (!plan.data.empty()) fill(bytes, plan.data);
  if (plan.value) store(bytes.data(), *plan.value);
  region.last_seen.assign(bytes.begin(), bytes.end());
  region.remote = region.registration
                      .emplace(plan.in_other_domain ? resources.other_domain : resources.domain, bytes, plan.access,
                               RegionOptions{.address = plan.address})
                      .remote();
}

void SimulatedHosts::add_end(const ConnectionPlan& plan, std::size_t side) {
  const HostResources& resources = resources_[plan.hosts.at(side)];
  const QpOptions options{.type = plan.type,
                          .capacity = {.send_depth = queue_depth, .receive_depth = queue_depth},
                          .number = plan.qp_numbers.at(side)};
  End& end = ends_.emplace_back(End{plan, side, QueuePair(resources.domain, resources.cq, options)});
  if (side == 1)
    end.listener.emplace(resources.domain.device(), plan.listening_port,
                         ListenOptions{.space = port_space_for(plan.type)});
}

ConnectOptions SimulatedHosts::End::options() const {
  ConnectOptions own = plan.options;
  own.first_psn = plan.psns.at(1 - side);
  return own;
}

bool SimulatedHosts::is_busy() const {
  return unfinished_ != 0 || tcp_.is_busy() || simulator_.now() < waits_until_ ||
         std::ranges::any_of(
             ends_,
             [](const End& end) {
               return end.connection && (end.connection->state() == ConnectionState::connecting ||
                                         end.connection->state() == ConnectionState::closing);
             });
}

void SimulatedHosts::sample(std::vector<Facts>& samples) {
  const Facts common{{"kind", word("sample")}, {"time", time_span(simulator_.now())}};
  for (std::size_t index = 0; index < ends_.size(); index += 2) {
    const End& end = ends_[index];
    Facts& facts = samples.emplace_back(common);
    facts["connection"] = word(end.plan.name);
    facts["host"] = word(lesson_.topology.names[end.host()]);
    facts["rate"] = bit_rate(end.rate);
    facts["arrived"] = decimal(ends_[index + 1].qp.arrived_bytes());
    auto* const qp = simulator_.host(end.host()).device.engine().find_qp(end.qp.number());
    if (const auto* dcqcn = dynamic_cast<const congestion::Dcqcn*>(qp->rate_control()))
      facts["alpha"] = decimal(std::lround(100 * dcqcn->alpha_at(simulator_.now())));
  }
  std::uint64_t deepest = 0;
  for (fabric::PortId port = 0; port < lesson_.topology.port_count(); ++port)
    if (!lesson_.topology.is_host(lesson_.topology.node_at(port)))
      deepest = std::max(deepest, simulator_.network().statistics(port).queued_bytes);
  samples.emplace_back(common)["queue"] = decimal(deepest);
}

void SimulatedHosts::record_late_completions() {
  for (fabric::NodeId host = 0; host < resources_.size(); ++host)
    if (!resources_[host].cq.empty()) poll_host(host, simulator_.now());
}

void SimulatedHosts::poll_host(fabric::NodeId host, Time now) {
  HostResources& resources = resources_[host];
  if (std::erase_if(resources.coming_losses, [&](const FaultOutcome* outcome) { return outcome->at == now; }) != 0)
    recorder_.on_lost(host);
  while (const auto drop = resources.domain.device().take_drop())
    if (drop->fault.reason != Drop::not_roce) recorder_.on_discarded(host, *drop);
  recorder_.end_poll(host);
  for (Completion completion; resources.cq.poll({&completion, 1}) == 1;) record_completion(completion);
  for (End& end : ends_) {
    if (end.host() != host) continue;
    record_connection(end);
    record_rate(end);
  }
}

void SimulatedHosts::record_connection(End& end) {
  if (auto request = end.listener ? end.listener->poll() : std::nullopt; request && !end.connection)
    end.connection = std::move(*request).accept(end.qp, end.options());
  if (end.connection && !end.connection->error().empty() && !std::exchange(end.is_failure_recorded, true))
    record_event(end, "note", "has no connection: " + printable(end.connection->error()));
  if (end.qp.state() == end.state) return;
  const std::string_view before = name_of(std::exchange(end.state, end.qp.state()));
  record_event(end, "state", fmt::format("moves QP {:#x} from {} to {}", end.qp.number(), before, name_of(end.state)),
               {{"state", word(name_of(end.state))}});
}

void SimulatedHosts::record_rate(End& end) {
  const double line_rate = lesson_.topology.host_rate(end.host());
  const double rate = end.qp.congestion_rate() == 0 ? line_rate : end.qp.congestion_rate();
  const double before = std::exchange(end.rate, rate);
  if (before == 0 || before == rate) return;
  record_event(end, rate < before ? "rate_cut" : "rate_rise",
               fmt::format("{} its rate from {} to {}", rate < before ? "cuts" : "raises", bit_rate(before).text,
                           bit_rate(rate).text),
               {{"rate", bit_rate(rate)}});
}

void SimulatedHosts::record_completion(const Completion& completion) {
  const auto& [action, bytes, posted_at] = requests_.at(completion.id);
  if (action->kind != Action::Kind::receive) --unfinished_;
  const End& end = end_of(*action);
  const std::string_view explained = describe(completion.status);
  const std::string_view status = explained.substr(0, explained.find(':'));
  Facts facts{{"operation", word(Action::kind_names.at(static_cast<std::size_t>(action->kind)))},
              {"status", word(status)},
              {"elapsed", time_span(simulator_.now() - posted_at)}};
  const std::string result =
      completion.ok() ? describe_result(*action, completion, bytes,
                                        end.plan.type == QpType::ud && action->kind == Action::Kind::receive, facts)
                      : "";
  record_event(end, "completion", fmt::format("completes its {}: {}{}", operation_name(action->kind), status, result),
               std::move(facts));
}

void SimulatedHosts::record_event(const End& end, std::string_view kind, const std::string& text, Facts facts) {
  facts["connection"] = word(end.plan.name);
  facts["qp"] = hexadecimal(end.qp.number());
  recorder_.add(end.host(), kind, text, std::move(facts));
}

void SimulatedHosts::record_region(std::size_t region, Facts& totals) {
  const RegionPlan& plan = lesson_.regions[region];
  std::vector<std::uint8_t>& last_seen = regions_[region].last_seen;
  const Bytes bytes = regions_[region].memory.bytes().first(plan.size);
  const auto [first, unused] = std::ranges::mismatch(bytes, last_seen);
  std::size_t changed = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) changed += bytes[at] != last_seen[at] ? 1 : 0;
  totals["changed"] = decimal(changed);
  totals["value"] = decimal(load<std::uint64_t>(bytes.data()));

  std::string found = "nothing has changed";
  if (plan.value)
    found = "it holds " + totals["value"].text;
  else if (changed != 0)
    found = fmt::format("{} changed, from offset {}", counted(changed, "byte"), first - bytes.begin());
  recorder_.add(plan.host, "note", fmt::format("looks at \"{}\": {}", plan.name, found));
  last_seen.assign(bytes.begin(), bytes.end());
}

}  // namespace uroce::lessons
