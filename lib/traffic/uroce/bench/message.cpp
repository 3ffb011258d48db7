#include "message.hpp"

#include <nlohmann/json.hpp>

#include <uroce/flows/duration_json.hpp>

template <>
struct nlohmann::adl_serializer<uroce::flows::Sizes> {
  /// So that a plan fits its message. Only a server that sends too draws from these.
  static constexpr std::size_t max_points = 250;

  static void to_json(json& to, const uroce::flows::Sizes& sizes) {
    const auto& points = sizes.points();
    to = {{"bytes", json::array()}, {"shares", json::array()}};
    const std::size_t count = std::min(points.size(), max_points);
    for (std::size_t i = 0; i < count; ++i) {
      const auto& point = points[count == 1 ? 0 : i * (points.size() - 1) / (count - 1)];
      to["bytes"].push_back(point.size);
      to["shares"].push_back(point.share);
    }
  }
  static void from_json(const json& from, uroce::flows::Sizes& sizes) {
    std::vector<uroce::flows::Sizes::Point> points;
    for (const json& size : from.at("bytes")) points.push_back({size, from.at("shares").at(points.size())});
    sizes = uroce::flows::Sizes(std::move(points));
  }
};

namespace uroce {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RemoteAddress, address, rkey)

namespace flows {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Load, shares, sizes, qps, depth, rate, poisson, burst, count, end,
                                                verify, transport, immediate, srq, compare_swap, both_ways)

}  // namespace flows

namespace bench {

/// Of the connection's settings, the server needs only those that each end applies for itself.
inline void to_json(nlohmann::json& to, const BenchPlan& plan) {
  const ConnectOptions& connection = plan.flow.connection;
  to = {{"load", plan.load()},
        {"start", plan.flow.start},
        {"latency", plan.latency},
        {"seed", plan.seed},
        {"without_ecn", connection.congestion != nullptr}};
  if (connection.first_psn) to["first_psn"] = connection.first_psn->value();
}

inline void from_json(const nlohmann::json& from, BenchPlan& plan) {
  plan = {.flow = {.start = from.value("start", Time{}), .load = from.value("load", flows::Load{})},
          .latency = from.value("latency", false),
          .seed = from.value("seed", std::uint64_t{0})};
  ConnectOptions& connection = plan.flow.connection;
  if (from.contains("first_psn")) connection.first_psn = Psn(from["first_psn"]);
  if (from.value("without_ecn", false))
    connection.congestion =
        std::make_shared<CongestionSettings>(CongestionSettings{CongestionSettings::Algorithm::none});
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, completed, bytes, elapsed, received, counts_arrivals, unanswered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchMessage, kind, plan, memory, qps, port, tally, interrupted, text)

namespace {

constexpr unsigned bench_protocol_version = 2;

[[noreturn]] void refuse_message(const std::string& fault) {
  throw std::runtime_error("the peer is not `uroce bench`: its message " + fault);
}

/// False if a number was cut to fit its field.
bool is_kept(const nlohmann::json& sent, const nlohmann::json& kept) {
  if (!sent.is_object() || !kept.is_object()) return sent == kept;
  return std::all_of(kept.items().begin(), kept.items().end(), [&](const auto& field) {
    return !sent.contains(field.key()) || is_kept(sent[field.key()], field.value());
  });
}

}  // namespace

std::string BenchMessage::encode() const {
  nlohmann::json json = *this;
  json["version"] = bench_protocol_version;
  if (kind != Kind::plan) json.erase("plan");
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

BenchMessage BenchMessage::decode(Bytes bytes) {
  bool is_real = false;
  const auto screen = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& value) {
    if (depth > 8) refuse_message("is nested too deeply");
    if (event == nlohmann::json::parse_event_t::key) is_real = value == "rate" || value == "shares";
    if (value.is_number() && !value.is_number_unsigned() && !is_real)
      refuse_message("has a fraction or a negative number");
    if (event == nlohmann::json::parse_event_t::object_end) is_real = false;
    return true;
  };
  try {
    const auto sent = nlohmann::json::parse(bytes.begin(), bytes.end(), screen);
    if (sent.value("version", 1U) != bench_protocol_version)
      throw std::runtime_error("the peer runs another version of uroce; use the same one at both ends");
    auto message = sent.get<BenchMessage>();
    if (!is_kept(sent, message)) refuse_message("has a number that is too large");
    return message;
  } catch (const nlohmann::json::exception&) {
    refuse_message("cannot be read");
  }
}

}  // namespace bench
}  // namespace uroce
