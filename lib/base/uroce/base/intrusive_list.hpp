#pragma once

#include <utility>

#include <uroce/base/pinned.hpp>

namespace uroce {

/// An object's place in at most one list. It leaves the list when destroyed.
template <typename T>
class ListHook : Pinned {
 public:
  explicit ListHook(T* owner = nullptr) : owner_(owner) {}
  ~ListHook() { unlink(); }

  bool linked() const { return next_ != this; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <typename>
  friend class IntrusiveList;

  ListHook* previous_ = this;
  ListHook* next_ = this;
  T* owner_;
};

/// A first-in first-out list that never allocates.
template <typename T>
class IntrusiveList {
 public:
  bool empty() const { return !head_.linked(); }

  /// `hook` must not be in a list.
  void push_back(ListHook<T>& hook) {
    hook.previous_ = head_.previous_;
    hook.next_ = &head_;
    head_.previous_->next_ = &hook;
    head_.previous_ = &hook;
  }

  /// The first two, or null. It also fetches what the next call will need.
  std::pair<T*, T*> look_ahead() const {
    const ListHook<T>& first = *head_.next_;
    __builtin_prefetch(static_cast<const void*>(&first.next_->next_->next_));
    return {first.owner_, first.next_->owner_};
  }

  T& pop_front() {
    ListHook<T>& hook = *head_.next_;
    hook.unlink();
    return *hook.owner_;
  }

 private:
  ListHook<T> head_;
};

}  // namespace uroce
