#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <memory>
#include <system_error>
#include <unordered_map>

namespace uroce::verbs {

[[noreturn, gnu::noinline]] inline void refuse(int error, const char* cause) {
  throw std::system_error(error, std::generic_category(), cause);
}
inline void require(bool condition, const char* cause, int error = EINVAL) {
  if (!condition) refuse(error, cause);
}

/// Says that the program has used an object after destroying it, and throws. With a NIC it would read freed memory.
[[noreturn]] void refuse_destroyed(int error);

// Makes every call on the struct of a destroyed object go to a closed context, where it fails.
void point_to_closed(auto& shown, ibv_context* closed) { shown.context = closed; }
void point_to_closed(ibv_cq_ex& shown, ibv_context* closed);
void point_to_closed(ibv_qp_ex& shown, ibv_context* closed);

/// Owns the objects of one kind, by their handle. Each begins with a `Shown`, the struct that the program sees. That
/// struct outlives the object for a while, so that a call on it fails and does not crash.
template <typename T, typename Shown>
class Pool {
 public:
  explicit Pool(ibv_context& closed) : closed_(&closed) {}

  void require_room(std::size_t limit) const {
    require(objects_.size() < limit, "the limit that ibv_query_device gives is reached; destroy some", ENOMEM);
  }
  T& add(std::uint32_t handle, std::unique_ptr<T> object) { return *(objects_[handle] = std::move(object)); }
  T* find(std::uint32_t handle) const {
    const auto found = objects_.find(handle);
    return found != objects_.end() ? found->second.get() : nullptr;
  }
  T* find_if(auto&& is_chosen) const {
    for (const auto& [handle, object] : objects_)
      if (is_chosen(*object)) return object.get();
    return nullptr;
  }
  /// The object that the program means. Throws if it was destroyed, or its handle is not its own.
  T& live(const auto* shown, int error = EINVAL) const {
    require(shown != nullptr, "an object that the call needs is null", error);
    if (shown->context == closed_) refuse_destroyed(error);
    const void* const address = shown;
    T* found = nullptr;
    if constexpr (requires { shown->handle; })
      found = find(shown->handle);
    else
      found = find_if([&](const T& object) { return &object == address; });
    require(found == address, "the object is of another device, or its handle is not its own", error);
    return *found;
  }
  /// The same, with the error that Linux gives to a call that destroys.
  T& to_destroy(const auto* shown) const { return live(shown, ENOENT); }
  void for_each(auto&& visit) const {
    for (const auto& [handle, object] : objects_) visit(*object);
  }
  std::size_t size() const { return objects_.size(); }
  void remove(std::uint32_t handle) { destroy(std::move(objects_.extract(handle).mapped())); }
  void remove_if(auto&& is_chosen) {
    for (auto next = objects_.begin(); next != objects_.end();)
      if (const auto entry = next++; is_chosen(*entry->second)) remove(entry->first);
  }
  /// For kinds that have no number of their own.
  std::uint32_t fresh_handle() {
    while (objects_.contains(++last_handle_)) continue;
    return last_handle_;
  }

 private:
  static constexpr std::size_t most_destroyed = 1024;
  struct FreeStorage {
    void operator()(void* storage) const { ::operator delete(storage); }
  };

  void destroy(std::unique_ptr<T> object) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    Shown shown = *object;
    point_to_closed(shown, closed_);
    std::unique_ptr<void, FreeStorage> storage(object.release());
    std::destroy_at(static_cast<T*>(storage.get()));
    std::construct_at(static_cast<Shown*>(storage.get()), shown);
    if (destroyed_.size() == most_destroyed) destroyed_.pop_front();
    destroyed_.push_back(std::move(storage));
  }

  ibv_context* closed_;
  std::unordered_map<std::uint32_t, std::unique_ptr<T>> objects_;
  std::deque<std::unique_ptr<void, FreeStorage>> destroyed_;
  std::uint32_t last_handle_ = 0;
};

}  // namespace uroce::verbs
