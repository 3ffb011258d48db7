#include "device_file_server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <csignal>

#include "device_files.hpp"
#include "host_addresses.hpp"
#include "live_files.hpp"

namespace uroce::attach {
namespace {

constexpr int refresh_interval_ms = 1000;

/// False if it is `stop` that became readable.
bool await_readable(int descriptor, const FileDescriptor& stop, int timeout_ms) {
  std::array<pollfd, 2> watched{{{stop.get(), POLLIN, 0}, {descriptor, POLLIN, 0}}};
  poll(watched.data(), watched.size(), timeout_ms);
  return watched[0].revents == 0;
}

}  // namespace

DeviceFileServer::DeviceFileServer(std::filesystem::path root, shm::MessageSocket& daemon)
    : root_(std::move(root)),
      daemon_(daemon),
      port_(greet(daemon).welcome),
      listener_(shm::MessageSocket::listen(root_ / refresh_socket_name, S_IRUSR | S_IWUSR)),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {
  if (!stop_event_) throw_errno("cannot create an eventfd");
  write_device_files(root_, port_);
  write_gid_files(root_, port_.addresses);
  write_counter_files(root_, {});
  // Signals are for the thread that passes them on to the program.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread([this] { run(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

DeviceFileServer::~DeviceFileServer() {
  eventfd_write(stop_event_.get(), 1);
  thread_.join();
}

void DeviceFileServer::run() {
  for (int timeout_ms = -1; await_readable(listener_.get(), stop_event_, timeout_ms);
       timeout_ms = refresh_interval_ms) {
    std::vector<shm::MessageSocket> readers;
    while (std::optional<shm::MessageSocket> reader = shm::MessageSocket::accept(listener_))
      readers.push_back(std::move(*reader));
    try {
      refresh();
    } catch (const std::runtime_error&) {
      continue;  // as with a full disk: the files keep their values until the next try
    }
  }
}

void DeviceFileServer::refresh() {
  if (!std::exchange(awaits_answer_, true)) {
    if (port_.wants_addresses) send(daemon_, AddressesChanged{host_address_list()});
    send(daemon_, QueryPort{});
  }
  while (awaits_answer_ && !daemon_.ended()) {
    await_readable(daemon_.descriptor(), stop_event_, refresh_interval_ms);
    const std::optional<shm::MessageSocket::Message> received = daemon_.receive();
    if (!received) break;
    const Message message = decode(received->bytes).value_or(Denial::other_version);
    if (const auto* table = std::get_if<AddressesChanged>(&message);
        table != nullptr && table->addresses != port_.addresses) {
      write_gid_files(root_, table->addresses);
      port_.addresses = table->addresses;
    }
    if (const auto* port = std::get_if<PortCounters>(&message)) {
      awaits_answer_ = false;
      write_counter_files(root_, port->counters);
    }
  }
}

}  // namespace uroce::attach
