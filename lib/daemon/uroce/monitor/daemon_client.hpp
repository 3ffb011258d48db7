#pragma once

#include <nlohmann/json_fwd.hpp>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>

#include "command.hpp"

namespace uroce::cli {

using Json = nlohmann::ordered_json;

Option socket_option();

/// One request to a running daemon. Failures are std::runtime_error.
class DaemonClient {
 public:
  DaemonClient(const Arguments& arguments, std::string_view request);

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

Json daemon_status(const Arguments& arguments);

// Reading a status. Null is 0, or empty.
std::uint64_t number_at(const Json& object, const std::string& key);
std::string text_at(const Json& object, const std::string& key);
/// "fixed", "bench" or "region NAME".
std::string purpose_of(const Json& qp);

}  // namespace uroce::cli
