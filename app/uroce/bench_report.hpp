#pragma once

#include <uroce/link/link.hpp>
#include <uroce/traffic/bench_result.hpp>

#include "command.hpp"
#include "output.hpp"

namespace uroce::cli {

/// "RC WRITE, 64 KiB, 1 QP, MTU 4096"
std::string describe_run(const traffic::BenchResult& result, bool with_size = true);
/// "41.2 Gb/s, 78.6 k messages/s", or the latency.
std::string describe_speed(const traffic::BenchResult& result);
/// For the progress line. Empty until a message has completed.
std::string describe_progress(const traffic::BenchResult& result);

void print_result(const traffic::BenchResult& result);
/// For a run of every size: the heading, and a row for each result.
void print_table_heading(const traffic::BenchResult& first);
void print_table_row(const traffic::BenchResult& result);

void add_result(JsonObject& object, const std::string& prefix, const traffic::BenchResult& result);
/// What else tells two results apart: the medium, the machine, the versions, and options that bear on speed.
void add_provenance(JsonObject& object, const Arguments& arguments);
void add_counters(JsonObject& object, const std::string& prefix, const Counters& counters);
void add_link_losses(JsonObject& object, const LinkLosses& losses);

}  // namespace uroce::cli
