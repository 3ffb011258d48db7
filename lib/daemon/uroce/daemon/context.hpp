#pragma once

#include <uroce/daemon/event_publisher.hpp>
#include <uroce/daemon/file_watch.hpp>
#include <uroce/daemon/peer_quotas.hpp>
#include <uroce/daemon/regions.hpp>
#include <uroce/daemon/syncer.hpp>
#include <uroce/daemon/task_queue.hpp>
#include <uroce/daemon/traffic_totals.hpp>

namespace uroce::daemon {

/// A configuration with its regions and namespaces open. It never changes: a reload makes another.
struct Settings {
  Config config{};
  Regions regions{};
  std::shared_ptr<const nvme::Catalog> catalog{};
  /// One for each lcore, or none if no region has a file.
  std::vector<FileWatch> watches{};
};

/// What the services of one lcore work with.
struct Context {
  std::uint32_t lcore;
  Device& device;
  TaskQueue& tasks;
  PeerQuotas& quotas;
  EventPublisher& publisher;
  Syncer& syncer;
  TrafficTotals& traffic;
  nvme::Target& target;
  /// Every QP whose completions are published copies its WRITEs here, and each completion's copy must be released.
  std::shared_ptr<WriteCopies> write_copies;
  /// Of this run of the daemon. See `RegionOffer::daemon`.
  std::uint64_t identity = 0;
  /// The Unix time at which the lcore's clock read 0.
  Duration epoch{};
  std::uint64_t published_events = 0;
  std::uint64_t refused_requests = 0;

  Duration unix_time() const { return epoch + device.now(); }
  /// `message` is a SEND's.
  void publish(const Completion& receive, const IpAddress& source, Bytes message = {});
  /// Counts and logs something that the file does not allow.
  void refuse(const IpAddress& peer, std::string_view service, std::string_view wanted, std::string_view why);
};

}  // namespace uroce::daemon
