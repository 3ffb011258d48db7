#pragma once

#include <functional>

#include <uroce/host/host.hpp>
#include <uroce/provider/native_provider.hpp>

namespace uroce::cli {

/// A device for workloads, with the loop that steps them.
class Station : Pinned {
 public:
  virtual ~Station() = default;

  virtual provider::Provider& provider() = 0;
  /// Calls `step(now)` until `done()`. It returns when it next needs calling, unless something arrives first.
  virtual void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) = 0;
  /// Where peers reach it, for the user.
  virtual std::string addresses() const = 0;
  /// A sentence about the oldest dropped frame not yet told of, leaving out those that any lossy or shared link has.
  virtual std::optional<std::string> take_drop() { return std::nullopt; }
  virtual LinkLosses link_losses() const { return {}; }
  /// Throws std::runtime_error if what it was to write could not all be written.
  virtual void finish() {}

  virtual std::size_t lcore_count() const { return 1; }
  /// Calls `work` on all lcores at once, with a station for that lcore alone, and its index.
  virtual void on_each_lcore(const std::function<void(Station&, std::size_t)>& work) { work(*this, 0); }
};

/// uroce's own device, on an lcore.
class NativeStation : public Station {
 public:
  explicit NativeStation(Host& host, std::size_t lcore = 0)
      : host_(host), lcore_(host.lcore(lcore)), provider_(lcore_.device()) {}

  provider::Provider& provider() override { return provider_; }
  void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) override {
    lcore_.run(step, done);
  }
  std::string addresses() const override;
  std::optional<std::string> take_drop() override;
  LinkLosses link_losses() const override { return lcore_.link().losses(); }
  void finish() override { host_.end_capture(); }
  std::size_t lcore_count() const override { return host_.lcore_count(); }
  void on_each_lcore(const std::function<void(Station&, std::size_t)>& work) override;

 private:
  Host& host_;
  Lcore& lcore_;
  provider::NativeProvider provider_;
};

}  // namespace uroce::cli
