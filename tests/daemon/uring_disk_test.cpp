#include <gtest/gtest.h>

#include <uroce/daemon/namespace_file.hpp>
#include <uroce/daemon/uring_disk.hpp>

namespace uroce::daemon {
namespace {

using nvme::DiskRequest;

/// Two lcores' disks, on one file.
class TwoDisks : public testing::Test {
 protected:
  TwoDisks() {
    const NamespaceConfig config{.file = testing::TempDir() + "disk-" + std::to_string(getpid()), .size = 4096};
    file = std::make_shared<NamespaceFile>(config, changes);
    file->provide(config, changes);
    space.storage = file;
  }

  DiskRequest write_of(std::uint8_t& byte) {
    return {.kind = DiskRequest::Kind::write,
            .state = DiskRequest::State::started,
            .space = &space,
            .length = 1,
            .data = &byte};
  }
  static void finish(UringDisk& disk, std::size_t count) {
    for (std::vector<DiskRequest*> ended; ended.size() < count;) disk.poll(ended);
  }
  std::uint8_t first_byte() const {
    std::uint8_t byte = 0xFF;
    EXPECT_EQ(pread(file->descriptor(), &byte, 1, 0), 1);
    return byte;
  }

  /// It removes the file.
  FileChanges changes;
  std::shared_ptr<NamespaceFile> file;
  nvme::Namespace space;
  UringDisk first;
  UringDisk second;
};

TEST_F(TwoDisks, AWriteOfAClosedQueueNeverReplacesALaterOne) {
  std::uint8_t older = 1;
  std::uint8_t newer = 2;
  DiskRequest stale = write_of(older);
  DiskRequest fresh = write_of(newer);
  first.start(stale);
  stale.state = DiskRequest::State::abandoned;
  first.abandon(stale);

  second.start(fresh);
  std::vector<DiskRequest*> ended;
  for (int turn = 0; turn < 10'000; ++turn) second.poll(ended);
  ASSERT_TRUE(ended.empty());
  finish(first, 1);
  EXPECT_EQ(first_byte(), 0);
  finish(second, 1);
  EXPECT_EQ(first_byte(), 2);
}

TEST_F(TwoDisks, NoFlushOrDurableWriteSucceedsBesideASyncThatFails) {
  std::uint8_t byte = 1;
  DiskRequest flush{.kind = DiskRequest::Kind::flush, .space = &space};
  DiskRequest durable = write_of(byte);
  durable.is_durable = true;
  ASSERT_TRUE(file->try_begin_sync());
  second.start(flush);
  second.start(durable);
  std::vector<DiskRequest*> ended;
  while (first_byte() != 1) second.poll(ended);
  ASSERT_TRUE(ended.empty());

  file->note_lost_writes();
  file->end_sync(true);
  finish(second, 2);
  EXPECT_EQ(flush.status, nvme::StatusCode::write_fault);
  EXPECT_EQ(durable.status, nvme::StatusCode::write_fault);
}

TEST_F(TwoDisks, AFileHasFailedOnlyWhileARequestIsStalled) {
  DiskRequest flush{.kind = DiskRequest::Kind::flush, .seconds = DiskRequest::stall_seconds, .space = &space};
  first.start(flush);
  first.note_stall(flush);
  EXPECT_NE(file->error().find("waiting for over 30 s"), std::string::npos);
  finish(first, 1);
  EXPECT_EQ(file->error(), "");
}

TEST_F(TwoDisks, ASyncServesOnlyThoseThatAskedBeforeItBegan) {
  const std::uint64_t early = file->sync_ticket();
  ASSERT_TRUE(file->try_begin_sync());
  const std::uint64_t late = file->sync_ticket();
  EXPECT_FALSE(file->try_begin_sync());
  EXPECT_FALSE(file->has_synced(early));
  file->end_sync(true);
  EXPECT_TRUE(file->has_synced(early));
  EXPECT_FALSE(file->has_synced(late));
}

}  // namespace
}  // namespace uroce::daemon
