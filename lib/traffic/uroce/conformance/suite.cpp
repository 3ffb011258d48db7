#include "suite.hpp"

#include <fmt/format.h>

#include <uroce/api/connection.hpp>
#include <uroce/flows/region_offer.hpp>

#include "story.hpp"

namespace uroce::conformance {
namespace {

/// The stories stay within this many MTUs of the region's start, except those that name its length.
constexpr std::uint64_t region_mtus = 16;
/// A reset is asked to start this far before a story's first PSN, to leave room for the opening request.
constexpr std::uint32_t lead_in = 4;

/// Brings the device into a known state before each check.
class Suite {
 public:
  Suite(const DeviceSettings& settings, TestPort& port) : settings_(settings), session_{settings, port} {
    if (settings.mac) {
      session_.path = port.device().path_to(settings.address, *settings.mac);
    } else {
      const PathLookup lookup(port.device(), settings.address);
      lookup.wait();
      session_.path = lookup.path();
    }
  }

  Result run(const Check& check) {
    Result result{.check = &check};
    try {
      require_options_for(check);
      check.is_of_requester() ? run_on_requester(result) : run_on_responder(result);
    } catch (const Inapplicable& missing) {
      return {.check = &check, .verdict = Result::Verdict::skip, .note = missing.what()};
    }
    if (result.verdict == Result::Verdict::fail) {
      session_.needs_reset = true;
      session_.port.pause(settings_.wait);
    }
    return result;
  }

 private:
  struct Connected {
    Connected(Device& device, QpType type) : domain(device), cq(device, 4), qp(domain, cq, {.type = type}) {}

    ProtectionDomain domain;
    CompletionQueue cq;
    QueuePair qp;
    std::optional<Connection> connection;
  };

  void require_options_for(const Check& check) const {
    if (check.is_uc != settings_.is_uc) throw Inapplicable(check.is_uc ? "it needs -c uc" : "it needs -c rc");
    for (const std::string_view need : check.needs)
      if (!settings_.supports.contains(need)) throw Inapplicable(fmt::format("it needs {} in --supports", need));
    if (check.is_of_requester()) {
      if (settings_.start_command.empty()) throw Inapplicable("it needs --start");
    } else if (!settings_.cm_port && !settings_.state.rkey && settings_.reset_command.empty() &&
               !settings_.start_command.empty()) {
      throw Inapplicable("it needs a responder: give --rkey or --reset");
    } else if (check.is_uc && settings_.memory_command.empty()) {
      throw Inapplicable("it needs --memory");
    }
  }

  void require_state_for(const Check& check) const {
    const DeviceState& device = session_.device;
    if (!device.qp) throw std::runtime_error("give --peer-qp, or let --reset print `ready peer-qp=N`");
    if (!device.rkey && (settings_.supports.contains("write") || settings_.supports.contains("read")))
      throw std::runtime_error("give the region's --rkey, or let --reset print `ready rkey=N`");
    if (device.length.value_or(UINT64_MAX) < region_mtus * session_.mtu)
      throw std::runtime_error(fmt::format("the region must hold {} MTUs; enlarge it, or lower -m", region_mtus));
    if (check.uses(Variable::length) && !device.length) throw Inapplicable("it needs --length");
    if (check.uses(Variable::receives) && !device.receives) throw Inapplicable("it needs --receives");
    for (const Step& step : check.steps)
      if (!step.region.empty() && !(step.region == "read-only" ? device.read_only : device.write_only))
        throw Inapplicable("it needs --" + step.region);
  }

  void run_on_responder(Result& result) {
    const Check& check = *result.check;
    const bool takes_receives = check.needs.contains("send") || check.needs.contains("immediate");
    if (!has_reset_) reset(settings_.state.psn);
    require_state_for(check);
    if (check.first_psn && !settings_.reset_command.empty())
      reset(Psn(*check.first_psn - lead_in));
    else if (session_.needs_reset || (takes_receives && session_.device.receives))
      reset(settings_.state.psn);

    Story story(session_, result);
    try {
      if (!story.open()) throw Deviation("no ACK");
      if (check.first_psn) story.advance_to(Psn(*check.first_psn));
    } catch (const Deviation& deviation) {
      result.verdict = Result::Verdict::fail;
      result.expected = "an ACK for a plain request, before the story";
      result.came = deviation.what();
      if (++failed_openings_ < 3) return;
      throw std::runtime_error(
          fmt::format("the device does not acknowledge plain requests ({}); {}", deviation.what(),
                      has_opened_ && settings_.reset_command.empty()
                          ? "give a command that resets it after an error, with --reset"
                          : "check --peer-qp, --local-qp, --rkey and --remote-address, or raise --wait"));
    }
    has_opened_ = true;
    failed_openings_ = 0;
    story.play();
  }

  void run_on_requester(Result& result) {
    connected_.reset();
    responder_.reset();
    session_.own_qp = settings_.own_qp;
    session_.device.qp = settings_.state.qp;
    Story(session_, result).play();
    has_reset_ = false;
  }

  void reset(Psn psn) {
    connected_.reset();
    if (!settings_.reset_command.empty()) {
      responder_.reset();
      session_.device = settings_.state;
      UserCommand& command = responder_.emplace(settings_.reset_command, session_.variables(psn));
      session_.await(command, "--reset", [&] { return command.ready_line().has_value(); });
      if (command.status().value_or(0) != 0) throw std::runtime_error("the command of --reset failed");
      session_.note_ready(command, "--reset");
    }
    if (settings_.cm_port) connect(*settings_.cm_port);
    has_reset_ = true;
    session_.needs_reset = false;
  }

  void connect(std::uint16_t port) {
    Connected& made = connected_.emplace(session_.port.device(), settings_.is_uc ? QpType::uc : QpType::rc);
    const ConnectOptions options{.path_mtu = settings_.mtu, .private_data = private_text(settings_.region)};
    const Connection& connection = made.connection.emplace(made.qp, settings_.address, port, options);
    connection.wait();
    // The peer may only serve requests once the RTU has reached it.
    session_.port.pause(settings_.wait / 16);
    session_.path = connection.path();
    session_.own_qp = made.qp.number();
    session_.mtu = made.qp.attributes().path_mtu;
    DeviceState& device = session_.device;
    device.qp = made.qp.attributes().dest_qp;
    device.psn = made.qp.attributes().send_psn;
    if (settings_.region.empty()) return;
    const flows::RegionOffer offer = flows::RegionOffer::decode(connection.private_data());
    device.address = offer.start.address;
    device.rkey = offer.start.rkey;
    device.length = offer.size;
  }

  const DeviceSettings& settings_;
  Session session_;
  std::optional<UserCommand> responder_;
  std::optional<Connected> connected_;
  bool has_reset_ = false;
  bool has_opened_ = false;
  int failed_openings_ = 0;
};

}  // namespace

void run_checks(const HostOptions& port, const DeviceSettings& settings, std::span<const Check> checks,
                const std::function<void(Result)>& on_result) {
  TestPort test_port(port, settings.address);
  {
    Suite suite(settings, test_port);
    for (const Check& check : checks) on_result(suite.run(check));
  }
  test_port.end_capture();
}

}  // namespace uroce::conformance
