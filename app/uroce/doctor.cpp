#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <uroce/base/output_file.hpp>
#include <uroce/base/text.hpp>
#include <uroce/doctor/doctor.hpp>
#include <uroce/doctor/port_test.hpp>
#include <uroce/doctor/test_report.hpp>
#include <uroce/results/report.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "port_arguments.hpp"

namespace uroce::cli {
namespace {

constexpr std::array tested_port_options{"--address", "--gateway", "--vlan", "--priority", "--lcores", "--eal"};

std::string severity_name(doctor::Severity severity) {
  constexpr std::array names{"ok", "note", "warning", "error"};
  return names.at(static_cast<std::size_t>(severity));
}

void print_findings(const std::vector<doctor::Section>& sections) {
  for (const doctor::Section& section : sections) {
    print_line(section.subject);
    for (const doctor::Finding& finding : section.findings) {
      print_line(fmt::format("  {:<8} {:<12} {}", severity_name(finding.severity), finding.check, finding.message));
      if (!finding.remedy.empty()) print_line(fmt::format("{:24}$ {}", "", finding.remedy));
    }
  }
}

Json findings_object(const std::vector<doctor::Section>& sections, bool ok) {
  Json object{{"ok", ok}};
  for (const doctor::Section& section : sections)
    for (const doctor::Finding& finding : section.findings)
      object["findings"].push_back({{"subject", section.subject},
                                    {"check", finding.check},
                                    {"severity", severity_name(finding.severity)},
                                    {"message", finding.message},
                                    {"remedy", null_unless(!finding.remedy.empty(), finding.remedy)}});
  return object;
}

doctor::PortTestPlan port_test_plan(const Arguments& arguments) {
  if (arguments.has("--verbs") || arguments.has("--root") || !arguments.has("--link"))
    throw std::invalid_argument("--test opens a port of uroce's own; give --link, and leave out --verbs");
  doctor::PortTestPlan plan{.port = port_as_given(arguments),
                            .peer = arguments.parsed("PEER", IpAddress::parse),
                            .bench_options = {"--link=" + arguments.text("--link")}};
  plan.step_timeout = arguments.parsed("--timeout", parse_seconds).value_or(plan.step_timeout);
  plan.dscp = integer_in(arguments, "--dscp", 0, 63);
  if (plan.step_timeout <= Duration{}) throw std::invalid_argument("--timeout: give more than 0 seconds");
  for (const std::string option : tested_port_options)
    for (const std::string& value : arguments.all(option))
      if (option != "--lcores") plan.bench_options.push_back(fmt::format("{}={}", option, value));
  return plan;
}

int run_port_test(const Arguments& arguments) {
  const doctor::PortTestPlan plan = port_test_plan(arguments);
  const std::string path = arguments.text("--report", "uroce-doctor.json");
  const bool is_regular = OutputFile(path).is_regular() && !descriptor_named_by(path);
  const std::vector<doctor::Section> sections = doctor::examine({.link = plan.port.link.to_string()});
  if (!arguments.json()) {
    print_findings(sections);
    print_line("test");
  }

  Json report{{"ok", false}, {"complete", false}, {"versions", {{"uroce", results::program_version()}}}};
  report["versions"].update(doctor::versions_for(plan.port.link));
  report["link"] = doctor::without_private_text(plan.port.link.to_string());
  report["findings"] = doctor::without_private_text(findings_object(sections, true).at("findings"));
  report["steps"] = Json::array();
  const auto save = [&] {
    OutputFile file(path);
    file.write(bytes_of(report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'));
    file.commit();
  };
  std::size_t failures = 0;
  // The file is kept up to date, because a driver may take the whole machine down.
  if (is_regular) save();
  doctor::test_port(plan, [&](const std::string& step, const doctor::StepResult& result) {
    failures += result.is_failure() ? 1 : 0;
    report["steps"].push_back(doctor::without_private_text(step_json(step, result)));
    if (is_regular) save();
    if (arguments.json()) return;
    print_line(fmt::format("  {:<8} {:<12} {}", name_of(result.outcome), step, printable(result.message)));
    flush_output();
  });
  report.update({{"ok", failures == 0}, {"complete", true}});
  save();
  if (arguments.json())
    print_json(report);
  else
    print_line(fmt::format("\n{} failed. {} has the results, with no address or host name.",
                           failures == 0 ? "No step" : counted(failures, "step"), printable(path)));
  return failures == 0 ? 0 : 1;
}

/// Those that mean something only with --test.
std::vector<Option> port_test_options() {
  std::vector<Option> options{
      file_option("--report", FileUse::output(), "Where --test writes its results (uroce-doctor.json)"),
      {"--dscp", "0-63", "The DSCP of the traffic of --test, to choose its priority (0)"},
      {"--timeout", "SECONDS", "How long a step of --test may take (60)"}};
  for (Option& option : port_options())
    if (std::ranges::count(tested_port_options, option.names) != 0) {
      if (option.names == "--lcores") option.help = "A CPU for each lcore, as in 2,4-6 (two for a NIC)";
      options.push_back(std::move(option));
    }
  return options;
}

int run_doctor(const Arguments& arguments) {
  if (arguments.has("--test")) return run_port_test(arguments);
  if (arguments.has("PEER")) throw std::invalid_argument("a PEER is for --test; to check a link, name it with --link");
  for (const Option& option : port_test_options())
    if (arguments.has(option.names)) throw std::invalid_argument(option.names + " is for --test; add that");
  doctor::Question question{.verbs = arguments.has("--verbs"), .root = arguments.text("--root", "/")};
  if (arguments.has("--link")) question.link = arguments.text("--link");
  const std::vector<doctor::Section> sections = doctor::examine(question);
  const bool ok = std::ranges::none_of(sections, doctor::has_error);
  if (arguments.json()) {
    print_json(findings_object(sections, ok));
  } else {
    print_findings(sections);
    const std::string chosen = question.link ? sections.back().subject : "the default link";
    print_line(
        fmt::format("\n{} {}.", ok ? "Nothing blocks" : "The errors above block", question.verbs ? "verbs" : chosen));
  }
  return ok ? 0 : 1;
}

}  // namespace

Command doctor_command() {
  std::vector<Option> options{
      {"--link", "LINK", "The link to check. With none, every NIC is examined"},
      {"--verbs", "", "Check for the NIC's own RoCE, which `bench --verbs` uses, rather than DPDK"},
      {"--test", "", "Also open the link, try what uroce assumes of it, and write the results to a file"},
      {.names = "--root", .value_name = "FOLDER", .help = "Stands for /", .hidden = true}};
  std::ranges::move(port_test_options(), std::back_inserter(options));
  return {.name = "doctor",
          .help = "Check this host for a link, and print the command that mends each fault. Changes nothing",
          .options = options,
          .positionals = {{"PEER", "For --test: the IP address of `uroce bench serve`, to send verified traffic to",
                           false}},
          .run = run_doctor};
}

}  // namespace uroce::cli
