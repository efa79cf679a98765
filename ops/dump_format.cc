#include "ops/dump_format.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/lease_table.h"

namespace baton {
namespace {

std::string DescribeUserChange(const Row& change) {
  if (!change.value) {
    return fmt::format("{} {}", change.expired ? "expired" : "del", Quote(change.key));
  }
  std::string line = fmt::format("put {} {}", Quote(change.key), Quote(*change.value));
  if (change.expires_at != 0) line += " until " + FormatTime(change.expires_at);
  if (change.metadata.lease != 0) line += fmt::format(" lease {}", change.metadata.lease);
  if (const UnixMillis until = change.metadata.delayed_until; until != 0) {
    line += " delayed until " + FormatTime(until);
  }
  return line;
}

std::string DescribeLeaseChange(const Row& change) {
  const LeaseId id = LeaseTable::IdOf(change.key);
  if (!change.value) return fmt::format("lease {} {}", id, change.expired ? "expired" : "revoked");
  return fmt::format("lease {} granted for {}", id,
                     FormatDuration(LeaseTable::TtlOf(*change.value)));
}

void SetBytes(nlohmann::ordered_json& object, const std::string& name, std::string_view bytes) {
  if (IsUtf8(bytes)) {
    object[name] = bytes;
  } else {
    object[name + "_base64"] = absl::Base64Escape({bytes.data(), bytes.size()});
  }
}

}  // namespace

std::string DescribeCommit(const Row& first_change) {
  return fmt::format("commit {} at {}{}", first_change.commit, FormatTime(first_change.time),
                     first_change.writer.empty() ? "" : " by " + Quote(first_change.writer));
}

std::string DescribeChange(const Row& change) {
  switch (change.space) {
    case KeySpace::kUser:
      return "  " + DescribeUserChange(change);
    case KeySpace::kIdempotency:
      return fmt::format("  {} {}", change.value ? "id" : "id expired",
                         Quote(IdOfIdempotencyKey(change.key)));
    case KeySpace::kLeases:
      return "  " + DescribeLeaseChange(change);
    case KeySpace::kRanges:  // Never written, so CommitReader gives none.
      break;
  }
  return {};
}

std::string ChangeAsJson(const Row& change) {
  nlohmann::ordered_json object;
  SetBytes(object, "key", change.key);
  object["kind"] = change.value ? "put" : change.expired ? "expire" : "delete";
  if (change.value) SetBytes(object, "value", *change.value);
  object["version"] = std::to_string(change.commit);
  object["time"] = FormatTime(change.time);
  SetBytes(object, "writer", change.writer);
  if (change.value) {
    object["created"] = std::to_string(change.metadata.created);
    object["writes"] = change.metadata.writes;
  }
  if (change.expires_at != 0) object["expires_at"] = FormatTime(change.expires_at);
  if (change.metadata.lease != 0) object["lease"] = std::to_string(change.metadata.lease);
  if (const UnixMillis until = change.metadata.delayed_until; until != 0) {
    object["delayed_until"] = FormatTime(until);
  }
  return object.dump();
}

std::string NoteAsJson(const std::string& name, const std::string& text) {
  nlohmann::ordered_json object;
  SetBytes(object, name, text);
  return object.dump();
}

}  // namespace baton
