#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace uroce::doctor {

/// Only an error stops the chosen link from working.
enum class Severity : std::uint8_t { ok, note, warning, error };

/// Its text holds no control character.
struct Finding {
  /// "hugepages", "enable_roce".
  std::string check;
  Severity severity = Severity::ok;
  std::string message;
  /// A shell command, where one helps.
  std::string remedy{};
};

struct Section {
  /// "host", or a link as `--link` names it.
  std::string subject;
  std::vector<Finding> findings{};
};

struct Question {
  /// With none, every NIC is examined.
  std::optional<std::string> link{};
  /// The NIC's own RoCE is to be used, rather than uroce's.
  bool verbs = false;
  /// Where /sys, /proc, /dev and /sbin are.
  std::filesystem::path root = "/";
};

/// Only reads. Throws std::invalid_argument for a link that is misspelt, or that verbs cannot use.
std::vector<Section> examine(const Question& question);

bool has_error(const Section& section);

}  // namespace uroce::doctor
