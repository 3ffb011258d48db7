#pragma once

#include <uroce/api/connect_options.hpp>
#include <uroce/engine/settings.hpp>
#include <uroce/fabric/topology.hpp>
#include <uroce/lessons/text_template.hpp>
#include <uroce/link/aimed_fault.hpp>
#include <uroce/transport/work_request.hpp>

// A lesson as its file describes it, with the settings filled in. Hosts, regions and connections are indices.
namespace uroce::lessons {

struct Setting {
  std::string name{};
  std::string help{};
  /// "256, 512 or 1024", "0 to 4096".
  std::string allowed{};
  std::string value{};
};

struct RegionPlan {
  std::string name{};
  std::size_t host = 0;
  std::size_t size = 0;
  Access access = Access::full;
  std::uint64_t address = 0;
  /// Outside the protection domain of the host's QPs.
  bool in_other_domain = false;
  /// Text that is repeated to fill the region.
  std::string data{};
  /// Its first eight bytes, as a number.
  std::optional<std::uint64_t> value{};
};

struct ConnectionPlan {
  std::string name{};
  /// The host that connects, and the one that listens.
  std::array<std::size_t, 2> hosts{};
  QpType type = QpType::rc;
  std::uint16_t port = 0;
  std::uint16_t listening_port = 0;
  std::array<std::uint32_t, 2> qp_numbers{};
  /// The first PSN that each end sends.
  std::array<Psn, 2> psns{};
  ConnectOptions options{};
};

struct Action {
  /// The requests come last.
  enum class Kind : std::uint8_t {
    connect,
    disconnect,
    deregister,
    stall,
    wait,
    tcp,
    receive,
    send,
    write,
    read,
    fetch_add,
    compare_swap
  };
  static constexpr std::array<std::string_view, 12> kind_names{"connect", "disconnect", "deregister", "stall",
                                                               "wait",    "tcp",        "receive",    "send",
                                                               "write",   "read",       "fetch_add",  "compare_swap"};

  Kind kind = Kind::wait;
  /// "FILE:LINE".
  std::string origin{};
  /// From the start of its step.
  Duration after{};
  Duration length{};
  std::size_t host = 0;
  std::size_t connection = 0;
  std::size_t end = 0;
  std::size_t region = 0;
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t count = 1;
  std::string data{};
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
  std::optional<std::uint32_t> immediate{};
  /// In place of the right R_Key or Q_Key.
  std::optional<std::uint32_t> key{};
  /// Their packet numbers count from this action's first packet.
  std::vector<AimedFault> faults{};
};

/// A [[say]] table: the text to add to each event that matches.
struct RemarkRule {
  Selector selector{};
  TextTemplate text{};
  /// How often it may be made: in its step, or in the lesson if it belongs to no step.
  std::uint32_t times = 1;
  /// Lays out the frame's headers too.
  bool shows_headers = false;
};

struct Step {
  std::string text{};
  /// Its name in a chart.
  std::string label{};
  /// How often rates and queues are sampled for the charts, or 0 for never.
  Duration sample_interval{};
  std::vector<Action> actions{};
  std::vector<RemarkRule> remark_rules{};
  /// The region to report on at the end.
  std::optional<std::size_t> look{};
  Duration limit = std::chrono::seconds(10);
  /// Makes the connections that no other step does, and is not narrated.
  bool is_set_up = false;
};

struct Question {
  enum class Measure : std::uint8_t { count, first, last, sum, max, predict, fault, settings };

  bool lets_choose(std::string_view setting) const {
    return std::ranges::any_of(example, [&](std::string_view one) { return one.substr(0, one.find('=')) == setting; });
  }
  std::string name{};
  std::string text{};
  Selector selector{};
  Measure measure = Measure::count;
  std::string fact{};
  std::string why{};
  /// "FILE:LINE".
  std::string origin{};
  /// For a fault: the changes, as `craft` takes them, of which one is made to a frame.
  std::vector<std::string> changes{};
  /// For settings: what the last step's totals must show, and "NAME=VALUE" for each setting that the student chooses.
  std::vector<Condition> goal{};
  std::vector<std::string> example{};
};

struct Chart {
  enum class Type : std::uint8_t { bars, line, points };
  static constexpr std::array<std::string_view, 3> type_names{"bars", "line", "points"};

  std::string title{};
  Type type = Type::bars;
  Selector selector{};
  /// With none, events are counted.
  Names facts{};
  /// A fact, or "step": each of its values has a bar or a line.
  std::string_view by{};
};
struct Suggestion {
  /// Each is "NAME=VALUE".
  std::vector<std::string> assignments{};
  std::string text{};
};

struct Lesson {
  std::string title{};
  std::string summary{};
  std::vector<std::string> introduction{};
  std::vector<std::string> conclusion{};
  std::vector<Setting> settings{};
  std::uint64_t seed = 1;
  fabric::Topology topology{};
  std::vector<EngineSettings> engines{};
  std::vector<RegionPlan> regions{};
  std::vector<ConnectionPlan> connections{};
  std::vector<Step> steps{};
  std::vector<RemarkRule> remark_rules{};
  std::vector<Question> questions{};
  std::vector<Chart> charts{};
  /// The first [[try]] whose settings differ from this run's.
  std::optional<Suggestion> suggestion{};
};

struct LessonOptions {
  /// Each is "NAME=VALUE".
  std::vector<std::string> assignments{};
  std::uint64_t seed = 1;
  /// The seed also draws the settings that allow it, and all QP numbers, PSNs and addresses.
  bool exercise = false;
};

/// Throws std::invalid_argument, which starts with "FILE:LINE: " or "--set ".
Lesson parse_lesson(const std::string& text, const std::string& file, const LessonOptions& options = {});

}  // namespace uroce::lessons
