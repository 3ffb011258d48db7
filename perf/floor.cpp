// The speed of light for software RoCE between two cores: a ring with no protocol, whose sender copies each payload in
// and computes its CRC, and whose receiver checks the CRC and copies the payload out. Speed targets are ratios to it.
//
//   floor stream|pingpong PAYLOAD_BYTES SECONDS [MESSAGE_BYTES]      prints one JSON object
#include <fmt/format.h>
#include <isa-l/crc.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <vector>

namespace {

/// IPv4, UDP, BTH and RETH.
constexpr std::size_t header_bytes = 56;
constexpr std::size_t max_payload_bytes = 4096;
constexpr std::size_t ring_slots = 512;
constexpr std::size_t burst = 32;
constexpr std::size_t huge_page_bytes = 2 << 20;
/// Two cache lines, because they are fetched in pairs.
constexpr std::size_t apart = 128;

constexpr std::size_t slot_bytes(std::size_t payload) {
  return (header_bytes + payload + sizeof(std::uint32_t) + 63) / 64 * 64;
}

/// One direction's shared memory.
class Channel {
 public:
  Channel() {
    madvise(slots_.get(), sizeof(Slots), MADV_HUGEPAGE);
    slots_->bytes.fill(0);
  }

  std::uint8_t* slots() const { return slots_->bytes.data(); }

  alignas(apart) std::atomic<std::uint64_t> written{0};
  alignas(apart) std::atomic<std::uint64_t> read{0};

 private:
  struct alignas(huge_page_bytes) Slots {
    std::array<std::uint8_t, ring_slots * slot_bytes(max_payload_bytes)> bytes;
  };

  alignas(apart) std::unique_ptr<Slots> slots_ = std::make_unique_for_overwrite<Slots>();
};

/// All that one core keeps to itself.
class alignas(apart) End {
 public:
  End(Channel& out, Channel& in, std::size_t payload, std::size_t message_bytes)
      : out_(out), in_(in), payload_(payload), message_mask_(message_bytes - 1) {}

  void send(std::size_t count) {
    while (sent_ + count > send_limit_) send_limit_ = out_.read.load(std::memory_order_acquire) + ring_slots;
    for (; count > 0; --count, ++sent_) {
      std::uint8_t* const packet = out_slots_ + sent_ % ring_slots * slot_bytes_;
      std::memcpy(packet + header_bytes, place_in_message(sent_), payload_);
      const std::uint32_t crc = crc_of(packet);
      std::memcpy(packet + header_bytes + payload_, &crc, sizeof crc);
    }
    out_.written.store(sent_, std::memory_order_release);
  }

  /// False when nothing has arrived.
  bool receive() {
    const std::uint64_t end = std::min(in_.written.load(std::memory_order_acquire), received_ + burst);
    if (received_ == end) return false;
    for (; received_ < end; ++received_) {
      const std::uint8_t* const packet = in_slots_ + received_ % ring_slots * slot_bytes_;
      const std::uint32_t crc = crc_of(packet);
      if (std::memcmp(packet + header_bytes + payload_, &crc, sizeof crc) != 0) std::abort();
      std::memcpy(place_in_message(received_), packet + header_bytes, payload_);
    }
    in_.read.store(received_, std::memory_order_release);
    return true;
  }

  std::uint64_t sent() const { return sent_; }

 private:
  std::uint32_t crc_of(const std::uint8_t* packet) const { return crc32_gzip_refl(0, packet, header_bytes + payload_); }
  std::uint8_t* place_in_message(std::uint64_t packet) { return &message_[packet * payload_ & message_mask_]; }

  Channel& out_;
  Channel& in_;
  std::uint8_t* out_slots_ = out_.slots();
  const std::uint8_t* in_slots_ = in_.slots();
  std::size_t payload_;
  std::size_t message_mask_;
  std::size_t slot_bytes_ = slot_bytes(payload_);
  std::uint64_t sent_ = 0;
  std::uint64_t send_limit_ = ring_slots;
  std::uint64_t received_ = 0;
  std::vector<std::uint8_t> message_ = std::vector<std::uint8_t>(message_mask_ + 1 + max_payload_bytes, 0xA5);
};

struct Settings {
  bool ping_pong = false;
  std::size_t payload = 0;
  double seconds = 0;
  /// Payloads come from, and go to, successive places in a message of this size.
  std::size_t message_bytes = 64 << 10;
};

template <typename Number>
bool parse_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end();
}

Settings parse_arguments(const std::vector<std::string_view>& arguments) {
  Settings settings;
  if (arguments.size() == 5 &&
      (!parse_number(arguments[4], settings.message_bytes) || !std::has_single_bit(settings.message_bytes)))
    throw std::invalid_argument("MESSAGE_BYTES must be a power of two");
  if (arguments.size() < 4 || arguments.size() > 5 || (arguments[1] != "stream" && arguments[1] != "pingpong") ||
      !parse_number(arguments[2], settings.payload) || settings.payload == 0 || settings.payload > max_payload_bytes ||
      !parse_number(arguments[3], settings.seconds) || !std::isfinite(settings.seconds) || settings.seconds <= 0)
    throw std::invalid_argument(
        "usage: floor stream|pingpong PAYLOAD_BYTES SECONDS [MESSAGE_BYTES], with 1 to 4096 bytes");
  settings.ping_pong = arguments[1] == "pingpong";
  return settings;
}

std::array<int, 2> first_two_cpus() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  if (cpus.size() < 2) throw std::runtime_error("it needs two CPUs, and may use only one; widen its affinity mask");
  return {cpus[0], cpus[1]};
}

void move_to(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  sched_setaffinity(0, sizeof only, &only);
}

/// Packets a second, or round trips a second.
double measure(const Settings& settings) {
  const std::array<int, 2> cpus = first_two_cpus();
  Channel requests;
  Channel replies;
  const std::jthread responder([&requests, &replies, settings, cpus](const std::stop_token& stop) {
    move_to(cpus[1]);
    End end(replies, requests, settings.payload, settings.message_bytes);
    while (!stop.stop_requested())
      if (end.receive() && settings.ping_pong) end.send(1);
  });

  move_to(cpus[0]);
  End end(requests, replies, settings.payload, settings.message_bytes);
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> elapsed{};
  for (; elapsed.count() < settings.seconds; elapsed = std::chrono::steady_clock::now() - start) {
    constexpr int sends_per_clock_reading = 64;
    for (int i = 0; i < sends_per_clock_reading; ++i) {
      end.send(settings.ping_pong ? 1 : burst);
      while (settings.ping_pong && !end.receive()) continue;
    }
  }
  return static_cast<double>(end.sent()) / elapsed.count();
}

}  // namespace

int main(int argc, char** argv) try {
  const Settings settings = parse_arguments({argv, argv + argc});
  const double rate = measure(settings);
  if (settings.ping_pong)
    fmt::print("{{\"one_way_us\": {:.3f}}}\n", 1e6 / rate / 2);
  else
    fmt::print("{{\"goodput_gbps\": {:.2f}, \"messages_per_second\": {:.0f}}}\n",
               rate * static_cast<double>(settings.payload) * 8 / 1e9, rate);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "floor: %s\n", error.what());
  return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
}
