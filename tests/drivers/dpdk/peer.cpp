// One end of a DPDK link: dpdk_peer LINK CPU [EAL ARGUMENTS]. It answers each line of its input with its state as JSON,
// and exits at the input's end.
//
//   status | stream COUNT | send HEX | join MAC | reopen
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <vector>

#include <uroce/dpdk/runtime.hpp>
#include <uroce/host/open_link.hpp>
#include <uroce/wire/ethernet.hpp>

namespace uroce {
namespace {

constexpr MacAddress memif_mac{{0x02, 0, 0, 0, 0, 0x42}};

/// Numbered frames of every size, in runs of short ones and of long ones, whose every byte follows from the number.
class Stream {
 public:
  static constexpr std::uint16_t ether_type = 0x88B5;

  Stream() {
    for (std::size_t i = 0; i < pattern_.size(); ++i) pattern_[i] = i % period;
  }

  void ask_for(std::uint64_t count) { wanted_ = sent_ + count; }
  bool sending() const { return sent_ != wanted_; }

  void send(Link& link, Time now) {
    FrameBurst burst(link.reserve(now));
    for (; burst.room() > 0 && sending(); ++sent_) {
      const Bytes body = body_of(sent_, link);
      wire::write_ethernet(burst.next(), {MacAddress::broadcast(), link.mac(), {}, ether_type, {}});
      store(burst.next() + wire::ethernet_bytes, sent_);
      std::memcpy(burst.next() + wire::ethernet_bytes + sizeof sent_, body.data(), body.size());
      burst.commit(wire::ethernet_bytes + sizeof sent_ + body.size());
    }
    link.send(burst.used(), now);
  }

  void receive(Bytes payload, const Link& link) {
    const auto number = load<std::uint64_t>(payload.data());
    ++received_;
    if (!std::ranges::equal(payload.subspan(sizeof number), body_of(number, link))) ++corrupt_;
    if (number != expected_ && number != 0) ++gaps_;
    expected_ = number + 1;
  }

  std::string json_fields() const {
    return fmt::format(R"("sent": {}, "received": {}, "corrupt": {}, "gaps": {})", sent_, received_, corrupt_, gaps_);
  }

 private:
  static constexpr std::size_t period = 251;

  Bytes body_of(std::uint64_t number, const Link& link) const {
    const std::size_t longest = number / 1000 % 2 == 0 ? link.mtu() - sizeof number : 100;
    return Bytes(pattern_).subspan(number % period, longest - number * 37 % longest);
  }

  std::vector<std::uint8_t> pattern_ = std::vector<std::uint8_t>(max_frame_bytes + period);
  std::uint64_t wanted_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t expected_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t corrupt_ = 0;
  std::uint64_t gaps_ = 0;
};

class Peer {
 public:
  Peer(LinkSpec link, const dpdk::RuntimeSettings& settings)
      : runtime_(settings), spec_(std::move(link)), link_(open_link()) {}

  void run() {
    for (std::string line;;) {
      const bool busy = poll_link();
      pollfd input{STDIN_FILENO, POLLIN, 0};
      if (poll(&input, 1, busy ? 0 : 1) == 0) continue;
      if (!std::getline(std::cin, line)) return;
      obey(line);
      report();
    }
  }

 private:
  std::unique_ptr<Link> open_link() { return std::move(host::open_link(spec_, {.mac = memif_mac}).front()); }

  bool poll_link() {
    const Time now = runtime_.now();
    const std::span<const Frame> frames = link_->receive(now);
    for (const Frame& frame : frames) {
      wire::Ethernet ethernet;
      if (parse_ethernet(frame.bytes(), ethernet) && ethernet.type == Stream::ether_type)
        stream_.receive(ethernet.payload, *link_);
      else
        others_.push_back(fmt::format(R"("{:02x}")", fmt::join(frame.bytes(), "")));
    }
    if (stream_.sending()) stream_.send(*link_, now);
    return !frames.empty() || stream_.sending();
  }

  void obey(const std::string& line) {
    std::string command;
    std::string argument;
    std::istringstream(line) >> command >> argument;
    if (command == "stream") stream_.ask_for(std::stoull(argument));
    if (command == "send") send(argument);
    if (command == "join") link_->accept_multicast(MacAddress::parse(argument));
    if (command == "reopen") {
      link_.reset();
      link_ = open_link();
    }
  }

  void send(const std::string& hex) {
    FrameBurst burst(link_->reserve(runtime_.now()));
    if (burst.room() == 0 || hex.size() / 2 > max_frame_bytes) throw std::runtime_error("no room for the frame");
    for (std::size_t i = 0; i < hex.size() / 2; ++i) burst.next()[i] = std::stoi(hex.substr(2 * i, 2), nullptr, 16);
    burst.commit(hex.size() / 2);
    link_->send(1, runtime_.now());
  }

  void report() const {
    const LinkLosses losses = link_->losses();
    fmt::print(
        R"({{"up": {}, "mac": "{}", "mtu": {}, "missed": {}, "discarded": {}, "now": {}, {}, "frames": [{}]}}{})",
        link_->up(), link_->mac().to_string(), link_->mtu(), losses.rx_missed, losses.tx_discarded,
        runtime_.now().count(), stream_.json_fields(), fmt::join(others_, ", "), '\n');
    std::fflush(stdout);
  }

  dpdk::Runtime runtime_;
  LinkSpec spec_;
  std::unique_ptr<Link> link_;
  Stream stream_;
  std::vector<std::string> others_;
};

}  // namespace
}  // namespace uroce

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: dpdk_peer LINK CPU [EAL ARGUMENTS]");
  const uroce::dpdk::RuntimeSettings settings{{static_cast<unsigned>(std::stoul(argv[2]))}, {argv + 3, argv + argc}};
  uroce::Peer(uroce::LinkSpec::parse(argv[1]), settings).run();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
}
