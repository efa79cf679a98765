#include "tests/checker/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace baton::history {
namespace {

using Kind = Anomaly::Kind;
using Value = std::optional<std::string>;

// What an attempt has done to one key so far.
struct OwnWrite {
  Value Over(const Value& stored) const {
    const Value& base = replaces ? replacement : stored;
    if (!added) return base;
    return std::to_string(std::stoll(base.value_or("0")) + *added);
  }

  bool replaces = false;
  Value replacement;
  std::optional<std::int64_t> added;
};

// A model of an attempt's private writes.
class OwnWrites {
 public:
  using ByKey = std::map<std::string, OwnWrite>;

  void Follow(const Event& event) {
    if (const auto* put = std::get_if<Put>(&event)) {
      writes_[put->key] = {true, put->value};
    } else if (const auto* removal = std::get_if<Delete>(&event)) {
      writes_[removal->key] = {true};
    } else if (const auto* add = std::get_if<Add>(&event)) {
      OwnWrite& write = writes_[add->key];
      write.added = write.added.value_or(0) + add->delta;
    } else if (const auto* savepoint = std::get_if<Savepoint>(&event)) {
      savepoints_.emplace_back(savepoint->name, writes_);
    } else if (const auto* rollback = std::get_if<RollBack>(&event)) {
      while (savepoints_.back().first != rollback->name) savepoints_.pop_back();
      writes_ = savepoints_.back().second;
    }
  }

  const ByKey& by_key() const { return writes_; }

  const OwnWrite* Find(const std::string& key) const {
    const auto found = writes_.find(key);
    return found == writes_.end() ? nullptr : &found->second;
  }

 private:
  ByKey writes_;
  std::vector<std::pair<std::string, ByKey>> savepoints_;
};

OwnWrites FinalWrites(const Attempt& attempt) {
  OwnWrites own;
  for (const Event& event : attempt.events) own.Follow(event);
  return own;
}

bool IsWellFormed(const Scan& scan) {
  KeyRange rest = scan.options.range;
  for (const Item& item : scan.items) {
    if (!rest.Contains(item.key)) return false;
    rest.ResumeAfter(item.key, scan.options.reverse);
  }
  return scan.options.limit == 0 || scan.items.size() <= scan.options.limit;
}

// The range in which a scan vouches for every key that it did not return.
KeyRange Covered(const Scan& scan) {
  const ScanOptions& options = scan.options;
  if (options.limit == 0 || scan.items.size() < options.limit) return options.range;
  const std::string& last = scan.items.back().key;
  if (options.reverse) return {last, options.range.end};
  return {options.range.start, KeyAfter(last)};
}

class Gatherer {
 public:
  explicit Gatherer(const History& history) : history_(history) {}

  Evidence Gather() && {
    evidence_.footprints.resize(history_.size());
    ListKeys();
    OrderVersions();
    for (reader_ = 0; reader_ < history_.size(); ++reader_) {
      own_ = {};
      for (const Event& event : history_[reader_].events) {
        std::visit([this](const auto& read) { Explain(read); }, event);
        own_.Follow(event);
      }
      if (!history_[reader_].committed) evidence_.footprints[reader_] = {};
    }
    return std::move(evidence_);
  }

 private:
  void ListKeys() {
    std::set<std::string> names;
    const auto note = [&names](const auto& event) {
      if constexpr (requires { event.key; }) names.insert(event.key);
      if constexpr (requires { event.items; }) {
        for (const Item& item : event.items) names.insert(item.key);
      }
    };
    for (const Attempt& attempt : history_) {
      for (const Event& event : attempt.events) std::visit(note, event);
    }
    for (const std::string& name : names) evidence_.keys.push_back({name, {Evidence::Version()}});
  }

  // Of the first key that is not below `name`.
  std::size_t IndexOf(const std::string& name) const {
    return std::ranges::lower_bound(evidence_.keys, name, {}, &Evidence::Key::name) -
           evidence_.keys.begin();
  }

  std::vector<std::size_t> KeysIn(const KeyRange& range) const {
    std::vector<std::size_t> keys;
    for (std::size_t key = IndexOf(range.start);
         key < evidence_.keys.size() && range.EndsAfter(evidence_.keys[key].name); ++key) {
      keys.push_back(key);
    }
    return keys;
  }

  void OrderVersions() {
    std::vector<std::size_t> writers(history_.size());
    std::iota(writers.begin(), writers.end(), 0);
    std::ranges::sort(writers, {}, [this](std::size_t i) { return history_[i].version; });
    Position latest = 0;
    for (const std::size_t writer : writers) {
      const Attempt& attempt = history_[writer];
      const OwnWrites own = FinalWrites(attempt);
      if (!attempt.committed || own.by_key().empty()) continue;
      if (std::exchange(latest, attempt.version) == attempt.version) {
        Report(Kind::kVersionReused,
               fmt::format("{} committed at version {}, which is taken", attempt.name, latest));
      }
      for (const auto& [name, write] : own.by_key()) {
        const std::size_t key = IndexOf(name);
        std::vector<Evidence::Version>& versions = evidence_.keys[key].versions;
        evidence_.footprints[writer].writes.push_back({key, versions.size(), write.replaces});
        versions.push_back({writer, write.Over(versions.back().value), attempt.version});
      }
    }
  }

  void Explain(const auto& /*not_a_read*/) {}

  void Explain(const Get& get) { See(IndexOf(get.key), get.found, false); }

  void Explain(const Scan& scan) {
    if (!IsWellFormed(scan)) {
      return Report(Kind::kMalformedScan,
                    fmt::format("{} got items that its scan from {} did not ask for, or in the "
                                "wrong order",
                                history_[reader_].name, scan.options.range.start));
    }
    for (const Item& item : scan.items) {
      See(IndexOf(item.key), Entry{item.value, item.version}, true);
    }
    if (scan.options.locking == Locking::kSkipLocked) return;
    for (const std::size_t key : KeysIn(Covered(scan))) {
      if (std::ranges::count(scan.items, evidence_.keys[key].name, &Item::key) == 0) {
        See(key, std::nullopt, true);
      }
    }
  }

  void Explain(const Count& count) {
    Evidence::Census census{.present = static_cast<std::int64_t>(count.count)};
    for (const std::size_t key : KeysIn(count.range)) {
      const OwnWrite* const own = own_.Find(evidence_.keys[key].name);
      if (own == nullptr) {
        census.keys.push_back(key);
      } else if (own->Over(std::nullopt)) {
        --census.present;
      }
    }
    // Only a count of nothing tells of each key, and so gives edges.
    if (census.present != 0) return evidence_.footprints[reader_].censuses.push_back(census);
    for (const std::size_t key : census.keys) See(key, std::nullopt, true);
  }

  void See(std::size_t key, const std::optional<Entry>& found, bool by_range) {
    const auto& [name, versions] = evidence_.keys[key];
    const Value seen = found ? Value(found->value) : std::nullopt;
    const OwnWrite* const own = own_.Find(name);
    if (own != nullptr && own->replaces && own->Over(std::nullopt) == seen) return;

    Evidence::Read read{key, {}, by_range};
    for (std::size_t i = 0; i < versions.size(); ++i) {
      const Evidence::Version& version = versions[i];
      const bool fits =
          own != nullptr ? own->Over(version.value) == seen
                         : (!found || found->version == version.position) && version.value == seen;
      if (fits && version.writer != reader_) read.candidates.push_back(i);
    }
    if (!read.candidates.empty()) return evidence_.footprints[reader_].reads.push_back(read);

    const std::string what =
        fmt::format("{} read {} as {}", history_[reader_].name, name, seen.value_or("absent"));
    if (own != nullptr) return Report(Kind::kOwnWriteMissed, what + ", despite its own write");
    BlameValue(name, *found, what);
  }

  // For a value that is in no committed version.
  void BlameValue(const std::string& key, const Entry& found, const std::string& what) {
    const auto puts_it = [&](const Event& event) {
      const auto* const put = std::get_if<Put>(&event);
      return put != nullptr && put->key == key && put->value == found.value;
    };
    for (const Attempt& writer : history_) {
      if (std::ranges::none_of(writer.events, puts_it)) continue;
      if (!writer.committed) {
        return Report(Kind::kAbortedRead, fmt::format("{}, but {} aborted", what, writer.name));
      }
      const OwnWrites own = FinalWrites(writer);
      if (own.Find(key) == nullptr || own.Find(key)->Over(std::nullopt) != found.value) {
        return Report(Kind::kIntermediateRead,
                      fmt::format("{}, which {} took back before committing", what, writer.name));
      }
    }
    Report(Kind::kGarbageRead,
           fmt::format("{}, which nobody committed at version {}", what, found.version));
  }

  void Report(Kind kind, std::string description) {
    evidence_.anomalies.push_back({kind, std::move(description)});
  }

  const History& history_;
  Evidence evidence_;
  // The attempt whose reads are being explained, and its writes up to there.
  std::size_t reader_ = 0;
  OwnWrites own_;
};

}  // namespace

Evidence GatherEvidence(const History& history) { return Gatherer(history).Gather(); }

}  // namespace baton::history
