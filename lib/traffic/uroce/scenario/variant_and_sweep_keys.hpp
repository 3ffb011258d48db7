#pragma once

#include <uroce/scenario/override.hpp>
#include <uroce/scenario/scenario.hpp>

namespace uroce::scenario {

/// The runs that a file stands for: each `[[variant]]`, with each combination of the values of `[sweep]`.
class Variants {
 public:
  /// A label for each axis: the variant's name, then "KEY=VALUE" for each sweep.
  using Point = std::vector<std::string>;
  /// Labels, each with its axis.
  using Selection = std::vector<std::pair<std::size_t, std::string>>;

  /// `given` are those of --set, which win over all others.
  Variants(const toml::table& document, const std::string& file, std::vector<Override> given,
           const ReadOptions& options);

  const std::vector<Point>& points() const { return points_; }
  static std::string name_of(const Point& point);
  std::vector<Override> overrides_at(const Point& point) const;
  /// Finds a label, which the command line may have left out of the runs. Throws std::invalid_argument.
  Selection::value_type find_label(std::string_view label) const;

 private:
  struct Choice {
    std::string label;
    std::vector<Override> overrides;
  };

  struct Axis {
    /// Empty for the variants.
    std::string key;
    std::string origin;
    std::vector<Choice> choices{};
    /// Of the file's choices too, where the command line has replaced them.
    std::vector<std::string> labels{};

    void add(Choice choice);
  };

  void read_variants(const toml::table& document, const std::string& file, const std::vector<std::string>& wanted);
  void read_sweeps(const toml::table& document, const std::string& file);
  void sweep_over(const std::string& key, const std::vector<Override>& values, const std::string& origin);
  void list_points();

  std::vector<Override> given_;
  std::vector<Axis> axes_;
  std::vector<Point> points_;
};

}  // namespace uroce::scenario
