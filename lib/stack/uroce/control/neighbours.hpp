#pragma once

#include <map>
#include <optional>

#include <uroce/control/outbox.hpp>
#include <uroce/control/router.hpp>

namespace uroce::control {

/// A small IP host for a link that no kernel shares: it routes by subnet and gateway, asks and answers ARP and
/// neighbour discovery, and answers ping. It remembers only neighbours that it asked for, so a flood costs no memory.
class Neighbours : public Router {
 public:
  static constexpr std::size_t max_entries = 1 << 14;
  static constexpr Duration lifetime = std::chrono::seconds(10);

  Neighbours(Interface interface, std::uint16_t link, Outbox& outbox)
      : interface_(std::move(interface)), link_(link), outbox_(outbox) {}

  Route find(const IpAddress& destination, Time now) override;
  void on_frame(const wire::Ethernet& ethernet, Time now) override;

 private:
  struct Entry {
    std::optional<MacAddress> mac{};
    Time expires{};
    Time next_question{};
    Duration interval{};
  };

  const Subnet* subnet_of(const IpAddress& address) const;
  Route find_neighbour(const IpAddress& source, const IpAddress& neighbour, Time now);

  Interface interface_;
  std::uint16_t link_;
  Outbox& outbox_;
  std::map<IpAddress, Entry> entries_;
};

}  // namespace uroce::control
