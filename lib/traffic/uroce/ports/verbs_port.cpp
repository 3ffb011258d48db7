#include "verbs_port.hpp"

namespace uroce::ports {
void VerbsPort::run(const std::function<Time(Time)>& step, const std::function<bool()>& done) {
  for (Time connections_due{}; !done();) {
    const Time now = std::chrono::steady_clock::now() - started_;
    if (now >= connections_due) {
      provider_.poll_connections();
      connections_due = now + std::chrono::milliseconds(1);
    }
    const Time due = step(now);
    idler_.after_poll(now, due, provider_.activity());
  }
}

std::string VerbsPort::addresses() const {
  std::string list = device_;
  for (const IpAddress& address : ip_addresses()) list += ", " + address.to_string();
  return list;
}

}  // namespace uroce::ports
