#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <uroce/settings/parsers.hpp>

// Reading TOML as people write it. Every error is a std::invalid_argument that starts with "FILE:LINE: ".
namespace uroce::settings {

/// This error has no line.
std::string read_text(const std::filesystem::path& file, std::size_t max_bytes = 4 << 20);
/// For a file that another names. It must be a regular one, because a pipe could keep the reader waiting for ever.
std::string read_named_text(const std::filesystem::path& file, std::size_t max_bytes = 4 << 20);
toml::table parse_toml(const std::string& text, const std::filesystem::path& file);
inline toml::table read_toml(const std::filesystem::path& file) { return parse_toml(read_text(file), file); }
/// "FILE:LINE". A value that was parsed with a path of its own, to take the place of the file's, has that path instead.
std::string origin_of(const toml::source_region& source, const std::string& file);

/// A value's parser takes text, so that `4096` and `"4k"` are the same to it.
class TableReader {
 public:
  using Keys = std::vector<std::string_view>;

  /// Refuses any key but `keys`. `title` is as in "[[region]]".
  TableReader(const toml::table& table, std::string file, std::string title, const Keys& keys);

  bool has(std::string_view key) const { return table_.contains(key); }
  bool has_list(std::string_view key) const { return has(key) && table_.get(key)->is_array(); }
  bool has_table(std::string_view key) const { return has(key) && table_.get(key)->is_table(); }

  template <typename Parser>
  auto get(std::string_view key, const Parser& parse) const -> std::optional<decltype(parse(key))> {
    if (!has(key)) return std::nullopt;
    return parsed(key, *table_.get(key), parse);
  }

  template <typename Parser>
  auto require(std::string_view key, const Parser& parse, std::string_view example) const {
    require_key(key, example);
    return parsed(key, *table_.get(key), parse);
  }

  /// One value stands for a list of one.
  template <typename Parser>
  auto list(std::string_view key, const Parser& parse) const {
    std::vector<decltype(parse(key))> items;
    if (const toml::array* array = table_.get_as<toml::array>(key))
      for (const toml::node& item : *array) items.push_back(parsed(key, item, parse));
    else if (has(key))
      items.push_back(parsed(key, *table_.get(key), parse));
    return items;
  }

  /// The same, where commas within a value also separate items, as on the command line.
  template <typename Parser>
  auto comma_list(std::string_view key, const Parser& parse) const {
    using Items = std::vector<decltype(parse(key))>;
    const auto parse_each = [&](std::string_view text) {
      Items some;
      for (const std::string_view item : split(text, ',')) some.push_back(parse(item));
      return some;
    };
    Items items;
    for (const Items& some : list(key, parse_each)) items.insert(items.end(), some.begin(), some.end());
    return items;
  }

  /// A list's items reach `parse` as one text, with commas between them, and an empty list as "none".
  template <typename Parser>
  auto get_joined(std::string_view key, const Parser& parse) const -> std::optional<decltype(parse(key))> {
    if (!has(key)) return std::nullopt;
    const std::string text = joined_text(key);
    try {
      return parse(text);
    } catch (const std::invalid_argument& error) {
      fail(key, error.what());
    }
  }

  bool flag(std::string_view key, bool otherwise = false) const;
  /// `[key]`, or an empty table if there is none.
  TableReader table(std::string_view key, const Keys& keys) const;
  /// Each `[[key]]`.
  std::vector<TableReader> tables(std::string_view key, const Keys& keys, std::size_t most) const;

  void require_key(std::string_view key, std::string_view example) const;
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;
  /// "FILE:LINE" of a key, or of the table if it has no such key.
  std::string origin(std::string_view key = {}) const;
  /// A path that the table gives, which is relative to its file's folder.
  std::filesystem::path path_of(std::string_view name) const {
    return std::filesystem::path(file_).parent_path() / name;
  }
  /// As the user writes it: in quotes, or as an option.
  std::string name_of(std::string_view key) const;
  /// The same for the same contents, however they were laid out.
  std::string canonical_text() const;

 private:
  friend class OptionTable;
  using Options = std::map<std::string, std::string, std::less<>>;

  TableReader(const toml::table& table, const Options& options) : table_(table), options_(&options) {}

  template <typename Parser>
  auto parsed(std::string_view key, const toml::node& node, const Parser& parse) const {
    try {
      return parse(text_of(node));
    } catch (const std::invalid_argument& error) {
      fail_at(node, key, error.what());
    }
  }

  std::string joined_text(std::string_view key) const;
  static std::string text_of(const toml::node& node);
  [[noreturn]] void fail_at(const toml::node& node, std::string_view key, std::string_view cause) const;

  const toml::table& table_;
  std::string file_;
  std::string title_;
  const Options* options_ = nullptr;
};

/// The options of a command line as a table, so that what reads a file reads them too. Its errors start with the
/// option.
class OptionTable {
 public:
  /// `option` is like "--tx-depth". It has a `text` if it was given.
  void add(std::string_view key, std::string option, const std::optional<std::string>& text) {
    options_.insert_or_assign(std::string(key), std::move(option));
    if (text) table_.insert_or_assign(key, *text);
  }
  TableReader reader() const { return {table_, options_}; }

 private:
  toml::table table_;
  TableReader::Options options_;
};

}  // namespace uroce::settings
