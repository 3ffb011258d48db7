#include "private_daemon.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <thread>

#include <uroce/attach/host_addresses.hpp>
#include <uroce/base/runtime_folder.hpp>
#include <uroce/base/text.hpp>
#include <uroce/broker/broker_link.hpp>
#include <uroce/host/idler.hpp>
#include <uroce/process/child_process.hpp>
#include <uroce/udp/udp_link.hpp>

namespace uroce::job {
namespace {

using namespace std::chrono_literals;

constexpr int link_descriptor = 3;

Time steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

/// Held to connect, to start a daemon and to end one, so that nobody joins a daemon that is ending.
FileDescriptor lock_folder_of(const std::filesystem::path& socket) {
  FileDescriptor folder(open(socket.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  return folder;
}

std::vector<std::string> options_for(const DaemonLink& link) {
  if (!link) return {};
  std::vector<std::string> options{"--link", link->interface.empty() ? "udp" : "udp:" + link->interface};
  for (const Subnet& subnet : link->allow) options.insert(options.end(), {"--allow", subnet.to_string()});
  return options;
}

/// The daemon may outlive this job, so it keeps none of the job's session, streams or folder. It is started by a child
/// that exits at once, so that this process never has to wait for it.
void start_detached(const std::filesystem::path& socket, const DaemonLink& link, const FileDescriptor& listener,
                    const FileDescriptor& link_socket) {
  const auto start = [&] {
    std::vector<std::string> command = options_for(link);
    command.insert(command.begin(),
                   {std::filesystem::read_symlink("/proc/self/exe"), private_daemon_subcommand, socket});
    const int nowhere = open("/dev/null", O_WRONLY);
    if (setsid() < 0 || chdir("/") != 0) return 1;
    ChildOptions options{
        .descriptors = {{STDIN_FILENO, listener.get()}, {STDOUT_FILENO, nowhere}, {STDERR_FILENO, nowhere}},
        .closes_other_descriptors = true};
    if (link_socket) options.descriptors[link_descriptor] = link_socket.get();
    ChildProcess(command, options).detach();
    return 0;
  };
  if (ChildProcess(start, {}).wait() != 0) throw std::runtime_error("cannot start a private daemon");
}

shm::MessageSocket connect_or_start(const std::filesystem::path& socket, const DaemonLink& link) {
  const FileDescriptor lock = lock_folder_of(socket);
  if (auto running = shm::MessageSocket::connect(socket)) return std::move(*running);
  if (errno == ECONNREFUSED) unlink(socket.c_str());
  // Opened here, where the user sees what goes wrong.
  const FileDescriptor link_socket = link ? udp::open_port(*link) : FileDescriptor();
  const FileDescriptor listener = shm::MessageSocket::listen(socket, S_IRUSR | S_IWUSR);
  std::optional<shm::MessageSocket> connection = shm::MessageSocket::connect(socket);
  if (!connection) throw_errno("cannot connect to " + printable(socket.native()));
  start_detached(socket, link, listener, link_socket);
  return std::move(*connection);
}

/// True once the last client has gone, and no other can come.
bool closes_if_unused(broker::Broker& broker, const std::filesystem::path& socket) {
  if (broker.has_clients()) return false;
  const FileDescriptor lock = lock_folder_of(socket);
  broker.accept_clients();
  if (broker.has_clients()) return false;
  unlink(socket.c_str());
  return true;
}

void serve_this_host(const std::filesystem::path& socket) {
  const control::Interface port{.mac = {{0x02, 0, 0, 0, 0, 0x01}}, .mtu = shm::ShmLink::largest_mtu};
  control::ControlPlane plane(system_entropy());
  plane.add_interface(port);
  control::InlineChannel channel(plane);
  broker::Broker broker(FileDescriptor(STDIN_FILENO), {.port = port}, channel);
  for (;;) {
    const Time now = steady_now();
    const Time due = broker.poll(now);
    if (closes_if_unused(broker, socket)) return;
    broker.sleep(due - now);
  }
}

/// The engine has no QP. It checks the connection manager's frames, as on any port.
void serve_udp(const std::filesystem::path& socket, const udp::Settings& settings) {
  const control::Interface port = udp::describe_port(settings);
  control::ControlPlane plane(system_entropy());
  plane.add_interface(port, udp::make_router(settings, port));
  control::InlineChannel channel(plane);
  const auto udp_socket = std::make_shared<FileDescriptor>(link_descriptor);
  broker::ProgramSockets program_sockets(udp_socket, settings);
  broker::Broker* broker = nullptr;
  broker::BrokerLink link(std::make_unique<udp::UdpLink>(udp::UdpLink::Setup{
      .socket = udp_socket, .settings = settings, .port = port, .on_note = [&](std::string_view note) {
        broker->tell_user(note);
      }}));
  engine::Engine engine({}, system_entropy(),
                        [&](std::uint16_t index, Bytes frame) { return channel.pass_frame(index, frame); });
  engine.add_link(link, {.subnets = port.subnets, .any_address = port.has_host_addresses});
  broker =
      &link.open(FileDescriptor(STDIN_FILENO), {.port = port, .program_sockets = &program_sockets}, channel, engine);
  host::Idler idler(false, &link);
  idler.set_longest_sleep(900ms);
  for (;;) {
    const Time now = steady_now();
    const Time due = engine.poll(now);
    if (closes_if_unused(*broker, socket)) return;
    idler.after_poll(now, due, engine.environment().counters.rx_packets);
  }
}

}  // namespace

std::filesystem::path shared_private_socket(const DaemonLink& link) {
  if (link) {
    const std::string key = fmt::format("{} {}", attach::network_namespace(), fmt::join(options_for(link), " "));
    return runtime_folder() / fmt::format("udp-{:x}.sock", std::hash<std::string>()(key));
  }
  // A user who names the folder wants all programs that see it to meet, even from different containers.
  return runtime_folder() / fmt::format("private-{}.sock", chosen_runtime_folder() ? 0 : attach::network_namespace());
}

shm::MessageSocket join_private_daemon(const std::filesystem::path& socket, const DaemonLink& link) {
  // The daemon of a job that has just ended may hold the UDP port for a moment longer.
  for (const Time give_up_at = steady_now() + 1s;; std::this_thread::sleep_for(20ms)) try {
      return connect_or_start(socket, link);
    } catch (const std::system_error& failure) {
      if (failure.code() != std::errc::address_in_use || steady_now() >= give_up_at) throw;
    }
}

void run_private_daemon(const std::filesystem::path& socket, const DaemonLink& link) {
  int is_listening = 0;
  socklen_t size = sizeof is_listening;
  getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size);
  if (is_listening == 0) throw std::invalid_argument("only `uroce run` starts this; use that");
  link ? serve_udp(socket, *link) : serve_this_host(socket);
}

}  // namespace uroce::job
