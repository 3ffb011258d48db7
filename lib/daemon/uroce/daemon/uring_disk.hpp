#pragma once

#include <uroce/nvme/disk.hpp>

struct io_uring;  // NOLINT(readability-identifier-naming)

namespace uroce::daemon {

/// One lcore's I/O on namespaces' files, through io_uring. The kernel copies what is in the page cache during the call,
/// and leaves whatever would wait to its own threads.
class UringDisk final : public nvme::Disk {
 public:
  /// Throws std::runtime_error if this process may not use io_uring.
  static void check_available();

  UringDisk();
  ~UringDisk() override;

  void start(nvme::DiskRequest& request) override;
  void abandon(const nvme::DiskRequest& request) override;
  void note_stall(const nvme::DiskRequest& request) override;
  void poll(std::vector<nvme::DiskRequest*>& ended) override;
  /// Blocks until the kernel has finished with every request. They are not returned.
  void wait_until_idle();

 private:
  /// A request may take several operations.
  enum class Step : std::uint8_t { main, write_zeros, sync };
  struct Operation {
    nvme::DiskRequest* request;
    Step step;
    /// For a sync: see `NamespaceFile::sync_ticket`.
    std::uint64_t ticket = 0;
  };

  bool open_ring();
  void queue_sync(nvme::DiskRequest& request);
  /// False if it must go on waiting.
  bool try_submit(Operation operation);
  void prepare(Operation operation);
  void on_result(Operation operation, int result);
  void end(nvme::DiskRequest& request, int error);

  /// It is made when it is first needed.
  std::unique_ptr<io_uring> ring_;
  std::vector<Operation> waiting_;
  std::size_t in_kernel_ = 0;
  std::vector<nvme::DiskRequest*> ended_;
};

}  // namespace uroce::daemon
