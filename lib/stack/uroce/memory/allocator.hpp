#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include <uroce/base/bytes.hpp>

namespace uroce {

/// Zeroed, page-aligned memory that frees itself.
class Buffer {
 public:
  using Release = std::function<void(std::uint8_t*)>;

  Buffer() = default;
  Buffer(MutableBytes bytes, bool on_hugepages, Release release)
      : data_(bytes.data(), std::move(release)), size_(bytes.size()), on_hugepages_(on_hugepages) {}

  std::uint8_t* data() const { return data_.get(); }
  std::size_t size() const { return data_ ? size_ : 0; }
  MutableBytes bytes() const { return {data(), size()}; }
  bool on_hugepages() const { return on_hugepages_; }

 private:
  std::unique_ptr<std::uint8_t, Release> data_;
  std::size_t size_ = 0;
  bool on_hugepages_ = false;
};

class Allocator {
 public:
  virtual ~Allocator() = default;
  /// Throws std::runtime_error when there is not enough memory.
  virtual Buffer allocate(std::size_t bytes) = 0;
};

/// Ordinary pages.
class PageAllocator : public Allocator {
 public:
  Buffer allocate(std::size_t bytes) override;
};

/// Reserved 2 MiB hugepages while there are some, then ordinary pages. Buffers under 64 KiB always get ordinary pages.
class HugepageAllocator : public PageAllocator {
 public:
  /// `on_fallback` is called the first time that hugepages cannot be had, with a sentence for the user.
  explicit HugepageAllocator(std::function<void(std::string_view)> on_fallback)
      : on_fallback_(std::move(on_fallback)) {}

  Buffer allocate(std::size_t bytes) override;

 private:
  std::function<void(std::string_view)> on_fallback_;
  std::atomic_flag told_;
};

}  // namespace uroce
