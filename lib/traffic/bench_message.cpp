#include "bench_message.hpp"

#include <nlohmann/json.hpp>

template <>
struct nlohmann::adl_serializer<uroce::Duration> {
  static void to_json(json& to, uroce::Duration duration) { to = duration.count(); }
  static void from_json(const json& from, uroce::Duration& duration) {
    duration = uroce::Duration(from.get<std::int64_t>());
  }
};

namespace uroce {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RemoteAddress, address, rkey)

namespace traffic {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchPlan, operation, transport, size, qps, depth, count, duration,
                                                rate, bidirectional, latency, verify, immediate, srq, compare_swap,
                                                seed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, completed, elapsed, received, unanswered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchMessage, kind, plan, memory, qps, port, tally, interrupted, text)

std::string BenchMessage::encode() const {
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

BenchMessage BenchMessage::decode(Bytes bytes) {
  const auto shallow = [](int depth, auto /*event*/, auto& /*value*/) {
    if (depth > 8) throw std::runtime_error("the peer is not `uroce bench`: its message is nested too deeply");
    return true;
  };
  try {
    return nlohmann::json::parse(bytes.begin(), bytes.end(), shallow).get<BenchMessage>();
  } catch (const nlohmann::json::exception&) {
    throw std::runtime_error("the peer is not `uroce bench`: its message cannot be read");
  }
}

}  // namespace traffic
}  // namespace uroce
