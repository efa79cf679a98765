#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <ranges>

#include "base/time_text.h"
#include "base/units.h"
#include "client/shell/answer.h"
#include "client/shell/help.h"
#include "client/shell/terminal/screen.h"
#include "client/shell/top/frame.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

using std::to_string;
using namespace std::chrono_literals;

std::string Counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

// As the clause that would set it, in the largest unit that leaves two digits.
std::string Ttl(const Lifetime& lifetime) {
  if (lifetime.left <= 0ms) return "(overdue)";
  for (const std::chrono::milliseconds unit : {24h + 0s, 1h + 0s, 1min + 0s, 1s}) {
    if (lifetime.left >= 10 * unit) {
      return "ttl " + FormatDuration((lifetime.left + unit / 2) / unit * unit);
    }
  }
  return "ttl " + FormatDuration(lifetime.left);
}

// What ends a key or holds it back. Empty for a plain key.
std::vector<std::string> TermsOf(const Lifetime& lifetime, const Metadata& metadata) {
  std::vector<std::string> terms;
  if (lifetime) terms.push_back(Ttl(lifetime));
  if (metadata.lease != 0) terms.push_back("lease " + to_string(metadata.lease));
  if (metadata.delayed_until != 0) {
    terms.push_back("delayed until " + FormatTime(metadata.delayed_until));
  }
  return terms;
}

std::string TermsAfter(std::string_view separator, const Lifetime& lifetime,
                       const Metadata& metadata) {
  std::string text;
  for (const std::string& term : TermsOf(lifetime, metadata)) text.append(separator).append(term);
  return text;
}

std::string TermsRemark(const Lifetime& lifetime, const Metadata& metadata = {}) {
  std::string text;
  for (const std::string& term : TermsOf(lifetime, metadata)) {
    text += term.starts_with('(') ? term + '\n' : '(' + term + ")\n";
  }
  return text;
}

std::string NoteLines(const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& note : notes) text += "note: " + note + '\n';
  return text;
}

std::string Who(std::uint64_t transaction) {
  return transaction == 0 ? "one-shot" : to_string(transaction);
}

std::string Value(const std::optional<std::string>& value) {
  return value ? Spell(*value) : "(absent)";
}

std::string ResultClause(const std::optional<std::string>& result) {
  return result ? ", result " + Spell(*result) : "";
}

std::string Unaligned(const std::vector<TableRow>& rows) {
  std::string text;
  for (const TableRow& row : rows) {
    for (const std::string& cell : row) text += cell + (&cell == &row.back() ? '\n' : ' ');
  }
  return text;
}

Text Describe(Done /*done*/) { return {"OK\n"}; }

Text Describe(Queued /*queued*/) { return {"(queued)\n"}; }

Text Describe(Quit /*quit*/) { return {}; }

Text Describe(Timing timing) { return {timing.on ? "(timing is on)\n" : "(timing is off)\n"}; }

Text Describe(const std::optional<Entry>& entry) {
  if (!entry) return {"(absent)\n"};
  return {Spell(entry->value) + '\n', TermsRemark(entry->lifetime, entry->metadata)};
}

Text Describe(const Commit& commit) {
  return {fmt::format("OK (version {}{}{})\n", commit.version, commit.replayed ? ", replayed" : "",
                      ResultClause(commit.result))};
}

// In the form of a scan.
Text Describe(const Found& found, bool aligned = false) {
  std::vector<TableRow> rows;
  for (std::size_t i = 0; i < found.entries.size(); ++i) {
    const std::optional<Entry>& entry = found.entries[i];
    TableRow& row = rows.emplace_back(TableRow{Spell(found.keys.at(i))});
    row.push_back(entry ? Spell(entry->value) : "(absent)");
    if (entry) {
      std::ranges::move(TermsOf(entry->lifetime, entry->metadata), std::back_inserter(row));
    }
  }
  return {aligned ? Table(rows) : Unaligned(rows)};
}

// The key stands alone, for a script to take.
Text Describe(const Appended& put) { return {Spell(put.key) + '\n'}; }

Text Describe(const std::optional<StoredId>& id) {
  if (!id) return {"(not stored)\n"};
  return {fmt::format("{} (version {}{}, {})\n", id->succeeded ? "committed" : "refused",
                      id->version, ResultClause(id->result), Ttl(id->lifetime))};
}

Text Describe(const Usage& usage) {
  if (usage.prefixes.empty()) return {"(no keys)\n"};
  std::vector<TableRow> rows = {{"PREFIX", "KEYS", "BYTES", "MEMORY"}};
  const auto add = [&rows](std::string name, const PrefixUsage& row) {
    rows.push_back({std::move(name), to_string(row.keys), ReadableSize(row.bytes),
                    ReadableSize(row.memory_bytes)});
  };
  for (const PrefixUsage& row : usage.prefixes) add(Spell(row.prefix), row);
  if (usage.unlisted.keys != 0) add("(others)", usage.unlisted);
  if (rows.size() > 2) add("(total)", TotalOf(usage));
  return {Table(rows)};
}

Text Describe(const client::Sum& sum) {
  return {to_string(sum.value) + '\n', TermsRemark(sum.lifetime)};
}

Text Describe(const Items& found, bool aligned = false) {
  std::vector<TableRow> rows;
  for (const Item& item : found.items) {
    TableRow& row = rows.emplace_back(TableRow{Spell(item.key)});
    if (found.keys_only) continue;
    row.push_back(Spell(item.value));
    std::ranges::move(TermsOf(item.lifetime, item.metadata), std::back_inserter(row));
  }
  if (!aligned) return {rows.empty() ? "(no keys)\n" : Unaligned(rows)};
  if (found.more) return {Table(rows)};
  const std::uint64_t total = found.printed_before + rows.size();
  return {Table(rows) +
          fmt::format("({}{})\n", total == 0 ? "no keys" : Counted(total, "key", "keys"),
                      found.version == 0 ? "" : " at version " + to_string(found.version))};
}

Text Describe(const Tally& tally) { return {to_string(tally.count) + '\n'}; }

Text Describe(const BatchResult& batch) {
  std::string text;
  for (std::size_t i = 0; i < batch.verbs.size(); ++i) {
    const OperationResult& result = batch.result.results[i];
    if (batch.verbs[i] == Verb::kGet || batch.verbs[i] == Verb::kAdd) {
      text += Value(result.value) + TermsAfter(" ", result.lifetime, result.metadata) + '\n';
    } else {
      text += (result.key.empty() ? "OK" : Spell(result.key)) + '\n';
    }
  }
  return {text + Describe(batch.result.commit).body};
}

// `in_full` adds the previous value, the time and the writer. Scripts read the line without them.
std::string EventLine(const KeyEvent& event, bool in_full) {
  std::string line = fmt::format("{} {}", NameOf(event.kind), Spell(event.key));
  if (event.kind == KeyEvent::Kind::kPut) line += ' ' + Spell(event.value);
  if (in_full) line += " was " + (event.previous ? Spell(event.previous->value) : "(absent)");
  line += " (version " + to_string(event.version);
  if (in_full && event.time != 0) line += " at " + FormatTime(event.time);
  if (in_full && !event.writer.empty()) line += " by " + Spell(event.writer);
  if (event.expires_at != 0) line += ", expires " + FormatTime(event.expires_at);
  return line + TermsAfter(", ", {}, event.metadata) + ")\n";
}

Text Describe(const Watched& watched) { return {EventLine(watched.event, watched.with_previous)}; }

Text Describe(const PastChanges& changes) {
  if (changes.events.empty()) return {"(no changes)\n"};
  Text text;
  for (const KeyEvent& event : changes.events) text.body += EventLine(event, /*in_full=*/true);
  return text;
}

Text Describe(Compacted compacted) {
  return {fmt::format("OK (the history starts at version {})\n", compacted.floor)};
}

// A new lease's id stands alone, for a script to take.
Text Describe(const Leased& leased) {
  const std::string ttl = "(ttl " + FormatDuration(leased.ttl) + ")\n";
  if (leased.renewed) return {"OK " + ttl};
  return {to_string(leased.id) + '\n', ttl};
}

Text Describe(const std::vector<LeaseInfo>& leases) {
  if (leases.empty()) return {"(no leases)\n"};
  std::vector<TableRow> rows = {{"LEASE", "TTL", "LEFT", "KEYS"}};
  for (const LeaseInfo& lease : leases) {
    rows.push_back({to_string(lease.id), FormatDuration(lease.ttl), ReadableTime(lease.left),
                    to_string(lease.key_count)});
  }
  return {Table(rows)};
}

Text Describe(const LeaseInfo& lease) {
  std::string text =
      fmt::format("(lease {}: ttl {}, {} left, {})\n", lease.id, FormatDuration(lease.ttl),
                  ReadableTime(lease.left), Counted(lease.key_count, "key", "keys"));
  for (const std::string& key : lease.keys) text += Spell(key) + '\n';
  if (lease.key_count > lease.keys.size()) {
    text += fmt::format("(and {} more)\n", lease.key_count - lease.keys.size());
  }
  return {text};
}

Text Describe(WatchEnded end) {
  return {.remarks = fmt::format("(to resume, watch with `{}`)\n", end.Clause())};
}

Text Describe(const Saved& saved) {
  return {fmt::format("OK ({})\n", Counted(saved.bytes, "byte", "bytes")),
          TermsRemark(saved.lifetime, saved.metadata)};
}

Text Describe(const Exported& exported) {
  return {fmt::format("OK ({} at version {}, {})\n", Counted(exported.keys, "key", "keys"),
                      exported.version, Counted(exported.bytes, "byte", "bytes")),
          NoteLines(exported.notes)};
}

Text Describe(const Imported& imported) {
  Text text{.remarks = NoteLines(imported.notes)};
  if (imported.check_only) {
    text.body =
        fmt::format("OK ({} checked, none written)\n", Counted(imported.rows, "row", "rows"));
  } else if (imported.failure.ok()) {
    text.body = fmt::format(
        "OK ({} written in {}{}{})\n", Counted(imported.written, "row", "rows"),
        Counted(imported.batches, "batch", "batches"),
        imported.batches > 1 ? ", each its own commit" : "",
        imported.kept == 0 ? "" : fmt::format("; {} left out for existing keys", imported.kept));
  }
  return text;
}

Text Describe(const Help& help) { return {HelpText(help)}; }

Text Describe(const Interval& interval) { return {Frame(interval) + '\n'}; }

Text Describe(TopEnded /*end*/) { return {}; }

// Empty if the number itself reads as well.
std::string ReadableFigure(std::string_view name, std::uint64_t value) {
  const auto amount = static_cast<double>(value);
  if (value < 1000) return "";
  if (name.ends_with("_bytes")) return ReadableSize(value);
  if (name.ends_with("_expiry_ms")) return FormatTime(static_cast<UnixMillis>(value));
  if (name.ends_with("_ms")) return ReadableTime(Elapsed(amount));
  if (name.ends_with("_us")) return ReadableTime(Elapsed(amount / 1000));
  return "";
}

// The exact figure stays the second word of its line, for scripts.
Text Describe(const client::ServerStatus& status) {
  std::vector<TableRow> rows = {{"server_version", status.version}};
  for (const auto& [name, value] : status.figures) {
    rows.push_back({name, to_string(value)});
    const std::string readable = ReadableFigure(name, value);
    if (!readable.empty()) rows.back().push_back('(' + readable + ')');
  }
  return {Table(rows)};
}

Text Describe(const client::LockListing& listing) {
  std::vector<TableRow> locks = {{"KEY", "HOLDER", "AGE", "QUEUE", "WAITERS"}};
  for (const auto& lock : listing.locks) {
    std::string waiters;
    for (const auto& waiter : lock.waiters) {
      if (!waiters.empty()) waiters += ", ";
      waiters += fmt::format("{} ({})", Who(waiter.transaction), ReadableTime(waiter.waited));
    }
    locks.push_back({(lock.is_idempotency_id ? "(id) " : "") + Spell(lock.key), Who(lock.holder),
                     ReadableTime(lock.holder_age), to_string(lock.queue_length),
                     waiters.empty() ? "-" : waiters});
  }
  std::vector<TableRow> hottest = {{"HOTTEST KEY", "WAITS", "WAITED"}};
  constexpr int kHottestShown = 10;
  for (const auto& hot : listing.hottest | std::views::take(kHottestShown)) {
    hottest.push_back({Spell(hot.key), to_string(hot.waits), ReadableTime(hot.waited)});
  }
  return {(listing.locks.empty() ? "(no locks)\n" : Table(locks)) +
          (listing.hottest.empty() ? "" : '\n' + Table(hottest))};
}

Text Describe(const client::TransactionListing& listing) {
  if (listing.transactions.empty()) return {"(no transactions)\n"};
  std::vector<TableRow> rows = {{"ID", "STATE", "AGE", "IDLE", "LOCKS", "MODE", "PEER", "CLIENT"}};
  for (const auto& open : listing.transactions) {
    rows.push_back({to_string(open.id), open.state, ReadableTime(open.age), ReadableTime(open.idle),
                    to_string(open.locks), open.mode, open.peer, Spell(open.client)});
    if (!open.principal.empty()) rows.back().push_back(Spell(open.principal));
  }
  if (rows.back().size() > rows.front().size()) rows.front().emplace_back("PRINCIPAL");
  const std::size_t listed = listing.transactions.size();
  return {Table(rows) +
          (listing.total > listed ? fmt::format("(and {} more)\n", listing.total - listed) : "")};
}

Text Describe(const std::vector<client::WaitTotals>& waits) {
  std::vector<TableRow> rows = {{"KIND", "CALLS", "WAITS", "WAITED"}};
  for (const auto& wait : waits) {
    rows.push_back(
        {wait.kind, to_string(wait.calls), to_string(wait.waits), ReadableTime(wait.waited)});
  }
  return {Table(rows)};
}

// A version is a position in the log, so the lag is a size.
Text Describe(const client::ClusterListing& cluster) {
  using Member = client::ClusterListing::Member;
  if (cluster.members.empty()) return {"(no members: this server is alone)\n"};
  const Position newest = std::ranges::max(cluster.members, {}, &Member::position).position;
  const bool has_leader = !cluster.leader.empty();
  std::vector<TableRow> rows = {{"NAME", "ADDRESS", "ROLE", "POSITION", "LAG"}};
  for (const Member& member : cluster.members) {
    const bool is_known = member.position != 0;
    rows.push_back({Spell(member.name), Spell(member.address), member.role,
                    is_known ? to_string(member.position) : "-",
                    is_known && has_leader ? ReadableSize(newest - member.position) : "-"});
    if (!member.answering) rows.back().emplace_back("(not answering)");
  }
  return {Table(rows) + (has_leader ? "" : "(no leader)\n")};
}

}  // namespace

Text ToText(const Answer& answer, bool aligned) {
  if (const Items* const found = std::get_if<Items>(&answer)) return Describe(*found, aligned);
  if (const Found* const found = std::get_if<Found>(&answer)) return Describe(*found, aligned);
  return std::visit([](const auto& value) { return Describe(value); }, answer);
}

std::string ToText(const Status& failure) {
  std::string text = failure.ToString() + '\n';
  if (const std::optional<Entry>& current = failure.details().current) {
    text += fmt::format("(the key holds {} at version {}{})\n", Spell(current->value),
                        current->version, TermsAfter(", ", current->lifetime, current->metadata));
  }
  return text;
}

}  // namespace baton::shell
