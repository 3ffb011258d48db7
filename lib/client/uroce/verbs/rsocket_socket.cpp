#include "rsocket_socket.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <rdma/rsocket.h>
#include <sys/eventfd.h>

#include "call.hpp"
#include "query.hpp"
#include "rsocket_service.hpp"

namespace uroce::verbs::rsockets {
namespace {

constexpr std::uint32_t largest_buffer = 1 << 28;
constexpr std::uint32_t deepest_queue = max_work_requests / 2;
/// The control messages are always inline.
constexpr std::uint32_t least_inline = 32;

struct OptionRule {
  int level;
  int name;
  std::uint32_t* value;
  /// Turns what the program asked for into what it gets.
  std::uint32_t (*fit)(std::uint32_t);
  /// It cannot change once the queues exist.
  bool sizes_queues = false;
};

std::optional<OptionRule> rule_for(Options& options, int level, int name) {
  const auto on_or_off = [](std::uint32_t asked) { return std::min(asked, 1U); };
  const auto positive = [](std::uint32_t asked) {
    require(asked != 0 && asked <= INT32_MAX, "the value must be positive");
    return asked;
  };
  // Doubled, as in Linux.
  const auto buffer = [](std::uint32_t asked) { return 2 * std::clamp(asked, 2048U, largest_buffer); };
  const auto queue = [](std::uint32_t asked) { return std::clamp(asked, 16U, deepest_queue); };
  const auto inline_room = [](std::uint32_t asked) { return std::min<std::uint32_t>(asked, limits::max_inline_bytes); };
  for (const OptionRule& rule : std::initializer_list<OptionRule>{
           {SOL_SOCKET, SO_REUSEADDR, &options.reuses_address, on_or_off},
           {SOL_SOCKET, SO_KEEPALIVE, &options.keeps_alive, on_or_off},
           {SOL_SOCKET, SO_OOBINLINE, &options.urgent_inline, on_or_off},
           {SOL_SOCKET, SO_LINGER, &options.lingers, on_or_off},
           {SOL_SOCKET, SO_SNDBUF, &options.sizes.send_bytes, buffer, true},
           {SOL_SOCKET, SO_RCVBUF, &options.sizes.receive_bytes, buffer, true},
           {IPPROTO_TCP, TCP_NODELAY, &options.no_delay, on_or_off},
           {IPPROTO_TCP, TCP_KEEPIDLE, &options.keepalive_seconds, positive},
           {IPPROTO_TCP, TCP_KEEPCNT, &options.keepalive_count, positive},
           {IPPROTO_TCP, TCP_KEEPINTVL, &options.keepalive_interval, positive},
           {IPPROTO_IPV6, IPV6_V6ONLY, &options.only_v6, on_or_off},
           {SOL_RDMA, RDMA_SQSIZE, &options.sizes.send_queue, queue, true},
           {SOL_RDMA, RDMA_RQSIZE, &options.sizes.receive_queue, queue, true},
           {SOL_RDMA, RDMA_INLINE, &options.inline_bytes, inline_room, true},
           {SOL_RDMA, RDMA_IOMAPSIZE, &options.sizes.mappings, expressible_mappings, true}})
    if (rule.level == level && rule.name == name) return rule;
  return std::nullopt;
}

socklen_t size_of_family(sa_family_t family) { return family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in); }

}  // namespace

Socket::Socket(Service& service, int family)
    : service_(service),
      family_(family),
      channel_(owned(create(service.devices(), new_completion_channel), ibv_destroy_comp_channel)) {
  fcntl(descriptor(), F_SETFL, O_NONBLOCK);
}

void Socket::create_queues(ibv_context* device, ibv_qp_type type, std::uint32_t sends, std::uint32_t receives) {
  pd_ = owned(ibv_alloc_pd(device), ibv_dealloc_pd);
  cq_ = owned(ibv_create_cq(device, static_cast<int>(sends + receives), nullptr, channel_.get(), 0), ibv_destroy_cq);
  is_armed_ = false;
  const ibv_qp_cap capacity{sends, receives, 1, 1, std::max(options_.inline_bytes, least_inline)};
  ibv_qp_init_attr asked{nullptr, cq_.get(), cq_.get(), nullptr, capacity, type, 1};
  qp_ = owned(ibv_create_qp(pd_.get(), &asked), ibv_destroy_qp);
  wake_waiters();  // they have yet to arm this CQ
}

Owned<ibv_mr> Socket::register_memory(MutableBytes memory, unsigned access) const {
  return owned(ibv_reg_mr_iova2(pd_.get(), memory.data(), memory.size(),
                                reinterpret_cast<std::uintptr_t>(memory.data()), access),
               ibv_dereg_mr);
}

void Socket::close() {
  is_closed_ = true;
  qp_.reset();
  cq_.reset();
  pd_.reset();
  wake_waiters();
}

Events Socket::poll() {
  if (is_closed_) return POLLNVAL;
  std::array<ibv_wc, 32> completions;
  // Bounded, so that a peer that keeps sending cannot keep the call from returning.
  for (int rounds = 0, count = completions.size(); cq_ && count == std::ssize(completions) && rounds < 2048; ++rounds) {
    count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
    for (int index = 0; index < count; ++index) on_completion(completions[index]);
    if (count > 0) wake_waiters();
  }
  return readiness();
}

void Socket::start_waking(int wake_event) {
  waiters_.push_back(wake_event);
  if (cq_ && !std::exchange(is_armed_, true)) ibv_req_notify_cq(cq_.get(), 0);
}

void Socket::stop_waking(int wake_event) {
  std::erase(waiters_, wake_event);
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  pollfd channel{descriptor(), POLLIN, 0};
  if (!cq_ || !is_armed_ || ::poll(&channel, 1, 0) != 1 || ibv_get_cq_event(channel_.get(), &cq, &context) != 0) return;
  ibv_ack_cq_events(cq, 1);
  is_armed_ = false;
  wake_waiters();  // one of them must arm it again
}

void Socket::wake_waiters() {
  for (const int waiter : waiters_) eventfd_write(waiter, 1);
}

void Socket::set_option(int level, int name, Bytes value) {
  const std::optional<OptionRule> rule = rule_for(options_, level, name);
  if (kernel_socket() >= 0 && level != SOL_RDMA) {
    check(setsockopt(kernel_socket(), level, name, value.data(), value.size()), "the UDP socket refuses the option");
    if (!rule) return;
  }
  require(value.size() >= sizeof(int), "the option's value is too short");
  if (level == IPPROTO_TCP && name == TCP_MAXSEG) return;  // a hint, and the path MTU decides
  if (!rule) refuse(ENOTSUP, "rsockets have no such option");
  if (rule->sizes_queues && qp_) {
    require(level != SOL_RDMA, "the option must be set before the socket is connected");
    return;
  }
  *rule->value = rule->fit(load<std::uint32_t>(value.data()));
  on_option(level, name);
}

socklen_t Socket::get_option(int level, int name, MutableBytes value) {
  // The second is SO_LINGER's time.
  std::array<std::uint32_t, 2> answer{};
  if (const std::optional<OptionRule> rule = rule_for(options_, level, name)) {
    answer[0] = *rule->value;
  } else if (level == SOL_SOCKET && name == SO_ERROR) {
    answer[0] = take_error();
  } else if (level == IPPROTO_TCP && name == TCP_MAXSEG) {
    const auto ask = [&](DeviceSet& devices) {
      answer[0] = wire::largest_path_mtu((pd_ ? session_of(pd_->context).port() : devices.port(0)).mtu);
    };
    check(locked(service_.devices(), ask), "cannot learn the port's MTU");
  } else {
    refuse(ENOTSUP, "rsockets have no such option");
  }
  const std::size_t size = level == SOL_SOCKET && name == SO_LINGER ? sizeof(linger) : sizeof(int);
  require(value.size() >= size, "there is no room for the option's value");
  std::memcpy(value.data(), answer.data(), size);
  return size;
}

sockaddr_storage checked_address(const sockaddr* address, socklen_t size) {
  require(address != nullptr && size >= sizeof(sockaddr_in), "the address is missing or too short");
  require(address->sa_family == AF_INET || address->sa_family == AF_INET6, "the address must be IPv4 or IPv6",
          EAFNOSUPPORT);
  require(size >= size_of_family(address->sa_family), "the address is too short");
  sockaddr_storage copy{};
  std::memcpy(&copy, address, size_of_family(address->sa_family));
  return copy;
}

void show_address(const sockaddr_storage& address, void* into, socklen_t& size) {
  std::memcpy(into, &address, std::min(size, size_of_family(address.ss_family)));
  size = size_of_family(address.ss_family);
}

}  // namespace uroce::verbs::rsockets
