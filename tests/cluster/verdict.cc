#include "tests/cluster/verdict.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "tests/checker/checker.h"
#include "tests/cluster/bank.h"

namespace baton::stress {
namespace {

struct MergedRound {
  history::History attempts;
  int processes = 0;
};

Status JudgeEnding(const Journal& journal, client::Client& client, Verdict& verdict) {
  const auto report = [&](const std::string& what) {
    verdict.problems.push_back(fmt::format("workload {} {}", journal.name, what));
  };
  if (!journal.ending) {
    report("has not finished its journal");
    return {};
  }
  const Ending& ending = *journal.ending;
  if (!ending.failure.empty()) report("failed with " + ending.failure);
  if (ending.transfers == 0) report("made no transfer");
  verdict.totals.transfers += ending.transfers;
  verdict.totals.doubts_committed += ending.doubts_committed;
  verdict.totals.doubts_not_committed += ending.doubts_not_committed;

  const Result<std::optional<Entry>> counter = client.Get(TransfersKey(journal.name));
  BATON_TRY(counter);
  const std::string stored = *counter ? (*counter)->value : "0";
  if (stored != std::to_string(ending.transfers)) {
    report(fmt::format("committed {} transfers, but the server has {}", ending.transfers, stored));
  }
  return {};
}

Status JudgeRound(const std::string& prefix, MergedRound round, client::Client& client,
                  Verdict& verdict) {
  ++verdict.rounds;
  if (round.processes > 1) ++verdict.shared_rounds;
  verdict.attempts += std::ssize(round.attempts);
  verdict.commits += std::ranges::count(round.attempts, true, &history::Attempt::committed);

  // Nobody else reads a round's last writes, so only this shows their loss.
  const ScanOptions everything{.range = KeyRange::Prefix(prefix)};
  const Result<std::vector<Item>> items = client.Scan(everything);
  BATON_TRY(items);
  constexpr std::int64_t kAfterAll = std::numeric_limits<std::int64_t>::max();
  round.attempts.push_back({.name = "the final scan",
                            .events = {history::Scan{everything, *items}},
                            .committed = true,
                            .invoked = kAfterAll,
                            .returned = kAfterAll});

  for (const history::Anomaly& anomaly : history::FindAnomalies(round.attempts)) {
    verdict.problems.push_back(fmt::format("in {}: {}", prefix, anomaly.description));
  }
  return {};
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the attempts are moved out of it.
Result<Verdict> Judge(std::vector<Journal> journals, client::Client& client, bool crashes) {
  Verdict verdict;
  const Status audit = AuditBank(client);
  if (audit.code() == Code::kCorruption) {
    verdict.problems.push_back(audit.message());
  } else {
    BATON_TRY(audit);
  }

  std::map<std::string, MergedRound> rounds;
  for (Journal& journal : journals) {
    BATON_TRY(JudgeEnding(journal, client, verdict));
    for (auto& [prefix, attempts] : journal.rounds) {
      MergedRound& round = rounds[prefix];
      ++round.processes;
      for (history::Attempt& attempt : attempts) {
        if (crashes && !attempt.committed) ForgetReads(attempt);
        round.attempts.push_back(std::move(attempt));
      }
    }
  }
  for (auto& [prefix, round] : rounds) {
    BATON_TRY(JudgeRound(prefix, std::move(round), client, verdict));
  }

  if (verdict.commits == 0) verdict.problems.emplace_back("the journals hold no commit");
  if (journals.size() > 1 && verdict.shared_rounds == 0) {
    verdict.problems.emplace_back("no two workloads ran at the same time on the same clock");
  }
  return verdict;
}

}  // namespace baton::stress
