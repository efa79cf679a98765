#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/quote.h"
#include "base/time_text.h"
#include "client/shell/answer.h"
#include "client/shell/formats/codecs.h"

namespace baton::shell {
namespace {

using Json = nlohmann::ordered_json;

void SetBytes(Json& object, const std::string& name, const std::string& bytes) {
  if (IsUtf8(bytes)) {
    object[name] = bytes;
  } else {
    object[name + "_base64"] = ToBase64(bytes);
  }
}

void SetKeys(Json& object, const std::vector<std::string>& keys) {
  const bool utf8 = std::ranges::all_of(keys, IsUtf8);
  Json& list = object[utf8 ? "keys" : "keys_base64"] = Json::array();
  for (const std::string& key : keys) list.push_back(utf8 ? key : ToBase64(key));
}

// A string, since a version can pass 2^53. 0 is none: an absent key, or a write not yet committed.
void SetVersion(Json& object, Position version) {
  if (version != 0) object["version"] = std::to_string(version);
}

void SetLifetime(Json& object, const Lifetime& lifetime) {
  if (lifetime) object["ttl_ms"] = lifetime.left.count();
}

void SetMetadata(Json& object, const Metadata& metadata) {
  if (metadata.created != 0) object["created"] = std::to_string(metadata.created);
  if (metadata.writes != 0) object["writes"] = metadata.writes;
  if (metadata.lease != 0) object["lease"] = std::to_string(metadata.lease);
  if (metadata.delayed_until != 0) object["delayed_until"] = FormatTime(metadata.delayed_until);
}

// What the events of a watch and of the history share.
void SetChange(Json& object, const KeyEvent& event, bool with_previous) {
  if (event.kind == KeyEvent::Kind::kPut) SetBytes(object, "value", event.value);
  if (event.previous) {
    SetBytes(object, "previous", event.previous->value);
    object["previous_version"] = std::to_string(event.previous->version);
  } else if (with_previous) {
    object["previous"] = nullptr;
  }
  SetVersion(object, event.version);
  if (event.time != 0) object["time"] = FormatTime(event.time);
  SetBytes(object, "writer", event.writer);
  if (event.expires_at != 0) object["expires_at"] = FormatTime(event.expires_at);
  SetMetadata(object, event.metadata);
}

// Each Fill adds the fields of a value to `object`.

void Fill(Json& /*object*/, Done /*done*/) {}

void Fill(Json& /*object*/, Quit /*quit*/) {}

void Fill(Json& object, Timing timing) { object["timing"] = timing.on; }

void Fill(Json& object, Queued /*queued*/) { object["queued"] = true; }

void Fill(Json& object, const std::optional<Entry>& entry) {
  if (!entry) {
    object["value"] = nullptr;
    return;
  }
  SetBytes(object, "value", entry->value);
  SetVersion(object, entry->version);
  SetLifetime(object, entry->lifetime);
  SetMetadata(object, entry->metadata);
}

void Fill(Json& object, const Commit& commit) {
  object["version"] = std::to_string(commit.version);
  if (commit.replayed) object["replayed"] = true;
  if (commit.result) SetBytes(object, "result", *commit.result);
}

void Fill(Json& object, const Found& found) {
  Json& items = object["items"] = Json::array();
  for (std::size_t i = 0; i < found.entries.size(); ++i) {
    Json& one = items.emplace_back();
    SetBytes(one, "key", found.keys.at(i));
    Fill(one, found.entries[i]);
  }
}

void Fill(Json& object, const Appended& put) {
  SetBytes(object, "key", put.key);
  Fill(object, put.commit);
}

void Fill(Json& object, const std::optional<StoredId>& id) {
  object["stored"] = id.has_value();
  if (!id) return;
  SetVersion(object, id->version);
  object["succeeded"] = id->succeeded;
  if (id->result) SetBytes(object, "result", *id->result);
  SetLifetime(object, id->lifetime);
  object["expires_at"] = FormatTime(id->lifetime.expires_at);
}

void Fill(Json& object, const PrefixUsage& row) {
  object["keys"] = row.keys;
  object["bytes"] = row.bytes;
  object["memory_bytes"] = row.memory_bytes;
}

void Fill(Json& object, const Usage& usage) {
  Json& items = object["items"] = Json::array();
  for (const PrefixUsage& row : usage.prefixes) {
    Json& one = items.emplace_back();
    SetBytes(one, "prefix", row.prefix);
    Fill(one, row);
  }
  if (usage.unlisted.keys != 0) Fill(object["unlisted"], usage.unlisted);
  Fill(object, TotalOf(usage));
}

void Fill(Json& object, const client::Sum& sum) {
  object["value"] = std::to_string(sum.value);
  Fill(object, sum.commit);
  SetLifetime(object, sum.lifetime);
}

void Fill(Json& object, const Items& found) {
  Json& items = object["items"] = Json::array();
  for (const Item& item : found.items) {
    Json& one = items.emplace_back();
    SetBytes(one, "key", item.key);
    if (!found.keys_only) SetBytes(one, "value", item.value);
    SetVersion(one, item.version);
    SetLifetime(one, item.lifetime);
    SetMetadata(one, item.metadata);
  }
  SetVersion(object, found.version);
}

void Fill(Json& object, const Tally& tally) {
  object["count"] = tally.count;
  SetVersion(object, tally.version);
}

void Fill(Json& object, const BatchResult& batch) {
  Fill(object, batch.result.commit);
  Json& results = object["results"] = Json::array();
  for (std::size_t i = 0; i < batch.verbs.size(); ++i) {
    const OperationResult& result = batch.result.results[i];
    Json& one = results.emplace_back(Json::object());
    if (!result.key.empty()) SetBytes(one, "key", result.key);
    if (result.value) {
      SetBytes(one, "value", *result.value);
    } else if (batch.verbs[i] == Verb::kGet) {
      one["value"] = nullptr;
    }
    SetVersion(one, result.version);
    SetLifetime(one, result.lifetime);
    SetMetadata(one, result.metadata);
  }
}

void Fill(Json& object, const Watched& watched) {
  const KeyEvent& event = watched.event;
  object["event"] = NameOf(event.kind);
  SetBytes(object, "key", event.key);
  SetChange(object, event, watched.with_previous);
  if (watched.history != 0) object["history"] = std::to_string(watched.history);
}

void Fill(Json& object, WatchEnded end) { SetVersion(object, end.version); }

void Fill(Json& object, const PastChanges& changes) {
  Json& items = object["items"] = Json::array();
  for (const KeyEvent& event : changes.events) {
    Json& one = items.emplace_back();
    SetBytes(one, "key", event.key);
    one["kind"] = NameOf(event.kind);
    SetChange(one, event, /*with_previous=*/true);
  }
}

void Fill(Json& object, Compacted compacted) { object["floor"] = std::to_string(compacted.floor); }

void Fill(Json& object, const Leased& leased) {
  object["lease"] = std::to_string(leased.id);
  object["ttl_ms"] = leased.ttl.count();
}

void Fill(Json& object, const LeaseInfo& lease, bool with_keys = true) {
  Fill(object, Leased{lease.id, lease.ttl});
  object["left_ms"] = lease.left.count();
  object["key_count"] = lease.key_count;
  if (with_keys) SetKeys(object, lease.keys);
}

void Fill(Json& object, const std::vector<LeaseInfo>& leases) {
  Json& list = object["leases"] = Json::array();
  for (const LeaseInfo& lease : leases) Fill(list.emplace_back(), lease, /*with_keys=*/false);
}

void Fill(Json& object, const Saved& saved) {
  object["bytes"] = saved.bytes;
  SetVersion(object, saved.version);
  SetLifetime(object, saved.lifetime);
  SetMetadata(object, saved.metadata);
}

void Fill(Json& object, const Exported& exported) {
  object["count"] = exported.keys;
  object["bytes"] = exported.bytes;
  object["version"] = std::to_string(exported.version);
  if (!exported.notes.empty()) object["notes"] = exported.notes;
}

void Fill(Json& object, const Imported& imported) {
  object["rows"] = imported.rows;
  object["count"] = imported.written;
  object["kept"] = imported.kept;
  object["expired"] = imported.expired;
  object["leased"] = imported.leased;
  object["batches"] = imported.batches;
  object["notes"] = imported.notes;
  if (!imported.failure.ok()) object["resume_line"] = imported.resume_line;
}

void Fill(Json& object, const Help& help) {
  for (const Syntax& syntax : help) {
    object["commands"].push_back(
        {{"usage", syntax.usage}, {"summary", syntax.summary}, {"examples", syntax.examples}});
  }
}

void Fill(Json& object, const client::ServerStatus& status) {
  object["server_version"] = status.version;
  for (const auto& [name, value] : status.figures) {
    object[name] = name.ends_with("_position") ? Json(std::to_string(value)) : Json(value);
  }
}

void Fill(Json& object, const std::vector<client::LockListing::Lock>& locks) {
  object["locks"] = Json::array();
  for (const auto& lock : locks) {
    Json& one = object["locks"].emplace_back();
    SetBytes(one, lock.is_idempotency_id ? "id" : "key", lock.key);
    one["holder"] = lock.holder;
    one["holder_age_ms"] = lock.holder_age.count();
    one["queue_length"] = lock.queue_length;
    Json& waiters = one["waiters"] = Json::array();
    for (const auto& waiter : lock.waiters) {
      waiters.push_back(
          {{"transaction", waiter.transaction}, {"waited_ms", waiter.waited.count()}});
    }
  }
}

void Fill(Json& object, const client::LockListing& listing) {
  Fill(object, listing.locks);
  object["hottest"] = Json::array();
  for (const auto& hot : listing.hottest) {
    Json& one = object["hottest"].emplace_back();
    SetBytes(one, "key", hot.key);
    one["waits"] = hot.waits;
    one["waited_us"] = hot.waited.count();
  }
}

void Fill(Json& object, const client::TransactionListing& listing) {
  object["total"] = listing.total;
  Json& transactions = object["transactions"] = Json::array();
  for (const auto& open : listing.transactions) {
    transactions.push_back({{"id", open.id},
                            {"state", open.state},
                            {"age_ms", open.age.count()},
                            {"idle_ms", open.idle.count()},
                            {"locks", open.locks},
                            {"mode", open.mode},
                            {"peer", open.peer}});
    SetBytes(transactions.back(), "client", open.client);
    transactions.back()["principal"] = open.principal;
  }
}

void Fill(Json& object, const std::vector<client::WaitTotals>& totals) {
  Json& waits = object["waits"] = Json::array();
  for (const auto& wait : totals) {
    waits.push_back({{"kind", wait.kind},
                     {"calls", wait.calls},
                     {"waits", wait.waits},
                     {"waited_us", wait.waited.count()}});
  }
}

void Fill(Json& object, const client::ClusterListing& cluster) {
  object["leader"] = cluster.leader.empty() ? Json() : Json(cluster.leader);
  Json& members = object["members"] = Json::array();
  for (const auto& member : cluster.members) {
    members.push_back({{"name", member.name},
                       {"address", member.address},
                       {"role", member.role},
                       {"position", std::to_string(member.position)},
                       {"answering", member.answering}});
  }
}

Json Hundredths(std::optional<double> number) {
  return number ? Json(std::round(*number * 100) / 100) : Json();
}

Json Microseconds(std::optional<Elapsed> time) {
  return time ? Hundredths(time->count() * 1000) : Json();
}

void Fill(Json& object, const Interval& interval) {
  object["interval_ms"] = interval.length.count();
  object["restarted"] = interval.restarted;
  object["requests_per_s"] = Hundredths(interval.requests_per_s);
  object["failed_requests_per_s"] = Hundredths(interval.failed_requests_per_s);
  object["commits_per_s"] = Hundredths(interval.commits_per_s);
  object["conflicts_per_s"] = Hundredths(interval.conflicts_per_s);
  object["commits_per_sync"] = Hundredths(interval.commits_per_sync);
  object["mean_latency_us"] = Microseconds(interval.mean_latency);
  if (!interval.leader.empty()) object["leader"] = interval.leader;
  Fill(object["status"], interval.status);
  const auto fill_waiting = [&object](const char* list, const char* name, const auto& all) {
    object[list] = Json::array();
    for (const Interval::Waiting& waiting : all) {
      Json& one = object[list].emplace_back();
      SetBytes(one, name, waiting.subject);
      one["waits_per_s"] = Hundredths(waiting.per_s);
      one["mean_wait_us"] = Microseconds(waiting.mean);
    }
  };
  fill_waiting("waits", "kind", interval.waits);
  fill_waiting("hottest", "key", interval.hottest);
  Fill(object, interval.queues);
}

void Fill(Json& /*object*/, TopEnded /*end*/) {}

void Fill(Json& object, const Status& failure) {
  object["code"] = CodeName(failure.code());
  object["message"] = failure.message();
  const FailureDetails& details = failure.details();
  if (details.keys.empty()) return;
  SetKeys(object, details.keys);
  if (failure.code() == Code::kConditionFailed) Fill(object, details.current);
}

}  // namespace

std::string ToJson(const Result<Answer>& answer, std::optional<Elapsed> elapsed) {
  const Status& failure = FailureOf(answer);
  Json object = {{"ok", failure.ok()}};
  if (!failure.ok()) Fill(object, failure);
  if (answer.ok()) std::visit([&object](const auto& value) { Fill(object, value); }, *answer);
  if (elapsed) object["elapsed_us"] = static_cast<std::int64_t>(elapsed->count() * 1000);
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace baton::shell
