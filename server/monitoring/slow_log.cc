#include "server/monitoring/slow_log.h"

#include <string>
#include <utility>
#include <vector>

#include "server/monitoring/logging.h"

namespace baton::server {

void SlowLog::Report(const Client& client, const Entry& entry, Instant now) {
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
      {"peer", client.peer}};
  if (entry.id != 0) fields.push_back({"id", entry.id});
  if (!key.empty()) fields.push_back({"key", key});
  if (!client.principal.empty()) fields.push_back({"principal", client.principal});
  if (!client.label.empty()) fields.push_back({"client", client.label});
  if (left_out_ != 0) fields.push_back({"others_left_out", std::exchange(left_out_, 0)});
  LogEvent("slow transaction", fields);
}

}  // namespace baton::server
