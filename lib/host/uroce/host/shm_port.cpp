#include "shm_port.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <list>

#include <uroce/dpdk/rendezvous.hpp>
#include <uroce/shm/message_socket.hpp>
#include <uroce/shm/passed_files.hpp>
#include <uroce/shm/shm_link.hpp>

namespace uroce::host {
namespace {

class NamedShmLink final : public shm::ShmLink {
 public:
  NamedShmLink(const std::string& name, const MacAddress& mac)
      : ShmLink(mac), rendezvous_(runtime_folder(), name, 1, "shm") {
    if (rendezvous_.is_server()) listener_ = shm::MessageSocket::listen(rendezvous_.socket_path(), S_IRUSR | S_IWUSR);
  }
  ~NamedShmLink() override {
    if (reader() != nullptr) shm::close_in_background(reader()->take_doorbell());
  }

  std::span<const Frame> receive(Time now) override {
    if (was_asleep_) [[unlikely]] {
      was_asleep_ = false;
      next_check_ = {};
      // What woke the lcore is answered first.
      if (reader()->has_frames()) return ShmLink::receive(now);
    }
    if (now >= next_check_) [[unlikely]] {
      if (up() && has_doorbell_) has_doorbell_ = reader()->silence_doorbell();
      maintain_connection();
      next_check_ = now + std::chrono::milliseconds(up() ? 10 : 1);
    }
    return ShmLink::receive(now);
  }

  void prepare_to_sleep(SleepPlan& plan) override {
    if (!up()) next_check_ = {};
    if (peer_ && up() && has_doorbell_) {
      reader()->wish(shm::Wake::for_any, true);
      was_asleep_ = true;
      if (reader()->has_frames()) plan.wake_within({});
      plan.wake_on(reader()->doorbell());
      plan.wake_on(peer_->descriptor());
    } else if (listener_ && !peer_ && pending_.empty() && can_accept_) {
      plan.wake_on(listener_.get());
    } else {
      plan.wake_within(SleepPlan::unannounced);
    }
  }

 private:
  static constexpr std::size_t max_pending = 16;

  /// Each end makes the ring that it writes to, and sends it to the other. The client's is its greeting.
  void maintain_connection() {
    if (!peer_) listener_ ? accept_clients() : connect_to_server();
    if (!peer_) return;
    peer_->flush();
    auto message = peer_->receive();
    if (message && !listener_ && reader() == nullptr) take_ring(*message);
    if (message) shm::close_in_background(std::move(message->ring.doorbell));
    if (!peer_->ended()) return;
    // The peer's last frames get one more round to be read.
    if (!has_writer()) drop_peer();
    close_writer();
  }

  void connect_to_server() {
    peer_ = shm::MessageSocket::connect(rendezvous_.socket_path());
    if (peer_) peer_->send({{0}, open_writer()});
  }

  /// A caller becomes the peer only with its ring, so one that is silent, or says something else, keeps nobody out.
  void accept_clients() {
    for (std::size_t count = 0; count < max_pending / 2; ++count) {
      std::optional<shm::MessageSocket> caller = shm::MessageSocket::accept(listener_);
      can_accept_ = caller || errno == EAGAIN;
      if (!caller) break;
      pending_.push_back(std::move(*caller));
    }
    for (auto caller = pending_.begin(); caller != pending_.end() && !peer_;) {
      auto greeting = caller->receive();
      if (!greeting && !caller->ended() && pending_.size() <= max_pending) {
        ++caller;
        continue;
      }
      if (greeting && adopt_as_peer(*caller, *greeting))
        peer_ = std::move(*caller);
      else
        caller->hang_up();
      caller = pending_.erase(caller);
    }
  }

  bool adopt_as_peer(shm::MessageSocket& caller, shm::MessageSocket::Message& greeting) try {
    take_ring(greeting);
    caller.send({{0}, open_writer()});
    return true;
  } catch (const std::runtime_error& failure) {
    drop_peer();
    if (!std::exchange(has_reported_refusal_, true))
      std::fputs(fmt::format("refused a caller of {}: {}\n", rendezvous_.socket_path(), failure.what()).c_str(),
                 stderr);
    return false;
  }

  void take_ring(shm::MessageSocket::Message& message) {
    if (message.lost_ring == shm::RingLoss::no_descriptor)
      throw std::runtime_error("there is no descriptor to spare for the peer's ring; raise `ulimit -n`");
    open_reader(std::move(message.ring));
    has_doorbell_ = true;
    // An lcore's sleeps start short.
    reader()->wish(shm::Wake::for_none, true);
  }

  void drop_peer() {
    if (reader() != nullptr) shm::close_in_background(reader()->take_doorbell());
    close_reader();
    if (peer_) peer_->hang_up();
    peer_.reset();
  }

  dpdk::Rendezvous rendezvous_;
  FileDescriptor listener_;
  /// Those that have not greeted yet, oldest first.
  std::list<shm::MessageSocket> pending_;
  std::optional<shm::MessageSocket> peer_;
  bool has_reported_refusal_ = false;
  /// False while the process has no descriptor for a caller, who keeps the listener readable.
  bool can_accept_ = true;
  bool has_doorbell_ = false;
  bool was_asleep_ = false;
  Time next_check_{};
};

}  // namespace

std::unique_ptr<Link> open_shm(const std::string& name, const MacAddress& mac) {
  return std::make_unique<NamedShmLink>(name, mac);
}

}  // namespace uroce::host
