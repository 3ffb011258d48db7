#include "story.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/inspect/dissection.hpp>

namespace uroce::conformance {
namespace {

constexpr std::uint64_t requester_address = 0x7000'0000'1000;
constexpr std::uint32_t requester_rkey = 0x1357'9BDF;
/// 17 s, so that it never fires in a check of something else.
constexpr std::uint8_t long_ack_timeout = 22;
constexpr std::int32_t furthest_advance = 4096;
constexpr std::size_t max_frames = 10'000;

}  // namespace

std::vector<std::string> Session::variables(Psn psn) const {
  return {"CONFORM_DEVICE_IP=" + path.destination.to_string(),
          "CONFORM_TESTER_IP=" + path.source.to_string(),
          fmt::format("CONFORM_TESTER_QP={}", own_qp),
          fmt::format("CONFORM_TRANSPORT={}", settings.is_uc ? "uc" : "rc"),
          fmt::format("CONFORM_MTU={}", mtu),
          fmt::format("CONFORM_PSN={}", psn.value())};
}

void Session::await(UserCommand& command, std::string_view option, const std::function<bool()>& done) const {
  const auto is_over = [&] {
    command.poll();
    return command.status() || done();
  };
  if (!port.wait_in_real_time(is_over, settings.command_timeout))
    throw std::runtime_error(fmt::format("the command of {} did nothing for {}; check it, or raise --timeout", option,
                                         format_duration(settings.command_timeout)));
}

void Session::note_ready(const UserCommand& command, std::string_view option) try {
  device.set_all(command.ready_line().value_or(""));
} catch (const std::invalid_argument& error) {
  throw std::runtime_error(fmt::format("the `ready` line of {}: {}", option, error.what()));
}

Story::Story(Session& session, Result& result) : session_(session), result_(result) {
  const DeviceState& device = session.device;
  ++session.serial;
  variables_[Variable::mtu] = session.mtu;
  variables_[Variable::length] = device.length.value_or(0);
  variables_[Variable::address] = result.check->is_of_requester() ? requester_address : device.address;
  variables_[Variable::rkey] = result.check->is_of_requester() ? requester_rkey : device.rkey.value_or(0);
  variables_[Variable::qp] = device.qp.value_or(0);
  variables_[Variable::receives] = device.receives.value_or(0);
  variables_[Variable::timeout] = wire::timeout_of(session.settings.ack_timeout).count() / 1000;
  if (result.check->parameter) variables_[Variable::n] = result.check->parameter->evaluate(variables_);
  result.base = next_to_send_ = device.psn;
}

std::uint64_t Story::value_of(const Step& step, std::string_view field, std::uint64_t otherwise) const {
  const auto found = step.fields.find(field);
  return found == step.fields.end() ? otherwise : found->second.evaluate(variables_);
}

Step Story::plain_request() const {
  const Features& supports = session_.settings.supports;
  std::uint8_t opcode = supports.contains("send") ? wire::op::send_only : wire::op::read_request;
  if (supports.contains("write")) opcode = wire::op::write_only;
  return {.kinds = {{.opcode = opcode}}, .data = 'z'};
}

bool Story::open() {
  if (session_.settings.is_uc) return true;
  const Step request = plain_request();
  for (int attempt = 0; attempt < 5; ++attempt) {
    while (session_.port.has_frame()) session_.port.receive({});
    const Psn sent = next_to_send_ = session_.device.psn;
    send(request);
    const wire::Packet* answer = receive(4 * session_.settings.wait);
    while (answer != nullptr && is_incidental(*answer, sent, false)) answer = receive(session_.settings.wait);
    if (answer == nullptr || !answer->headers.info().is_response() || answer->headers.psn != sent ||
        answer->headers.syndrome.kind() != wire::Syndrome::Kind::ack)
      continue;
    first_msn_ = answer->headers.msn;
    variables_[Variable::receives] -= request.kinds.front().opcode == wire::op::send_only ? 1 : 0;
    result_.base = next_to_send_;
    has_failed_qp_ = false;
    return true;
  }
  return false;
}

void Story::advance_to(Psn psn) {
  if (session_.settings.is_uc) result_.base = next_to_send_ = psn;
  if (psn - result_.base < 0 || psn - result_.base > furthest_advance)
    throw Inapplicable(fmt::format("it starts at PSN {:#x}; let --reset obey CONFORM_PSN", psn.value()));
  while (psn - result_.base > 0) {
    result_.frames.clear();
    if (!open()) throw Deviation("no ACK for a request that is right");
  }
}

void Story::play() {
  next_expected_ = unacknowledged_ = result_.base;
  for (const Step& step : result_.check->steps) try {
      run(step);
    } catch (const Deviation& deviation) {
      result_.verdict = Result::Verdict::fail;
      result_.expected = step.text;
      result_.came = deviation.what();
      break;
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("{}: in \"{}\": {}", result_.check->origin, step.text, error.what()));
    }
  session_.needs_reset |= has_failed_qp_;
  requester_.reset();
}

void Story::run(const Step& step) {
  switch (step.verb) {
    case Step::Verb::send:
      for (auto left = check_range("times", value_of(step, "times", 1), 0, 1024); left > 0; --left) send(step);
      break;
    case Step::Verb::expect:
      expect(step);
      break;
    case Step::Verb::memory:
      check_memory(step);
      break;
    case Step::Verb::start:
      start(step);
      break;
    case Step::Verb::finish:
      finish(step);
  }
}

void Story::start(const Step& step) {
  const DeviceSettings& settings = session_.settings;
  const std::optional<std::uint32_t> wanted = result_.check->first_psn;
  std::vector<std::string> variables = session_.variables(Psn(wanted.value_or(settings.state.psn.value())));
  variables.push_back("CONFORM_OPERATION=" + step.word);
  for (const auto& [name, value] : std::initializer_list<std::pair<std::string_view, std::uint64_t>>{
           {"SIZE", value_of(step, "size", 8)},
           {"COUNT", value_of(step, "count", 1)},
           {"REMOTE_ADDRESS", requester_address},
           {"RKEY", requester_rkey},
           {"ACK_TIMEOUT", value_of(step, "timed") != 0 ? settings.ack_timeout : long_ack_timeout},
           {"RETRIES", value_of(step, "retries", 6)},
           {"RNR_RETRIES", value_of(step, "rnr_retries", 6)},
           {"READS", value_of(step, "reads", 2)}})
    variables.push_back(fmt::format("CONFORM_{}={}", name, value));
  while (session_.port.has_frame()) session_.port.receive({});
  UserCommand& command = requester_.emplace(settings.start_command, variables);
  session_.await(command, "--start",
                 [&] { return session_.port.has_frame() && (settings.state.qp || command.ready_line()); });
  session_.note_ready(command, "--start");
  if (!session_.device.qp) throw std::runtime_error("give --peer-qp, or let --start print `ready peer-qp=N`");

  const std::optional<Psn> first = session_.port.peek_psn(settings.wait);
  if (!first) throw Deviation("the command ended, and the device sent nothing");
  if (wanted && first->value() != *wanted)
    throw Inapplicable(fmt::format("it starts at PSN {:#x}; let --start obey CONFORM_PSN", *wanted));
  result_.base = next_expected_ = unacknowledged_ = *first;
  variables_[Variable::qp] = *session_.device.qp;
}

void Story::finish(const Step& step) {
  if (!requester_) return;
  UserCommand& command = *requester_;
  const auto has_ended = [&] {
    command.poll();
    return command.status().has_value();
  };
  if (step.word == "pending") {
    session_.port.pause(session_.settings.wait);
    // On a simulator's clock, that wait can be too short for a process to end.
    if (session_.port.wait_in_real_time(has_ended, std::chrono::milliseconds(50)))
      throw Deviation("the requests have completed, since the command has ended");
  } else if (!session_.port.wait_in_real_time(has_ended, session_.settings.command_timeout)) {
    throw Deviation("the requests have not completed, since the command is still running");
  } else if ((command.status() == 0) != (step.word == "ok")) {
    throw Deviation(command.status() == 0 ? "the command reports success" : "the command reports an error");
  }
}

void Story::check_memory(const Step& step) {
  const DeviceSettings& settings = session_.settings;
  const std::uint64_t at = value_of(step, "at");
  const std::uint64_t size = size_of(step, {});
  if (!settings.memory_command.empty()) {
    // Nothing says when a UC WRITE has been placed.
    if (settings.is_uc) session_.port.pause(settings.wait);
    UserCommand command(settings.memory_command, session_.variables(result_.base));
    session_.await(command, "--memory", [] { return false; });
    if (at > command.output().size() || size > command.output().size() - at) {
      result_.note = "--memory did not print that part of the region";
      if (at < 16 * std::uint64_t{session_.mtu}) throw std::runtime_error("--memory must print 16 MTUs of the region");
      return;
    }
    const std::vector<std::uint8_t> wanted = pattern(step.data.value_or('a'), at, size);
    const Bytes held = bytes_of(command.output()).subspan(at, size);
    if (const auto [found, right] = std::ranges::mismatch(held, wanted); found != held.end())
      throw Deviation(fmt::format("byte {} of the region is {:#04x}, and should be {:#04x}",
                                  at + (found - held.begin()), *found, *right));
    return;
  }
  if (has_failed_qp_ || !settings.supports.contains("read")) {
    result_.note = "its memory was not looked at, which needs --memory";
    return;
  }
  Step read = step;
  read.kinds = {{.opcode = wire::op::read_request}};
  next_to_send_ = session_.device.psn;
  send(read);
  read.kinds = {{"read-response", wire::op::read_response_only, true}};
  read.data = step.data.value_or('a');
  expect(read);
}

void Story::record(bool is_sent, TimedFrame frame) {
  if (result_.frames.size() == max_frames) throw Deviation(fmt::format("more than {} frames", max_frames));
  const inspect::Dissection dissection({.bytes = frame.bytes, .original_size = frame.bytes.size()});
  std::string summary = dissection.summary();
  const wire::Headers& headers = dissection.packet().headers;
  if (dissection.has_headers() && headers.info().aeth != 0) summary += fmt::format(", MSN {}", headers.msn);
  if (dissection.icrc() == inspect::IcrcVerdict::bad) summary += ", wrong ICRC";
  result_.frames.push_back({is_sent, std::move(frame), std::move(summary)});
}

}  // namespace uroce::conformance
