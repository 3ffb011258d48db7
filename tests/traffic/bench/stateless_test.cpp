#include <gtest/gtest.h>

#include <uroce/link/simulated_link.hpp>
#include <uroce/stateless/message_source.hpp>

namespace uroce::stateless {
namespace {

TEST(Emitting, MeetsItsRateInCountedAndTimedRuns) {
  for (const double rate : {10e6, 650e6, 65e9}) {
    for (const bool counted : {true, false}) {
      const auto [near, far] = SimulatedLink::make_pair();
      engine::Engine engine({}, seeded_entropy(1));
      engine.add_link(*near, {{Subnet::parse("192.0.2.2/24")}});
      MessageSource source({.path = engine.path_to(IpAddress::parse("192.0.2.1"), far->mac()),
                            .first = {.opcode = wire::op::write_only},
                            .size = 10'000,
                            .path_mtu = 4096,
                            .count = counted ? 200U : 0});
      Emitter emitter(
          engine, source,
          {.payload_bits_per_second = rate, .duration = counted ? Duration::max() : from_seconds(16e6 / rate)});
      for (Time now{}; !emitter.finished();) {
        engine.receive(now);
        const Time due = emitter.step(now);
        now = std::max(now, std::min(due, engine.transmit(now)));
      }
      const Emitted& sent = emitter.emitted();
      EXPECT_NEAR(8 * static_cast<double>(sent.payload_bytes) / to_seconds(sent.elapsed) / rate, 1, 0.01) << rate;
    }
  }
}

TEST(Segmenting, GivesEachKindOfMessageItsFirstMiddleAndLast) {
  using namespace wire::op;
  const auto opcodes = [](std::uint8_t only) {
    const wire::Segments segments({.opcode = only}, 2049, 1024);
    std::vector<int> all(segments.count());
    for (std::uint32_t index = 0; index < segments.count(); ++index) all[index] = segments.headers(index).opcode;
    return all;
  };
  EXPECT_EQ(opcodes(send_only_immediate), (std::vector<int>{0x00, 0x01, 0x03}));
  EXPECT_EQ(opcodes(send_only_invalidate), (std::vector<int>{0x00, 0x01, 0x16}));
  EXPECT_EQ(opcodes(0x20 | write_only_immediate), (std::vector<int>{0x26, 0x27, 0x29}));
  EXPECT_EQ(opcodes(read_response_only), (std::vector<int>{0x0D, 0x0E, 0x0F}));
  EXPECT_EQ(opcodes(read_request), std::vector<int>{0x0C});
}

}  // namespace
}  // namespace uroce::stateless
