#include "capture_client.hpp"

#include <uroce/daemon/control_socket.hpp>
#include <uroce/daemon/live_capture.hpp>

namespace uroce::monitor {

CaptureClient::CaptureClient(const std::filesystem::path& socket) : client_(socket, daemon::capture_request) {
  client_.answer();
}

std::uint64_t CaptureClient::write_frames(CaptureWriter& writer, std::uint64_t most) {
  std::uint64_t count = 0;
  while (client_.received().size() >= sizeof(daemon::CapturedFrame) && count < most) {
    const auto header = load<daemon::CapturedFrame>(client_.received().data());
    const Bytes rest = client_.received().subspan(sizeof header);
    if (rest.size() < header.size) break;
    client_.consume(sizeof header + header.size);
    missed_ = std::max(missed_, header.missed);
    if (header.size == 0) continue;
    writer.write(rest.first(header.size), header.unix_time);
    ++count;
  }
  writer.flush();
  return count;
}

}  // namespace uroce::monitor
