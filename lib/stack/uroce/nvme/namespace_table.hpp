#pragma once

#include <functional>
#include <map>

#include <uroce/base/pinned.hpp>
#include <uroce/nvme/subsystem.hpp>

namespace uroce::nvme {

/// A catalog as one lcore uses it, with the namespaces' memory registered there.
class NamespaceTable : Pinned {
 public:
  struct Registration {
    std::uint32_t lkey = 0;
    std::shared_ptr<void> owner{};
  };
  struct Entry {
    std::shared_ptr<const Namespace> space;
    Registration registration;
    IoCounts* counts = nullptr;
    /// The commands that still need it.
    std::uint32_t users = 0;
    bool is_listed = true;
  };
  /// By namespace ID, with nulls between.
  using Entries = std::vector<Entry*>;

  NamespaceTable(std::size_t lcore, std::function<Registration(MutableBytes)> register_memory)
      : lcore_(lcore), register_(std::move(register_memory)) {}

  /// Every queue must be told afterwards, before it takes another command.
  void apply(std::shared_ptr<const Catalog> catalog);
  /// A namespace that has been removed stays until its commands have ended, so that they disturb no others.
  void release_removed();

  const Catalog& catalog() const { return *catalog_; }
  /// It must be one of the catalog's subsystems.
  const Entries& entries_of(const Subsystem& subsystem) const {
    return by_subsystem_[&subsystem - catalog_->subsystems.data()];
  }

 private:
  std::size_t lcore_;
  std::function<Registration(MutableBytes)> register_;
  std::shared_ptr<const Catalog> catalog_ = std::make_shared<Catalog>();
  std::map<const Namespace*, Entry> entries_;
  std::vector<Entries> by_subsystem_;
};

}  // namespace uroce::nvme
