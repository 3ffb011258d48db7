#include "ladder_page.hpp"

#include <fmt/format.h>

#include <uroce/check/report_writer.hpp>
#include <uroce/explain/icrc_steps.hpp>
#include <uroce/explain/overhead.hpp>
#include <uroce/inspect/infiniband.hpp>
#include <uroce/pages/page.hpp>

namespace uroce::ladder {
namespace {

constexpr std::size_t max_listed_connections = 1000;

/// Keeps each text once, since most come again in every frame.
class Texts {
 public:
  std::size_t operator()(std::string_view text) {
    const auto [entry, is_new] = places_.emplace(text, list_.size());
    if (is_new) list_.emplace_back(text);
    return entry->second;
  }
  const std::vector<std::string>& list() const { return list_; }

 private:
  std::map<std::string, std::size_t, std::less<>> places_;
  std::vector<std::string> list_;
};

Json findings_json(std::span<const analysis::Finding> findings) {
  Json list = Json::array();
  for (const analysis::Finding& finding : findings) check::store_finding(finding, list.emplace_back());
  return list;
}

/// Each header is its name, title, purpose and fields. Each field is its name, purpose, value, first bit and bits.
Json headers_json(const inspect::Dissection& dissection, Texts& texts) {
  const std::vector<explain::Field> fields = explain::fields_of(dissection);
  Json headers = Json::array();
  for (const std::span<const explain::Field> header : explain::by_header(fields)) {
    Json list = Json::array();
    for (const explain::Field& field : header)
      list.push_back({texts(field.name),
                      texts(std::string(field.purpose) + (field.masked ? " The ICRC masks it." : "")),
                      texts(field.value), field.bit_offset, field.bit_count});
    const explain::Field& first = header.front();
    headers.push_back({texts(first.header), texts(first.header_title), texts(first.header_purpose), std::move(list)});
  }
  return headers;
}

/// For the plot: which request stream's PSNs the packet is about, and what it is to them.
std::string_view role_of(const inspect::Dissection& dissection) {
  const wire::Headers& headers = dissection.packet().headers;
  const wire::OpcodeInfo& info = headers.info();
  if (!dissection.packet().has_bth || dissection.is_foreign() || headers.dest_qp == wire::cm_qp ||
      info.operation == wire::Operation::cnp || info.operation == wire::Operation::probe ||
      info.operation == wire::Operation::unknown)
    return "";
  if (!info.is_response()) return "request";
  if (info.operation == wire::Operation::report) return headers.opcode == wire::op::mrc_sack ? "ack" : "nak";
  if (info.operation != wire::Operation::ack) return "response";
  return headers.syndrome.kind() == wire::Syndrome::Kind::ack ? "ack" : "nak";
}

void add_frame(Json& object, const Rung& rung, Time start, Texts& texts) {
  inspect::CapturedFrame frame = rung.frame;
  frame.bytes = rung.bytes;
  const inspect::Dissection dissection(frame);
  const wire::Packet& packet = dissection.packet();
  object["frame"] = frame.number;
  object["time_us"] = to_seconds(frame.time - start) * 1e6;
  object["from"] = rung.from.empty() ? dissection.source() : rung.from;
  object["to"] = rung.to.empty() && !dissection.pause() ? dissection.destination() : rung.to;
  object["mac"] = packet.ethernet.source.to_string();
  if (rung.text.empty()) object["text"] = dissection.summary();
  object["lost"] = rung.is_lost;
  object["findings"] = findings_json(rung.findings);
  object["wrapping"] = frame.wrapping.to_string();
  object["hex"] = explain::hex_of(rung.bytes);
  object["size"] = frame.original_size;
  object["headers"] = headers_json(dissection, texts);
  object["role"] = role_of(dissection);
  if (packet.has_bth) object.update({{"qp", packet.headers.dest_qp}, {"psn", packet.headers.psn.value()}});
  if (packet.has_bth)
    object["stream"] = fmt::format("{} {} {}", dissection.source(), dissection.destination(), packet.headers.dest_qp);
  Json& icrc = object["icrc"] = Json::array();
  if (dissection.is_roce())
    for (const explain::IcrcStep& step : explain::icrc_steps(dissection)) {
      const Bytes head = Bytes(step.bytes).first(std::min<std::size_t>(step.bytes.size(), 72));
      const std::string hex = ' ' + explain::hex_of(head, " ") + (head.size() < step.bytes.size() ? " ..." : "");
      icrc.push_back(texts(head.empty() ? step.text : step.text + hex));
    }
  Json& overhead = object["overhead"] = Json::array();
  if (dissection.has_headers() && !dissection.is_infiniband())
    for (const std::string& sentence : explain::Overhead(packet).sentences()) overhead.push_back(texts(sentence));
}

std::string stream_key(const analysis::Direction& direction) {
  return fmt::format("{} {} {}", inspect::host_name(direction.source), inspect::host_name(direction.destination),
                     direction.dest_qp);
}

Json report_json(const analysis::Report& report) {
  Json connections = Json::array();
  for (const analysis::Connection& connection :
       std::span(report.connections).first(std::min(report.connections.size(), max_listed_connections))) {
    Json directions = Json::array();
    for (const analysis::Direction& direction : connection.directions)
      directions.push_back({{"from", inspect::host_name(direction.source)},
                            {"text", describe(direction)},
                            {"stream", stream_key(direction)}});
    connections.push_back({{"title", title_of(connection)}, {"directions", std::move(directions)}});
  }
  Json pauses = Json::array();
  for (const analysis::PauseTotals& totals : report.pauses) pauses.push_back(describe(totals, report.line_rate));
  return {{"verdict", verdict_of(report)},
          {"errors", report.errors()},
          {"notes", report.notes()},
          {"frames", report.frames},
          {"roce_frames", report.roce_frames},
          {"duration_us", to_seconds(report.duration) * 1e6},
          {"connection_count", report.connections.size()},
          {"connections", std::move(connections)},
          {"pauses", std::move(pauses)}};
}

Json links_json(std::span<const PageLink> links) {
  Json list = Json::array();
  for (const PageLink& link : links)
    list.push_back({{"text", link.text}, {"file", link.file}, {"summary", link.summary}});
  return list;
}

}  // namespace

std::string LadderPage::render() const {
  Texts texts;
  Json rows = Json::array();
  for (const Rung& rung : rungs) {
    Json object{{"text", rung.text}, {"heading", rung.is_heading}, {"remarks", rung.remarks}};
    if (rung.frame.number != 0) add_frame(object, rung, start, texts);
    rows.push_back(std::move(object));
  }
  const Json data{{"title", title},
                  {"notices", notices},
                  {"before", before},
                  {"after", after},
                  {"hosts", hosts},
                  {"links", links_json(links)},
                  {"contents", links_json(contents)},
                  {"charts", Json::parse(charts)},
                  {"rungs", std::move(rows)},
                  {"texts", texts.list()},
                  {"findings", findings_json(findings)},
                  {"report", report == nullptr ? Json() : report_json(*report)}};
  return pages::render({.title = title,
                        .data = json_text(data),
                        .has_charts = true,
                        .scripts = {"frame_view.js", "psn_plot.js", "ladder.js"},
                        .styles = {"ladder.css"}});
}

}  // namespace uroce::ladder
