#pragma once

#include <uroce/bench/result.hpp>
#include <uroce/link/link.hpp>
#include <uroce/ports/path_set.hpp>
#include <uroce/results/report.hpp>

// A benchmark's result, as text and as JSON.
namespace uroce::bench {

/// "RC WRITE, 64 KiB, 1 QP, MTU 4096"
std::string describe_run(const BenchResult& result, bool with_size = true);
/// "41.2 Gb/s, 78.6 k messages/s", or the latency.
std::string describe_speed(const BenchResult& result);

/// The failure of the first size that has one.
std::string first_failure(std::span<const BenchResult> sizes);

// These are whole lines.
std::string result_text(const BenchResult& result);
/// For a run of every size: the heading, and a row for each result.
std::string table_heading(const BenchResult& first);
std::string table_row(const BenchResult& result);

Json result_json(const BenchResult& result);
/// A line for each, if there are several.
std::string paths_text(std::span<const ports::PathReport> paths);
Json paths_json(std::span<const ports::PathReport> paths);
/// With the keys "counters" and "drops".
Json counters_json(const Counters& counters);
Json losses_json(const LinkLosses& losses);

}  // namespace uroce::bench
