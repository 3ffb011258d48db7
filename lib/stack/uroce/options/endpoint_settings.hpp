#pragma once

#include <string_view>

#include <uroce/engine/settings.hpp>

// An endpoint's congestion settings, which have the same keys in every file and on the command line. What is not
// given stays as it was. Errors are std::invalid_argument.
namespace uroce::settings {

class TableReader;

/// From `parent`'s keys `congestion` and `pfc` (each a table, or text as below), `ets` and `line_rate`, which its own
/// list of keys must allow.
void read_endpoint(const TableReader& parent, EngineSettings& engine);
/// Only `congestion`.
void read_congestion(const TableReader& parent, EngineSettings& engine);

/// "none", "connectx" or "dcqcn,preset=paper,gain=0.01".
void parse_congestion(std::string_view text, EngineSettings& engine);
/// "3", "3,4" or "3,xoff=1MiB,watchdog=off".
void parse_pfc(std::string_view text, EngineSettings& engine);

double parse_line_rate(std::string_view text);
/// A duration, or 0 for "off".
Duration parse_watchdog(std::string_view text);

}  // namespace uroce::settings
