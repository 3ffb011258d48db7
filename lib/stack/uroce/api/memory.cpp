#include "memory.hpp"

#include <uroce/engine/engine.hpp>

namespace uroce {
namespace {

memory::KeyTable& keys_of(const ProtectionDomain& domain) { return domain.device().engine().environment().keys; }

api::Key register_region(const ProtectionDomain& domain, MutableBytes bytes, Access access,
                         const RegionOptions& options) {
  api::Key key(&keys_of(domain).add_region(domain.id(), bytes, access, options), {&keys_of(domain)});
  domain.device().engine().map_for_dma(*key);
  return key;
}

api::Key register_part(const ProtectionDomain& domain, const std::shared_ptr<DeviceMemory>& memory, std::size_t offset,
                       std::size_t length, Access access, RegionOptions options) {
  if (!memory) throw std::invalid_argument("the device memory is null");
  const MutableBytes whole = memory->bytes();
  check_range("the offset in the device memory", offset, 0, whole.size() - 1);
  check_range("the length in the device memory", length, 1, whole.size() - offset);
  if (!options.address && !allows(access, Access::zero_based)) options.address = offset;
  options.device_memory = memory;
  return register_region(domain, whole.subspan(offset, length), access, options);
}

}  // namespace

ProtectionDomain::ProtectionDomain(Device& device)
    : device_(&device), id_(device.engine().environment().keys.new_domain()) {}

ProtectionDomain ProtectionDomain::on(Device& sibling) const {
  if (!sibling.is_sibling_of(*device_)) throw std::invalid_argument("the device does not share this domain's keys");
  ProtectionDomain same = *this;
  same.device_ = &sibling;
  return same;
}

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, std::size_t size, Access access,
                           const RegionOptions& options)
    : owned_(domain.device().allocator().allocate(size)),
      key_(register_region(domain, owned_.bytes(), access, options)) {}

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, MutableBytes bytes, Access access,
                           const RegionOptions& options)
    : key_(register_region(domain, bytes, access, options)) {}

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, const std::shared_ptr<DeviceMemory>& memory,
                           std::size_t offset, std::size_t length, Access access, const RegionOptions& options)
    : key_(register_part(domain, memory, offset, length, access, options)) {}

void MemoryRegion::reregister(const ProtectionDomain& domain, MutableBytes bytes, Access access,
                              const RegionOptions& options) {
  if (&keys_of(domain) != key_.get_deleter().keys)
    throw std::invalid_argument("a region cannot move to another device; register it there anew");
  keys_of(domain).change_region(*key_, domain.id(), bytes, access, options);
  domain.device().engine().map_for_dma(*key_);
}

Sge MemoryRegion::slice(std::size_t offset, std::size_t length) const {
  check_range("the slice's offset", offset, 0, size());
  check_range("the slice's length", length, 0, std::min<std::size_t>(size() - offset, wire::max_message_bytes));
  return {address() + offset, static_cast<std::uint32_t>(length), lkey()};
}

MemoryWindow::MemoryWindow(const ProtectionDomain& domain, WindowType type)
    : key_(&keys_of(domain).add_window(domain.id(), type), {&keys_of(domain)}) {}

WindowBinding MemoryWindow::binding(const Sge& range, Access access) const {
  return {.window_key = rkey(),
          .new_key = (rkey() & 0xFFFFFF00) | ((rkey() + 1) & 0xFF),
          .region_key = range.lkey,
          .access = access,
          .address = range.address,
          .length = range.length};
}

}  // namespace uroce
