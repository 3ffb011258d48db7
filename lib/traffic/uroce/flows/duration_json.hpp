#pragma once

#include <nlohmann/json.hpp>

#include <uroce/base/time.hpp>

/// In messages between processes, a time is a number of nanoseconds.
template <>
struct nlohmann::adl_serializer<uroce::Duration> {
  static void to_json(json& to, uroce::Duration duration) { to = duration.count(); }
  static void from_json(const json& from, uroce::Duration& duration) {
    duration = uroce::Duration(from.get<std::int64_t>());
  }
};
