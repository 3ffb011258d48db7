#include "daemon.hpp"

#include <fmt/format.h>

#include <deque>
#include <future>

#include <uroce/broker/broker_link.hpp>

#include "log.hpp"
#include "service_thread.hpp"
#include "subsystems.hpp"
#include "worker.hpp"

namespace uroce::daemon {
namespace {

constexpr std::size_t max_captures = 4;

Config with_default_paths(Config config) {
  if (config.control.socket.empty()) config.control.socket = default_control_socket();
  config.events.ring = config.ring_path();
  config.check_files_differ();
  return config;
}

std::uint32_t lcore_count(const Config& config) {
  std::uint32_t count = 0;
  for (const HostOptions& port : config.ports) count += port.lcore_count();
  return count;
}

/// The port's first lcore serves all programs that attach to it.
struct PortPrograms {
  broker::DaemonPeers own_peers{};
  broker::BrokerLink* link = nullptr;
  broker::Broker* broker = nullptr;
  FileDescriptor socket{};
};

std::vector<FileWatch> watch_files(const Regions& regions, std::size_t lcores) {
  std::vector<std::shared_ptr<MappedFile>> files;
  for (const auto& [name, region] : regions)
    if (region.file) files.push_back(region.file);
  std::vector<FileWatch> watches;
  while (!files.empty() && watches.size() < lcores) watches.emplace_back(files);
  if (!std::ranges::all_of(watches, &FileWatch::is_complete))
    log::error(
        "inotify is used up, so a region's file that is replaced may go unnoticed for 0.2 s; raise "
        "fs.inotify.max_user_instances and max_user_watches, and reload");
  return watches;
}

void log_nvme_access(const nvme::Connected& who, Traffic traffic, std::string_view result) {
  log::access({who.peer, "nvme", who.subsystem, who.host, traffic.read, traffic.written, result});
}

/// Members that start threads come before `host_`. The host pins this thread to a CPU, and later threads inherit that.
class Daemon final : Operations, Pinned {
 public:
  explicit Daemon(const Config& config)
      : task_queues_(lcore_count(config)),
        programs_(config.ports.size()),
        socket_(config.control.socket, config.control.group),
        service_(config.metrics),
        publisher_(config.events, lcore_count(config)),
        host_(host_options(config)) {
    for (std::size_t port = 0; port < host_.port_count(); ++port) {
      programs_[port].socket = socket_.listen_for_programs(port);
      const Link& link = host_.first_lcore_on(port).link();
      ports_.push_back({.mac = link.mac(),
                        .mtu = link.mtu(),
                        .addresses = host_.addresses(port),
                        .zero_copy_obstacle = host_.zero_copy_obstacle(port)});
    }
    quotas_.set_limits(config.limits);
    FileChanges changes;
    settings_ = prepare(config, {.catalog = std::make_shared<nvme::Catalog>()}, changes);
    publisher_.open(changes);
    if (config.control.group && chown(config.events.ring.c_str(), -1, *config.control.group) != 0)
      throw_errno("cannot give the group " + config.events.ring.native());
    changes.keep();
    commit_subsystems(config.subsystems, *settings_->catalog);
  }
  ~Daemon() {
    stopping_ = true;
    service_.finish();
  }

  void run() {
    host_.on_each_lcore([this](Lcore& lcore) {
      try {
        serve(lcore);
      } catch (...) {
        stopping_ = true;
        throw;
      }
    });
    service_.finish();
    for (const auto& [name, region] : settings_->regions)
      if (region.file && !region.broken() && !region.file->sync(region.bytes()))
        throw_errno("cannot flush " + region.config.file.native());
    for_each_namespace(*settings_->catalog, [](const auto&, const nvme::Namespace& space, const auto& file) {
      if (file && !space.read_only && fdatasync(file->descriptor()) != 0)
        throw_errno("cannot flush " + file->path().native());
    });
  }

 private:
  std::vector<HostOptions> host_options(const Config& config) {
    std::vector<HostOptions> ports = config.ports;
    for (std::size_t port = 0; port < ports.size(); ++port) {
      ports[port].on_note = log::info;
      ports[port].wrap_link = [this, port](std::unique_ptr<Link> link) -> std::unique_ptr<Link> {
        auto tap = std::make_unique<WorkerLink>(std::move(link));
        taps_.push_back(tap.get());
        if (programs_[port].link != nullptr) return tap;
        auto shared = std::make_unique<broker::BrokerLink>(std::move(tap));
        programs_[port].link = shared.get();
        return shared;
      };
    }
    return ports;
  }

  std::size_t port_of(const QpConfig& qp) const {
    const auto holds_peer = [&](const Subnet& subnet) { return subnet.contains(qp.settings.peer.address); };
    const auto found = std::ranges::find_if(
        ports_, [&](const PortStatus& port) { return std::ranges::any_of(port.addresses, holds_peer); });
    return qp.port.value_or(found != ports_.end() ? found - ports_.begin() : 0);
  }

  /// Does all that can fail, and changes nothing that is running.
  std::shared_ptr<const Settings> prepare(const Config& config, const Settings& running, FileChanges& changes) {
    for (const QpConfig& qp : config.qps) {
      try {
        wire::check_path_mtu(qp.settings.connection.path_mtu, ports_[port_of(qp)].mtu);
        host_.first_lcore_on(port_of(qp)).device().path_to(qp.settings.peer.address, {});
      } catch (const std::invalid_argument& failure) {
        throw std::invalid_argument(fmt::format("{}: QP {:#x}: {}", qp.origin, qp.settings.number, failure.what()));
      }
    }
    Regions regions = open_regions(config.regions, running.regions, allocator_, changes);
    CatalogSetup setup{*running.catalog, {}, task_queues_.size(), allocator_, changes};
    for (const PortStatus& port : ports_)
      std::ranges::transform(port.addresses, std::back_inserter(setup.addresses.emplace_back()), &Subnet::address);
    auto catalog = open_subsystems(config.subsystems, setup);
    std::vector<FileWatch> watches = watch_files(regions, task_queues_.size());
    return std::make_shared<Settings>(Settings{config, std::move(regions), std::move(catalog), std::move(watches)});
  }

  void serve(Lcore& lcore) {
    const auto index = static_cast<std::uint32_t>(lcore.index());
    // Every QP may be in the middle of a WRITE.
    const auto copies =
        std::make_shared<WriteCopies>(publisher_.wanted_bytes(), Config::max_qps + PeerLimits::most_qps);
    Worker worker({index, lcore.device(), task_queues_[index], quotas_, publisher_, syncer_, traffic_, target_, copies,
                   identity_},
                  *taps_[index],
                  [this](const QpConfig& qp) { return host_.lcore_of(qp.settings.number, port_of(qp)); });
    PortPrograms& programs = programs_[lcore.port()];
    programs.own_peers.follow(lcore.device().engine());
    worker.apply(settings_);
    const auto step = [&](Time now) { return worker.step(now); };
    lcore.run(step, [&] { return worker.is_ready() || stopping_; });
    if (lcore.index_in_port() == 0) admit_programs(lcore);
    if (++ready_lcores_ == task_queues_.size()) announce();
    // The threads that post tasks outlive the lcores.
    const auto stop_waking = [](TaskQueue* tasks) { tasks->on_post({}); };
    const std::unique_ptr<TaskQueue, decltype(stop_waking)> waking(&task_queues_[index]);
    waking->on_post([&lcore] { lcore.wake(); });
    lcore.allow_long_sleeps();
    lcore.run(step, [&] { return stopping_.load(std::memory_order_relaxed); });
    if (lcore.index_in_port() == 0) programs.broker->disconnect_all();
  }

  void admit_programs(Lcore& lcore) {
    const std::size_t port = lcore.port();
    PortPrograms& programs = programs_[port];
    const auto stride = static_cast<std::uint8_t>(std::bit_ceil(host_.lcores_on(port)));
    static_assert(max_ports == attach::max_ports);
    std::vector<control::Interface> others;
    for (std::size_t other = 0; other < host_.port_count(); ++other)
      if (other != port) others.push_back(host_.interface(other));
    programs.broker = &programs.link->open(std::move(programs.socket),
                                           {.port = host_.interface(port),
                                            .index = static_cast<attach::PortIndex>(port),
                                            .other_ports = std::move(others),
                                            .is_memory_link = settings_->config.ports[port].link.is_memory(),
                                            .qp_stride = stride,
                                            .group = settings_->config.control.group,
                                            .daemon_peers = &programs.own_peers},
                                           host_.guest_channel(port), lcore.device().engine());
  }

  LcoreStatus status_of(Worker& worker, bool in_detail) {
    const Lcore& lcore = host_.lcore(worker.lcore());
    LcoreStatus status = worker.status(in_detail);
    status.cpu = lcore.cpu();
    status.port = lcore.port();
    if (lcore.index_in_port() != 0) return status;
    const broker::Broker& broker = *programs_[lcore.port()].broker;
    const broker::BrokerCounters& counters = broker.counters();
    status.programs = broker.program_count();
    status.services += {.programs_attached = counters.attached,
                        .program_tx_packets = counters.forwarded_frames,
                        .program_rx_packets = counters.delivered_frames,
                        .program_refused_packets = counters.refused_frames,
                        .program_overruns = counters.overruns};
    return status;
  }

  void announce() {
    const Config& config = settings_->config;
    std::vector<std::string> ports;
    for (std::size_t port = 0; port < ports_.size(); ++port) {
      std::vector<std::string> addresses;
      for (const Subnet& subnet : ports_[port].addresses) addresses.push_back(subnet.to_string());
      ports.push_back(fmt::format("{} as {}", config.ports[port].link.to_string(), fmt::join(addresses, ", ")));
    }
    log::info(fmt::format("serving on {}; the control socket is {}", fmt::join(ports, ", and on "),
                          config.control.socket.native()));
    service_.start(socket_, *this);
  }

  /// Runs a task on every lcore, and waits for the results.
  template <typename Task>
  auto ask_workers(const Task& task) {
    using Result = std::invoke_result_t<Task, Worker&>;
    std::vector<std::future<Result>> answers;
    for (TaskQueue& queue : task_queues_) {
      auto job = std::make_shared<std::packaged_task<Result(Worker&)>>(task);
      answers.push_back(job->get_future());
      queue.post([job](Worker& worker) { (*job)(worker); });
    }
    for (const auto& answer : answers)
      while (answer.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
        if (stopping_) throw std::runtime_error("the daemon is stopping");
    return answers;
  }

  Status status(bool in_detail) override {
    if (in_detail) verify_files();
    const EventPublisher::Losses losses = publisher_.losses();
    Status status{.settings = settings_,
                  .uptime = std::chrono::steady_clock::now() - started_,
                  .ports = ports_,
                  .metrics_url = service_.metrics_url(),
                  .reload_error = reload_error_,
                  .event_ring_error = publisher_.ring_error(),
                  .services = {.json_overruns = losses.json_overruns,
                               .record_overruns = losses.record_overruns,
                               .write_errors = losses.write_errors,
                               .reloads = reloads_,
                               .failed_reloads = failed_reloads_}};
    for (auto& answer : ask_workers([this, in_detail](Worker& worker) { return status_of(worker, in_detail); }))
      status.lcores.push_back(answer.get());
    status.traffic = traffic_.totals(settings_->regions);
    status.peers = quotas_.usage_by_peer();
    return status;
  }

  std::shared_ptr<LiveCapture> start_capture() override {
    if (captures_ == max_captures)
      throw std::runtime_error(fmt::format("{} captures are running, which is the limit; stop one", max_captures));
    const auto capture = std::make_shared<LiveCapture>(task_queues_.size());
    ask_workers([capture](Worker& worker) { worker.add_capture(capture); });
    ++captures_;
    return {capture.get(), [this, capture](LiveCapture*) {
              --captures_;
              for (TaskQueue& queue : task_queues_)
                queue.post([capture](Worker& worker) { worker.remove_capture(capture); });
            }};
  }

  /// The lcores check the files only when frames arrive, and inotify misses mounts and changes made by other hosts.
  void verify_files() override {
    publisher_.ring_file().verify();
    for (const auto& [name, region] : settings_->regions)
      if (region.file) region.file->verify();
    for_each_namespace(*settings_->catalog, [](const auto&, const auto&, const auto& file) {
      if (file) file->verify();
    });
  }

  /// This runs even if the new configuration is invalid, because log rotation cannot wait for that to be fixed.
  void reopen_event_files() {
    try {
      settings_->config.check_files_differ();
      publisher_.reopen();
    } catch (const std::invalid_argument& failure) {
      log::error(fmt::format("the event files were not reopened: {}", failure.what()));
    }
  }

  void reload() override {
    reopen_event_files();
    try {
      const Config config = with_default_paths(Config::read(settings_->config.file));
      config.check_reloadable(settings_->config);
      FileChanges changes;
      // Keep the old settings until the lcores have dropped them, so that this thread frees their memory.
      const auto earlier = std::exchange(settings_, prepare(config, *settings_, changes));
      changes.keep();
      commit_subsystems(config.subsystems, *settings_->catalog);
      quotas_.set_limits(config.limits);
      reload_error_.clear();
      for (auto& answer : ask_workers([settings = settings_](Worker& worker) { return worker.apply(settings); }))
        if (const std::string failure = answer.get(); !failure.empty())
          reload_error_ = "all took effect but " + failure;
      ask_workers([](Worker& worker) { worker.announce_changes(); });
      ++reloads_;
      log::info(fmt::format("reloaded {}{}", config.file.native(), reload_error_.empty() ? "" : ", in part"));
    } catch (const std::exception& failure) {
      ++failed_reloads_;
      reload_error_ = failure.what();
      log::error("not reloaded, so the old settings stay: " + reload_error_);
    }
  }

  void stop() override {
    if (!stopping_.exchange(true)) log::info("stopping");
  }

  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::uint64_t identity_ = (std::uint64_t{system_entropy()()} << 32) | system_entropy()() | 1;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::size_t> ready_lcores_ = 0;
  std::uint64_t reloads_ = 0;
  std::uint64_t failed_reloads_ = 0;
  std::string reload_error_;
  std::size_t captures_ = 0;
  HugepageAllocator allocator_{log::info};
  PeerQuotas quotas_;
  TrafficTotals traffic_;
  nvme::Target target_{system_entropy()(), {}, log_nvme_access};
  std::vector<TaskQueue> task_queues_;
  std::vector<WorkerLink*> taps_;
  std::deque<PortPrograms> programs_;
  ControlSocket socket_;
  ServiceThread service_;
  EventPublisher publisher_;
  Syncer syncer_;
  Host host_;
  std::vector<PortStatus> ports_;
  std::shared_ptr<const Settings> settings_;
};

}  // namespace

void run_daemon(Config config) { Daemon(with_default_paths(std::move(config))).run(); }

}  // namespace uroce::daemon
