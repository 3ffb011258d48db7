// ibv_reg_dmabuf_mr on a real dma-buf. test_dma_buf.py runs this in the guest, which has /dev/udmabuf.
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/udmabuf.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <mutex>
#include <utility>

#include "client/verbs_rig.hpp"

namespace {

std::mutex sync_mutex;
/// "[r" begins an access for reading, and "w]" ends one for writing.
std::string sync_calls;
int sync_error = 0;

std::string take_sync_calls() {
  const std::scoped_lock lock(sync_mutex);
  return std::exchange(sync_calls, {});
}

void fail_next_sync_with(int error) {
  const std::scoped_lock lock(sync_mutex);
  sync_error = error;
}

}  // namespace

// The library's calls come here first, so that a test can see them, or fail them as another exporter would.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int ioctl(int file, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (request == DMA_BUF_IOCTL_SYNC) {
    const std::scoped_lock lock(sync_mutex);
    if (sync_error != 0) {
      errno = std::exchange(sync_error, 0);
      return -1;
    }
    const std::uint64_t flags = static_cast<dma_buf_sync*>(argument)->flags;
    const std::string direction = (flags & DMA_BUF_SYNC_RW) == DMA_BUF_SYNC_RW ? "w" : "r";
    sync_calls += (flags & DMA_BUF_SYNC_END) != 0 ? direction + "]" : "[" + direction;
  }
  return static_cast<int>(syscall(SYS_ioctl, file, request, argument));
}

namespace uroce::verbs_test {
namespace {

constexpr int dma_buf_rights = every_right & ~IBV_ACCESS_MW_BIND;
constexpr std::size_t buffer_bytes = 1 << 16;
constexpr std::uint64_t iova = 0x7000000008;

class DmaBufVerbs : public Verbs {
 protected:
  void SetUp() override {
    join(qp, make_qp(usual_qp()));
    ASSERT_EQ(ftruncate(pages, buffer_bytes), 0);
    ASSERT_EQ(fcntl(pages, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    udmabuf_create request{static_cast<std::uint32_t>(pages), UDMABUF_FLAGS_CLOEXEC, 0, buffer_bytes};
    buffer = ioctl(open("/dev/udmabuf", O_RDWR | O_CLOEXEC), UDMABUF_CREATE, &request);
    ASSERT_GE(buffer, 0);
    region = ibv_reg_dmabuf_mr(pd, 4104, 40000, iova, buffer, dma_buf_rights | IBV_ACCESS_RELAXED_ORDERING);
    ASSERT_NE(region, nullptr);
    take_sync_calls();
  }

  ibv_wc_status transfer(ibv_wr_opcode opcode, ibv_sge local, std::uint64_t address, std::uint32_t rkey) {
    ibv_send_wr wr = request(opcode);
    wr.sg_list = &local;
    wr.wr.rdma = {address, rkey};
    EXPECT_EQ(post(qp, wr), 0);
    return next_completion(cq).status;
  }

  /// Through the exporter's own file, and not through any mapping of uroce's.
  std::string exported(std::size_t offset, std::size_t length) const {
    std::string text(length, '?');
    EXPECT_EQ(pread(pages, text.data(), length, offset), static_cast<ssize_t>(length));
    return text;
  }

  int pages = memfd_create("pages", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  int buffer = -1;
  ibv_mr* region = nullptr;
  ibv_qp* qp = make_qp(usual_qp());
};

TEST_F(DmaBufVerbs, AWriteIsSyncedBeforeItCompletes) {
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(region->addr), 4104U);
  EXPECT_EQ(region->length, 40000U);
  close(buffer);
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, first_word, iova + 100, region->rkey), IBV_WC_SUCCESS);
  EXPECT_EQ(take_sync_calls(), "[ww]");
  EXPECT_EQ(exported(4204, 7), "payload");
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, first_word, iova + 39993, region->rkey), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(DmaBufVerbs, ASendIsReadInsideAnAccess) {
  ASSERT_EQ(pwrite(pages, "exporter", 8, 4104), 8);
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, {iova, 8, region->lkey}, address(64), mr->rkey), IBV_WC_SUCCESS);
  EXPECT_EQ(take_sync_calls(), "[rr]");
  EXPECT_STREQ(&memory[64], "exporter");
}

TEST_F(DmaBufVerbs, ALongReadGoesBetweenTwoRegionsOfOneBuffer) {
  std::string text(20000, '\0');
  for (std::size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i % 251);
  ASSERT_EQ(pwrite(pages, text.data(), text.size(), 4104), 20000);
  ibv_mr* second = ibv_reg_dmabuf_mr(pd, 45056, 20000, 0, buffer, IBV_ACCESS_LOCAL_WRITE);
  ASSERT_NE(second, nullptr);
  EXPECT_EQ(transfer(IBV_WR_RDMA_READ, {0, 20000, second->lkey}, iova, region->rkey), IBV_WC_SUCCESS);
  EXPECT_EQ(exported(45056, 20000), text);
  EXPECT_EQ(ibv_dereg_mr(second), 0);
}

TEST_F(DmaBufVerbs, OtherRegionsMakeNoSyncCall) {
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, first_word, address(64), mr->rkey), IBV_WC_SUCCESS);
  EXPECT_EQ(take_sync_calls(), "");
}

TEST_F(DmaBufVerbs, AnInterruptedSyncIsRepeatedAndAFailedOneRefusesTheRequest) {
  fail_next_sync_with(EINTR);
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, first_word, iova, region->rkey), IBV_WC_SUCCESS);
  fail_next_sync_with(EIO);
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, first_word, iova + 8, region->rkey), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(exported(4112, 8), std::string(8, '\0'));
}

TEST_F(DmaBufVerbs, RefusesWhatLinuxRefuses) {
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 8, 8, 0, buffer, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 0, 0, buffer, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 4096, buffer_bytes, 0, buffer, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 4096, SIZE_MAX, 0, buffer, 0)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 8, 0, buffer, IBV_ACCESS_MW_BIND)), EINVAL);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 8, 0, buffer, IBV_ACCESS_REMOTE_WRITE)), EINVAL);
  EXPECT_EQ(ibv_rereg_mr(region, IBV_REREG_MR_CHANGE_ACCESS, pd, nullptr, 0, 0), IBV_REREG_MR_ERR_INPUT);
}

TEST_F(DmaBufVerbs, RefusesABufferThatTheCpuCannotUse) {
  fail_next_sync_with(EPERM);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 8, 0, buffer, 0)), EOPNOTSUPP);
  // A descriptor that is only a path is of a dma-buf, and the kernel will not map it.
  const int unmappable = open(("/proc/self/fd/" + std::to_string(buffer)).c_str(), O_PATH | O_CLOEXEC);
  ASSERT_GE(unmappable, 0);
  EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 8, 0, unmappable, 0)), EOPNOTSUPP);
}

}  // namespace
}  // namespace uroce::verbs_test
