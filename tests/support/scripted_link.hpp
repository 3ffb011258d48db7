#pragma once

#include <deque>
#include <vector>

#include <uroce/link/delay_line.hpp>

namespace uroce::test {

/// A link whose other end is the test.
class ScriptedLink : public Link {
 public:
  MacAddress mac() const override { return address; }
  std::uint32_t mtu() const override { return ethernet_mtu; }
  std::uint64_t window_bytes() const override { return window; }
  void accept_multicast(const MulticastGroup& group) override { groups.push_back(group.mac); }

  std::span<const Frame> receive(Time /*now*/) override {
    std::size_t count = 0;
    for (; count < max_burst && !arriving.empty(); ++count, arriving.pop_front()) {
      lent_[count] = std::move(arriving.front());
      frames_[count] = {lent_[count].data(), static_cast<std::uint32_t>(lent_[count].size())};
    }
    return std::span(frames_).first(count);
  }

  std::span<Frame> reserve(Time /*now*/) override { return staging_.first(full ? 0 : max_burst); }

  void send(std::size_t count, Time /*now*/) override {
    for (const Frame& frame : staging_.first(count)) sent.emplace_back(frame.data, frame.data + frame.size);
    holds_frames = std::exchange(expects_more_, false);
  }
  std::size_t bursts_per_poll() const override { return bursts; }
  void expect_more() override { expects_more_ = true; }

  MacAddress address{{2, 0, 0, 0, 0, 1}};
  std::uint32_t ethernet_mtu = 4200;
  std::uint64_t window = 0;
  bool full = false;
  std::size_t bursts = 1;
  /// A link that gathers bursts would not have sent the last yet.
  bool holds_frames = false;
  std::deque<std::vector<std::uint8_t>> arriving;
  std::vector<std::vector<std::uint8_t>> sent;
  std::vector<MacAddress> groups;

 private:
  std::array<std::vector<std::uint8_t>, max_burst> lent_;
  std::array<Frame, max_burst> frames_;
  StagingBuffers staging_;
  bool expects_more_ = false;
};

}  // namespace uroce::test
