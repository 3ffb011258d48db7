#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <uroce/doctor/doctor.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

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

int run_doctor(const Arguments& arguments) {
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
  return {.name = "doctor",
          .help = "Check this host for a link, and print the command that mends each fault. Changes nothing",
          .options = {{"--link", "LINK", "The link to check. With none, every NIC is examined"},
                      {"--verbs", "", "Check for the NIC's own RoCE, which `bench --verbs` uses, rather than DPDK"},
                      {.names = "--root", .value_name = "FOLDER", .help = "Stands for /", .hidden = true}},
          .run = run_doctor};
}

}  // namespace uroce::cli
