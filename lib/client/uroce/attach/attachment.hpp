#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/attach/host_addresses.hpp>
#include <uroce/attach/shard.hpp>

namespace uroce {

/// A device on a daemon's port. Its engine runs in this process, on this process's memory, and only while it is polled.
/// If the daemon ends, the device raises `device_fatal`, its QPs fail, and blocking calls throw std::runtime_error.
class Attachment final : control::Channel {
 public:
  /// Throws std::runtime_error if there is no daemon, or it refuses.
  explicit Attachment(const AttachOptions& options = AttachOptions::from_environment());
  ~Attachment() override;

  static Time clock() { return std::chrono::steady_clock::now().time_since_epoch(); }

  Device& device() { return shard(0).device(); }
  const attach::Welcome& port() const { return shared_.port; }
  std::uint32_t max_qps() const { return attach::block_qps / port().qp_stride; }
  bool has_lost_daemon() const { return lost_; }
  /// `Device::poll`, which also saves the job's counters.
  Time poll(Time now) { return shard(0).poll(now); }

  // For a host whose threads each poll some shards, and which sleeps in one more. Unless a call says otherwise, no
  // shard may be in use during it.

  /// Notices go to `on_notice` and not to the device, only `read_messages` reads the socket, and each shard of the QP
  /// numbers has an engine of its own.
  void take_over(std::function<void(const control::Notice&)> on_notice) {
    on_notice_ = std::move(on_notice);
    shared_.has_progress_thread = true;
  }
  /// `read_messages` calls it for each slot of the GID table that changes.
  std::function<void()> on_gid_change = [] {};
  /// The same, when the port's link has gone down or come up.
  std::function<void()> on_link_change = [] {};
  void submit(const control::Request& request) override { shared_.daemon.send(request); }
  /// It must exist. Any thread may call it.
  attach::Shard& shard(attach::ShardIndex index) { return *shards_[index]; }
  attach::Shard& find_or_add_shard(attach::ShardIndex index);
  /// A bit for each that exists.
  unsigned shards() const { return shard_bits_; }
  /// Nothing if all of the shard's numbers are in use or unwanted.
  std::optional<std::uint32_t> free_qp_number(attach::ShardIndex shard,
                                              const std::function<bool(std::uint32_t)>& is_unwanted = {});

  /// Any thread may call it. True if `attend` has something to do.
  bool sleep(Duration timeout) const { return shared_.poller.wait(timeout); }
  /// Ends the sleep. Any thread may call it.
  void wake() const;
  /// Calls `on_doorbell(shard, link)` for each that has rung, and returns whether there are messages to read. Shards
  /// may be in use.
  bool attend(const std::function<void(attach::ShardIndex, std::uint16_t)>& on_doorbell);
  void read_messages();
  /// Tells the daemon of new addresses, if it cannot see them for itself.
  void report_addresses();
  /// As if the daemon had ended.
  void lose_daemon();
  /// For a forked child, which must leave its parent's socket and rings alone.
  void disown();

 private:
  bool pass_frame(std::uint16_t /*link*/, Bytes /*frame*/) override { return false; }
  Time poll(Time now, Receiver& receiver) override;
  bool owns_qp_number(std::uint32_t number) const override;
  std::uint32_t next_qp_number() override;

  void for_each_shard(const std::function<void(attach::Shard&)>& visit);
  /// The one whose engine has the QPs of that shard of the numbers.
  attach::Shard& owner_of(attach::ShardIndex index) { return find_or_add_shard(on_notice_ ? index : 0); }
  void make_progress(Time deadline);
  void on_message(const attach::Message& message, shm::MessageSocket::Message& received);
  void open_ring(const attach::Message& message, shm::MessageSocket::Message& received);
  void change_addresses(const attach::AddressList& addresses);
  void deliver_notices();
  bool keep_spare_descriptors();

  attach::SharedByShards shared_;
  FileDescriptor wake_event_;
  /// Closed while a peer's ring is received, so that it arrives even when the program has used all the others.
  std::array<FileDescriptor, 2> spare_descriptors_;
  /// Only where the daemon is in another network namespace.
  std::optional<attach::AddressWatch> address_watch_;
  std::optional<attach::CounterFile> counter_file_;
  PageAllocator allocator_;
  std::array<std::unique_ptr<attach::Shard>, attach::shard_count> shards_;
  unsigned shard_bits_ = 1;
  std::array<std::uint32_t, attach::shard_count> qp_serials_{};
  std::function<void(const control::Notice&)> on_notice_;
  std::deque<control::Notice> notices_;
  std::uint64_t notices_received_ = 0;
  unsigned polls_with_notices_held_ = 0;
  Time next_socket_poll_{};
  Time active_at_{};
  std::atomic<bool> lost_ = false;
  bool is_disowned_ = false;
};

}  // namespace uroce
