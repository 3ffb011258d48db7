#pragma once

#include <filesystem>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>
#include <uroce/json/json.hpp>

// The client side of uroced's control socket and event ring: `uroce status`, `top`, `capture` and `events`.
namespace uroce::monitor {

/// One request to a running daemon. Failures are std::runtime_error.
class DaemonClient {
 public:
  /// With an empty `socket` it tries this user's daemon, then the system's.
  DaemonClient(const std::filesystem::path& socket, std::string_view request);

  Json answer();

  // For what follows the answer.
  /// Waits a moment for more bytes. False once the daemon has closed.
  bool receive();
  Bytes received() const { return Bytes(input_).subspan(used_); }
  void consume(std::size_t size) { used_ += size; }
  void end_request();

 private:
  FileDescriptor socket_;
  std::vector<std::uint8_t> input_;
  std::size_t used_ = 0;
};

Json daemon_status(const std::filesystem::path& socket);

// Reading a status. Null is 0, or empty.
std::uint64_t number_at(const Json& object, const std::string& key);
std::string text_at(const Json& object, const std::string& key);
/// "fixed", "bench" or "region NAME".
std::string purpose_of(const Json& qp);

}  // namespace uroce::monitor
