// Taking memory back from a NIC, through the real link and against models of three drivers.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mman.h>

#include <uroce/dpdk/dma_table.hpp>
#include <uroce/dpdk/runtime.hpp>
#include <uroce/dpdk/shared_port.hpp>

#include "model_queue.hpp"

namespace uroce::test {
namespace {

using Driver = ModelQueue::Driver;
using Octets = std::vector<std::uint8_t>;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::size_t page_bytes = 4096;
constexpr std::array driver_names{"mlx5", "virtio", "e1000"};

class ModelPort final : public dpdk::SharedPort {
 public:
  explicit ModelPort(Driver driver)
      : SharedPort(std::make_unique<dpdk::Device>(
                       dpdk::DeviceSettings{dpdk::Device::unique_name("net_null"), 1, 3 * ModelQueue::capacity}),
                   {}) {
    device().configure({.report_each_frame = driver == Driver::e1000});
    device().start();
    queue.emplace(device().port(), driver);
    identify(device().mac(), dpdk::max_link_mtu, true);
  }

  dpdk::Device& null_device() const { return device(); }

  std::optional<ModelQueue> queue;
  dpdk::DmaTable table{device(), dpdk::DmaTable::Mappings::shared, page_bytes};

 private:
  Status check(Time /*now*/) override { return {.up = true}; }
  dpdk::DmaTable* dma_table() override { return &table; }
};

/// A mapping of its own, filled with one value.
struct MappedPage : Pinned {
  explicit MappedPage(std::uint8_t value)
      : bytes(static_cast<std::uint8_t*>(
                  mmap(nullptr, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
              page_bytes) {
    std::ranges::fill(bytes, value);
  }
  ~MappedPage() { munmap(bytes.data(), bytes.size()); }

  MutableBytes bytes;
};

class Deregistration : public testing::TestWithParam<Driver> {
 protected:
  static void SetUpTestSuite() {
    static const dpdk::Runtime runtime({.cpus = {static_cast<unsigned>(sched_getcpu())}});
  }

  /// Sends numbered frames with this payload, as long as the link takes them.
  void send(Bytes payload, std::size_t count = 1) {
    for (; count > 0; --count) {
      FrameBurst burst(link_->reserve(now_));
      if (burst.room() == 0) return;
      burst.enable_zero_copy(link_->zero_copy_list());
      Octets frame(header_bytes + 4, static_cast<std::uint8_t>(given_.size()));
      std::ranges::copy(frame, burst.next());
      burst.add_zero_copy(payload, burst.next() + header_bytes);
      frame.insert(frame.begin() + header_bytes, payload.begin(), payload.end());
      burst.commit(frame.size());
      link_->send(burst.used(), now_);
      given_.push_back(frame);
    }
  }

  void poll_for(std::chrono::milliseconds time) {
    for (const Time end = now_ + time; now_ < end; now_ += std::chrono::milliseconds(1)) link_->receive(now_);
  }

  void expect_each_frame_sent_once_and_in_order() {
    std::vector<Octets> sent = nic_.wire;
    std::erase_if(sent, [&](const Octets& frame) {
      return load<MacAddress>(frame.data()) == link_->mac() && load<MacAddress>(&frame[6]) == link_->mac();
    });
    EXPECT_TRUE(sent == given_) << sent.size() << " of " << given_.size();
    EXPECT_EQ(link_->losses().tx_discarded, 0U);
  }

  static constexpr std::size_t header_bytes = 54;

  std::shared_ptr<ModelPort> port_ = std::make_shared<ModelPort>(GetParam());
  ModelQueue& nic_ = *port_->queue;  // NOLINT(bugprone-unchecked-optional-access)
  std::unique_ptr<Link> link_ = std::move(dpdk::SharedPort::make_links(port_).front());
  MappedPage page_{1};
  MappedPage other_page_{2};
  std::shared_ptr<void> region_ = link_->map_for_dma(page_.bytes);
  std::shared_ptr<void> other_region_ = link_->map_for_dma(other_page_.bytes);
  std::vector<Octets> given_;
  Time now_{};
};

TEST_P(Deregistration, MapsARegionOnceForAllPortsUnderVfioAndUntilTheLastHasLetGo) {
  dpdk::DmaTable second(port_->null_device(), dpdk::DmaTable::Mappings::shared, page_bytes);
  ASSERT_TRUE(second.acquire(page_.bytes));
  EXPECT_THAT(nic_.mappings, SizeIs(2));
  region_.reset();
  EXPECT_THAT(nic_.mappings, SizeIs(2));
  second.retire(page_.bytes);
  EXPECT_EQ(link_->map_for_dma(page_.bytes), nullptr);  // other pages may be at that address by now
  second.release(page_.bytes);
  EXPECT_THAT(nic_.mappings, SizeIs(1));
}

TEST_P(Deregistration, MapsARegionForEachConnectX) {
  dpdk::DmaTable second(port_->null_device(), dpdk::DmaTable::Mappings::own, page_bytes);
  ASSERT_TRUE(second.acquire(page_.bytes));
  EXPECT_THAT(nic_.mappings, SizeIs(3));
  second.retire(page_.bytes);
  second.release(page_.bytes);
  EXPECT_THAT(nic_.mappings, SizeIs(2));
  send(page_.bytes);
  expect_each_frame_sent_once_and_in_order();
}

TEST_P(Deregistration, UnmapsAtOnceOnAnIdleNicHoweverManyFramesItKept) {
  for (const std::size_t frames : {1, 10, 11, 12, 300}) {
    send(page_.bytes, frames);
    ASSERT_THAT(nic_.mappings, SizeIs(2));
    region_.reset();
    EXPECT_THAT(nic_.mappings, SizeIs(1)) << frames;
    region_ = link_->map_for_dma(page_.bytes);
  }
  expect_each_frame_sent_once_and_in_order();
}

TEST_P(Deregistration, SendsFewFillersAndNoneForMemoryThatWasNeverSent) {
  other_region_.reset();
  EXPECT_THAT(nic_.wire, IsEmpty());
  send(page_.bytes);
  region_.reset();
  const std::size_t of_others = GetParam() == Driver::virtio ? ModelQueue::capacity : 0;
  const std::size_t fillers = GetParam() == Driver::mlx5 ? 32 : of_others;
  EXPECT_THAT(nic_.wire, SizeIs(1 + fillers));
}

TEST_P(Deregistration, KeepsTheMappingWhileAPausedNicHasYetToReadIt) {
  nic_.set_paused(true);
  send(other_page_.bytes, 3);
  send(page_.bytes, 3);
  send(other_page_.bytes, 3);
  region_.reset();
  poll_for(std::chrono::milliseconds(50));
  EXPECT_THAT(nic_.mappings, SizeIs(2));
  // Other pages may have its address by now.
  EXPECT_EQ(link_->map_for_dma(page_.bytes), nullptr);

  nic_.set_paused(false);
  poll_for(std::chrono::milliseconds(200));
  EXPECT_THAT(nic_.mappings, SizeIs(1));
  EXPECT_NE(link_->map_for_dma(page_.bytes), nullptr);
  expect_each_frame_sent_once_and_in_order();
}

TEST_P(Deregistration, IsNotKeptWaitingByLaterTrafficFromOtherMemory) {
  nic_.set_paused(true);
  send(page_.bytes);
  region_.reset();
  nic_.set_paused(false);
  send(other_page_.bytes, 2 * ModelQueue::capacity);
  nic_.set_paused(true);
  send(other_page_.bytes);
  poll_for(std::chrono::milliseconds(1));
  EXPECT_THAT(nic_.mappings, SizeIs(1));
  nic_.set_paused(false);
}

TEST_P(Deregistration, CopiesTheFramesThatAFullQueueHasNotTaken) {
  nic_.set_paused(true);
  send(other_page_.bytes, ModelQueue::capacity);
  send(page_.bytes);
  ASSERT_THAT(given_, SizeIs(ModelQueue::capacity + 1));
  region_.reset();
  std::ranges::fill(page_.bytes, 0xEE);

  nic_.set_paused(false);
  poll_for(std::chrono::milliseconds(50));
  EXPECT_THAT(nic_.mappings, SizeIs(1));
  expect_each_frame_sent_once_and_in_order();
}

TEST_P(Deregistration, LeavesAMappingToTheLcoreThatStillSendsFromIt) {
  ASSERT_TRUE(port_->table.acquire(page_.bytes));
  send(page_.bytes);
  region_.reset();
  EXPECT_THAT(nic_.mappings, SizeIs(2));
  port_->table.retire(page_.bytes);
  port_->table.release(page_.bytes);
  EXPECT_THAT(nic_.mappings, SizeIs(1));
}

INSTANTIATE_TEST_SUITE_P(Drivers, Deregistration, testing::Values(Driver::mlx5, Driver::virtio, Driver::e1000),
                         [](const auto& driver) { return driver_names.at(driver.index); });

}  // namespace
}  // namespace uroce::test
