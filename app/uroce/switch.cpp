#include <fmt/format.h>

#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>
#include <uroce/dpdk/runtime.hpp>
#include <uroce/fabric/captures.hpp>
#include <uroce/fabric/switch_file.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/idler.hpp>
#include <uroce/host/open_link.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "switch_report.hpp"

namespace uroce::cli {
namespace {

std::string spell_switch_link(std::string_view text) {
  const LinkSpec link = LinkSpec::parse(text);
  if (!link.is_memory() && link.kind != LinkSpec::Kind::iface)
    throw std::invalid_argument("a switch's port is shm:NAME, memif:NAME or iface:NAME");
  return link.to_string();
}

/// DPDK starts only if a link needs it.
std::vector<std::unique_ptr<Link>> open_switch_links(const std::vector<std::string>& names,
                                                     std::optional<dpdk::Runtime>& runtime) {
  constexpr std::size_t megabytes_for_eal = 64;
  constexpr std::size_t megabytes_per_port = 8;
  std::vector<std::unique_ptr<Link>> links;
  for (const std::string& name : names) {
    const LinkSpec link = LinkSpec::parse(name);
    // Other commands start from the first CPU.
    if (!runtime && link.kind != LinkSpec::Kind::shm)
      runtime.emplace(
          dpdk::RuntimeSettings{{host::allowed_cpus().back()},
                                {"-m", std::to_string(megabytes_for_eal + megabytes_per_port * names.size())}});
    links.push_back(std::move(host::open_link(link, {.on_note = print_note}).front()));
  }
  return links;
}

/// Returns how long it ran.
Duration forward_frames(fabric::LiveSwitch& live, Duration limit) {
  const auto start = std::chrono::steady_clock::now();
  host::Idler idler;
  Time now{};
  for (; now < limit && stop_requested == 0; now = std::chrono::steady_clock::now() - start) {
    const Time due = live.poll(now);
    idler.after_poll(now, due, live.activity());
  }
  return now;
}

int run_switch(const Arguments& arguments) {
  const Duration limit = arguments.parsed("--duration", parse_seconds).value_or(Duration{});
  const fabric::SwitchFile file = fabric::SwitchFile::read(arguments.text("FILE"), spell_switch_link);
  FileSet files = arguments.files();
  fabric::check_captures(file.topology, files);
  for (const std::string& warning : file.topology.warnings) print_note("warning: " + warning);
  if (arguments.has("--check")) {
    if (arguments.json())
      print_json({{"ok", true}, {"ports", file.links.size()}});
    else
      print_line(printable(arguments.text("FILE")) + " is valid");
    return 0;
  }

  catch_stop_signals();
  std::optional<dpdk::Runtime> runtime;
  fabric::LiveSwitch live(file.topology, open_switch_links(file.links, runtime), file.seed);
  fabric::Captures captures(live.network(), std::chrono::system_clock::now().time_since_epoch());
  print_note(fmt::format("switching between {}; Ctrl-C stops it", fmt::join(file.links, ", ")));
  const Duration elapsed = forward_frames(live, limit > Duration{} ? limit : fabric::end_of_time);
  captures.flush();
  if (arguments.json())
    print_json(switch_object(live, file.links, elapsed));
  else
    print_switch_table(live, file.links);
  return 0;
}

}  // namespace

Command switch_command() {
  return {.name = "switch",
          .help = "Join uroce processes and kernel interfaces through a switch with ECN, PFC and ETS",
          .options = {{"-D,--duration", "SECONDS", "Stop after this long; 0, the default, runs until Ctrl-C"},
                      {"--check", "", "Only check the file"}},
          .positionals = {{.name = "FILE",
                           .help = "A TOML file such as config/switch.toml",
                           .file = FileUse::input("the switch's file")}},
          .run = run_switch};
}

}  // namespace uroce::cli
