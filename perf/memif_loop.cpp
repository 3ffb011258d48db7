// The floor's work over DPDK memif: payloads are copied and checksummed at both ends, with no protocol. The gap between
// this and the floor is memif's own.
//
//   memif_loop stream|pingpong PAYLOAD_BYTES      prints one JSON object, after a run of 0.3 s
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <csignal>

#include <uroce/base/text.hpp>
#include <uroce/dpdk/port.hpp>
#include <uroce/dpdk/runtime.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t header_bytes = 54;
constexpr std::size_t buffer_bytes = 64 << 10;

class LoopEnd {
 public:
  LoopEnd(unsigned cpu, const std::string& name, std::size_t payload_bytes)
      : runtime_({.cpus = {cpu}}), link_(std::move(dpdk::open_memif(name, {}).front())), payload_bytes_(payload_bytes) {
    while (!link_->up()) {
      if (runtime_.now() > 10s) throw std::runtime_error("the other end did not come");
      link_->receive(runtime_.now());
    }
  }

  /// Returns packets, or round trips, a second.
  double send_for(Duration length, bool ping_pong) {
    const Time start = runtime_.now();
    Time now = start;
    std::uint64_t sent = 0;
    for (; now - start < length; now = runtime_.now()) {
      sent += send(ping_pong ? 1 : Link::max_burst, now);
      while (ping_pong && !receive(now))
        if (now = runtime_.now(); now - start > 10s) throw std::runtime_error("the other end does not answer");
    }
    return static_cast<double>(sent) / to_seconds(now - start);
  }

  void receive_until_ended(bool ping_pong) {
    for (Time now = runtime_.now(); now < 20s; now = runtime_.now())
      if (receive(now) && ping_pong) send(1, now);
  }

 private:
  std::size_t send(std::size_t most, Time now) {
    const std::size_t covered_bytes = header_bytes + payload_bytes_;
    std::span<Frame> frames = link_->reserve(now);
    frames = frames.first(std::min(most, frames.size()));
    for (Frame& frame : frames) {
      std::memcpy(frame.data + header_bytes, next_place(), payload_bytes_);
      store(frame.data + covered_bytes, crc32_gzip_refl(0, frame.data, covered_bytes));
      frame.size = covered_bytes + sizeof(std::uint32_t);
    }
    if (!frames.empty()) link_->send(frames.size(), now);
    return frames.size();
  }

  bool receive(Time now) {
    const std::size_t covered_bytes = header_bytes + payload_bytes_;
    const std::span<const Frame> frames = link_->receive(now);
    for (const Frame& frame : frames) {
      if (load<std::uint32_t>(frame.data + covered_bytes) != crc32_gzip_refl(0, frame.data, covered_bytes))
        throw std::runtime_error("a CRC is wrong");
      std::memcpy(next_place(), frame.data + header_bytes, payload_bytes_);
    }
    return !frames.empty();
  }

  std::uint8_t* next_place() { return &message_[packets_++ * payload_bytes_ % buffer_bytes]; }

  dpdk::Runtime runtime_;
  std::unique_ptr<Link> link_;
  std::size_t payload_bytes_;
  std::vector<std::uint8_t> message_ = std::vector<std::uint8_t>(buffer_bytes + payload_bytes_, 0xA5);
  std::uint64_t packets_ = 0;
};

}  // namespace
}  // namespace uroce

int main(int argc, char** argv) try {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  if (mode != "stream" && mode != "pingpong") throw std::invalid_argument("usage: memif_loop stream|pingpong BYTES");
  const bool ping_pong = mode == "pingpong";
  const std::size_t payload_bytes = uroce::check_range("the payload", std::stoul(argv[2]), 1, 4096);
  const std::vector<unsigned> cpus = uroce::host::allowed_cpus();
  const std::string name = fmt::format("loop-{}", getpid());
  const auto receive = [&] {
    uroce::LoopEnd(cpus.at(1), name, payload_bytes).receive_until_ended(ping_pong);
    return 1;
  };
  uroce::ChildProcess receiver(receive, {.parent_death_signal = SIGKILL});
  uroce::LoopEnd sender(cpus.at(0), name, payload_bytes);
  const double rate = sender.send_for(std::chrono::milliseconds(300), ping_pong);
  if (receiver.wait_for({})) throw std::runtime_error("the receiver failed");
  receiver.stop();
  if (ping_pong)
    fmt::print("{{\"one_way_us\": {:.3f}}}\n", 1e6 / rate / 2);
  else
    fmt::print("{{\"goodput_gbps\": {:.2f}, \"messages_per_second\": {:.0f}}}\n",
               rate * static_cast<double>(payload_bytes) * 8 / 1e9, rate);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "memif_loop: %s\n", failure.what());
  return 1;
}
