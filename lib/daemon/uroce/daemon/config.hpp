#pragma once

#include <filesystem>
#include <map>

#include <uroce/host/host.hpp>

namespace uroce::daemon {

/// Empty allows nobody.
struct AllowedPeers {
  std::vector<Subnet> subnets;

  bool contains(const IpAddress& peer) const {
    return std::ranges::any_of(subnets, [&](const Subnet& subnet) { return subnet.contains(peer); });
  }
};

struct RegionConfig {
  /// "FILE:LINE", for errors that show only later.
  std::string origin{};
  std::string name{};
  /// 0 takes the size of the file or of the dma-buf.
  std::uint64_t size = 0;
  std::filesystem::path file{};
  /// The socket that hands over the region's dma-buf.
  std::filesystem::path dma_buf{};
  std::uint64_t address = 0;
  std::optional<std::uint32_t> rkey{};
  /// What peers may do.
  Access access = Access::none;
  /// Who may ask for it through the connection manager.
  AllowedPeers allow{};

  bool has_own_memory() const { return file.empty() && dma_buf.empty(); }
  std::vector<std::string_view> access_names() const;
  bool is_writable() const { return (access & (Access::remote_write | Access::remote_atomic)) != Access::none; }
};

/// What a fixed QP is made from. A reload that changes none of it leaves the QP running.
struct QpSettings {
  std::uint32_t number = 0;
  QpType type = QpType::rc;
  /// One address, except for UD.
  Subnet peer{};
  /// Its `fixed` is always set.
  ConnectOptions connection{};
  std::uint32_t receive_size = 0;
  bool lenient_icrc = false;
  bool resync = false;

  FixedPeer fixed() const { return connection.fixed.value_or(FixedPeer{}); }
  bool operator==(const QpSettings&) const = default;
};

struct QpConfig {
  std::string origin{};
  QpSettings settings{};
  std::vector<std::string> regions{};
  /// By default, the first that is on the peer's subnet, or else the first.
  std::optional<std::size_t> port{};
};

struct NamespaceConfig {
  std::string origin{};
  std::optional<std::uint32_t> id{};
  /// Empty for memory.
  std::filesystem::path file{};
  /// 0 takes the file's.
  std::uint64_t size = 0;
  std::uint32_t block_size = 0;
  bool read_only = false;
};

struct SubsystemConfig {
  std::string nqn{};
  AllowedPeers allow{};
  std::vector<std::string> hosts{};
  std::vector<NamespaceConfig> namespaces{};
};

struct ListenerConfig {
  std::uint16_t port = 0;
  AllowedPeers allow{};
};

/// For what peers make the daemon allocate.
struct PeerLimits {
  static constexpr std::uint64_t most_qps = 1 << 15;

  std::uint64_t qps_per_peer = 1024;
  std::uint64_t memory_per_peer = std::uint64_t{1} << 30;
  std::uint64_t qps = 16384;
  std::uint64_t memory = std::uint64_t{4} << 30;
};

struct ControlConfig {
  /// Empty for the default.
  std::filesystem::path socket{};
  /// Its members may use the socket too.
  std::optional<gid_t> group{};
};

struct MetricsConfig {
  IpAddress address{};
  std::uint16_t port = 0;
  bool enabled = true;
  /// If not, a port that is taken is only a warning.
  bool asked_for = false;
};

struct EventsConfig {
  /// Empty for the default, beside the control socket.
  std::filesystem::path ring{};
  std::uint32_t ring_entries = 0;
  std::filesystem::path json{};
  std::filesystem::path record{};
  std::uint64_t record_buffer = 0;
};

struct Config {
  static constexpr std::size_t max_regions = 4096;
  static constexpr std::size_t max_qps = 16384;
  static constexpr std::size_t max_subsystems = 256;

  /// Throws std::invalid_argument. It touches no port, and opens no file that the configuration names.
  static Config read(const std::filesystem::path& file);

  /// Throws std::invalid_argument if it differs from `running` in something that needs a restart.
  void check_reloadable(const Config& running) const;

  /// Throws std::invalid_argument if two of its files are one, by whatever links, or one is the log.
  void check_files_differ() const;
  /// The event ring, or its default beside the control socket. Empty if neither is given.
  std::filesystem::path ring_path() const;

  std::filesystem::path file{};
  /// At least one.
  std::vector<HostOptions> ports{};
  std::vector<RegionConfig> regions{};
  std::vector<QpConfig> qps{};
  std::vector<SubsystemConfig> subsystems{};
  std::optional<ListenerConfig> listener{};
  std::optional<ListenerConfig> bench{};
  PeerLimits limits{};
  ControlConfig control{};
  MetricsConfig metrics{};
  EventsConfig events{};

  struct Section {
    std::string origin;
    std::string text;
  };
  /// Those that only a restart can change.
  std::map<std::string, Section> fixed_sections{};
  /// "FILE:LINE" of each key that names a file, other than a region's.
  std::map<std::string, std::string> file_origins{};
};

}  // namespace uroce::daemon
