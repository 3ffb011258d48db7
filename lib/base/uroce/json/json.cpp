#include "json.hpp"

#include <utility>

namespace uroce {

std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

JsonStream::JsonStream(Sink sink, std::string_view first_list) : sink_(std::move(sink)) {
  sink_('{' + json_text(first_list) + ":[");
}

void JsonStream::add(const Json& item) {
  if (!std::exchange(is_list_empty_, false)) sink_(",");
  sink_(json_text(item));
}

void JsonStream::next_list(std::string_view key) {
  sink_("]," + json_text(key) + ":[");
  is_list_empty_ = true;
}

void JsonStream::finish(const Json& rest) { sink_("]," + json_text(rest).substr(1) + '\n'); }

}  // namespace uroce
