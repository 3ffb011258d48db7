#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <uroce/nvme/capsule.hpp>

// What a target offers. None of it changes once it is served, apart from the counts: a reload makes another catalog.
namespace uroce::nvme {

/// One lcore writes these, and any thread may read them with `IoCounts::total`.
struct alignas(64) IoCounts {
  static void add(std::uint64_t& count, std::uint64_t amount) {
    std::atomic_ref(count).store(count + amount, std::memory_order_relaxed);
  }
  static IoCounts total(std::vector<IoCounts>& by_lcore);

  std::uint64_t reads = 0;
  std::uint64_t writes = 0;
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
  std::uint64_t errors = 0;
};

struct Namespace {
  static constexpr std::uint32_t max_id = 1024;

  std::uint64_t size() const { return blocks * block_size; }
  bool is_in_memory() const { return !memory.empty(); }
  bool holds(std::uint64_t first, std::uint64_t count) const { return first <= blocks && count <= blocks - first; }

  std::uint32_t id = 1;
  Uuid uuid{};
  std::uint32_t block_size = smallest_block;
  std::uint64_t blocks = 0;
  bool read_only = false;
  /// If this is empty, a `Disk` has the data.
  MutableBytes memory{};
  /// It keeps the memory alive, or tells the `Disk` where the data is.
  std::shared_ptr<void> storage{};
  /// One for each lcore.
  std::shared_ptr<std::vector<IoCounts>> counts = std::make_shared<std::vector<IoCounts>>(1);
};

using Namespaces = std::vector<std::shared_ptr<const Namespace>>;

struct Subsystem {
  bool allows(const IpAddress& peer) const;
  bool allows(const IpAddress& peer, std::string_view host) const;

  std::string nqn{};
  /// With none, nobody is allowed.
  std::vector<Subnet> allow{};
  /// With any, a host must also have one of these NQNs.
  std::vector<std::string> hosts{};
  /// In the order of their IDs.
  Namespaces namespaces{};
};

struct Catalog {
  const Subsystem* find(std::string_view nqn) const;
  /// Whether any subsystem does.
  bool allows(const IpAddress& peer) const;

  std::vector<Subsystem> subsystems{};
  /// The addresses of each of the target's ports, for discovery.
  std::vector<std::vector<IpAddress>> ports{};
  /// It grows with each reload.
  std::uint64_t generation = 1;
};

/// The same for the same name, in every run.
Uuid uuid_from_name(std::string_view name);
std::string uuid_text(const Uuid& uuid);

}  // namespace uroce::nvme
