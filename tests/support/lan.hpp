#pragma once

#include <initializer_list>
#include <string_view>

#include <uroce/fabric/virtual_network.hpp>
#include <uroce/link/simulated_link.hpp>
#include <uroce/link/tap_link.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::test {

using FrameBytes = std::vector<std::uint8_t>;

inline IpAddress ip(std::string_view text) { return IpAddress::parse(text); }
/// A `Lan`'s hosts have these, from 1, in the order in which they were added.
inline MacAddress mac(std::uint8_t number) { return {{2, 0, 0, 0, 0, number}}; }

/// Lets `change` alter a RoCE frame's payload, and repairs the ICRC.
inline void tamper(FrameBytes& frame, const std::function<void(MutableBytes)>& change) {
  wire::Packet packet;
  if (wire::parse_frame(frame, packet)) return;
  change(MutableBytes(frame).subspan(packet.payload.data() - frame.data(), packet.payload.size()));
  store(frame.data() + (packet.covered.data() - frame.data()) + packet.covered.size(), htole32(packet.expected_icrc()));
}

/// Whole devices on one switch, in virtual time. A test sees every frame, and may lose, repeat, change or forge it.
class Lan : public fabric::VirtualNetwork {
 public:
  static constexpr Duration delay = std::chrono::microseconds(1);

  explicit Lan(std::size_t frames_in_flight = 1 << 12) : frames_in_flight_(frames_in_flight) {}

  Node& add_host(std::initializer_list<std::string_view> subnets, control::Interface interface = {.mtu = 4200}) {
    for (const std::string_view subnet : subnets) interface.subnets.push_back(Subnet::parse(subnet));
    const auto& inbound = ports_.emplace_back(std::make_shared<DelayLine>(frames_in_flight_));
    // The cable paces its sender and leads nowhere: the switch takes its frames from the tap.
    auto cable = std::make_unique<SimulatedLink>(CableSettings{.mtu = interface.mtu}, mac(ports_.size()), inbound,
                                                 std::make_shared<DelayLine>(0));
    const auto tap = [this](Bytes frame, Direction direction, Time) {
      if (direction == Direction::sent) carry({frame.begin(), frame.end()});
    };
    return add(std::make_unique<TapLink>(std::move(cable), tap), interface);
  }

  /// Delivers a frame by its MAC addresses, without asking `fate`.
  void inject(Bytes frame) {
    const auto to = load<MacAddress>(frame.data());
    for (std::size_t port = 0; port < ports_.size(); ++port) {
      const bool is_wanted = to.is_multicast() ? load<MacAddress>(&frame[6]) != mac(port + 1) : to == mac(port + 1);
      if (is_wanted && ports_[port]->room() > 0) ports_[port]->push(frame, now() + delay);
    }
  }

  /// Sees each frame that a host sends, and returns how many copies of it arrive.
  std::function<int(FrameBytes&)> fate = [](FrameBytes&) { return 1; };

 private:
  void carry(FrameBytes frame) {
    for (int copies = fate(frame); copies > 0; --copies) inject(frame);
  }

  std::size_t frames_in_flight_;
  std::vector<std::shared_ptr<DelayLine>> ports_;
};

}  // namespace uroce::test
