#pragma once

#include <uroce/dpdk/runtime.hpp>
#include <uroce/fabric/captures.hpp>
#include <uroce/fabric/live_switch.hpp>
#include <uroce/fabric/switch_file.hpp>
#include <uroce/results/report.hpp>

namespace uroce::jobs {

/// Throws std::invalid_argument, with the file and line.
fabric::SwitchFile read_switch_file(const std::filesystem::path& path);

/// What `uroce switch` runs: a switch between real links, in real time.
class SwitchJob : Pinned {
 public:
  /// Opens the file's links and captures.
  SwitchJob(const fabric::SwitchFile& file, const std::function<void(std::string_view)>& on_note);

  /// Forwards frames until a stop signal, or for `duration` if that is not 0.
  void run(Duration duration);

  Json report_json() const;
  std::vector<std::string> report_lines() const;

 private:
  /// By host.
  std::vector<std::string> link_names_;
  std::optional<dpdk::Runtime> runtime_;
  fabric::LiveSwitch switch_;
  fabric::Captures captures_{switch_.network(), std::chrono::system_clock::now().time_since_epoch()};
  Duration elapsed_{};
};

}  // namespace uroce::jobs
