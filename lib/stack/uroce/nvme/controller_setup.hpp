#pragma once

#include <vector>

#include <uroce/base/time.hpp>
#include <uroce/nvme/capsule.hpp>

namespace uroce::nvme {

/// The admin commands with which a host makes a controller ready, one after another. For the discovery subsystem, they
/// read its log instead.
class ControllerSetup {
 public:
  static constexpr std::uint32_t admin_entries = 32;

  struct Wishes {
    std::string subsystem{};
    std::string host{};
    Uuid host_id{};
    /// With 0, the first.
    std::uint32_t nsid = 0;
    std::uint32_t io_queues = 1;
    std::uint32_t depth = 1;
    Duration keep_alive{};
  };

  struct Findings {
    std::uint16_t controller = 0;
    std::uint32_t largest_transfer = 0;
    std::uint32_t nsid = 0;
    std::uint32_t block_size = 0;
    std::uint64_t blocks = 0;
    /// It was to choose, and there are others.
    bool has_other_namespaces = false;
    /// From discovery, each once.
    std::vector<std::string> subsystems{};
  };

  /// The target must be able to read and write `page`, of 4,096 bytes, at `remote`.
  ControllerSetup(Wishes wishes, MutableBytes page, RemoteAddress remote)
      : wishes_(std::move(wishes)), page_(page), remote_(remote) {}

  /// The first command of queue 0, and once it is done, of each I/O queue.
  Command connect(std::uint16_t queue);
  /// The admin command that follows this response, or nothing once it is done. Throws std::runtime_error if the target
  /// refuses, or cannot meet the wishes.
  std::optional<Command> next(const Response& response);
  /// Throws std::runtime_error unless the response is a success. `action` is like "connect a queue".
  void require_success(const Response& response, std::string_view action) const;

  const Findings& findings() const { return findings_; }

 private:
  enum class Step : std::uint8_t { connect, capabilities, enable, status, log, controller, queues, list, name_space };

  Command begin(Step step, Command command);
  Command with_page(Command command);
  std::optional<Command> on_status(std::uint64_t status);
  std::optional<Command> on_log();
  Command on_list();
  void on_namespace();

  Wishes wishes_;
  MutableBytes page_;
  RemoteAddress remote_;
  Step step_ = Step::connect;
  std::uint32_t status_polls_ = 0;
  std::uint64_t log_offset_ = 0;
  std::uint64_t entries_left_ = 0;
  Findings findings_;
};

}  // namespace uroce::nvme
