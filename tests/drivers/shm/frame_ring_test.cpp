#include <gtest/gtest.h>
#include <poll.h>
#include <sys/stat.h>

#include <deque>

#include <uroce/shm/frame_ring.hpp>

#include "support/random.hpp"

namespace uroce::shm {
namespace {

class FrameRings : public testing::Test {
 protected:
  /// Sends up to `most` frames, each filled with a byte of its own, and returns how many there was room for.
  std::size_t send(std::size_t most, std::uint32_t size, bool packs = true) {
    FrameBurst burst(writer.reserve(), packs);
    while (burst.used() < most && burst.room() > 0) {
      std::memset(burst.next(), ++mark_, size);
      burst.commit(size);
      in_flight.emplace_back(size, mark_);
    }
    writer.send(burst.used());
    return burst.used();
  }

  /// The last call's frames must still be whole, because they were the reader's until now.
  void receive() {
    for (const Frame& frame : held_) {
      ASSERT_TRUE(std::ranges::equal(frame.bytes(), in_flight.front()));
      in_flight.pop_front();
    }
    held_ = reader.receive();
  }

  std::size_t resident_bytes() const {
    struct stat status{};
    fstat(memory.get(), &status);
    return status.st_blocks * 512;
  }

  bool has_rung() const {
    pollfd readable{reader.doorbell(), POLLIN, 0};
    return poll(&readable, 1, 0) == 1;
  }

  RingFiles files;
  RingWriter writer{files};
  FileDescriptor memory{dup(files.memory.get())};
  RingReader reader{std::move(files)};
  std::deque<std::vector<std::uint8_t>> in_flight;

 private:
  std::uint8_t mark_ = 0;
  std::span<const Frame> held_;
};

TEST_F(FrameRings, KeepEveryFrameWholeAndInOrder) {
  test::Random random(1);
  for (int phase = 0; phase < 60; ++phase) {
    const std::uint32_t sends_for_each_receive = random.pick({1U, 1U, 2U, 50U});
    const std::uint32_t most = random.pick({1U, 1U, 5U, 32U});
    for (int step = 0; step < 300; ++step) {
      send(random.between(1, most), random.pick<std::uint32_t>({60, 82, 120, 121, 1100, max_frame_bytes}),
           !random.one_in(4));
      if (random.one_in(sends_for_each_receive)) receive();
    }
    if (random.one_in(2)) continue;
    for (std::uint32_t polls = 0; polls < FrameRing::slots && !in_flight.empty(); ++polls) receive();
    ASSERT_TRUE(in_flight.empty());
  }
}

TEST_F(FrameRings, HoldTheirCapacityWhereverTheyStopped) {
  for (const std::uint32_t size : {82U, 1100U, std::uint32_t{max_frame_bytes}, 82U}) {
    std::size_t sent = 0;
    while (send(1, size) == 1) ++sent;
    EXPECT_EQ(sent, FrameRing::capacity);
    for (std::uint32_t polls = 0; polls < FrameRing::slots; ++polls) receive();
    EXPECT_TRUE(in_flight.empty());
  }
}

TEST_F(FrameRings, GiveAShortBurstOnlyWhenTheyAreEmpty) {
  for (int burst = 0; burst < 4; ++burst) send(20, 200);
  for (const std::size_t expected : {32, 32, 16, 0}) EXPECT_EQ(reader.receive().size(), expected);
}

TEST_F(FrameRings, TakeOnlyAsMuchMemoryAsIsInFlight) {
  for (int round = 0; round < 2000; ++round) {
    send(1, round % 2 == 0 ? 62 : 1100);
    receive();
    receive();
  }
  EXPECT_LE(resident_bytes(), FrameRing::bytes / 64);
}

TEST_F(FrameRings, RingOnceForEachWish) {
  send(1, 60);
  EXPECT_FALSE(has_rung());
  for (const bool looks_again : {false, true}) {
    reader.wish(Wake::for_any, looks_again);
    send(1, 60);
    EXPECT_TRUE(has_rung());
    EXPECT_TRUE(reader.silence_doorbell());
    send(1, 60);
    EXPECT_FALSE(has_rung());
  }
}

TEST_F(FrameRings, AWriterCannotPointOutsideThem) {
  test::Random random(2);
  const Mapping mapping(memory, FrameRing::bytes);
  auto& descriptors = reinterpret_cast<FrameRing::Header*>(mapping.data())->descriptors;
  send(1, 60);
  const std::uint8_t* const start = reader.receive().front().data - (descriptors[0].body.data() - mapping.data());
  // The reader may stop within a descriptor, so each round tries every position at which that may have begun.
  for (std::uint64_t position = 1; position < 20'000;) {
    std::span<const Frame> frames;
    for (std::uint64_t taken = 0; frames.empty() && taken < Link::max_burst; ++taken) {
      for (FrameRing::Descriptor& descriptor : std::span(descriptors).first(4)) {
        std::ranges::generate(descriptor.body, [&] { return random.one_in(2) ? 0xFF : random.any(); });
        descriptor.stamp = ((position - taken + 1) << 17) | (random.any() & 0x3FF);
      }
      frames = reader.receive();
    }
    ASSERT_FALSE(frames.empty());
    for (const Frame& frame : frames)
      ASSERT_TRUE(frame.data >= start && frame.data + frame.size <= start + FrameRing::bytes);
    position += frames.size();
  }
}

TEST_F(FrameRings, TellHowFarTheReaderHasComeEvenWhileNeverEmpty) {
  send(1, 64);
  EXPECT_EQ(writer.read_until(Time{1}), Time::min());
  receive();
  send(1, 64);
  EXPECT_EQ(writer.read_until(Time{2}), Time::min());  // the reader still holds the first
  receive();
  EXPECT_EQ(writer.read_until(Time{3}), Time{1});
  reader.give_back();
  EXPECT_EQ(writer.read_until(Time{4}), Time{4});
}

}  // namespace
}  // namespace uroce::shm
