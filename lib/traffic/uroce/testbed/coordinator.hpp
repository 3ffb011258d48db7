#pragma once

#include <uroce/testbed/roster.hpp>
#include <uroce/testbed/session.hpp>

namespace uroce::testbed {

/// Takes the hosts at the ends of its lines through one run together. When one fails or is lost, it stops the others,
/// and keeps what they have measured.
class Conductor : Pinned {
 public:
  struct Hooks {
    /// Asked every few milliseconds.
    std::function<bool()> stop_requested{};
    Watcher watcher{};
    std::function<void()> on_start = [] {};
    /// Adds what the hosts cannot know.
    std::function<void(results::RunResult&)> complete = [](results::RunResult&) {};
  };

  Conductor(const flows::Plan& plan, std::vector<Line*> lines, std::string medium, Hooks hooks);

  /// Throws std::invalid_argument if a host refuses its settings.
  results::RunResult conduct();
  /// Whether the hosts could go on to another run.
  bool ended_well() const;

 private:
  struct Player {
    Line* line = nullptr;
    /// The last of its steps that it has told of.
    Message::Kind reached = Message::Kind::hello;
    std::string seat{};
    bool is_asked = false;
    bool is_lost = false;
  };

  void play();
  /// False if the run must stop instead.
  bool await_all(Message::Kind step, Duration nap);
  void listen();
  void hear(std::uint32_t host, const Message& message);
  void tell_all(const Message& message);
  std::string roster();
  void show_progress();
  void fail(std::uint32_t host, std::string_view cause);

  const flows::Plan& plan_;
  Hooks hooks_;
  std::vector<Player> players_;
  results::RunResult result_;
  std::string refusal_;
  Time next_question_ = never;
};

/// From the body of a `snapshot` or `result`. Nothing if the host never came to have one.
std::optional<flows::HostResult> result_in(const Message& message, const flows::Plan& plan);

}  // namespace uroce::testbed
