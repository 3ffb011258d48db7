#pragma once

#include <functional>

#include <uroce/host/host.hpp>
#include <uroce/traffic/native_provider.hpp>

namespace uroce::cli {

/// A device for workloads, with the loop that steps them.
class Station : Pinned {
 public:
  virtual ~Station() = default;

  virtual traffic::Provider& provider() = 0;
  /// Calls `step(now)` until `done()`. It returns when it next needs calling, unless something arrives first.
  virtual void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) = 0;
  /// Where peers reach it, for the user.
  virtual std::string addresses() const = 0;
  /// A sentence about the oldest dropped frame not yet told of, leaving out those that any lossy or shared link has.
  virtual std::optional<std::string> take_drop() { return std::nullopt; }
  virtual LinkLosses link_losses() const { return {}; }
  /// Throws std::runtime_error if what it was to write could not all be written.
  virtual void finish() {}
};

/// uroce's own device, on an lcore.
class NativeStation : public Station {
 public:
  explicit NativeStation(Host& host) : host_(host), provider_(host.device()) {}

  traffic::Provider& provider() override { return provider_; }
  void run(const std::function<Time(Time)>& step, const std::function<bool()>& done) override { host_.run(step, done); }
  std::string addresses() const override;
  std::optional<std::string> take_drop() override;
  LinkLosses link_losses() const override { return host_.link().losses(); }
  void finish() override { host_.end_capture(); }

 private:
  Host& host_;
  traffic::NativeProvider provider_;
};

}  // namespace uroce::cli
