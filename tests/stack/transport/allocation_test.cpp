#include <gtest/gtest.h>

#include <cstdlib>

#include <uroce/link/delay_line.hpp>

#include "support/node.hpp"

namespace {
std::uint64_t allocations = 0;
std::uint64_t allocated_bytes = 0;

void count_allocation(std::size_t size) {
  ++allocations;
  allocated_bytes += size;
}
}  // namespace

#ifdef __SANITIZE_ADDRESS__
// ASan has its own operator new, whose checks are worth keeping. It calls this for every allocation.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t size) { count_allocation(size); }
#else
void* operator new(std::size_t size, std::align_val_t alignment) {
  count_allocation(size);
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(static_cast<std::size_t>(alignment), sizeof memory), size) != 0)
    throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size) { return operator new(size, std::align_val_t{alignof(std::max_align_t)}); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
#endif

namespace uroce::test {
namespace {

/// Hands each frame back to its sender's engine, with no heap use of its own, and loses or marks some.
class MirrorLink : public Link {
 public:
  MacAddress mac() const override { return ipv4_path().source_mac; }
  std::uint32_t mtu() const override { return 4200; }
  Time deadline() const override { return count_ > 0 ? Time{} : never; }

  std::span<Frame> reserve(Time /*now*/) override { return buffers_[side_].first(count_ == 0 ? max_burst : 0); }
  void send(std::size_t count, Time /*now*/) override { count_ = count; }

  std::span<const Frame> receive(Time /*now*/) override {
    const std::span<Frame> frames = buffers_[side_].first(std::exchange(count_, 0));
    side_ = 1 - side_;
    for (Frame& frame : frames) {
      if (++passed_ % 101 == 0) frame.size = 0;
      if (passed_ % 37 == 0) frame.data[wire::ethernet_bytes + 1] |= wire::ecn_congested << 4;
    }
    return frames;
  }

 private:
  std::array<StagingBuffers, 2> buffers_;
  std::size_t side_ = 0;
  std::size_t count_ = 0;
  std::uint64_t passed_ = 0;
};

TEST(Allocation, IsCounted) {
  const std::uint64_t before = allocations;
  const ByteVector bytes = pattern(100);
  EXPECT_EQ(allocations, before + 1);
}

TEST(Allocation, AnIdleQpWithTheShortestQueuesTakesUnder2KiB) {
  constexpr std::uint32_t count = 1000;
  MirrorLink link;
  Node node(link, ipv4_path());
  QpAttributes attributes = usual_attributes();
  attributes.max_dest_rd_atomic = 1;
  const std::uint64_t before = allocated_bytes;
  for (std::uint32_t number = 2; number < 2 + count; ++number)
    node.bring_up(node.create_qp(number, QpType::rc, {.send_depth = 1, .receive_depth = 1}), attributes);
  const std::uint64_t each = (allocated_bytes - before) / count;
  RecordProperty("bytes", static_cast<int>(each));
  EXPECT_GT(each, sizeof(Qp));
  EXPECT_LT(each, 2048U);
}

TEST(Allocation, NoneHappensPerPacketEvenUnderLossRnrAndCongestion) {
  Path path = ipv6_path();
  path.destination = path.source;
  path.destination_mac = path.source_mac;
  MirrorLink link;
  Node node(link, path);
  Region region(node.keys(), node.domain, 8192);
  const AddressHandle address(path);
  const auto make_looped = [&](std::uint32_t number, QpType type) {
    QpAttributes attributes = usual_attributes();
    attributes.path = path;
    attributes.dest_qp = number;
    Qp& qp = node.create_qp(number, type);
    node.bring_up(qp, attributes);
    return &qp;
  };
  const std::array qps{make_looped(2, QpType::rc), make_looped(3, QpType::uc), make_looped(4, QpType::ud)};

  std::uint64_t successes = 0;
  Time now{};
  const auto run_until_idle = [&] {
    for (Time next = now; next != never; next = node.engine.poll(now)) {
      now = std::max(now, next);
      for (Qp* qp : qps)
        if (node.counters().rnr_nak_retry_err > 0) qp->post(ReceiveRequest{.local = region.sge(0, 4096)});
      for (Completion done; node.cq->poll({&done, 1}) == 1;) successes += done.ok() && done.qp == 2 ? 1 : 0;
    }
  };

  const std::uint64_t before = allocations;
  for (int round = 0; round < 100; ++round) {
    using enum Opcode;
    for (Qp* qp : qps)  // each takes the operations that its type has
      for (const Opcode opcode : {send, write, write_with_immediate, read, fetch_add, atomic_write, flush})
        node.engine.post(*qp, {.opcode = opcode,
                               .local = region.sge(4096, opcode <= read ? 3000 : 8),
                               .remote = region.remote(),
                               .target = {&address, qp->number(), usual_qkey}});
    run_until_idle();
  }
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(successes, 100U * (7 + 2));
  EXPECT_GT(node.counters().retransmitted_packets, 0U);
  EXPECT_GT(node.counters().np_cnp_sent, 0U);
}

}  // namespace
}  // namespace uroce::test
