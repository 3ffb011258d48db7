#pragma once

#include <uroce/base/time.hpp>
#include <uroce/nvme/namespace_table.hpp>
#include <uroce/nvme/target.hpp>

namespace uroce::nvme {

/// One host's controller, as its admin queue sees it: of a subsystem, or for discovery.
/// - controller.cpp has its properties, features and events.
/// - controller_pages.cpp has Identify and the logs.
class Controller : Pinned {
 public:
  static constexpr std::size_t max_async_events = 4;

  /// `address` is the one that the host connected to. A `keep_alive` of 0 never runs out.
  Controller(Association& association, const TargetLimits& limits, const NamespaceTable& table,
             const IpAddress& address, Duration keep_alive);
  ~Controller() { association_.reset(); }

  /// How much data a command sends to the host.
  static std::uint64_t data_length(const Command& command);
  /// `data` has that length, and is zeroed. For Async Event Request, success means that it is to be held.
  Outcome execute(const Command& command, MutableBytes data);

  bool is_ready() const { return is_ready_; }
  bool is_shut_down() const { return (configuration_ >> 14 & 3) != 0; }
  Duration keep_alive() const { return keep_alive_; }

  /// Looks for what has changed in the catalog since the last call.
  void note_changes();
  /// The result for a held Async Event Request, if there is something to tell.
  std::optional<std::uint32_t> take_event();

 private:
  bool is_discovery() const { return association_.who.subsystem == discovery_nqn; }
  /// None for discovery.
  const Namespaces& namespaces() const;
  const Namespace* find_namespace(std::uint32_t id) const;

  Outcome get_property(const Command& command) const;
  Outcome set_property(const Command& command);
  Outcome get_feature(const Command& command) const;
  Outcome set_feature(const Command& command);

  StatusCode identify(const Command& command, MutableBytes page) const;
  void identify_controller(MutableBytes page) const;
  StatusCode get_log(const Command& command, MutableBytes data);
  std::vector<std::uint8_t> health_log(std::uint32_t nsid) const;
  std::vector<std::uint8_t> discovery_log() const;

  Association& association_;
  const TargetLimits& limits_;
  const NamespaceTable& table_;
  IpAddress address_;
  Duration keep_alive_;
  std::uint32_t configuration_ = 0;
  bool is_ready_ = false;
  std::uint32_t wanted_events_ = 0;

  /// What the host has been told of, by ID. Weak, so that they keep no file open.
  std::map<std::uint32_t, std::weak_ptr<const Namespace>> known_;
  std::uint64_t known_generation_;
  std::set<std::uint32_t> changed_;
  bool has_event_ = false;
  /// From when an event is told until the host has read its log.
  bool is_event_masked_ = false;
};

/// NVMe 1.3.
inline constexpr std::uint32_t nvme_version = 0x00010300;
inline constexpr std::uint32_t namespace_events = 1U << 8;
inline constexpr std::uint32_t discovery_events = 1U << 31;

}  // namespace uroce::nvme
