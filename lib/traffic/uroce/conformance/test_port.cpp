#include "test_port.hpp"

#include <uroce/base/signals.hpp>
#include <uroce/link/tap_link.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::conformance {

class TestPort::Diversion final : public LinkWrapper {
 public:
  Diversion(std::unique_ptr<Link> inner, TestPort& port) : LinkWrapper(std::move(inner)), port_(port) {}

  std::span<const Frame> receive(Time now) override {
    passed_.clear();
    for (const Frame& frame : inner().receive(now)) {
      wire::Packet packet;
      wire::parse_frame(frame.bytes(), packet);
      const bool is_wanted = packet.has_bth && packet.ip.source == port_.peer_ && packet.headers.dest_qp != wire::cm_qp;
      if (!is_wanted)
        passed_.push_back(frame);
      else if (port_.arrived_.size() < max_waiting)
        port_.arrived_.push_back({{frame.data, frame.data + frame.size}, now});
    }
    return passed_;
  }
  std::span<Frame> reserve(Time now) override { return inner().reserve(now); }
  void send(std::size_t count, Time now) override { inner().send(count, now); }

 private:
  static constexpr std::size_t max_waiting = 4096;

  TestPort& port_;
  std::vector<Frame> passed_;
};

TestPort::TestPort(HostOptions options, const IpAddress& peer) : peer_(peer) {
  if (options.lcore_count() > 1) throw std::invalid_argument("--lcores: the checks run on one; give one CPU");
  // The host's own capture would miss what is diverted.
  if (const std::string path = std::exchange(options.capture_path, ""); !path.empty()) capture_.emplace(path);
  options.wrap_link = [this](std::unique_ptr<Link> link) {
    link = std::make_unique<TapLink>(std::move(link), [this](Bytes frame, Direction, Time now) {
      if (capture_) capture_->write(frame, now);
    });
    link = std::make_unique<Diversion>(std::move(link), *this);
    link_ = link.get();
    return link;
  };
  host_ = std::make_unique<Host>(options);
  if (!wait_in_real_time([&] { return link_->up(); }, std::chrono::seconds(10)))
    throw std::runtime_error("the link is down; start the device, or check its cable");
}

bool TestPort::wait(const std::function<bool()>& done, Duration limit) {
  const bool is_done = device().wait_until([&] { return stop_requested != 0 || done(); }, limit);
  if (stop_requested != 0) throw std::runtime_error("it was stopped");
  return is_done;
}

bool TestPort::wait_in_real_time(const std::function<bool()>& done, Duration limit) {
  const auto end = std::chrono::steady_clock::now() + limit;
  bool is_done = false;
  wait(
      [&] {
        is_done = done();
        return is_done || std::chrono::steady_clock::now() > end;
      },
      Duration::max());
  return is_done;
}

void TestPort::send(Bytes frame) {
  if (!wait([&] { return send_copy(*link_, frame, now()); }, std::chrono::seconds(5)))
    throw std::runtime_error("the link takes no more frames; check that the device is running");
}

std::optional<TimedFrame> TestPort::receive(Duration limit) {
  if (!wait([&] { return has_frame(); }, limit)) return std::nullopt;
  TimedFrame frame = std::move(arrived_.front());
  arrived_.pop_front();
  return frame;
}

std::optional<Psn> TestPort::peek_psn(Duration limit) {
  if (!wait([&] { return has_frame(); }, limit)) return std::nullopt;
  wire::Packet packet;
  wire::parse_frame(arrived_.front().bytes, packet);
  return packet.headers.psn;
}

void TestPort::end_capture() {
  if (capture_) capture_->commit();
  capture_.reset();
}

}  // namespace uroce::conformance
