#include <fmt/format.h>
#include <fnmatch.h>

#include <uroce/base/signals.hpp>
#include <uroce/base/text.hpp>
#include <uroce/conformance/suite.hpp>
#include <uroce/flows/region_offer.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/settings/parsers.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "port_arguments.hpp"
#include "report_file.hpp"

namespace uroce::cli {
namespace {

using conformance::Check;

std::vector<Check> checks_in(const Arguments& arguments) {
  std::vector<Check> checks;
  if (!arguments.has("--checks")) checks = conformance::built_in_checks();
  for (const std::string& file : arguments.all("--checks"))
    std::ranges::move(conformance::parse_checks(settings::read_text(file), file), std::back_inserter(checks));
  std::set<std::string_view> names;
  for (const Check& check : checks)
    if (!names.insert(check.name).second)
      throw std::invalid_argument(
          fmt::format("{}: another check is named {} too; rename one", check.origin, check.name));
  for (const std::string option : {"--only", "--skip"}) {
    std::vector<std::string> patterns;
    for (const std::string& list : arguments.all(option))
      for (const std::string_view pattern : split(list, ',')) patterns.push_back(to_lower(pattern));
    const auto matches = [&](const Check& check) {
      return std::ranges::any_of(
          patterns, [&](const std::string& pattern) { return fnmatch(pattern.c_str(), check.name.c_str(), 0) == 0; });
    };
    if (!patterns.empty())
      std::erase_if(checks, [&](const Check& one) { return matches(one) == (option == "--skip"); });
  }
  if (checks.empty()) throw std::invalid_argument("--only and --skip leave no check; --list shows their names");
  return checks;
}

conformance::Features parse_features(std::string_view list) {
  const auto& names = conformance::feature_names;
  conformance::Features features;
  for (const std::string_view name : split(list, ','))
    features.insert(names.at(settings::parse_choice(name, {names.begin(), names.end()})));
  return features;
}

conformance::DeviceSettings device_in(const Arguments& arguments, const HostOptions& port) {
  using namespace std::chrono_literals;
  const bool is_simulated = port.link.kind == LinkSpec::Kind::sim;
  const auto parse_mtu = [](std::string_view text) {
    return 256U << settings::parse_choice(std::to_string(parse_size(text)), {"256", "512", "1024", "2048", "4096"});
  };
  conformance::DeviceSettings device{
      .address = arguments.parsed("PEER", IpAddress::parse).value_or(IpAddress{}),
      .mac = arguments.parsed("--peer-mac", MacAddress::parse),
      .cm_port = integer_in(arguments, "--port", 1, 65535),
      .region = arguments.parsed("REGION", flows::parse_region_name).value_or(""),
      .own_qp = static_cast<std::uint32_t>(integer_in(arguments, "--local-qp", 2, 0xFFFFFE).value_or(0x700)),
      .mtu = arguments.parsed("--mtu", parse_mtu).value_or(0),
      .is_uc = arguments.parsed("--connection", settings::choice({"rc", "uc"})) == 1U,
      .supports =
          arguments.parsed("--supports", parse_features)
              .value_or(parse_features(arguments.has("REGION") ? "write,read" : "write,send,read,atomic,immediate")),
      .reset_command = arguments.text("--reset"),
      .start_command = arguments.text("--start"),
      .memory_command = arguments.text("--memory"),
      .wait = arguments.parsed("--wait", parse_duration).value_or(is_simulated ? Duration(20us) : 250ms),
      .ack_timeout =
          static_cast<std::uint8_t>(integer_in(arguments, "--ack-timeout", 1, 20).value_or(is_simulated ? 5 : 15)),
      .command_timeout = arguments.parsed("--timeout", parse_seconds).value_or(60s)};
  if (device.wait <= 0s || device.wait > 60s) throw std::invalid_argument("--wait: give a time up to 60s");
  if (device.command_timeout > 24h) throw std::invalid_argument("--timeout: give a time up to a day");
  if (!device.region.empty() && !device.cm_port) device.cm_port = flows::default_region_port;
  for (const std::string_view key : conformance::DeviceState::keys)
    arguments.parsed("--" + std::string(key), [&](std::string_view value) {
      device.state.set(key, value);
      return true;
    });
  if (device.cm_port && (device.state.qp || arguments.has("--psn")))
    throw std::invalid_argument("the connection manager finds the QP and the PSN; leave out --peer-qp and --psn");
  if (!device.cm_port && !device.state.qp && device.reset_command.empty() && device.start_command.empty())
    throw std::invalid_argument("say how to reach the device: by --peer-qp and --rkey, by --port, or by a REGION");
  return device;
}

int list_checks(const Arguments& arguments, const std::vector<Check>& checks) {
  Json listed = Json::array();
  for (const Check& check : checks) {
    listed.push_back(
        {{"name", check.name}, {"role", check.is_of_requester() ? "requester" : "responder"}, {"rule", check.rule}});
    if (!arguments.json()) print_line(fmt::format("{:<36} {}", check.name, check.rule));
  }
  if (arguments.json()) print_json({{"ok", true}, {"checks", listed}});
  return 0;
}

int conform(const Arguments& arguments) {
  const std::vector<Check> checks = checks_in(arguments);
  if (arguments.has("--list")) return list_checks(arguments, checks);
  if (!arguments.has("PEER")) throw std::invalid_argument("name the device's address, or give --list");
  const std::vector<HostOptions> ports = ports_in(arguments, Role::client);
  if (ports.size() != 1 || ports.front().link.is_udp())
    throw std::invalid_argument("--link: give one link, and not udp, whose kernel would rewrite the frames");
  const conformance::DeviceSettings device = device_in(arguments, ports.front());
  const ReportFile junit(arguments, "--junit");
  const ReportFile page(arguments, "--html");
  if (arguments.has("--captures")) std::filesystem::create_directories(arguments.text("--captures"));

  catch_stop_signals();
  std::vector<conformance::Result> results;
  std::string error;
  try {
    conformance::run_checks(ports.front(), device, checks, [&](conformance::Result result) {
      if (arguments.has("--captures")) write_capture(result, arguments.text("--captures"));
      if (!arguments.json()) print_text(result_text(result));
      flush_output();
      results.push_back(std::move(result));
    });
  } catch (const std::runtime_error& failure) {
    error = failure.what();
  }
  if (error.empty() &&
      std::ranges::all_of(results, [](const auto& result) { return result.frames.empty() && result.came.empty(); }))
    error = "every check was skipped; see what each needs";

  const std::string name = device.address.to_string();
  const bool has_junit = junit.write([&] { return conformance::results_junit(results, error); });
  const bool has_page = page.write([&] { return conformance::results_page(results, name, error); });
  if (arguments.json())
    print_json(conformance::results_json(results, name, error));
  else
    print_line('\n' + conformance::totals_text(results));
  flush_output();
  if (!error.empty()) print_note(error);
  return error.empty() && !conformance::has_failure(results) && has_junit && has_page ? 0 : 1;
}

}  // namespace

Command conform_command() {
  Command command{
      .name = "conform",
      .help = "Test a RoCE device's responder and requester, rule by rule. It overwrites the device's region",
      .options = {{"--supports", "LIST",
                   "Of write, send, read, atomic, immediate and cnp (all but cnp; write,read for a REGION)"},
                  {"-c,--connection", "rc|uc", "The QP's transport (rc)"},
                  {"-m,--mtu", "MTU", "The path MTU (1024, or what the connection manager agrees on)"},
                  {"-p,--port", "PORT", "Connect through the connection manager, to this port"},
                  {"--peer-qp", "QP", "The device's fixed QP"},
                  {"--local-qp", "QP", "This end's QP, to which the device answers (0x700)"},
                  {"--psn", "PSN", "The PSN that the device starts with (0)"},
                  {"--peer-mac", "MAC", "The device's MAC address, if it does not speak ARP"},
                  {"--rkey", "KEY", "The R_Key of a region of at least 16 MTUs"},
                  {"--remote-address", "ADDRESS", "That region's address (0)"},
                  {"--length", "SIZE", "That region's exact length, for the checks of its bounds"},
                  {"--read-only", "RKEY@ADDRESS", "A region that may only be read"},
                  {"--write-only", "RKEY@ADDRESS", "A region that may only be written"},
                  {"--receives", "N", "After a reset, the device posts this many receives and no more"},
                  {"--reset", "COMMAND", "Resets the responder, at the start and after each error"},
                  {"--start", "COMMAND", "Makes the device send requests, and exits with their outcome"},
                  {"--memory", "COMMAND", "Prints the region's bytes, where a READ cannot fetch them"},
                  {"--wait", "TIME", "How long the device may take to answer (250ms; 20us on a sim link)"},
                  {"--ack-timeout", "1-20",
                   "A requester's timeout in the checks of it, as in verbs (15; 5 on a sim link)"},
                  {"--timeout", "SECONDS", "How long one of your commands may take (60)"},
                  {.names = "--checks",
                   .value_name = "FILE",
                   .help = "Run this file's checks in place of the built-in ones",
                   .repeatable = true,
                   .file = FileUse::input("a file of checks")},
                  {"--only", "NAMES", "Run only these checks, as in 'read-*,gap'", true},
                  {"--skip", "NAMES", "Leave these out", true},
                  {"--list", "", "Print each check's name and rule"},
                  {"--captures", "FOLDER", "Write each check's frames to NAME.pcap there"},
                  file_option("--junit", FileUse::output_or_stdout(), "Also write the results as JUnit XML"),
                  file_option("--html", FileUse::output_or_stdout(), "Also write them as a page")},
      .positionals = {{"PEER", "The device's IP address", false},
                      {"REGION", "For a uroced: the region to connect to", false}},
      .run = conform};
  std::ranges::move(port_options(), std::back_inserter(command.options));
  return command;
}

}  // namespace uroce::cli
