#include "server/monitoring/slow_log.h"

#include <string>
#include <utility>
#include <vector>

#include "server/admission.h"
#include "server/monitoring/logging.h"

namespace baton::server {

void SlowLog::Report(const Admission& call, const Entry& entry, Instant now) {
  constexpr int kEntriesEachSecond = 5;
  if (now - second_began_ >= std::chrono::seconds(1)) {
    second_began_ = now;
    logged_ = 0;
  }
  if (logged_ == kEntriesEachSecond) return void(++left_out_);
  ++logged_;

  const std::vector<std::string>& keys = entry.outcome.details().keys;
  const std::string_view key = keys.empty() ? entry.key : keys.front();
  const std::uint64_t took_ms = entry.took / std::chrono::milliseconds(1);
  std::vector<LogField> fields = {
      {"kind", entry.kind},
      {"ms", took_ms},
      {"outcome", entry.rolled_back ? "ROLLED_BACK" : CodeName(entry.outcome.code())},
      {"peer", call.peer()}};
  if (entry.id != 0) fields.push_back({"id", entry.id});
  if (!key.empty()) fields.push_back({"key", key});
  if (!call.principal().name.empty()) fields.push_back({"principal", call.principal().name});
  if (!call.label().empty()) fields.push_back({"client", call.label()});
  if (left_out_ != 0) fields.push_back({"others_left_out", std::exchange(left_out_, 0)});
  LogEvent("slow transaction", fields);
}

}  // namespace baton::server
