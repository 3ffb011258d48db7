#include "socket_group.hpp"

#include <linux/filter.h>

namespace uroce::udp {

std::optional<std::size_t> SocketGroup::take() try {
  if (!unused_.empty()) {
    const std::size_t index = unused_.back();
    unused_.pop_back();
    // What its last user left unread.
    while (recv(socket(index).get(), nullptr, 0, MSG_DONTWAIT) >= 0) continue;
    return index;
  }
  if (further_.size() == max_sockets) return std::nullopt;
  further_.push_back(open_socket_beside(*first_, interface_));
  // With no program, the kernel would choose by a hash.
  if (further_.size() > 1 || steer({})) return further_.size() - 1;
  further_.clear();
  return std::nullopt;
} catch (const std::system_error&) {
  return std::nullopt;
}

bool SocketGroup::steer(std::span<const Range> ranges) {
  // The program sees the UDP payload, and returns a socket's place in the order of binding.
  std::vector<sock_filter> code{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xFFFFFF)};
  for (const Range& range : ranges)
    code.insert(code.end(), {BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, range.first_qp, 0, 2),
                             BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, range.end_qp, 1, 0),
                             BPF_STMT(BPF_RET | BPF_K, static_cast<std::uint32_t>(1 + range.socket))});
  code.push_back(BPF_STMT(BPF_RET | BPF_K, 0));
  const sock_fprog program{static_cast<std::uint16_t>(code.size()), code.data()};
  return setsockopt(first_->get(), SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program) == 0;
}

}  // namespace uroce::udp
