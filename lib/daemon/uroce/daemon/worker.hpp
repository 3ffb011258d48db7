#pragma once

#include <uroce/bench/server.hpp>
#include <uroce/daemon/fixed_qps.hpp>
#include <uroce/daemon/live_capture.hpp>
#include <uroce/daemon/region_server.hpp>
#include <uroce/daemon/status.hpp>
#include <uroce/daemon/uring_disk.hpp>
#include <uroce/daemon/worker_link.hpp>
#include <uroce/nvme/server.hpp>
#include <uroce/provider/native_provider.hpp>

namespace uroce::daemon {

/// The daemon's services on one lcore. Other threads reach it through its task queue.
class Worker : Pinned {
 public:
  /// Which lcore owns a fixed QP.
  using QpOwner = std::function<std::size_t(const QpConfig& qp)>;

  Worker(Context context, WorkerLink& link, QpOwner owner);
  ~Worker();

  /// Returns why a fixed QP could not be made, or nothing.
  std::string apply(std::shared_ptr<const Settings> settings);
  /// Tells NVMe hosts of new and removed namespaces. Call it once every lcore has applied them.
  void announce_changes() { storage_.announce_changes(); }
  /// Call it after the device has received, and before it sends. Returns when it next needs a step.
  Time step(Time now);

  /// False until its listeners are open.
  bool is_ready() const { return !regions_.is_starting() && !bench_.is_starting() && !storage_.is_starting(); }
  std::size_t lcore() const { return context_.lcore; }
  Device& device() const { return context_.device; }
  /// It also brings the traffic totals up to date.
  LcoreStatus status(bool in_detail);
  void add_capture(std::shared_ptr<LiveCapture> capture);
  void remove_capture(const std::shared_ptr<LiveCapture>& capture);

 private:
  bench::BenchServerOptions bench_options();
  nvme::ServerOptions storage_options();
  void watch_files(Time now);
  void withdraw_broken_regions();

  Context context_;
  WorkerLink& link_;
  QpOwner owner_;
  std::shared_ptr<const Settings> settings_;
  FixedQps fixed_{context_};
  RegionServer regions_{context_};
  provider::NativeProvider provider_{context_.device};
  bench::BenchServer bench_{provider_, bench_options()};
  UringDisk disk_;
  nvme::Server storage_{context_.device, context_.target, storage_options()};
  DropLog drops_{context_};
  std::vector<std::shared_ptr<LiveCapture>> captures_;
  std::uint64_t bench_runs_ = 0;
  std::uint64_t failed_bench_runs_ = 0;
  std::uint64_t logged_resyncs_ = 0;
  Time next_clock_reading_{};
  /// The count of received frames when the regions' files were last looked at.
  std::uint64_t watched_frames_ = 0;
  Time next_watch_{};
};

}  // namespace uroce::daemon
