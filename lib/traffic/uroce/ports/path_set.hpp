#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include <uroce/ports/port.hpp>

namespace uroce::ports {

/// What one path has carried.
struct PathReport {
  /// This end's.
  std::string port{};
  IpAddress peer{};
  std::uint64_t bytes = 0;
  /// Why it was lost, if it was.
  std::string error{};

  std::string name() const;
};

/// The paths from this host's ports to a peer's addresses, and which of them still work. Any lcore may call it.
class PathSet : Pinned {
 public:
  using OnNote = std::function<void(std::string_view)>;

  /// An lcore's use of a path. Each lcore has at least one, and so has each path.
  struct Share {
    std::size_t lcore = 0;
    std::size_t path = 0;
  };

  PathSet(std::span<const LocalPort> ports, std::span<const IpAddress> peers, OnNote on_note);

  const std::vector<Share>& shares() const { return shares_; }
  const IpAddress& peer(std::size_t path) const { return paths_[path].report.peer; }
  bool is_lost(std::size_t path) const { return paths_[path].is_lost.load(std::memory_order_relaxed); }
  bool has_several_left() const { return left_ > 1; }

  void add_bytes(std::size_t path, std::uint64_t bytes);
  /// Tells the user. If no path is left, it throws std::runtime_error with the cause of each.
  void lose(std::size_t path, const std::string& cause);
  std::vector<PathReport> reports() const;

 private:
  struct Path {
    PathReport report{};
    std::atomic<bool> is_lost = false;
  };

  OnNote on_note_;
  std::vector<Share> shares_;
  mutable std::mutex mutex_;
  std::deque<Path> paths_;
  std::atomic<std::size_t> left_ = 0;
};

}  // namespace uroce::ports
