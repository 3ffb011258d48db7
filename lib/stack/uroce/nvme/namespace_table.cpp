#include "namespace_table.hpp"

namespace uroce::nvme {

void NamespaceTable::apply(std::shared_ptr<const Catalog> catalog) {
  catalog_ = std::move(catalog);
  by_subsystem_.clear();
  for (auto& [space, entry] : entries_) entry.is_listed = false;
  for (const Subsystem& subsystem : catalog_->subsystems) {
    Entries& by_id = by_subsystem_.emplace_back();
    for (const auto& space : subsystem.namespaces) {
      Entry& entry = entries_[space.get()];
      if (!entry.space)
        entry = {space, space->is_in_memory() ? register_(space->memory) : Registration{}, &space->counts->at(lcore_)};
      entry.is_listed = true;
      by_id.resize(space->id + 1);
      by_id.back() = &entry;
    }
  }
  release_removed();
}

void NamespaceTable::release_removed() {
  std::erase_if(entries_, [](const auto& each) { return !each.second.is_listed && each.second.users == 0; });
}

}  // namespace uroce::nvme
