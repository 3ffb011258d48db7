#include "model_port.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <tuple>

namespace uroce::mlx5 {
namespace {

FileDescriptor open_tap(const std::string& name) {
  FileDescriptor tap(open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  if (ioctl(tap.get(), TUNSETIFF, &request) != 0) throw_errno("cannot open the tap " + name);
  return tap;
}

ModelNic::Octets read_frame(const FileDescriptor& tap) {
  std::array<std::uint8_t, 10240> frame;
  return {frame.begin(), frame.begin() + std::max<ssize_t>(read(tap.get(), frame.data(), frame.size()), 0)};
}

void write_frame(const FileDescriptor& tap, Bytes frame) { std::ignore = write(tap.get(), frame.data(), frame.size()); }

}  // namespace

ModelPort::ModelPort() : kernel_(open_tap(interface)), wire_(open_tap("wire")), thread_([this] { forward(); }) {}

ModelPort::~ModelPort() { ended_ = true; }

void ModelPort::forward() {
  while (!ended_) {
    std::array<pollfd, 2> taps{{{kernel_.get(), POLLIN, 0}, {wire_.get(), POLLIN, 0}}};
    poll(taps.data(), taps.size(), 20);
    if (const ModelNic::Octets frame = read_frame(kernel_); !frame.empty()) send(frame);
    if (ModelNic::Octets frame = read_frame(wire_); !frame.empty()) sort(std::move(frame));
  }
}

void ModelPort::sort(ModelNic::Octets frame) {
  frame.resize(std::max<std::size_t>(frame.size(), 60));
  const std::string fate = nic.fate_of(frame);
  if (fate == "kernel") write_frame(kernel_, frame);
  // The last number is the queue, or the last of those that RSS chooses from.
  if (!fate.starts_with("queue") && !fate.starts_with("RSS")) return;
  const std::scoped_lock lock(mutex_);
  auto& queue = queues_.at(std::stoul(fate.substr(fate.rfind(' '))));
  if (queue.size() < ring_frames)
    queue.push_back(std::move(frame));
  else
    ++missed;
}

ModelNic::Octets ModelPort::receive(std::size_t queue) {
  const std::scoped_lock lock(mutex_);
  if (queues_.at(queue).empty()) return {};
  ModelNic::Octets frame = std::move(queues_[queue].front());
  queues_[queue].pop_front();
  return frame;
}

std::size_t ModelPort::waiting(std::size_t queue) {
  const std::scoped_lock lock(mutex_);
  return queues_.at(queue).size();
}

void ModelPort::send(Bytes frame) const { write_frame(wire_, frame); }

}  // namespace uroce::mlx5
