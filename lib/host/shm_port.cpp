#include "shm_port.hpp"

#include <uroce/dpdk/rendezvous.hpp>
#include <uroce/shm/message_socket.hpp>
#include <uroce/shm/shm_link.hpp>

namespace uroce::host {
namespace {

class NamedShmLink final : public shm::ShmLink {
 public:
  NamedShmLink(const std::string& name, const MacAddress& mac) : ShmLink(mac), seat_(runtime_folder(), name, 1, "shm") {
    if (seat_.is_server()) listener_ = shm::MessageSocket::listen(seat_.socket_path(), S_IRUSR | S_IWUSR);
  }

  std::span<const Frame> receive(Time now) override {
    if (now >= next_check_) [[unlikely]] {
      tend_connection();
      next_check_ = now + std::chrono::milliseconds(up() ? 10 : 1);
    }
    return ShmLink::receive(now);
  }

 private:
  /// Each end makes the ring that it writes to, and sends it to the other.
  void tend_connection() {
    if (!peer_) {
      peer_ = listener_ ? shm::MessageSocket::accept(listener_) : shm::MessageSocket::connect(seat_.socket_path());
      if (!peer_) return;
      peer_->send({{0}, open_writer()});
    }
    if (auto message = peer_->receive()) open_reader(std::move(message->ring));
    if (!peer_->ended()) return;
    // The peer's last frames get one more round to be read.
    if (!has_writer()) {
      close_reader();
      peer_.reset();
    }
    close_writer();
  }

  dpdk::Rendezvous seat_;
  FileDescriptor listener_;
  std::optional<shm::MessageSocket> peer_;
  Time next_check_{};
};

}  // namespace

std::unique_ptr<Link> open_shm(const std::string& name, const MacAddress& mac) {
  return std::make_unique<NamedShmLink>(name, mac);
}

}  // namespace uroce::host
