#pragma once

#include <memory>

#include <uroce/api/device.hpp>

namespace uroce {

/// Keys work only with QPs of their own domain.
class ProtectionDomain {
 public:
  explicit ProtectionDomain(Device& device);

  Device& device() const { return *device_; }
  memory::DomainId id() const { return id_; }
  /// The same domain, for making QPs on a device that shares this one's keys. Misuse throws std::invalid_argument.
  ProtectionDomain on(Device& sibling) const;

 private:
  Device* device_;
  memory::DomainId id_;
};

namespace api {
struct RevokeKey {
  memory::KeyTable* keys = nullptr;
  void operator()(memory::KeyEntry* entry) const { keys->remove(*entry); }
};
using Key = std::unique_ptr<memory::KeyEntry, RevokeKey>;
}  // namespace api

/// Registered memory. Its key stops working as soon as it is destroyed. Misuse throws std::invalid_argument.
class MemoryRegion {
 public:
  /// Allocates zeroed memory from the device's allocator.
  MemoryRegion(const ProtectionDomain& domain, std::size_t size, Access access = Access::local_write,
               const RegionOptions& options = {});
  /// Registers the caller's memory, which must outlive the region.
  MemoryRegion(const ProtectionDomain& domain, MutableBytes bytes, Access access = Access::local_write,
               const RegionOptions& options = {});
  /// Registers part of another device's memory, such as a `DmaBuf`. The region's address is `offset` by default.
  MemoryRegion(const ProtectionDomain& domain, const std::shared_ptr<DeviceMemory>& memory, std::size_t offset,
               std::size_t length, Access access = Access::local_write, const RegionOptions& options = {});

  /// Changes the region and keeps its key.
  void reregister(const ProtectionDomain& domain, MutableBytes bytes, Access access, const RegionOptions& options = {});

  MutableBytes bytes() const { return key_->bytes; }
  std::size_t size() const { return bytes().size(); }
  std::uint64_t address() const { return key_->address; }
  std::uint32_t lkey() const { return key_->key; }
  std::uint32_t rkey() const { return key_->key; }

  bool has_bound_windows() const { return key_->bound_windows != 0; }

  /// Part of the region, for a work request.
  Sge slice(std::size_t offset, std::size_t length) const;
  Sge whole() const { return slice(0, size()); }
  /// What a peer needs to reach the region.
  RemoteAddress remote() const { return {address(), rkey()}; }

 private:
  Buffer owned_;
  api::Key key_;
};

/// A revocable key to part of a region. A bind_window request binds it.
class MemoryWindow {
 public:
  MemoryWindow(const ProtectionDomain& domain, WindowType type);

  /// The key as last bound.
  std::uint32_t rkey() const { return key_->key; }
  /// What to post to bind the window, under the next key, to a range of a region that has `Access::window_bind`.
  WindowBinding binding(const Sge& range, Access access) const;

 private:
  api::Key key_;
};

}  // namespace uroce
