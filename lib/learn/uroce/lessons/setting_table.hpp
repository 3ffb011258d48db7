#pragma once

#include <random>

#include <uroce/lessons/lesson.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::lessons {

/// A lesson's [[setting]] tables, and the values that they have in this run. Errors are std::invalid_argument.
class SettingTable {
 public:
  SettingTable(const settings::TableReader& top, const LessonOptions& options, std::mt19937_64& random);

  std::vector<Setting> settings() const;
  /// Whether "NAME=VALUE" differs from this run.
  bool would_change(std::string_view assignment) const;
  /// Puts the values in place of $NAME, in all text but that of the settings themselves.
  void fill_in(toml::table& top, const std::string& file) const;

 private:
  struct Entry {
    explicit Entry(const settings::TableReader& table);
    /// The one spelling of a value that is allowed.
    std::string checked(std::string_view text) const;
    std::uint64_t amount(std::string_view text) const;
    std::string spelling(std::uint64_t amount) const;
    /// From "VALUE" or "LEAST..MOST".
    std::string draw(std::string_view range, std::uint64_t random_number) const;

    Setting setting;
    std::vector<std::string> choices;
    bool is_time = false;
    std::uint64_t least = 0;
    std::uint64_t most = 0;
  };

  std::size_t index_of(std::string_view name) const;
  std::pair<std::size_t, std::string> parse_assignment(std::string_view assignment) const;
  std::string filled_in(std::string_view text) const;

  std::vector<Entry> entries_;
};

}  // namespace uroce::lessons
