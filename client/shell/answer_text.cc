#include <fmt/core.h>

#include <algorithm>

#include "client/shell/answer.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

using std::to_string;
using Row = std::vector<std::string>;

std::string Table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text += fmt::format("{:{}}  ", row[i], widths[i]);
    }
    text += row.back() + '\n';
  }
  return text;
}

std::string Time(std::chrono::duration<double, std::milli> time) {
  if (time.count() >= 1000) return fmt::format("{:.1f}s", time.count() / 1000);
  return fmt::format("{:.3g}ms", time.count());
}

std::string Who(std::uint64_t transaction) {
  return transaction == 0 ? "one-shot" : to_string(transaction);
}

std::string Value(const std::optional<std::string>& value) {
  return (value ? Spell(*value) : "(absent)") + '\n';
}

std::string Text(Done /*done*/) { return "OK\n"; }

std::string Text(Queued /*queued*/) { return "(queued)\n"; }

std::string Text(const std::optional<Entry>& entry) {
  return Value(entry ? std::optional(entry->value) : std::nullopt);
}

std::string Text(const Commit& commit) {
  return fmt::format("OK (version {}{})\n", commit.version, commit.replayed ? ", replayed" : "");
}

std::string Text(const client::Sum& sum) { return to_string(sum.value) + '\n'; }

std::string Text(const Items& found) {
  if (found.items.empty()) return "(no keys)\n";
  std::string text;
  for (const Item& item : found.items) {
    text += Spell(item.key);
    if (!found.keys_only) text += ' ' + Spell(item.value);
    text += '\n';
  }
  return text;
}

std::string Text(const Tally& tally) { return to_string(tally.count) + '\n'; }

std::string Text(const BatchResult& batch) {
  std::string text;
  for (std::size_t i = 0; i < batch.verbs.size(); ++i) {
    const OperationResult& result = batch.result.results[i];
    if (batch.verbs[i] == Verb::kGet || batch.verbs[i] == Verb::kAdd) {
      text += Value(result.value);
    } else {
      text += result.key.empty() ? "OK\n" : Value(result.key);
    }
  }
  return text + Text(batch.result.commit);
}

std::string Text(const Help& help) {
  std::string text;
  for (const Syntax& syntax : help) {
    text += fmt::format("{}\n    {}\n", syntax.usage, syntax.summary);
  }
  if (text.find("RANGE") != std::string::npos) {
    text += "\nRANGE is [prefix P] [from KEY] [to KEY]. It includes `from` and excludes `to`.\n";
  }
  return text;
}

std::string Text(const client::ServerStatus& status) {
  std::vector<Row> rows = {{"server_version", status.version}};
  for (const auto& figure : status.figures) rows.push_back({figure.name, to_string(figure.value)});
  return Table(rows);
}

std::string Text(const client::LockListing& listing) {
  std::vector<Row> locks = {{"KEY", "HOLDER", "AGE", "QUEUE", "WAITERS"}};
  for (const auto& lock : listing.locks) {
    std::string waiters;
    for (const auto& waiter : lock.waiters) {
      if (!waiters.empty()) waiters += ", ";
      waiters += fmt::format("{} ({})", Who(waiter.transaction), Time(waiter.waited));
    }
    locks.push_back({(lock.is_idempotency_id ? "(id) " : "") + Spell(lock.key), Who(lock.holder),
                     Time(lock.holder_age), to_string(lock.queue_length),
                     waiters.empty() ? "-" : waiters});
  }
  std::vector<Row> hottest = {{"HOTTEST KEY", "WAITS", "WAITED"}};
  for (const auto& hot : listing.hottest) {
    hottest.push_back({Spell(hot.key), to_string(hot.waits), Time(hot.waited)});
  }
  return (listing.locks.empty() ? "(no locks)\n" : Table(locks)) +
         (listing.hottest.empty() ? "" : '\n' + Table(hottest));
}

std::string Text(const client::TransactionListing& listing) {
  if (listing.transactions.empty()) return "(no transactions)\n";
  std::vector<Row> rows = {{"ID", "STATE", "AGE", "IDLE", "LOCKS", "MODE", "PEER", "CLIENT"}};
  for (const auto& open : listing.transactions) {
    rows.push_back({to_string(open.id), open.state, Time(open.age), Time(open.idle),
                    to_string(open.locks), open.mode, open.peer, Spell(open.client)});
  }
  const std::size_t listed = listing.transactions.size();
  return Table(rows) +
         (listing.total > listed ? fmt::format("(and {} more)\n", listing.total - listed) : "");
}

std::string Text(const std::vector<client::WaitTotals>& waits) {
  std::vector<Row> rows = {{"KIND", "CALLS", "WAITS", "WAITED"}};
  for (const auto& wait : waits) {
    rows.push_back({wait.kind, to_string(wait.calls), to_string(wait.waits), Time(wait.waited)});
  }
  return Table(rows);
}

}  // namespace

std::string ToText(const Answer& answer) {
  return std::visit([](const auto& alternative) { return Text(alternative); }, answer);
}

std::string ToText(const Status& failure) {
  std::string text = failure.ToString() + '\n';
  if (const std::optional<Entry>& current = failure.details().current) {
    text +=
        fmt::format("(the key holds {} at version {})\n", Spell(current->value), current->version);
  }
  return text;
}

}  // namespace baton::shell
