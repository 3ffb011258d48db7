#pragma once

#include <uroce/attach/peer_links.hpp>

namespace uroce::attach {

/// One engine of an attached program, with its links. One thread at a time may use it.
class alignas(128) Shard : Pinned {
 public:
  /// The first shard.
  Shard(SharedByShards& shared, control::Channel& channel, Allocator& allocator, const CounterFile* counters);
  /// A further one, which shares the keys of the first.
  Shard(Shard& first, control::Channel& channel, ShardIndex index);

  Device& device() { return device_; }
  PeerLinks& links() { return links_; }

  /// `Device::poll`, which also saves the job's counters.
  Time poll(Time now);
  /// Only sends what has been posted.
  Time transmit(Time now);
  /// What either of those last returned.
  Time due() const { return due_; }
  /// False if `poll` would do nothing, unless work was posted since.
  bool needs_polling(Time now) const { return now >= due_ || links_.needs_polling(); }
  /// For the daemon, and for the job if that asked. Every poll saves the frames and bytes, but may leave the rest.
  void save_counters() const;

  /// Raises qp_fatal for each, and moves it to ERR.
  void break_qps(std::span<const std::uint32_t> numbers);
  void lose_daemon();
  void close_links();

 private:
  void fail_qp(std::uint32_t number);
  Time finish_poll(Time due, Time now);

  SharedByShards& shared_;
  ShardIndex index_;
  const CounterFile* counters_;
  Time due_{};
  Device device_;
  PeerLinks links_;
  /// Null once the daemon has gone.
  Counters* daemons_copy_ = &links_.uplink().memo().counters;
  Time next_full_save_{};
};

}  // namespace uroce::attach
