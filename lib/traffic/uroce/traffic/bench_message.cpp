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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Tally, completed, elapsed, received, unanswered, counts_writes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BenchMessage, kind, plan, memory, qps, port, tally, interrupted, text)

namespace {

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
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

BenchMessage BenchMessage::decode(Bytes bytes) {
  bool is_rate = false;
  const auto screen = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& value) {
    if (depth > 8) refuse_message("is nested too deeply");
    if (event == nlohmann::json::parse_event_t::key) is_rate = value == "rate";
    if (value.is_number() && !value.is_number_unsigned() && (!is_rate || depth != 2))
      refuse_message("has a fraction or a negative number");
    if (event == nlohmann::json::parse_event_t::object_end) is_rate = false;
    return true;
  };
  try {
    const auto sent = nlohmann::json::parse(bytes.begin(), bytes.end(), screen);
    auto message = sent.get<BenchMessage>();
    if (!is_kept(sent, message)) refuse_message("has a number that is too large");
    return message;
  } catch (const nlohmann::json::exception&) {
    refuse_message("cannot be read");
  }
}

}  // namespace traffic
}  // namespace uroce
