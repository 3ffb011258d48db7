// The floor's work over DPDK memif: 4 KiB payloads are copied and checksummed at both ends, with no protocol. The gap
// between this and the floor is memif's own.
//
//   memif_loop      prints one JSON object, after a run of 0.3 s
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <unistd.h>

#include <csignal>

#include <uroce/dpdk/port.hpp>
#include <uroce/dpdk/runtime.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t header_bytes = 54;
constexpr std::size_t payload_bytes = 4096;
constexpr std::size_t covered_bytes = header_bytes + payload_bytes;
constexpr std::size_t payloads_in_message = 16;

class LoopEnd {
 public:
  LoopEnd(unsigned cpu, const std::string& name)
      : runtime_({.cpus = {cpu}}), link_(std::move(dpdk::open_memif(name, {}).front())) {
    while (!link_->up()) {
      if (runtime_.now() > 10s) throw std::runtime_error("the other end did not come");
      link_->receive(runtime_.now());
    }
  }

  double send_for(Duration length) {
    const Time start = runtime_.now();
    Time now = start;
    for (; now - start < length; now = runtime_.now()) {
      const std::span<Frame> frames = link_->reserve(now);
      for (Frame& frame : frames) {
        std::memcpy(frame.data + header_bytes, next_place(), payload_bytes);
        store(frame.data + covered_bytes, crc32_gzip_refl(0, frame.data, covered_bytes));
        frame.size = covered_bytes + sizeof(std::uint32_t);
      }
      if (!frames.empty()) link_->send(frames.size(), now);
    }
    return static_cast<double>(packets_ * payload_bytes * 8) / static_cast<double>((now - start).count());
  }

  void receive_until_ended() {
    for (Time now = runtime_.now(); now < 20s; now = runtime_.now()) {
      for (const Frame& frame : link_->receive(now)) {
        if (load<std::uint32_t>(frame.data + covered_bytes) != crc32_gzip_refl(0, frame.data, covered_bytes))
          throw std::runtime_error("a CRC is wrong");
        std::memcpy(next_place(), frame.data + header_bytes, payload_bytes);
      }
    }
  }

 private:
  std::uint8_t* next_place() { return &message_[packets_++ % payloads_in_message * payload_bytes]; }

  dpdk::Runtime runtime_;
  std::unique_ptr<Link> link_;
  std::vector<std::uint8_t> message_ = std::vector<std::uint8_t>(payloads_in_message * payload_bytes, 0xA5);
  std::uint64_t packets_ = 0;
};

}  // namespace
}  // namespace uroce

int main() try {
  const std::vector<unsigned> cpus = uroce::host::allowed_cpus();
  const std::string name = fmt::format("loop-{}", getpid());
  const auto receive = [&] {
    uroce::LoopEnd(cpus.at(1), name).receive_until_ended();
    return 1;
  };
  uroce::ChildProcess receiver(receive, {.parent_death_signal = SIGKILL});
  uroce::LoopEnd sender(cpus.at(0), name);
  const double gbps = sender.send_for(std::chrono::milliseconds(300));
  if (receiver.wait_for({})) throw std::runtime_error("the receiver failed");
  receiver.stop();
  fmt::print("{{\"goodput_gbps\": {:.2f}}}\n", gbps);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "memif_loop: %s\n", failure.what());
  return 1;
}
