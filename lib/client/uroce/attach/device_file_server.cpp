#include "device_file_server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <uroce/base/blocked_signals.hpp>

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

DeviceFileServer::DeviceFileServer(std::filesystem::path root, const std::filesystem::path& socket,
                                   shm::MessageSocket& daemon)
    : root_(std::move(root)),
      listener_(shm::MessageSocket::listen(root_ / refresh_socket_name, S_IRUSR | S_IWUSR)),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {
  if (!stop_event_) throw_errno("cannot create an eventfd");
  add_port(daemon);
  for (PortIndex port = 1; port < ports_.front().welcome.port_count; ++port)
    add_port(connections_.emplace_back(connect_to_port(socket, port)));
  // Signals are for the thread that passes them on to the program.
  const BlockedSignals blocked;
  thread_ = std::thread([this] { run(); });
}

void DeviceFileServer::add_port(shm::MessageSocket& daemon) {
  const Welcome& port = ports_.emplace_back(Port{&daemon, greet(daemon).welcome}).welcome;
  write_device_files(root_, port);
  write_link_files(root_, port.index, port.link);
  write_gid_files(root_, port.index, port.addresses);
  write_counter_files(root_, port.index, {});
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
  for (Port& port : ports_) {
    if (std::exchange(port.awaits_answer, true)) continue;
    if (port.welcome.wants_addresses) send(*port.daemon, AddressesChanged{host_address_list()});
    send(*port.daemon, QueryPort{});
  }
  for (Port& port : ports_) take_answer(port);
}

void DeviceFileServer::take_answer(Port& port) {
  const PortIndex index = port.welcome.index;
  while (port.awaits_answer && !port.daemon->ended()) {
    await_readable(port.daemon->descriptor(), stop_event_, refresh_interval_ms);
    const std::optional<shm::MessageSocket::Message> received = port.daemon->receive();
    if (!received) break;
    const Message message = decode(received->bytes).value_or(Denial::other_version);
    if (const auto* table = std::get_if<AddressesChanged>(&message);
        table != nullptr && table->addresses != port.welcome.addresses) {
      write_gid_files(root_, index, table->addresses);
      port.welcome.addresses = table->addresses;
    }
    if (const auto* link = std::get_if<LinkState>(&message); link != nullptr && *link != port.welcome.link) {
      write_link_files(root_, index, *link);
      port.welcome.link = *link;
    }
    if (const auto* totals = std::get_if<PortCounters>(&message)) {
      port.awaits_answer = false;
      if (totals->counters != port.counters) write_counter_files(root_, index, totals->counters);
      port.counters = totals->counters;
    }
  }
}

}  // namespace uroce::attach
