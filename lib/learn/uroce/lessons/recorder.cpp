#include "recorder.hpp"

#include <fmt/format.h>

#include <uroce/wire/pause.hpp>

namespace uroce::lessons {
namespace {

/// The simulator numbers the MAC addresses of hosts from 1, and those of switches' ports in a block of their own.
fabric::NodeId owner_of(const MacAddress& mac, const fabric::Topology& topology) {
  const std::uint32_t number = load_be16(&mac.bytes[4]);
  return mac.bytes[3] == 0 ? number - 1 : topology.node_at(number);
}

}  // namespace

void Recorder::watch(fabric::Network& network) {
  network_ = &network;
  const fabric::Topology& topology = network.topology();
  arrivals_.resize(topology.host_count);
  for (std::size_t index = 0; index < topology.cables.size(); ++index)
    network.watch(index,
                  [this, &cable = topology.cables[index]](Bytes frame, Time now) { on_cable(cable, frame, now); });
}

void Recorder::on_cable(const fabric::Cable& cable, Bytes frame, Time now) {
  const fabric::Topology& topology = network_->topology();
  wire::Ethernet ethernet;
  if (!wire::parse_ethernet(frame, ethernet)) return;
  const fabric::NodeId from = owner_of(ethernet.source, topology);
  fabric::NodeId to = std::ranges::min(cable.ends);
  if (wire::parse_pause(ethernet))
    to = cable.ends[cable.ends[0] == from ? 1 : 0];
  else if (!topology.is_host(to) || to == from)
    return;

  if (topology.is_host(to)) arrivals_[to].on_the_way.push_back(events_.size());
  Facts& facts = events_.emplace_back(reader_.read(frame, now)).facts;
  facts["from"] = word(topology.names.at(from));
  facts["to"] = word(topology.names.at(to));
  facts["lost"] = flag(false);
  facts["discarded"] = word("no");
}

void Recorder::on_received(fabric::NodeId host, Bytes frame) {
  Arrivals& arrivals = arrivals_[host];
  while (!arrivals.on_the_way.empty()) {
    const std::size_t index = arrivals.on_the_way.front();
    arrivals.on_the_way.pop_front();
    if (std::ranges::equal(events_[index].frame, frame)) {
      arrivals.just_received = index;
      return;
    }
    events_[index].facts["lost"] = flag(true);  // a link keeps order
  }
}

void Recorder::on_lost(fabric::NodeId host) {
  if (const auto index = arrivals_[host].just_received) events_[*index].facts["lost"] = flag(true);
}

void Recorder::on_discarded(fabric::NodeId host, const DropRecord& drop) {
  const auto index = std::exchange(arrivals_[host].just_received, std::nullopt);
  const Fact reason = word(name_of(drop.fault.reason));
  if (index && number_of(events_[*index].facts, "opcode") == drop.opcode &&
      number_of(events_[*index].facts, "qp") == drop.qp) {
    events_[*index].facts["discarded"] = reason;
    events_[*index].discard_reason = drop.fault.to_string();
  } else {
    add(host, "note", fmt::format("discards {}: {}", wire::opcode_name(drop.opcode), drop.fault.to_string()),
        {{"discarded", reason}});
  }
}

void Recorder::add(fabric::NodeId host, std::string_view kind, const std::string& text, Facts facts) {
  const std::string& name = network_->topology().names[host];
  facts["kind"] = word(kind);
  facts["host"] = word(name);
  facts["time"] = time_span(network_->now());
  events_.push_back({.time = network_->now(), .text = name + ' ' + text, .facts = std::move(facts)});
}

void Recorder::add_note(const std::string& text) {
  events_.push_back(
      {.time = network_->now(), .text = text, .facts = {{"kind", word("note")}, {"time", time_span(network_->now())}}});
}

}  // namespace uroce::lessons
