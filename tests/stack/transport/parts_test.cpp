#include <unistd.h>

#include <uroce/memory/allocator.hpp>

#include "story.hpp"
#include "support/random.hpp"

namespace uroce::test {
namespace {

class Keys : public ::testing::Test {
 protected:
  memory::KeyEntry& add(const RegionOptions& options = {}) {
    return keys.add_region(domain, bytes, Access::full, options);
  }
  std::uint8_t* reach(std::uint32_t key, std::uint64_t address, std::uint64_t length) {
    return keys.remote(key, address, length, Access::remote_write, {domain, 2});
  }

  ByteVector bytes = ByteVector(100);
  memory::KeyTable keys{seeded_entropy(1)};
  memory::DomainId domain = keys.new_domain();
};

TEST_F(Keys, GrantExactlyTheirRangeEvenAtTheEndOfTheAddressSpace) {
  for (const std::uint64_t base : {std::uint64_t{0}, std::uint64_t{0x1000}, ~std::uint64_t{99}}) {
    const std::uint32_t key = add({.address = base}).key;
    EXPECT_EQ(reach(key, base, 100), bytes.data());
    EXPECT_EQ(reach(key, base + 99, 1), &bytes[99]);
    EXPECT_EQ(reach(key, base + 99, 2), nullptr);
    EXPECT_EQ(reach(key, base - 1, 2), nullptr);
    EXPECT_EQ(reach(key, base + 1, ~std::uint64_t{0}), nullptr);
  }
}

TEST_F(Keys, RefuseARegionThatMakesNoSense) {
  add({.key = 0x1234});
  EXPECT_THAT(refusal_of([&] { add({.key = 0x1234}); }), HasSubstr("0x1234 is in use"));
  EXPECT_THAT(refusal_of([&] { add({.address = ~std::uint64_t{98}}); }), HasSubstr("runs past the last address"));
  EXPECT_THAT(refusal_of([&] { keys.add_region(domain, bytes, Access::remote_write); }), HasSubstr("local write"));
  EXPECT_EQ(keys.size(), 1U);
}

TEST_F(Keys, StayWithARegionThatIsReregistered) {
  memory::KeyEntry& region = keys.add_region(domain, bytes, Access::none, {.key = 0x1234});
  EXPECT_THAT(refusal_of([&] { keys.change_region(region, domain, bytes, Access::full, {.key = 0x99}); }),
              HasSubstr("keeps its key"));
  EXPECT_EQ(region.access, Access::none);
  memory::KeyEntry& window = keys.add_window(domain, WindowType::type1);
  EXPECT_THAT(refusal_of([&] { keys.change_region(window, domain, bytes, Access::full, {}); }),
              HasSubstr("only a region"));

  const memory::DomainId other = keys.new_domain();
  keys.change_region(region, other, bytes, Access::full, {.address = 0});
  EXPECT_EQ(keys.remote(0x1234, 0, 8, Access::remote_write, {other}), bytes.data());
  EXPECT_EQ(keys.remote(0x1234, 0, 8, Access::remote_write, {domain}), nullptr);
}

TEST_F(Keys, AWindowOwnsAllItsLowBytesAndARegionDoesNot) {
  add({.key = 0x1234});
  EXPECT_EQ(add({.key = 0x1235}).key, 0x1235U);
  const std::uint32_t window = keys.add_window(domain, WindowType::type2).key;
  EXPECT_THAT(refusal_of([&] { add({.key = window ^ 1}); }), HasSubstr("in use"));
}

TEST_F(Keys, ComeFromTheEntropySourceAndAreNeverShared) {
  const std::array<std::uint32_t, 4> draws{0xABCDEF01, 0xABCDEF02, 7, 0x12345678};
  memory::KeyTable scripted([&, next = 0]() mutable { return draws.at(next++); });
  EXPECT_EQ(scripted.add_region(domain, bytes, Access::none).key, 0xABCDEF01U);
  EXPECT_EQ(scripted.add_region(domain, bytes, Access::none).key, 0x12345678U);
}

TEST_F(Keys, StayRightThroughGrowthAndRemoval) {
  std::vector<std::pair<memory::KeyEntry*, std::uint32_t>> made;
  for (std::uint64_t i = 0; i < 3000; ++i) {
    memory::KeyEntry& grant = add({.address = 100 * i});
    made.emplace_back(&grant, grant.key);
  }
  for (std::size_t i = 0; i < made.size(); i += 2) keys.remove(*made[i].first);
  for (std::size_t i = 0; i < made.size(); ++i)
    ASSERT_EQ(reach(made[i].second, 100 * i, 100), i % 2 == 0 ? nullptr : bytes.data());
  EXPECT_EQ(keys.size(), 1500U);
}

TEST(Allocators, GiveZeroedAlignedMemoryAndSayOnceWhenItIsNotOnHugepages) {
  std::vector<std::string> notes;
  HugepageAllocator allocator([&](std::string_view note) { notes.emplace_back(note); });
  bool fell_back = false;
  for (const std::size_t size : {0, 1, 5000, 100'000, 3'000'000}) {
    const Buffer buffer = allocator.allocate(size);
    ASSERT_EQ(buffer.size(), size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % getpagesize(), 0U);
    EXPECT_EQ(std::memcmp(buffer.data(), ByteVector(size + 1).data(), size), 0);
    fell_back |= size >= 100'000 && !buffer.on_hugepages();
  }
  EXPECT_THAT(notes, SizeIs(fell_back ? 1 : 0));
}

TEST(Allocators, RefuseWhatCannotBeHad) {
  int notes = 0;
  HugepageAllocator allocator(
      [&](std::string_view note) { notes += note.find("vm.nr_hugepages") != std::string_view::npos ? 1 : 0; });
  EXPECT_THROW(allocator.allocate(std::size_t{1} << 60), std::runtime_error);
  EXPECT_THROW(allocator.allocate(~std::size_t{0}), std::runtime_error);
  EXPECT_EQ(notes, 1);
}

struct Sleeper {
  engine::Timer<Sleeper> timer{this};
  Time due = never;
};

TEST(TimerWheel, FiresEachTimerOnceNeverEarlyAndWithinATick) {
  Random random(1);
  engine::TimerWheel<Sleeper> wheel;
  std::array<Sleeper, 50> sleepers;
  Time now = 1000h;
  int fired = 0;
  for (int step = 0; step < 20'000; ++step) {
    Sleeper& sleeper = sleepers[random.any() % sleepers.size()];
    const Time due = now + Duration((std::int64_t{random.any()} << 12) >> random.between(0, 44));
    wheel.schedule_by(sleeper.timer, due);
    sleeper.due = std::min(sleeper.due, due);

    const Time earliest = std::ranges::min_element(sleepers, {}, &Sleeper::due)->due;
    ASSERT_LE(wheel.next_due(), std::max(earliest, now) + 64ns);
    now = std::max(now, wheel.next_due()) + Duration(random.one_in(8) ? random.any() >> random.between(0, 31) : 0);
    wheel.expire(now, [&](Sleeper& woken) {
      EXPECT_LE(std::exchange(woken.due, never), now);
      ++fired;
    });
    ASSERT_GT(std::ranges::min_element(sleepers, {}, &Sleeper::due)->due, now - 64ns);
  }
  EXPECT_GT(fired, 5000);
}

TEST(TimerWheel, ForgetsADestroyedTimer) {
  engine::TimerWheel<Sleeper> wheel;
  wheel.schedule_by(std::make_unique<Sleeper>()->timer, 1ms);
  wheel.expire(1s, [](Sleeper&) { ADD_FAILURE(); });
  EXPECT_EQ(wheel.next_due(), never);
}

using Scheduler = Story;

TEST_F(Scheduler, ServesThoseWhoWaitedForBudgetFirstAndOnlyWhenThereIsSome) {
  Qp& other = add_qp(0x12);
  sent();  // takes both off the engine's own lists
  engine::Scheduler scheduler({.limit = 10});
  scheduler.budget().used = 10;
  scheduler.wait_for_budget(other);
  EXPECT_FALSE(scheduler.has_work());
  scheduler.make_ready(*qp);
  scheduler.make_ready(*qp);
  scheduler.budget().used = 9;
  EXPECT_EQ(scheduler.next(), &other);
  EXPECT_EQ(scheduler.next(), qp);
  EXPECT_EQ(scheduler.next(), nullptr);
}

TEST(Names, KeepInStepWithTheirEnumerations) {
  EXPECT_EQ(name_of(EventKind::communication_established), "COMM_EST");
  EXPECT_EQ(name_of(EventKind::srq_limit_reached), "SRQ_LIMIT_REACHED");
  EXPECT_THAT(describe(PostResult::bad_atomic_size), HasSubstr("8 bytes"));
  EXPECT_THAT(describe(PostResult::bad_target), HasSubstr("address handle"));
  EXPECT_THAT(describe(Status::window_bind_error), HasSubstr("MW_BIND_ERR"));
}

}  // namespace
}  // namespace uroce::test
