#include "kernel_interface.hpp"

#include <fmt/format.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <future>
#include <optional>
#include <stdexcept>
#include <utility>

#include <uroce/link/link.hpp>

namespace uroce::dpdk {
namespace {

std::optional<ifreq> query(const FileDescriptor& socket, const std::string& name, unsigned long request) {
  ifreq answer{};
  name.copy(answer.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket.get(), request, &answer) != 0) return std::nullopt;
  return answer;
}

/// Makes one system call succeed at once on this thread, whenever the numbered argument has that value.
void skip_system_call(std::uint32_t call, std::uint32_t argument, std::uint32_t value) {
  constexpr std::uint32_t low_word = std::endian::native == std::endian::little ? 0 : 4;
  const std::uint32_t argument_offset = offsetof(seccomp_data, args) + argument * sizeof(std::uint64_t) + low_word;
  std::array<sock_filter, 6> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument_offset),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),  // with error number 0, which is success
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    throw_errno("cannot install the seccomp filter that keeps DPDK from changing the interface");
}

/// After a send that failed. A full queue and a frame that is dropped on its way both give ENOBUFS, but a queue can be
/// full of this socket's frames only while it has some outstanding.
bool is_only_busy(const FileDescriptor& socket) {
  if (errno == EAGAIN || errno == EINTR) return true;
  int outstanding = 0;
  return errno == ENOBUFS && ioctl(socket.get(), SIOCOUTQ, &outstanding) == 0 && outstanding > 0;
}

}  // namespace

KernelInterface::KernelInterface(std::string name) : name_(std::move(name)) {
  const FileDescriptor unprivileged(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto read = [&](unsigned long request) {
    const std::optional<ifreq> answer = query(unprivileged, name_, request);
    if (!answer) throw std::invalid_argument(fmt::format("there is no interface {}; `ip link` lists them", name_));
    return *answer;
  };
  index_ = read(SIOCGIFINDEX).ifr_ifindex;
  mtu_ = read(SIOCGIFMTU).ifr_mtu;
  const sockaddr address = read(SIOCGIFHWADDR).ifr_hwaddr;
  std::copy_n(address.sa_data, mac_.bytes.size(), mac_.bytes.begin());

  if (address.sa_family == ARPHRD_LOOPBACK)
    throw std::invalid_argument(fmt::format(
        "{} is a loopback interface; between processes on one host use --link memif, or a veth pair", name_));
  if (address.sa_family != ARPHRD_ETHER)
    throw std::invalid_argument(fmt::format("{} is not an Ethernet interface; choose one that is", name_));
  if ((read(SIOCGIFFLAGS).ifr_flags & IFF_UP) == 0)
    throw std::runtime_error(fmt::format("the interface {0} is down; bring it up with `ip link set {0} up`", name_));

  socket_ = FileDescriptor(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  if (!socket_ && errno == EPERM)
    throw std::runtime_error(
        fmt::format("sharing {} needs CAP_NET_RAW; run as root, or use --link memif, which needs no privilege", name_));
  if (!socket_) throw_errno("cannot open a packet socket");
}

bool KernelInterface::running() const {
  const std::optional<ifreq> answer = query(socket_, name_, SIOCGIFFLAGS);
  return answer && (answer->ifr_flags & IFF_RUNNING) != 0;
}

KernelInterface::Sent KernelInterface::send(std::span<const Bytes> frames) const {
  sockaddr_ll address{};
  address.sll_family = AF_PACKET;
  address.sll_ifindex = index_;
  std::array<iovec, Link::max_burst> parts;
  std::array<mmsghdr, Link::max_burst> messages;
  const std::size_t count = std::min(frames.size(), messages.size());
  for (std::size_t i = 0; i < count; ++i) {
    parts[i] = {const_cast<std::uint8_t*>(frames[i].data()), frames[i].size()};
    messages[i] = {{&address, sizeof address, &parts[i], 1, nullptr, 0, 0}, 0};
  }
  Sent result;
  // A full queue may have drained by the time that we ask, so a frame is refused only at its second failure.
  for (std::size_t next = 0, failed = count; next < count; next = result.sent + result.refused) {
    if (const int sent = sendmmsg(socket_.get(), &messages[next], count - next, MSG_DONTWAIT); sent > 0)
      result.sent += sent;
    else if (is_only_busy(socket_))
      break;
    else if (std::exchange(failed, next) == next)
      ++result.refused;
  }
  return result;
}

void KernelInterface::join(const MacAddress& group) {
  packet_mreq request{.mr_ifindex = index_, .mr_type = PACKET_MR_MULTICAST, .mr_alen = 6, .mr_address = {}};
  store(request.mr_address, group);
  if (setsockopt(socket_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) != 0)
    throw_errno(fmt::format("cannot join {} on {}", group.to_string(), name_));
}

int KernelInterface::find_bound_socket() const {
  int newest = -1;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int number = std::stoi(entry.path().filename());
    sockaddr_ll address{};
    socklen_t size = sizeof address;
    if (getsockname(number, reinterpret_cast<sockaddr*>(&address), &size) == 0 && address.sll_family == AF_PACKET &&
        address.sll_ifindex == index_)
      newest = std::max(newest, number);
  }
  return newest;
}

void without_side_effects(const std::function<void()>& action) {
  std::async(std::launch::async, [&] {
    skip_system_call(SYS_ioctl, 1, SIOCSIFFLAGS);
    skip_system_call(SYS_ioctl, 1, SIOCSIFHWADDR);
    skip_system_call(SYS_setsockopt, 2, PACKET_FANOUT);
    action();
  }).get();
}

}  // namespace uroce::dpdk
