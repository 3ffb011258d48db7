// TOML text as a topology and, after a NUL byte, frames for its hosts to send.
#include <uroce/fabric/network.hpp>
#include <uroce/fabric/sizing.hpp>
#include <uroce/fabric/topology_reader.hpp>

#include "fuzzer.hpp"

namespace uroce::fuzz {
namespace {

void run_fabric_for(fabric::Network& network, Duration duration) {
  const Time end = network.now() + duration;
  while (const std::optional<fabric::NodeId> host = network.advance(end))
    for (fabric::PacketQueue& rx_queue = network.rx_queue(*host); !rx_queue.empty();)
      network.pool().give_back(rx_queue.pop());
}

/// Each record is a host, a number of copies, a padding, a length and that many bytes.
void send_records(fabric::Network& network, Bytes records) {
  for (int count = 0; records.size() >= 4 && count < 64; ++count) {
    const Bytes head = records.subspan(4, std::min<std::size_t>(records[3], records.size() - 4));
    std::vector<std::uint8_t> frame(head.begin(), head.end());
    frame.resize(frame.size() + 17 * records[2]);
    for (int copy = 0; copy <= records[1] % 32; ++copy) network.send(records[0] % network.topology().host_count, frame);
    run_fabric_for(network, std::chrono::microseconds(records[1] / 32));
    records = records.subspan(4 + head.size());
  }
}

void check_fabric(std::string_view text, Bytes records) {
  fabric::Topology topology;
  try {
    topology = fabric::parse_topology(text);
  } catch (const std::invalid_argument& error) {
    require(std::string_view(error.what()).starts_with("topology:"), "an error names its line");
    return;
  }
  if (topology.cables.size() > 64) return;
  fabric::host_settings(topology, topology.host_rate(0), fabric::longest_round_trip(topology)).validate();
  fabric::Network network(topology, 1, fabric::Network::PausesObeyedBy::nic);
  network.start_cable_changes();
  send_records(network, records);
  run_fabric_for(network, std::chrono::milliseconds(1));
  // A cycle of credits can stay stuck in silence; a pause is repeated for as long as it holds.
  if (network.deadline() == never && topology.switches.mode != fabric::Mode::credit)
    require(network.totals().queued_bytes == 0, "no packet is forgotten in a queue");
}

}  // namespace
}  // namespace uroce::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::size_t text_size = std::find(data, data + size, 0) - data;
  uroce::fuzz::check_fabric({reinterpret_cast<const char*>(data), text_size},
                            uroce::Bytes(data, size).subspan(std::min(text_size + 1, size)));
  return 0;
}
