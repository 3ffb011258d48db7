#include "pci_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <stdexcept>

#include <uroce/mlx5/system_files.hpp>

namespace uroce::dpdk {
namespace {

struct flock whole_file(short type) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  return range;
}

std::string describe_holder(const FileDescriptor& folder) {
  struct flock range = whole_file(F_WRLCK);
  // A process in another PID namespace has no number here.
  if (fcntl(folder.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK || range.l_pid <= 0)
    return "another process";
  const std::string name = mlx5::read_text(fmt::format("/proc/{}/comm", range.l_pid));
  return fmt::format("process {}{}", range.l_pid, name.empty() ? "" : " (" + name + ")");
}

}  // namespace

FileDescriptor lock_pci_device(const std::string& address, const std::filesystem::path& sysfs) {
  FileDescriptor folder(open((sysfs / "bus/pci/devices" / address).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) throw_errno("cannot open the PCI device " + address);
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) throw_errno("cannot lock the PCI device " + address);
    throw std::runtime_error(fmt::format(
        "{} is in use by {}; stop that, or share the port by running programs under its uroced with `uroce run`",
        address, describe_holder(folder)));
  }
  // flock needs no right to write, but cannot be asked who holds it. This kind of lock can.
  const struct flock range = whole_file(F_RDLCK);
  fcntl(folder.get(), F_SETLK, &range);
  return folder;
}

}  // namespace uroce::dpdk
