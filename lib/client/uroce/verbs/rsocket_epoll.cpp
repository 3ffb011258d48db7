// epoll for rsockets, which rdma-core's librdmacm has gained since 44. A set is one of the kernel's, which holds the
// other descriptors, and a list of rsockets beside it.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "call.hpp"
#include "rsocket_service.hpp"

namespace uroce::verbs::rsockets {

extern "C" {
int newer_repoll_create(int flags) __asm__("repoll_create");
int newer_repoll_ctl(int set, int operation, int descriptor, epoll_event* event) __asm__("repoll_ctl");
int newer_repoll_wait(int set, epoll_event* events, int most, int timeout) __asm__("repoll_wait");
}

namespace {

// librspreload.so passes the C library's epoll calls to this file, so it makes the system calls itself.
int kernel_result(long result) {
  if (result < 0) throw_errno("the kernel's epoll refused");
  return static_cast<int>(result);
}

class EpollSet {
 public:
  explicit EpollSet(int kernel_set) : kernel_set_(kernel_set) {}

  void change(int operation, const std::shared_ptr<Socket>& socket, int descriptor, const epoll_event* event) {
    require(operation == EPOLL_CTL_ADD || operation == EPOLL_CTL_MOD || operation == EPOLL_CTL_DEL,
            "the operation is unknown");
    require(operation == EPOLL_CTL_DEL || event != nullptr, "the event is missing", EFAULT);
    const std::scoped_lock lock(mutex_);
    const auto found = members_.find(descriptor);
    const bool is_member = found != members_.end() && found->second.socket.lock() == socket;
    require(is_member || operation == EPOLL_CTL_ADD, "the rsocket is not in the set", ENOENT);
    require(!is_member || operation != EPOLL_CTL_ADD, "the rsocket is in the set already", EEXIST);
    if (operation == EPOLL_CTL_DEL)
      members_.erase(found);
    else
      members_[descriptor] = {socket, *event};
    for (const int waiter : waiters_) eventfd_write(waiter, 1);
  }

  int wait(std::span<epoll_event> events, Duration timeout) {
    const Waiter waiter(*this);
    const Time deadline = Attachment::clock() + timeout;
    for (;;) {
      const Duration left =
          timeout < Duration::zero() ? timeout : std::max<Duration>(deadline - Attachment::clock(), Duration::zero());
      std::vector<pollfd> entries = entries_with(waiter.changed.get());
      const int ready = kernel_result(poll_sockets(entries, left));
      eventfd_t changes = 0;
      eventfd_read(waiter.changed.get(), &changes);
      if (const int count = take_events(entries, events); count != 0 || ready == 0) return count;
    }
  }

 private:
  struct Member {
    std::weak_ptr<Socket> socket;
    epoll_event event{};
    /// EPOLLONESHOT has fired.
    bool is_disabled = false;
  };

  /// Its descriptor becomes readable when another thread changes the set.
  struct Waiter : Pinned {
    explicit Waiter(EpollSet& of) : set(of), changed(kernel_result(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) {
      const std::scoped_lock lock(set.mutex_);
      set.waiters_.push_back(changed.get());
    }
    ~Waiter() {
      const std::scoped_lock lock(set.mutex_);
      std::erase(set.waiters_, changed.get());
    }

    EpollSet& set;
    FileDescriptor changed;
  };

  /// The order turns, so that with little room for events each member still gets its turn.
  std::vector<pollfd> entries_with(int changed) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(members_, [](const auto& member) {
      const std::shared_ptr<Socket> open = Service::find(member.first);
      return !open || open != member.second.socket.lock();
    });
    std::vector<pollfd> entries{{kernel_set_, POLLIN, 0}};
    for (const auto& [descriptor, member] : members_)
      if (!member.is_disabled)
        entries.push_back({descriptor, static_cast<short>(member.event.events & (POLLIN | POLLOUT | POLLRDHUP)), 0});
    std::ranges::rotate(entries, entries.begin() + turn_++ % entries.size());
    entries.push_back({changed, POLLIN, 0});
    return entries;
  }

  int take_events(std::span<const pollfd> entries, std::span<epoll_event> events) {
    const NoCancellation uninterrupted;
    const std::scoped_lock lock(mutex_);
    std::size_t count = 0;
    for (const pollfd& entry : entries) {
      if (entry.revents == 0 || count == events.size()) continue;
      if (entry.fd == kernel_set_)
        count +=
            kernel_result(syscall(SYS_epoll_pwait, kernel_set_, &events[count], events.size() - count, 0, nullptr, 0));
      const auto found = members_.find(entry.fd);
      if (found == members_.end() || found->second.is_disabled || (entry.revents & POLLNVAL) != 0) continue;
      Member& member = found->second;
      events[count++] = {static_cast<std::uint16_t>(entry.revents), member.event.data};
      member.is_disabled = (member.event.events & EPOLLONESHOT) != 0;
    }
    return static_cast<int>(count);
  }

  int kernel_set_;
  std::mutex mutex_;
  std::map<int, Member> members_;
  std::vector<int> waiters_;
  std::size_t turn_ = 0;
};

/// If a program closes a set with `close` and not `rclose`, its entry stays until a new set has that number.
struct EpollSets {
  static EpollSets& all() {
    static auto* const sets = new EpollSets;
    return *sets;
  }
  std::shared_ptr<EpollSet> find(int descriptor) {
    const std::scoped_lock lock(mutex);
    const auto found = by_descriptor.find(descriptor);
    require(found != by_descriptor.end(), "the descriptor is not from repoll_create", EBADF);
    return found->second;
  }

  std::mutex mutex;
  std::map<int, std::shared_ptr<EpollSet>> by_descriptor;
};

}  // namespace

bool close_epoll_set(int descriptor) {
  const std::scoped_lock lock(EpollSets::all().mutex);
  return !Service::find(descriptor) && EpollSets::all().by_descriptor.erase(descriptor) != 0 &&
         syscall(SYS_close, descriptor) == 0;
}

/// librspreload.so passes epoll_create's size as well as epoll_create1's flags.
int newer_repoll_create(int flags) {
  int set = -1;
  const auto make = [&] {
    const int made = kernel_result(syscall(SYS_epoll_create1, flags & EPOLL_CLOEXEC));
    const std::scoped_lock lock(EpollSets::all().mutex);
    EpollSets::all().by_descriptor[made] = std::make_shared<EpollSet>(made);
    set = made;
  };
  guarded(make, "repoll_create");
  return set;
}

int newer_repoll_ctl(int set, int operation, int descriptor, epoll_event* event) {
  const auto change = [&] {
    if (const std::shared_ptr<Socket> socket = Service::find(descriptor))
      EpollSets::all().find(set)->change(operation, socket, descriptor, event);
    else
      kernel_result(syscall(SYS_epoll_ctl, set, operation, descriptor, event));
  };
  return minus_one_for(guarded(change, "repoll_ctl"));
}

int newer_repoll_wait(int set, epoll_event* events, int most, int timeout) {
  int count = -1;
  const auto wait_for_events = [&] {
    require(most > 0 && events != nullptr, "there is no room for an event");
    count =
        EpollSets::all().find(set)->wait({events, static_cast<std::size_t>(most)}, std::chrono::milliseconds(timeout));
  };
  catching(wait_for_events, "repoll_wait");
  return count;
}

}  // namespace uroce::verbs::rsockets
