#pragma once

#include <uroce/testbed/host_addresses.hpp>
#include <uroce/testbed/session.hpp>

namespace uroce::testbed {

/// Takes the hosts at the ends of its connections through one run together. When one fails or is lost, it stops the
/// others, and keeps what they have measured.
class Coordinator : Pinned {
 public:
  struct Hooks {
    /// Asked every few milliseconds.
    std::function<bool()> stop_requested{};
    Watcher watcher{};
    std::function<void()> on_start = [] {};
    /// Adds figures that do not come from the hosts, such as the switch's.
    std::function<void(results::RunResult&)> complete = [](results::RunResult&) {};
  };

  Coordinator(const flows::Plan& plan, std::vector<ControlConnection*> connections, std::string medium, Hooks hooks);

  /// Throws std::invalid_argument if a host refuses its settings.
  results::RunResult run();
  /// Whether the hosts could go on to another run.
  bool ended_well() const;

 private:
  struct HostState {
    ControlConnection* connection = nullptr;
    /// The last stage that the host has reported.
    Message::Kind reached = Message::Kind::hello;
    std::string address{};
    bool is_asked = false;
    bool is_lost = false;
  };

  void run_stages();
  /// False if the run must stop instead.
  bool await_all(Message::Kind step, Duration poll_interval);
  void listen();
  void on_message(std::uint32_t host, const Message& message);
  void broadcast(const Message& message);
  std::string address_list();
  void show_progress();
  void fail(std::uint32_t host, std::string_view cause);

  const flows::Plan& plan_;
  Hooks hooks_;
  std::vector<HostState> hosts_;
  results::RunResult result_;
  std::string refusal_;
  Time next_question_ = never;
};

/// From the body of a `snapshot` or `result`. Nothing if the host never came to have one.
std::optional<flows::HostResult> result_in(const Message& message, const flows::Plan& plan);

}  // namespace uroce::testbed
