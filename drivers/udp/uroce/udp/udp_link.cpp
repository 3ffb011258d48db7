#include "udp_link.hpp"

#include <fmt/format.h>
#include <linux/errqueue.h>
#include <linux/sock_diag.h>

namespace uroce::udp {
namespace {

/// Nothing announces room in a full queue of the kernel's.
constexpr Duration retry_interval = std::chrono::microseconds(50);
/// Stands for a peer that is not allowed, among the error numbers.
constexpr int stranger = -1;

}  // namespace

UdpLink::UdpLink(Setup setup)
    : setup_(std::move(setup)),
      socket_(setup_.socket->get()),
      window_bytes_(receive_buffer_of(*setup_.socket) / setup_.lcores),
      allowed_(setup_.settings),
      sources_(socket_, setup_.settings.interface, setup_.process_of),
      sender_(sources_, allowed_, [this](const IpAddress& destination, int error) { on_error(destination, error); }),
      receiver_(socket_, setup_.port.mac, allowed_, [this](const IpAddress& source) {
        if (is_news(stranger))
          setup_.on_note(fmt::format("dropped a frame from {}, which is on no allowed subnet; --allow can add its own",
                                     source.to_string()));
      }) {}

std::span<const Frame> UdpLink::receive(Time now) {
  if (sender_.has_unsent()) flush(now);
  if (now >= delayed_ack_.deadline()) send_delayed_ack(now);
  if (setup_.lcore != 0) return {};
  const std::span<const Frame> frames = receiver_.receive(now);
  const bool has_failed = receiver_.take_failure() || sender_.take_failure();
  // What woke the lcore is answered first.
  if (has_failed || (may_have_errors_ && frames.empty())) read_errors();
  return frames;
}

std::span<Frame> UdpLink::reserve(Time now) {
  if (!is_gathering_ && !flush(now)) return {};
  return buffers_.first(delayed_ack_.is_held() ? max_burst - 1 : max_burst);
}

void UdpLink::send(std::size_t count, Time now) {
  sender_.add(buffers_.first(delayed_ack_.arrange(buffers_.first(max_burst), count, now)), now);
  is_gathering_ = std::exchange(expects_more_, false) && sender_.has_unsent() && sender_.has_room();
  if (!is_gathering_) flush(now);
}

bool UdpLink::flush(Time now) {
  is_gathering_ = false;
  const bool is_done = sender_.flush(now);
  retry_at_ = is_done ? never : now + retry_interval;
  if (is_done) delayed_ack_.on_sent();
  return is_done;
}

void UdpLink::send_delayed_ack(Time now) {
  if (delayed_ack_.is_held() && !reserve(now).empty()) send(0, now);
}

Time UdpLink::deadline() const {
  if (receiver_.has_more() || is_gathering_) return {};
  return retry_at_ != never ? retry_at_ : delayed_ack_.deadline();
}

void UdpLink::prepare_to_sleep(SleepPlan& plan) {
  if (setup_.lcore != 0) return;
  if (receiver_.has_more()) plan.wake_within({});
  plan.wake_on(socket_);
  may_have_errors_ = true;  // they end a sleep too, until they are read
}

void UdpLink::read_errors() {
  may_have_errors_ = false;
  sources_.for_each([this](int socket) { read_errors_of(socket); });
}

void UdpLink::read_errors_of(int socket) {
  for (std::size_t count = 0; count < max_burst; ++count) {
    SocketAddress destination;
    alignas(cmsghdr) std::array<std::uint8_t, 512> control;
    msghdr message{&destination, sizeof destination, nullptr, 0, control.data(), control.size(), 0};
    if (recvmsg(socket, &message, MSG_ERRQUEUE) < 0) return;
    for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header))
      if ((header->cmsg_level == IPPROTO_IP && header->cmsg_type == IP_RECVERR) ||
          (header->cmsg_level == IPPROTO_IPV6 && header->cmsg_type == IPV6_RECVERR))
        on_error(destination.address(), static_cast<int>(load<sock_extended_err>(CMSG_DATA(header)).ee_errno));
  }
}

void UdpLink::on_error(const IpAddress& destination, int error) {
  if (error == EPROTONOSUPPORT) {
    if (is_news(error)) setup_.on_note("a udp link discards RoCE v1, which has no UDP header; use RoCE v2");
    return;
  }
  if (error != EMSGSIZE) on_unreachable_(destination);
  // A peer that has ended, or has yet to start, is no fault of this host's.
  if (error == ECONNREFUSED || !is_news(error)) return;
  const char* remedy =
      error == EMSGSIZE ? "use a smaller path MTU" : "check the routes, and the firewalls' UDP port 4791";
  setup_.on_note(fmt::format("frames cannot reach {}: {}; {}", destination.to_string(),
                             std::generic_category().message(error), remedy));
}

LinkLosses UdpLink::losses() const {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  if (setup_.lcore == 0) getsockopt(socket_, SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
  return {.rx_missed = memory[SK_MEMINFO_DROPS],
          .tx_discarded = sender_.discarded(),
          .rx_not_allowed = receiver_.refused()};
}

/// On the interface that frames to the group leave from. The kernel answers neighbour discovery itself.
void UdpLink::accept_multicast(const MulticastGroup& group) {
  const bool is_v4 = group.address.is_v4();
  const auto own = std::ranges::find(setup_.port.subnets, is_v4, [](auto& subnet) { return subnet.address.is_v4(); });
  if (!group.address.is_multicast() || own == setup_.port.subnets.end()) return;
  auto& [request, users] = groups_[group.address];
  if (users++ != 0) return;
  request.gr_interface = interface_index_of(own->address);
  store(reinterpret_cast<std::uint8_t*>(&request.gr_group), SocketAddress(group.address, 0));
  if (!is_v4) setsockopt(socket_, IPPROTO_IPV6, IPV6_MULTICAST_IF, &request.gr_interface, sizeof request.gr_interface);
  if (setsockopt(socket_, is_v4 ? IPPROTO_IP : IPPROTO_IPV6, MCAST_JOIN_GROUP, &request, sizeof request) != 0 &&
      errno != EADDRINUSE && is_news(errno))
    setup_.on_note(fmt::format("cannot join {}, so only this host reaches it; raise net.ipv4.igmp_max_memberships",
                               group.address.to_string()));
}

void UdpLink::leave_multicast(const MulticastGroup& group) {
  const auto found = groups_.find(group.address);
  if (found == groups_.end() || --found->second.users != 0) return;
  setsockopt(socket_, group.address.is_v4() ? IPPROTO_IP : IPPROTO_IPV6, MCAST_LEAVE_GROUP, &found->second.request,
             sizeof(group_req));
  groups_.erase(found);
}

}  // namespace uroce::udp
