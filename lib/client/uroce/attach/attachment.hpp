#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/attach/peer_links.hpp>

namespace uroce {

/// A device on a daemon's port. Its engine runs in this process, on this process's memory, and only while it is polled.
/// If the daemon ends, the device raises `device_fatal`, its QPs fail, and blocking calls throw std::runtime_error.
class Attachment final : control::Channel {
 public:
  /// Throws std::runtime_error if there is no daemon, or it refuses.
  explicit Attachment(const AttachOptions& options = AttachOptions::from_environment());
  ~Attachment() override { save_counters(); }

  static Time clock() { return std::chrono::steady_clock::now().time_since_epoch(); }

  Device& device() { return device_; }
  const attach::Welcome& port() const { return links_.port(); }
  std::uint32_t max_qps() const { return attach::block_qps / port().qp_stride; }
  bool has_lost_daemon() const { return lost_; }

  // For a host that polls from several threads, and sleeps in one.

  /// Notices go to `on_notice` and not to the device, and only `attend` reads the socket and the doorbells.
  void take_over(std::function<void(const control::Notice&)> on_notice) { on_notice_ = std::move(on_notice); }
  void submit(const control::Request& request) override;
  /// `Device::poll`, which also saves the job's counters.
  Time poll(Time now) {
    const Time due = device_.poll(now);
    save_counters();
    return due;
  }
  bool has_frames() const { return links_.has_frames(); }
  /// False if frames are there already.
  bool ask_to_be_woken(shm::Wake wake);
  /// Any thread may call it. True if `attend` has something to do.
  bool sleep(Duration timeout) const { return poller_.wait(timeout); }
  /// Ends the sleep.
  void wake() const;
  void attend();
  /// For a forked child, which must leave its parent's socket and rings alone.
  void disown();

 private:
  bool pass_frame(std::uint16_t /*link*/, Bytes /*frame*/) override { return false; }
  Time poll(Time now, Receiver& receiver) override;
  bool owns_qp_number(std::uint32_t number) const override;
  std::uint32_t next_qp_number() override;

  void make_progress(Time deadline);
  void read_messages();
  void open_peer_ring(const attach::DirectRing& from, shm::MessageSocket::Message& received);
  bool keep_spare_descriptors();
  void break_qps(std::span<const std::uint32_t> numbers);
  void fail_qp(std::uint32_t number);
  void lose_daemon();
  void save_counters() const {
    if (counter_file_) counter_file_->save(device_.counters());
  }

  shm::MessageSocket daemon_;
  shm::Poller poller_;
  FileDescriptor wake_event_;
  /// Closed while a peer's ring is received, so that it arrives even when the program has used all the others.
  std::array<FileDescriptor, 2> spare_descriptors_;
  std::optional<attach::CounterFile> counter_file_;
  PageAllocator allocator_;
  Device device_;
  attach::PeerLinks links_;
  std::function<void(const control::Notice&)> on_notice_;
  std::deque<control::Notice> notices_;
  std::uint64_t notices_received_ = 0;
  unsigned polls_with_notices_held_ = 0;
  std::uint32_t qp_serial_;
  Time next_socket_poll_{};
  Time active_at_{};
  bool lost_ = false;
};

}  // namespace uroce
