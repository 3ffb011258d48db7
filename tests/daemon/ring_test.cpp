#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include <uroce/daemon/byte_ring.hpp>
#include <uroce/daemon/event_ring.hpp>

namespace uroce::daemon {
namespace {

class EventRings : public ::testing::Test {
 protected:
  ~EventRings() override { std::filesystem::remove(path); }

  std::filesystem::path path = ::testing::TempDir() + "uroce-events-" + std::to_string(getpid());
};

TEST_F(EventRings, ARacingReaderGetsEachEventWholeOrCountsIt) {
  constexpr std::uint32_t total = 300'000;
  const EventRing ring(path, 1, 64);
  const EventRing mapped_again(path);
  EventReader reader(mapped_again);
  const std::jthread writer([&] {
    for (std::uint32_t i = 0; i < total; ++i) ring.publish(0, {.time_ns = i, .length = i, .immediate = i, .rkey = i});
  });
  for (std::uint64_t taken = 0; taken + reader.overruns() < total;) {
    const std::optional<ReceiveEvent> event = reader.next();
    if (!event) continue;
    ASSERT_EQ(event->time_ns, taken++ + reader.overruns());
    ASSERT_EQ(event->rkey, event->time_ns);
  }
}

TEST_F(EventRings, AReaderOutlivesARestartAndTellsOfOverruns) {
  std::optional<EventRing> ring(std::in_place, path, 2, 64);
  const EventRing mapped_again(path);
  EventReader reader(mapped_again);
  ring.emplace(path, 2, 64);
  for (std::uint32_t i = 0; i < 100; ++i) ring->publish(1, {.length = i});
  std::string lines;
  EXPECT_EQ(reader.append_json(lines, 1000), 32);
  EXPECT_TRUE(lines.starts_with("{\"overrun\":68}\n")) << lines;
}

TEST_F(EventRings, NoOtherFileIsReplaced) {
  std::ofstream(path) << "somebody's notes";
  EXPECT_THROW(EventRing(path, 1, 64), std::runtime_error);
  EXPECT_THROW(EventRing{path}, std::runtime_error);
  EXPECT_EQ(std::filesystem::file_size(path), 16);
}

TEST(ByteRings, RecordsWrapAndAFullRingSaysSo) {
  ByteRing ring(10);
  const std::vector<std::uint8_t> body{1, 2, 3, 4, 5, 6};
  for (std::uint8_t header = 0; header < 5; ++header) {
    ASSERT_TRUE(ring.has_room(10));
    ring.push(header, body);
    EXPECT_FALSE(ring.has_room(4));
    std::vector<std::uint8_t> taken;
    ring.take(taken);
    EXPECT_EQ(taken, (std::vector<std::uint8_t>{header, 1, 2, 3, 4, 5, 6}));
  }
}

}  // namespace
}  // namespace uroce::daemon
